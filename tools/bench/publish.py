"""Puts a whole run's figures into docs/performance.md and the README, and draws their chart."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGE = DOCS / "performance.md"

# The README's table: each line's title, and the rows of the page that it sums up.
HEADLINES = {
    "ResNet-50, ResNet-18": [14],
    "distilgpt2, a token at a time": [15],
    "MiniLM, on 16, 128 and 32 x 128 tokens": [13],
    "ViT and DistilBERT, on which nothing was tuned": [16],
    "One Add, and a chain of 100 ops, on 16 floats": [9, 10],
    "Ranking features and a small network, at batches of 1, 100 and 1,000": [11],
    "A fused chain on 2^24 floats, and an inspection of two images": [7, 8],
    "SearchSorted": [1, 2],
    "SparseReshape": [6],
    "MatMul by constant weights": [12],
    "Image reductions, IsInf and division, which are bound by memory": [3, 4, 5],
}


def replace_tables(page: Path, tables: list[str]) -> None:
    """Each takes the place of the one with the same head."""
    text = page.read_text()
    for table in map(str.strip, tables):
        old = re.search(rf"^{re.escape(table.splitlines()[0])}$(\n\|.*)*", text, re.M)
        if old is None:
            raise SystemExit(f"{page} has no table that begins {table.splitlines()[0]}")
        text = text[: old.start()] + table + text[old.end() :]
    page.write_text(text)


def update_readme() -> None:
    """Copies the headline figures from the page, so that the two cannot disagree."""
    page = PAGE.read_text()
    rows = re.findall(r"^\| (\d+) \|(?:[^|]*\|){3} ([\d.]+)x[^|]*\|[^|]*\|$", page, re.M)
    lines = ["| Workload | Times as fast |", "|---|--:|"]
    for title, numbers in HEADLINES.items():
        ratios = [float(ratio) for row, ratio in rows if int(row) in numbers]
        few = len(ratios) <= 3
        shown = (f"{ratio:.3g}" for ratio in (ratios if few else [min(ratios), max(ratios)]))
        lines.append(f"| {title} | {(', ' if few else ' to ').join(shown)} |")
    readme = ROOT / "README.md"
    replace_tables(readme, ["\n".join(lines)])
    (size,) = re.findall(r"Stripped CPU engine and ops \| ([\d.]+ MB)", page)
    readme.write_text(re.sub(r"(?<=with its ops is )[\d.]+ MB", size, readme.read_text()))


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
