"""Sums up the rows of a run, and writes them as Markdown and JSON."""

import dataclasses
import json
import math
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .measure import Row, Trial

BEST = "best peer"


@dataclass
class Setup:
    command: str
    device: str
    model: str
    threads: int | None  # on the CPU
    timer: str
    strategy: str
    versions: dict[str, str]  # cubefold's first
    left_out: dict[str, str]  # each peer's reason

    @property
    def peers(self) -> list[str]:
        return list(self.versions)[1:]


@dataclass
class Spread:
    """Of the time over the limit."""

    mean: float  # geometric
    median: float
    p95: float
    worst: float


@dataclass
class Versus:
    """Over the cases that both ran."""

    cases: int
    speedup: float  # geometric mean
    least_speedup: float
    behind_3_percent_and_1_us: int
    behind_5_percent: int


@dataclass
class Summary:
    cases: int
    over_limit: Spread | None  # a broadcast's work is not bound by its bytes
    versus: dict[str, Versus]


@dataclass
class Loss:
    family: str
    description: str
    ours: float  # microseconds
    peer: str
    theirs: float
    ratio: float


def _is_behind_3_percent_and_1_us(ours: float, theirs: float) -> bool:
    return ours > max(1.03 * theirs, theirs + 1)


def _is_behind_5_percent(ours: float, theirs: float) -> bool:
    return ours > 1.05 * theirs


def _versus(pairs: Sequence[tuple[float, float]]) -> Versus:
    speedups = [theirs / ours for ours, theirs in pairs]
    return Versus(
        len(pairs),
        statistics.geometric_mean(speedups),
        min(speedups),
        sum(_is_behind_3_percent_and_1_us(*pair) for pair in pairs),
        sum(_is_behind_5_percent(*pair) for pair in pairs),
    )


def summarise(rows: Iterable[Row]) -> Summary:
    """Counts the cases that cubefold got right."""
    cases, ratios = 0, []
    pairs: dict[str, list[tuple[float, float]]] = {}
    for row in rows:
        if not (ours := row.time_if_right()):
            continue
        cases += 1
        if row.case.kind != "broadcast":
            ratios.append(ours / row.limit)
        times = row.times_of_peers()
        for name, theirs in (times | {BEST: min(times.values())} if times else {}).items():
            pairs.setdefault(name, []).append((ours, theirs))
    ratios.sort()
    spread = None
    if ratios:
        p95 = ratios[math.ceil(0.95 * len(ratios)) - 1]
        spread = Spread(statistics.geometric_mean(ratios), statistics.median(ratios), p95, ratios[-1])
    return Summary(cases, spread, {name: _versus(each) for name, each in pairs.items()})


def losses(rows: Iterable[Row]) -> list[Loss]:
    """The cases in which cubefold is behind its best peer by either measure, with the worst first."""
    found = []
    for row in rows:
        if not (ours := row.time_if_right()) or not (times := row.times_of_peers()):
            continue
        peer, theirs = min(times.items(), key=lambda item: item[1])
        if _is_behind_3_percent_and_1_us(ours, theirs) or _is_behind_5_percent(ours, theirs):
            found.append(Loss(row.case.family, row.case.description, ours, peer, theirs, ours / theirs))
    return sorted(found, key=lambda loss: -loss.ratio)


def _summaries(rows: Sequence[Row], attribute: str) -> dict[str, Summary]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(getattr(row.case, attribute), []).append(row)
    return {name: summarise(group) for name, group in groups.items()}


def as_json(setup: Setup, rows: Sequence[Row]) -> str:
    groups = {"kinds": _summaries(rows, "kind"), "families": _summaries(rows, "family")}
    whole = {"setup": setup, "overall": summarise(rows), **groups, "behind": losses(rows), "rows": rows}
    return json.dumps(whole, default=dataclasses.asdict, indent=1) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*<>\[\]|&]", r"\\\g<0>", " ".join(text.split()))


def _table(heading: Sequence[str], lines: Iterable[Sequence[Any]]) -> str:
    def line(cells: Iterable[Any]) -> str:
        texts = (f"{cell:.2f}" if isinstance(cell, float) else _escaped(str(cell)) for cell in cells)
        return f"| {' | '.join(texts)} |\n"

    return line(heading) + "|---" * len(heading) + "|\n" + "".join(map(line, lines))


def summary_as_markdown(setup: Setup, rows: Sequence[Row]) -> str:
    kinds = {f"all {kind}": summary for kind, summary in _summaries(rows, "kind").items()}
    families = _summaries(rows, "family")
    groups = kinds | families
    totals = kinds | ({"all": summarise(rows)} if len(kinds) > 1 else {})
    best = [BEST] if len(setup.peers) > 1 else setup.peers
    threads = f" with {setup.threads} threads" if setup.threads else ""
    text = f"{setup.model}{threads}, timed by {setup.timer} on a cold cache. Strategy: {setup.strategy}. "
    text += ", ".join(f"{name} {version}" for name, version in setup.versions.items()) + "."
    text += "".join(f" Left out: {name} ({reason})." for name, reason in setup.left_out.items())
    text = f"{_escaped(text)}\n\n    {setup.command}\n\ncubefold's time over the limit:\n\n"
    text += _table(
        ["Cases", "Count", "Geometric mean", "Median", "95th percentile", "Worst"],
        ([name, s.cases, *dataclasses.astuple(s.over_limit)] for name, s in groups.items() if s.over_limit),
    )
    text += "\nA peer's time over cubefold's, where both ran:\n\n"
    text += _table(
        ["Cases", "Peer", "Count", "Geometric mean", "Least", "Behind by 3% and 1 µs", "Behind by 5%"],
        (
            [name, peer, *dataclasses.astuple(summary.versus[peer])]
            for summaries, peers in [(totals, dict.fromkeys(setup.peers + best)), (families, best)]
            for name, summary in summaries.items()
            for peer in peers
            if peer in summary.versus
        ),
    )
    if behind := losses(rows):
        text += "\nWhere cubefold is behind the best peer, in microseconds:\n\n"
        text += _table(
            ["Family", "Case", "cubefold", "Peer", "Its time", "Ratio"], map(dataclasses.astuple, behind)
        )
    if problems := [[row.case.description, *problem] for row in rows for problem in problems_of(row)]:
        text += "\nFailures and differences:\n\n" + _table(["Case", "Library", "What happened"], problems)
    return text


def problems_of(row: Row) -> list[tuple[str, str]]:
    return [(name, t.problem) for name, t in ({"cubefold": row.ours} | row.peers).items() if t.problem]


def _time(trial: Trial | None) -> str:
    if trial is None:
        return "-"
    return (
        "failed" if not trial.microseconds else f"{trial.microseconds:.1f}{' (!)' if trial.problem else ''}"
    )


def cells_of(setup: Setup, row: Row) -> list[str]:
    """The family, the case, the limit, each library's time, and cubefold's over the limit."""
    ours = row.ours.microseconds
    ratio = f"{ours / row.limit:.2f}" if ours and row.case.kind != "broadcast" else "-"
    times = [_time(row.ours), *(_time(row.peers.get(name)) for name in setup.peers)]
    return [row.case.family, row.case.description, f"{row.limit:.1f}", *times, ratio]


def heading_of(setup: Setup) -> list[str]:
    return ["Family", "Case", "Limit", *setup.versions, "Over limit"]


def as_markdown(setup: Setup, rows: Sequence[Row]) -> str:
    text = summary_as_markdown(setup, rows) + "\nMicroseconds:\n\n"
    return text + _table(heading_of(setup), (cells_of(setup, row) for row in rows))
