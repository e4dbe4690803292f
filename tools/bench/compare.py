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
import report
from measure import TIME, measure
from programs import Programs
from workloads import WORKLOADS, Workload

LIMITS = ("size", "scaling")


def picks(word: str, workload: Workload) -> bool:
    return int(word) == workload.row if word.isdecimal() else word.lower() in workload.name.lower()


def compare(chosen: list[Workload], programs: Programs, options: argparse.Namespace) -> bool:
    all_met = True
    costs = []
    print(report.SPEED_HEAD)
    for workload in chosen:
        # The later rows have many contenders, and a second for each would make a run too long.
        seconds = options.seconds or (1 if workload.row <= 6 else 0.3)
        figures = measure(workload, programs, options.rounds, seconds)
        line, met = report.speed_line(workload, figures[TIME])
        print(line, flush=True)
        all_met &= met
        costs += report.cost_lines(workload, figures)
    if costs:
        print(report.COSTS_HEAD, *costs, sep="\n", flush=True)
    return all_met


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
        "--seconds", type=float, help="for each contender and round: 1 up to row 6, and then 0.3"
    )
    options = parser.parse_args()
    words = options.only or ["", *LIMITS]
    for word in words:
        if word not in LIMITS and not any(picks(word, workload) for workload in WORKLOADS):
            parser.error(f"nothing to time for {word!r}")
    if options.rounds < 1 or (options.seconds is not None and options.seconds <= 0):
        parser.error("--rounds and --seconds must be positive")
    chosen = [workload for workload in WORKLOADS if any(picks(word, workload) for word in words)]

    # A stopped peer would outlive us unless we end in good order.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Programs(options.programs, options.toolchain, Path(folder))) as programs,
    ):
        all_met = not chosen or compare(chosen, programs, options)
        lines = list(limits.size(programs)) if "size" in words else []
        if "scaling" in words:
            lines += limits.scaling(programs, options.rounds)
    if lines:
        print(report.LIMITS_HEAD, *(line for line, _ in lines), sep="\n")
    sys.exit(0 if all_met and all(met for _, met in lines) else 1)


if __name__ == "__main__":
    main()
