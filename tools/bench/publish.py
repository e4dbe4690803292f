"""Puts a whole run's figures into docs/performance.md, and draws their chart."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[2] / "docs"
PAGE = DOCS / "performance.md"


def replace_tables(page: Path, tables: list[str]) -> None:
    """Each takes the place of the one with the same head."""
    text = page.read_text()
    for table in map(str.strip, tables):
        old = re.search(rf"^{re.escape(table.splitlines()[0])}$(\n\|.*)*", text, re.M)
        if old is None:
            raise SystemExit(f"{page} has no table that begins {table.splitlines()[0]}")
        text = text[: old.start()] + table + text[old.end() :]
    page.write_text(text)


def draw(speed_ups: dict[str, float]) -> None:
    # Text stays text, and the same figures give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}):
        figure = Figure(figsize=(8.5, 0.8 + 0.22 * len(speed_ups)), layout="constrained")
        axes = figure.subplots()
        ratios = list(speed_ups.values())
        colours = ["#2a7f62" if ratio >= 1 else "#c0392b" for ratio in ratios]
        axes.barh(list(speed_ups), [ratio - 1 for ratio in ratios], left=1, color=colours)
        for place, ratio in enumerate(ratios):
            axes.text(1.04 * max(ratio, 1), place, f"{ratio:.2f}x", va="center")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log")
        ticks = [0.5, 1, 2, 5, 10, 20, 50, 100]
        axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
        axes.set_xlim(min(0.5, *ratios), 1.8 * max(ratios))
        axes.set_ylim(len(ratios) - 0.5, -0.5)
        axes.minorticks_off()
        axes.set_xlabel("Speed-up over the fastest peer")
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(DOCS / "performance.svg", metadata={"Date": None, "Creator": None})
