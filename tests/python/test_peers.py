"""The tool that times cubefold beside other libraries."""

import dataclasses
import importlib.util
import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

pytest.importorskip("peers", reason="it is in the build tree alone")

from peers import report  # noqa: E402
from peers._bench import Suite  # noqa: E402
from peers.case import Call, Case  # noqa: E402
from peers.eager import NumPy  # noqa: E402
from peers.measure import Row, Trial, measure  # noqa: E402
from peers.ours import Cubefold  # noqa: E402


@pytest.fixture
def cases(tmp_path):
    lines = [
        "family op dtype shape view axes param",
        "<a|b> sum u8 9x40x5 slice:1:3:40:2/perm:2,0,1 0,2 -",
        "<a|b> var f32 1x50 broadcast:0:7 1 -",
        "other topk f32 50x4 - 0 3",
        "other max f32 300 - segments uniform:9",
    ]
    (path := tmp_path / "cases.tsv").write_text("\n".join(lines).replace(" ", "\t"))
    return str(path)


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
    case = Case(**Suite(cases, [], "sim", None, None).fields(0))
    rows = [Row(case, 10, Trial(10.0 * n), {"a": Trial(40.0), "b": Trial(39.5 * n)}) for n in range(1, 21)]
    rows += [
        Row(case, 1, Trial(999.0, "wrong")),
        Row(dataclasses.replace(case, strides=[0]), 1, Trial(999.0)),
    ]
    summary = report.summarise(rows)
    assert dataclasses.astuple(summary.over_limit) == pytest.approx((8.3043, 10.5, 19, 20), rel=1e-4)
    assert dataclasses.astuple(summary.versus["a"]) == pytest.approx((20, 4 / 8.3043, 0.2, 16, 16), rel=1e-4)
    assert summary.versus["b"].behind_5_percent == 0 and summary.versus[report.BEST].behind_5_percent == 16
