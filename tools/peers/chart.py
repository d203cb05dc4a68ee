"""Draws each library's time over the limit: a line for each case, on a logarithmic axis."""

import math
from collections.abc import Sequence
from xml.etree import ElementTree

from .measure import Row
from .report import Setup

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = {"cubefold": "#000000", "PyTorch": "#d55e00", "Inductor": "#e69f00"}
COLOURS |= {"XLA": "#0072b2", "CUB": "#009e73", "NumPy": "#56b4e9", "Deterministic": "#cc79a7"}
LEAST, MOST = 0.7, 128  # what lies outside is drawn at the edge
MOST_LABELS = 100
PLOT_WIDTH, TOP, MARGIN = 560, 72, 20


def as_svg(setup: Setup, rows: Sequence[Row]) -> str:
    """Too many cases to label are sorted by cubefold's ratio. Broadcasts have no limit, and are left out."""
    rows = [row for row in rows if row.case.kind != "broadcast"]
    has_labels = len(rows) <= MOST_LABELS
    if not has_labels:
        rows.sort(key=lambda row: (row.ours.microseconds or math.inf) / row.limit)
    pitch, radius = (13, 3.5) if has_labels else (2, 1.5)
    left = MARGIN + (6 * max((len(row.case.description) for row in rows), default=0) if has_labels else 0)
    width, bottom = left + PLOT_WIDTH + MARGIN, TOP + pitch * len(rows)
    svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
    svg.attrib |= {"width": str(width), "height": str(bottom + MARGIN), "font-family": "sans-serif"}
    svg.attrib |= {"font-size": "11"}

    def add(tag: str, text: str | None = None, **attributes: object) -> None:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        ElementTree.SubElement(svg, tag, named).text = text

    def position(ratio: float) -> float:
        return round(left + PLOT_WIDTH * math.log(min(max(ratio, LEAST), MOST) / LEAST, MOST / LEAST), 1)

    add("rect", width="100%", height="100%", fill="white")
    add("text", f"Time over the memory limit on {setup.model}: less is better", x=left, y=18, font_size=13)
    for i, name in enumerate(setup.versions):
        add("circle", cx=left + 90 * i + 4, cy=36, r=4, fill=COLOURS[name])
        add("text", name, x=left + 90 * i + 12, y=40)
    for ratio in [1, 1.5, 2, 3, 5, 10, 20, 50, 100]:
        x = position(ratio)
        add("line", x1=x, x2=x, y1=TOP - 6, y2=bottom, stroke="#444444" if ratio == 1 else "#dddddd")
        add("text", f"{ratio}x", x=x, y=TOP - 10, text_anchor="middle")
    for i, row in enumerate(rows):
        y = TOP + pitch * i
        if has_labels:
            add("text", row.case.description, x=left - 6, y=y + 10, text_anchor="end")
            if i > 0 and row.case.family != rows[i - 1].case.family:
                add("line", x1=MARGIN, x2=width - MARGIN, y1=y, y2=y, stroke="#aaaaaa")
        for name, time in (row.times_of_peers() | {"cubefold": row.ours.microseconds}).items():
            if time:
                add("circle", cx=position(time / row.limit), cy=y + pitch / 2, r=radius, fill=COLOURS[name])
    ElementTree.indent(svg, "")
    return ElementTree.tostring(svg, "unicode") + "\n"
