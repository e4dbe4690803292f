"""Times stillgraph beside its peers and prints tables. docs/performance.md has the method.

Exits with 1 if a workload misses its requirement or a peer gives other answers.
"""

import argparse
import signal
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import limits
import publish
import report
from measure import OURS, TIME, measure
from models import MODEL_WORKLOADS, ModelWorkload, measure_model
from programs import Programs
from workloads import WORKLOADS, Row, Workload

LIMITS = ("size", "scaling")
ROWS: list[Workload | ModelWorkload] = [*WORKLOADS, *MODEL_WORKLOADS]


def picks(word: str, workload: Row) -> bool:
    return int(word) == workload.row if word.isdecimal() else word.lower() in workload.name.lower()


class Results:
    """Prints the tables as their lines come."""

    def __init__(self) -> None:
        self.tables: dict[str, list[str]] = {}
        self.speed_ups: dict[str, float] = {}
        self.misses: list[str] = []

    def add(self, head: str, line: str, miss: str = "") -> None:
        if head not in self.tables:
            print(head)
        print(line, flush=True)
        self.tables.setdefault(head, [head]).append(line)
        if miss:
            self.misses.append(miss)


def compare(
    chosen: list[Workload | ModelWorkload], programs: Programs, options: argparse.Namespace
) -> Results:
    results, costs = Results(), []
    for workload in chosen:
        # The middle rows have many contenders, and a second for each would make a run too long.
        seconds = options.seconds or (0.3 if 7 <= workload.row <= 12 else 1)
        if isinstance(workload, ModelWorkload):
            figures = measure_model(workload, programs, options.rounds, seconds)
        else:
            figures = measure(workload, programs, options.rounds, seconds)
        times = figures[TIME]
        results.add(report.SPEED_HEAD, *report.speed_line(workload, times))
        results.speed_ups[workload.name] = times[report.best_peers(times)[0]] / times[OURS]
        costs += report.cost_lines(workload, figures)
    for line in costs:
        results.add(report.COSTS_HEAD, line)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--toolchain", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--only",
        nargs="+",
        action="extend",
        metavar="WHAT",
        help="row numbers, parts of workloads' names, 'size' or 'scaling'",
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--seconds", type=float, help="for each contender and round: 0.3 in rows 7 to 12, else 1"
    )
    parser.add_argument(
        "--publish", action="store_true", help="rewrite the figures in docs/performance.md"
    )
    options = parser.parse_args()
    if options.publish and options.only:
        parser.error("--publish needs every row, so it does not go with --only")
    words = options.only or ["", *LIMITS]
    for word in words:
        if word not in LIMITS and not any(picks(word, workload) for workload in ROWS):
            parser.error(f"nothing to time for {word!r}")
    if options.rounds < 1 or (options.seconds is not None and options.seconds <= 0):
        parser.error("--rounds and --seconds must be positive")
    chosen = [workload for workload in ROWS if any(picks(word, workload) for word in words)]

    # A stopped peer would outlive us unless we end in good order.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Programs(options.programs, options.toolchain, Path(folder))) as programs,
    ):
        results = compare(chosen, programs, options)
        lines = list(limits.size(programs)) if "size" in words else []
        if "scaling" in words:
            lines += limits.scaling(programs, options.rounds)
    for line in lines:
        results.add(report.LIMITS_HEAD, *line)
    if options.publish:
        publish.replace_tables(publish.PAGE, ["\n".join(t) for t in results.tables.values()])
        publish.draw(results.speed_ups)
    for miss in results.misses:
        print(f"missed: {miss}")
    sys.exit(1 if results.misses else 0)


if __name__ == "__main__":
    main()
