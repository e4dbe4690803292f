"""Times random ops and short chains beside ONNX Runtime. docs/performance.md has the method.

Prints the distribution of the speed-ups and the worst cases. Exits with 1 if stillgraph refuses a
case or gives other answers.
"""

import argparse
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cells import duration, line
from contest import fault_of, milliseconds_of
from draw import FAMILIES, draw, family_of

WORST_SHOWN = 10
# ONNX Runtime is slow on many other dtypes, which flatters the mean of all.
F32, ALL = "All that begin in f32", "All"


@dataclass(frozen=True)
class Timing:
    number: int
    text: str
    groups: list[str]  # The lines of the distribution that it counts in.
    ours: float
    theirs: float

    @property
    def speed_up(self) -> float:
        return self.theirs / self.ours

    def __str__(self) -> str:
        times = duration(self.ours), duration(self.theirs)
        return line(self.number, f"`{self.text}`", *times, f"{self.speed_up:.2f}x")


def distribution(timings: list[Timing]) -> str:
    lines = [
        "| Family | Cases | Geometric mean | Lowest | Median | Highest | Under 0.9x | Under 0.5x |",
        "|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    for family in [*FAMILIES, F32, ALL]:
        ratios = [t.speed_up for t in timings if family in t.groups]
        if ratios:
            figures = statistics.geometric_mean(ratios), *np.quantile(ratios, [0, 0.5, 1])
            losses = (sum(ratio < bound for ratio in ratios) for bound in (0.9, 0.5))
            lines.append(line(family, len(ratios), *(f"{x:.2f}x" for x in figures), *losses))
    return "\n".join(lines)


def worst(timings: list[Timing]) -> str:
    head = "| Case | Graph | stillgraph | ONNX Runtime | Speed-up |\n|--:|---|--:|--:|--:|"
    return "\n".join([head, *map(str, sorted(timings, key=lambda t: t.speed_up)[:WORST_SHOWN])])


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/sweep/run", description=__doc__)
    parser.add_argument("seed", type=int, help="a new one gives new cases")
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--only", type=int, nargs="+", metavar="CASE", help="by their numbers")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--seconds", type=float, default=0.05, help="for each engine and round; at least 0.025"
    )
    parser.add_argument(
        "--save", type=Path, metavar="FOLDER", help="write each case as N.onnx and N.npz"
    )
    options = parser.parse_args()
    numbers = options.only or range(options.cases)
    if options.cases < 1 or options.rounds < 1 or not 0 < options.seconds < np.inf:
        parser.error("--cases, --rounds and --seconds must be positive")
    if min(options.seed, *numbers) < 0:
        parser.error("the seed and the cases' numbers cannot be negative")

    timings, faults = [], []
    for number in numbers:
        case = draw(options.seed, number)
        if options.save:
            options.save.mkdir(parents=True, exist_ok=True)
            (options.save / f"{number}.onnx").write_bytes(case.model())
            np.savez(options.save / f"{number}.npz", allow_pickle=False, **case.feeds)
        if fault := fault_of(case):
            faults.append(f"case {number}, {case}: {fault}")
        else:
            times = milliseconds_of(case, options.rounds, options.seconds)
            groups = [family_of(number), ALL, *[F32] * (case.feeds["feed0"].dtype == np.float32)]
            timings.append(Timing(number, str(case), groups, *times))
        print(faults[-1] if fault else timings[-1], file=sys.stderr, flush=True)
    print(distribution(timings), worst(timings), *faults, sep="\n\n")
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
