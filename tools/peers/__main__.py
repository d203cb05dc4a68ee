"""Times cubefold beside other libraries on a list of cases, and writes a table and a chart."""

import argparse
import importlib.util
import os
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cubefold
from cubefold._libraries import library_of

from . import chart, report
from ._bench import Suite
from .case import Case, Library, Missing
from .compilers import Inductor, Xla
from .cub import Cub
from .eager import Deterministic, NumPy, PyTorch
from .measure import Row, measure
from .ours import Cubefold

DEFAULT_PEERS = {"cpu": "pytorch,numpy", "cuda": "pytorch,deterministic,inductor,xla,cub"}
PEERS: dict[str, Callable[[argparse.Namespace], Library]] = {
    "pytorch": lambda flags: PyTorch(flags.device),
    "deterministic": lambda flags: Deterministic(flags.device),
    "inductor": lambda flags: Inductor(flags.device),
    "xla": lambda flags: Xla(flags.device),
    "cub": lambda flags: Cub(flags.device, flags.cccl),
    "numpy": lambda flags: NumPy(flags.device),
}


def names(text: str) -> list[str]:
    return [name.strip().lower() for name in text.split(",") if name.strip()]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m peers", description=__doc__)
    add = parser.add_argument
    add("cases", metavar="CASES.tsv", help="the list of cases, as for cubefold bench")
    add("-o", "--output", metavar="STEM", default="peers", help="write STEM.md, STEM.json and STEM.svg")
    add("--device", choices=list(DEFAULT_PEERS), help="default: the first NVIDIA GPU, or else the CPU")
    add("--peers", type=names, metavar="NAME,...", help=f"any of {', '.join(PEERS)}")
    add("--only", type=names, default=[], metavar="FAMILY,...", help="run only these families")
    add("--strategy", default=os.environ.get("CUBEFOLD_STRATEGY") or "autotune", help="cubefold's")
    add("--sample", type=positive, default=2**48, metavar="N", help="check about N results of a dense case")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="on the CPU (default: all)")
    add("--cccl", type=Path, metavar="DIR", help="the headers of CUB, in place of nvcc's own")
    flags = parser.parse_args()
    os.environ["CUBEFOLD_THREADS"] = str(flags.threads)
    flags.device = flags.device or ("cuda" if "cuda:0" in cubefold.devices() else "cpu")
    flags.peers = names(DEFAULT_PEERS[flags.device]) if flags.peers is None else flags.peers
    if unknown := set(flags.peers) - set(PEERS):
        parser.error(f"there is no peer {min(unknown)!r}: use {', '.join(PEERS)}")
    if not Path(flags.output).parent.is_dir():
        parser.error(f"there is no folder {Path(flags.output).parent} to write to")
    return flags


def open_suite(flags: argparse.Namespace) -> tuple[Suite, PyTorch | NumPy]:
    """Also gives the library whose arrays cubefold reduces."""
    if flags.device == "cpu" and not importlib.util.find_spec("torch"):
        return Suite(flags.cases, flags.only, "cpu", None, None), NumPy("cpu")
    owner = PyTorch(flags.device)
    torch = owner.torch
    if flags.device == "cuda":
        cupti = f"libcupti.so.{torch.version.cuda.partition('.')[0]}"  # the one that PyTorch has loaded
        return Suite(flags.cases, flags.only, "cuda", cupti, None), owner
    # The cache is emptied on PyTorch's threads too, or ours would still be spinning on their cores.
    torch.set_num_threads(flags.threads)
    return Suite(flags.cases, flags.only, "cpu", None, library_of(torch.empty(0)).thread_pool()), owner


def compile_ahead(suite: Suite, ours: Cubefold, peers: Sequence[Library], is_gpu: bool) -> None:
    cases = [Case.of(suite.fields(i)) for i in range(len(suite))]
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(peer.compile_ahead, cases) for peer in peers if not peer.times_while_compiling]
        if is_gpu:  # on the CPU a run costs more than it saves
            ours.run_side_by_side([(c, suite.arrays(i)) for i, c in enumerate(cases) if not c.has_own_inputs])
        for job in jobs:
            job.result()
    for peer in peers:
        if peer.times_while_compiling:
            peer.compile_ahead(cases)


def run(flags: argparse.Namespace) -> int:
    start, is_gpu = time.monotonic(), flags.device == "cuda"
    suite, owner = open_suite(flags)
    ours, peers, left_out = Cubefold(owner, flags.strategy), [], {}
    for name in dict.fromkeys(flags.peers):
        try:
            peers.append(PEERS[name](flags))
        except (ImportError, Missing, RuntimeError) as error:
            left_out[name] = str(error)
            print(f"left out: {name} ({error})")
    setup = report.Setup(
        command=shlex.join(["python", "-m", "peers", *sys.argv[1:]]),
        device=flags.device,
        model=suite.model(),
        threads=None if is_gpu else flags.threads,
        timer="CUPTI" if is_gpu else "the clock",
        strategy=flags.strategy,
        versions={library.name: library.version for library in [ours, *peers]},
        left_out=left_out,
    )
    compile_ahead(suite, ours, peers, is_gpu)
    print(f"ready after {time.monotonic() - start:.0f} s", *report.heading_of(setup), sep="\t", flush=True)

    rows: list[Row] = []
    try:
        for i in range(len(suite)):
            if row := measure(suite, i, ours, peers, flags.sample):
                rows.append(row)
                print(
                    *report.cells_of(setup, row),
                    *map(": ".join, report.problems_of(row)),
                    sep="\t",
                    flush=True,
                )
            else:
                print(f"skipped: {suite.fields(i)['description']} (no call on {owner.name}'s arrays)")
    finally:  # an interrupted run keeps what it has
        for ending, write in [("md", report.as_markdown), ("json", report.as_json), ("svg", chart.as_svg)]:
            Path(f"{flags.output}.{ending}").write_text(write(setup, rows), encoding="utf-8")
    print(f"\n{report.summary_as_markdown(setup, rows)}\ndone after {time.monotonic() - start:.0f} s")
    return int(not rows or any(row.ours.problem for row in rows))


def main() -> int:
    flags = parse_flags()
    try:
        return run(flags)
    except (ImportError, Missing, OSError, RuntimeError) as error:
        print(f"peers: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
