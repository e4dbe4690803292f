"""A graph as SVG, for notebooks. It lays the boxes out itself, since few of those have Graphviz."""

from dataclasses import dataclass, field
from html import escape
from itertools import pairwise
from statistics import fmean

from . import _core

# Beyond this, a picture tells nothing and slows the page.
_MOST_BOXES, _MOST_BENDS = 400, 20_000
_LETTER, _HEIGHT, _GAP, _ROW = 6.7, 36, 14, 62
_COLOURS = {
    "placeholder": ("#ddf4ff", "#0969da"),
    "constant": ("#eff1f3", "#eff1f3"),
    "node": ("#ffffff", "#57606a"),
    "fetch": ("#dafbe1", "#1a7f37"),
}


@dataclass(eq=False)
class _Box:
    """Or, with no lines, a bend: where an edge passes through a row."""

    kind: str = ""
    lines: list[str] = field(default_factory=list)
    above: list["_Box"] = field(default_factory=list)
    below: list["_Box"] = field(default_factory=list)
    row: int = 0
    x: float = 0

    @property
    def width(self) -> float:
        return max((len(line) * _LETTER + 16 for line in self.lines), default=0)


def _short(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else "?" for letter in text[:49])
    return printable if len(printable) <= 48 else printable[:47] + "…"


def _boxes(graph: _core.Graph) -> list[_Box]:
    """Each after those above it."""
    boxes: list[_Box] = []
    of_value: list[_Box] = []
    previous = -1
    for kind, title, type, node, inputs in graph.outline():
        if node >= 0 and node == previous:
            boxes[-1].lines[-1] = _short(f"{boxes[-1].lines[-1]}, {type}")
        else:
            above = dict.fromkeys(of_value[index] for index in inputs if index >= 0)
            boxes.append(_Box(kind, [_short(line) for line in (title, type) if line], [*above]))
        of_value.append(boxes[-1])
        previous = node
    for name in graph.fetches():
        boxes.append(_Box("fetch", [_short(name)], [of_value[graph.index_of(name)]]))
    return boxes


def _rank(boxes: list[_Box]) -> None:
    """Puts each box just below its lowest input, and one with no input just above its first use."""
    first_use: dict[_Box, int] = {}
    for box in boxes:
        box.row = max((source.row + 1 for source in box.above), default=0)
        for source in box.above:
            first_use[source] = min(first_use.get(source, box.row), box.row)
    for box, row in first_use.items():
        if not box.above:
            box.row = row - 1


def _rows(boxes: list[_Box]) -> list[list[_Box]]:
    """With bends added, so that every edge joins neighbouring rows."""
    rows: list[list[_Box]] = [[] for _ in range(max(box.row for box in boxes) + 1)]
    for box in boxes:
        for source in box.above[:]:
            box.above.remove(source)
            bends = [_Box(row=row) for row in range(source.row + 1, box.row)]
            for upper, lower in pairwise([source, *bends, box]):
                upper.below.append(lower)
                lower.above.append(upper)
            for bend in bends:
                rows[bend.row].append(bend)
        rows[box.row].append(box)
    return rows


def _place(row: list[_Box], wanted: list[float]) -> None:
    """As near as they can be without overlapping: boxes that would are pooled, and move as one."""
    pools: list[list[float]] = []
    offset, offsets = 0.0, {}
    for x, box in sorted(zip(wanted, row, strict=True), key=lambda pair: pair[0]):
        offsets[box] = offset + box.width / 2
        offset += box.width + _GAP
        pools.append([x - offsets[box]])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    row[:] = offsets
    shifts = [shift for pool in pools for shift in [fmean(pool)] * len(pool)]
    for box, shift in zip(row, shifts, strict=True):
        box.x = offsets[box] + shift


def _arrange(rows: list[list[_Box]]) -> None:
    for sweep in range(8):
        downwards = sweep % 2 == 0
        for row in rows if downwards else reversed(rows):
            wanted = []
            for box in row:
                near = (box.above if downwards else box.below) or box.below or box.above or [box]
                wanted.append(fmean(other.x for other in near))
            _place(row, wanted)


def _edge(upper: _Box, lower: _Box) -> str:
    top, bottom = upper.row * _ROW + _HEIGHT, lower.row * _ROW
    # Several edges arrive side by side.
    x = lower.x + max(-lower.width / 3, min((upper.x - lower.x) / 4, lower.width / 3))
    path = f"M{upper.x:.0f} {top}C{upper.x:.0f} {top + 13} {x:.0f} {top + 10} {x:.0f} {bottom - 5}"
    if not lower.lines:
        return f'<path d="{path}v{_HEIGHT + 5}" fill="none" stroke="#8c959f"/>'
    head = f'<path d="M{x:.0f} {bottom}l-3 -6h6z" fill="#8c959f"/>'
    return f'<path d="{path}" fill="none" stroke="#8c959f"/>{head}'


def _drawn(box: _Box) -> str:
    fill, stroke = _COLOURS[box.kind]
    top = box.row * _ROW
    parts = [
        f'<rect x="{box.x - box.width / 2:.0f}" y="{top}" width="{box.width:.0f}" '
        f'height="{_HEIGHT}" rx="6" fill="{fill}" stroke="{stroke}"/>'
    ]
    for index, line in enumerate(box.lines):
        y, colour = top + 29 - 7 * len(box.lines) + 14 * index, ("#1f2328", "#59636e")[index]
        parts.append(f'<text x="{box.x:.0f}" y="{y}" fill="{colour}">{escape(line)}</text>')
    return f'<g class="{box.kind}">{"".join(parts)}</g>'


def svg_of(graph: _core.Graph) -> str | None:
    """None, for which a notebook shows text, if the graph is empty or too large."""
    boxes = _boxes(graph)
    if not 0 < len(boxes) <= _MOST_BOXES:
        return None
    _rank(boxes)
    if sum(box.row - source.row for box in boxes for source in box.above) > _MOST_BENDS:
        return None
    rows = _rows(boxes)
    _arrange(rows)
    everything = [box for row in rows for box in row]
    left = min(box.x - box.width / 2 for box in everything) - 8
    width = max(box.x + box.width / 2 for box in everything) + 8 - left
    height = (len(rows) - 1) * _ROW + _HEIGHT + 16
    size = f'width="{width:.0f}" height="{height}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} '
            f'viewBox="{left:.0f} -8 {width:.0f} {height}" '
            'font-family="monospace" font-size="11" text-anchor="middle">',
            f'<rect x="{left:.0f}" y="-8" {size} fill="white"/>',
            *(_edge(upper, lower) for lower in everything for upper in lower.above),
            *map(_drawn, boxes),
            "</svg>",
        ]
    )
