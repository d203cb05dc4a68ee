"""The tool that times cubefold beside other libraries."""

import dataclasses
import importlib.util
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytest.importorskip("peers", reason="it is in the build tree alone")

from peers import report  # noqa: E402
from peers._bench import Suite  # noqa: E402
from peers.case import Call, Case  # noqa: E402
from peers.eager import Deterministic, NumPy, PyTorch  # noqa: E402
from peers.measure import Row, Trial, measure  # noqa: E402
from peers.ours import Cubefold  # noqa: E402


def write_cases(folder, lines):
    text = "\n".join(["family op dtype shape view axes param", *lines])
    (path := folder / "cases.tsv").write_text(text.replace(" ", "\t"))
    return str(path)


@pytest.fixture
def cases(tmp_path):
    lines = [
        "<a|b> sum u8 9x40x5 slice:1:3:40:2/perm:2,0,1 0,2 -",
        "<a|b> var f32 1x50 broadcast:0:7 1 -",
        "other topk f32 50x4 - 0 3",
        "other max f32 300 - segments uniform:9",
    ]
    return write_cases(tmp_path, lines)


def test_a_run_writes_a_table_and_a_chart_and_names_what_is_left_out(cases, tmp_path):
    flags = ["--device", "cpu", "--threads", "1", "--peers", "PyTorch,numpy,cub", "-o", tmp_path / "out"]
    subprocess.run([sys.executable, "-m", "peers", cases, *flags], check=True)
    peers = ["PyTorch", "NumPy"] if importlib.util.find_spec("torch") else ["NumPy"]
    whole = json.loads((tmp_path / "out.json").read_text())
    assert list(whole["kinds"]) == ["dense", "broadcast", "top-k", "segmented"]
    for row in whole["rows"]:
        assert list(row["peers"]) == peers
        assert all(t["microseconds"] > 0 and not t["problem"] for t in [row["ours"], *row["peers"].values()])
    table = (tmp_path / "out.md").read_text()
    assert "Left out: " in table and "cub (" in table and r"| \<a\|b\> | sum u8" in table
    dots = ElementTree.parse(tmp_path / "out.svg").findall("{*}circle")
    assert len(dots) == (1 + len(peers)) * (1 + 3)  # the legend, and the cases that have a limit


def test_a_wrong_result_or_a_failure_is_recorded(cases):
    class Wrong(Cubefold):
        name = "wrong"

        def prepare(self, case, arrays):
            right = super().prepare(case, arrays)
            return Call(lambda: right.run() + 1)

    class Broken(NumPy):
        def prepare(self, case, arrays):
            raise RuntimeError("no\nkernel")

    # The simulator has no cache to empty, and its memory is the host's.
    suite, numpy = Suite(cases, [], "sim", None, None), NumPy("cpu")
    row = measure(suite, 0, Cubefold(numpy, None), [Broken("cpu"), Wrong(numpy, None)], 100)
    assert row.ours.problem is None
    assert row.peers["NumPy"] == Trial(problem="RuntimeError: no kernel")
    assert "where cubefold gives" in row.peers["wrong"].problem
    assert "expected" in measure(suite, 0, Wrong(numpy, None), [], 100).ours.problem


def test_a_summary_counts_right_results_alone(cases):
    case = Case.of(Suite(cases, [], "sim", None, None).fields(0))
    broadcast = dataclasses.replace(case, inputs=[dataclasses.replace(case.inputs[0], strides=[0])])
    rows = [Row(case, 10, Trial(10.0 * n), {"a": Trial(40.0), "b": Trial(39.5 * n)}) for n in range(1, 21)]
    rows += [
        Row(case, 1, Trial(999.0, "wrong")),
        Row(broadcast, 1, Trial(999.0)),
    ]
    summary = report.summarise(rows)
    assert dataclasses.astuple(summary.over_limit) == pytest.approx((8.3043, 10.5, 19, 20), rel=1e-4)
    assert dataclasses.astuple(summary.versus["a"]) == pytest.approx((20, 4 / 8.3043, 0.2, 16, 16), rel=1e-4)
    assert summary.versus["b"].behind_5_percent == 0 and summary.versus[report.BEST].behind_5_percent == 16


FUNCTIONS = [
    "softmax f32 5x33x4 - 1 -",
    "log_softmax f16 37x6 - 0 -",
    "rms_norm bf16 7x48 - 1 -",
    "add_rms_norm f32 3x20x5 - 1 -",
    "layer_norm f16 4x6x10 - 1,2 -",
    "group_norm f32 2x12x5x5 - - 3",
    "group_norm f16 2x5x5x12 perm:0,3,1,2 - 3",
    "cross_entropy f32 3x21x8 - 1 -",
    "cross_entropy f32 21x8 - 0 -",
]
QUANTIZE = ["quantize bf16 6x96 - 1 32", "quantize f32 3x40x5 - 1 -"]


@pytest.mark.parametrize(
    "line",
    [f"forward {line}" for line in FUNCTIONS + QUANTIZE] + [f"backward {line}" for line in FUNCTIONS],
)
def test_each_library_gives_the_results_of_a_fused_function(line, tmp_path):
    pytest.importorskip("torch")
    suite, torch = Suite(write_cases(tmp_path, [line]), [], "sim", None, None), PyTorch("cpu")
    peers = [torch, NumPy("cpu")]
    ours = Cubefold(torch, "inferred")
    row = measure(suite, 0, ours, peers, 1000)
    numpy_has_it = line.startswith("forward") and "bf16" not in line and "quantize" not in line
    assert list(row.peers) == ["PyTorch", "NumPy"][: 1 + numpy_has_it]
    assert report.problems_of(row) == []

    # The tool compares first results alone, so this shows that a peer works out the others too.
    def results_of(library):
        results = library.prepare(row.case, suite.arrays(0)).run()
        results = results if isinstance(results, tuple | list) else [results]
        return [torch.torch.as_tensor(result).float() for result in results]

    for peer in peers[: len(row.peers)]:
        for a, b in zip(results_of(ours), results_of(peer), strict=True):
            assert a.shape == b.shape and (a - b).abs().max() <= 0.08 * a.abs().max()


@pytest.mark.parametrize(
    "line, names",
    [
        ("sum i32 700 - 0 -", ["PyTorch", "NumPy"]),
        ("sum f16 3000x3 - 0 -", ["PyTorch", "NumPy"]),
        ("sum bf16 5x33 - 1 -", ["PyTorch"]),
        ("prod f32 4x9x6 perm:2,1,0 1 -", ["PyTorch", "NumPy"]),
        ("max i64 40x7 - - -", ["PyTorch", "NumPy"]),
        ("logsumexp f32 6x50 - -1 -", ["PyTorch", "NumPy"]),
        ("recurrence f32 2x40x5 - 1 -", []),
    ],
)
def test_each_library_gives_the_results_of_a_scan(line, names, tmp_path):
    pytest.importorskip("torch")
    suite, torch = Suite(write_cases(tmp_path, [f"scan {line}"]), [], "sim", None, None), PyTorch("cpu")
    row = measure(suite, 0, Cubefold(torch, "inferred"), [torch, NumPy("cpu")], 10_000)
    assert row.case.kind == "scan" and list(row.peers) == names
    assert report.problems_of(row) == []


@pytest.mark.parametrize(
    "line, names",
    [
        ("keyed sum f32 700 - 0 zipf:40", ["PyTorch", "Deterministic", "NumPy"]),
        ("keyed mean f32 90 - - uniform:200", ["PyTorch", "Deterministic", "NumPy"]),
        ("keyed sum i32 5x300 - 1 sorted:7", ["PyTorch", "Deterministic"]),
        ("keyed max bf16 60x9 - 0 zipf:50", ["PyTorch"]),
        ("keyed argmax f32 60x9 - 0 uniform:5", []),
        ("gathered mean f32 300x8 - 0 pareto:6/table:50", ["PyTorch"]),
        ("gathered max f32 300x8 - 0 uniform:6/table:5000", ["PyTorch"]),
    ],
)
def test_each_library_reduces_by_key_and_gathers(line: str, names: list[str], tmp_path: Path) -> None:
    pytest.importorskip("torch")
    suite, torch = Suite(write_cases(tmp_path, [line]), [], "sim", None, None), PyTorch("cpu")
    row = measure(suite, 0, Cubefold(torch, "inferred"), [torch, Deterministic("cpu"), NumPy("cpu")], 10_000)
    assert row is not None and row.case.kind == line.split()[0] and list(row.peers) == names
    assert report.problems_of(row) == []
    assert not torch.torch.are_deterministic_algorithms_enabled()


def test_a_wrong_gradient_of_a_weight_is_recorded(tmp_path):
    class Wrong(Cubefold):
        def prepare(self, case, arrays):
            dx, dweight = super().prepare(case, arrays).run()
            return Call(lambda: (dx, dweight + 1))

    suite = Suite(write_cases(tmp_path, ["backward rms_norm f32 7x48 - 1 -"]), [], "sim", None, None)
    assert "output 1 has" in measure(suite, 0, Wrong(NumPy("cpu"), None), [], 1000).ours.problem


def test_a_result_that_the_reference_cannot_check_is_recorded(tmp_path):
    pytest.importorskip("torch")
    suite = Suite(write_cases(tmp_path, ["forward quantize f32 6x100 - 1 32"]), [], "sim", None, None)
    assert "could not be checked" in measure(suite, 0, Cubefold(PyTorch("cpu"), None), [], 1000).ours.problem


def test_a_summary_has_each_family_against_the_best_peer_and_lists_the_losses(cases):
    case = Case.of(Suite(cases, [], "sim", None, None).fields(0))

    def row(family, name, ours, a, b):
        named = dataclasses.replace(case, family=family, description=name)
        return Row(named, 10, ours, {"a": Trial(a), "b": Trial(b)})

    rows = [
        row("forward", "ahead", Trial(10.0), 40.0, 90.0),
        row("forward", "level", Trial(40.4), 90.0, 40.0),
        row("backward", "close", Trial(104.0), 100.0, 200.0),
        row("backward", "far", Trial(20.0), 30.0, 10.0),
        row("backward", "wrong", Trial(99.0, "wrong"), 1.0, 1.0),
    ]
    assert [(loss.description, loss.peer) for loss in report.losses(rows)] == [("far", "b"), ("close", "a")]
    setup = report.Setup("", "cpu", "", 1, "", "", {"cubefold": "1", "a": "1", "b": "1"}, {})
    text = report.summary_as_markdown(setup, rows)
    assert "| forward | 2 | 2.01 |" in text
    assert "| forward | best peer | 2 | 1.99 | 0.99 | 0 | 0 |" in text
    assert "| backward | best peer | 2 | 0.69 | 0.50 | 2 | 1 |" in text
    assert "| backward | far | 20.00 | b | 10.00 | 2.00 |" in text
