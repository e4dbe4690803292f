"""All that one run of the bundle found, and what that comes to."""

from collections import Counter
from dataclasses import dataclass

from accelerators import Card
from device_figures import REFUSED, Benchmark
from suites import FAILED, NOT_RUN, OUTCOMES, Case

EXIT_CODES = {"passed": 0, "failed": 1, "incomplete": 1, "no device": 3, "missed a target": 4}


@dataclass
class Findings:
    commit: str
    dirty: bool
    command: str
    started: str
    quick: bool
    card: Card
    # The variables that name a library or set a suite's effort.
    settings: dict[str, str]
    seconds: float = 0
    # Each of these is None if it was not asked for.
    cases: list[Case] | None = None
    benchmark: Benchmark | None = None
    benchmark_error: str = ""

    def counts(self, suite: str | None = None) -> dict[str, int]:
        tally = Counter(case.outcome for case in self.cases or [] if suite in (None, case.suite))
        return {outcome: tally[outcome] for outcome in OUTCOMES}

    def result(self) -> str:
        if not self.card.available:
            return "no device"
        counts = self.counts()
        timings = self.benchmark.our_timings().values() if self.benchmark else []
        if counts[FAILED] or self.benchmark_error or any(timing.failed for timing in timings):
            return "failed"
        # What a chip cannot run is one of its stated limits, and no gap in the run.
        cut_short = any(timing.problem not in ("", REFUSED) for timing in timings)
        if counts[NOT_RUN] or self.cases == [] or cut_short:
            return "incomplete"
        if self.benchmark and any(each.met is False for each in self.benchmark.workloads):
            return "missed a target"
        return "passed"
