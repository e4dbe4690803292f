"""Puts figures into the rows of Markdown tables."""

from collections.abc import Callable

from cells import duration, line, megabytes
from measure import MEMORY, OURS, PEAK, PEAK_MEMORY, TIME, Figures
from peers import library_of
from workloads import Row

# Reaching this share of memory speed meets any requirement.
ENOUGH_OF_MEMORY_SPEED = 0.9

SPEED_HEAD = """\
| Row | Workload | stillgraph | Peers | Speed-up | Of the limit |
|--:|---|--:|---|--:|--:|"""
COSTS_HEAD = """
| Row | Workload | Measure | stillgraph | Peer | Peer over stillgraph |
|--:|---|---|--:|---|--:|"""
LIMITS_HEAD = """
| Measure | stillgraph |
|---|---|"""


def best_peers(figures: dict[str, float]) -> list[str]:
    """The best variant of each library, best first."""
    best: dict[str, str] = {}
    for peer in sorted(figures.keys() - {OURS, MEMORY, PEAK}, key=figures.__getitem__):
        best.setdefault(library_of(peer), peer)
    return list(best.values())


def comparison(figures: dict[str, float], show: Callable[[float], str]) -> list[str]:
    peers = best_peers(figures)
    theirs = ", ".join(f"{peer} {show(figures[peer])}" for peer in peers)
    return [show(figures[OURS]), theirs, f"{figures[peers[0]] / figures[OURS]:.2f}x"]


def speed_line(workload: Row, times: dict[str, float]) -> tuple[str, str]:
    """The workload's line, and the target that it misses, if any."""

    def rate(milliseconds: float) -> str:
        return f"{workload.flops / milliseconds / 1e6:.0f} GFLOP/s"

    def show(milliseconds: float) -> str:
        return duration(milliseconds) + (f" ({rate(milliseconds)})" if workload.flops else "")

    required, goal = workload.required, workload.goal
    peers = best_peers(times)
    rival = next(peer for peer in peers if workload.rival in ("", library_of(peer)))
    met = required is not None and times[rival] / times[OURS] >= required
    limit = ""
    if MEMORY in times:
        met |= times[MEMORY] / times[OURS] >= ENOUGH_OF_MEMORY_SPEED
        limit = f"{times[MEMORY] / times[OURS]:.0%} of {MEMORY}"
    if PEAK in times:
        limit = f"{times[PEAK] / times[OURS]:.0%} of {rate(times[PEAK])}"
    ours, theirs, speed_up = comparison(times, show)
    if rival != peers[0]:
        speed_up += f"; {times[rival] / times[OURS]:.2f}x {workload.rival}"
    text = line(workload.row, workload.name, ours, theirs, speed_up, limit)
    if met or (required is None and MEMORY not in times):
        return text, ""
    target = (
        f"{required:g}x {workload.rival}".strip()
        if required
        else f"{ENOUGH_OF_MEMORY_SPEED:.0%} of {MEMORY}"
    )
    aim = goal if isinstance(goal, str) else f"{goal:g}x"
    return text, f"{workload.name}: {target} is required, and the goal is {aim}"


def cost_lines(workload: Row, figures: Figures) -> list[str]:
    lines = []
    for quantity, values in figures.items():
        if quantity != TIME:
            show = megabytes if quantity == PEAK_MEMORY else duration
            lines.append(line(workload.row, workload.name, quantity, *comparison(values, show)))
    return lines
