"""Runs the GoogleTest suites over the cores.

Each case has a process of its own. The cases differ a hundredfold in length, so fixed shards would
leave cores idle; and a fault on a device fails every later call of its process.
"""

import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from deadline import Deadline, ending, text_of

PASSED, FAILED, SKIPPED, NOT_RUN = OUTCOMES = "passed", "failed", "skipped", "not run"
# Each process holds a context on the device, which takes hundreds of megabytes there.
MOST_PROCESSES = 16


@dataclass
class Case:
    suite: str
    name: str
    outcome: str = NOT_RUN
    seconds: float = 0
    text: str = ""


@dataclass(frozen=True)
class Suites:
    root: Path
    environment: dict[str, str]
    logs: Path
    scratch: Path
    deadline: Deadline

    def start(self, suite: str, name: str, *flags: str) -> tuple[int | None, str, Path]:
        """The exit status, all that was printed, and GoogleTest's report."""
        stem = f"{suite}.{name.replace('/', '.')}"
        log, report = self.logs / f"{stem}.log", self.scratch / f"{stem}.json"
        command = [self.root / "bin" / suite, f"--gtest_output=json:{report}", *flags]
        return self.deadline.run(command, self.environment, log, self.root), text_of(log), report

    def cases_of(self, suite: str, pattern: str) -> list[Case]:
        flags = "--gtest_list_tests", f"--gtest_filter={pattern}"
        status, text, report = self.start(suite, "list", *flags)
        if status is None:
            return [Case(suite, "all", NOT_RUN)]
        if status != 0 or not report.exists():
            return [Case(suite, "all", FAILED, text=f"{text}\n{ending(status)}")]
        groups = json.loads(report.read_bytes())["testsuites"]
        return [Case(suite, f"{g['name']}.{t['name']}") for g in groups for t in g["testsuite"]]

    def run_case(self, case: Case) -> None:
        began = time.monotonic()
        status, text, report = self.start(case.suite, case.name, f"--gtest_filter={case.name}")
        case.seconds = round(time.monotonic() - began, 1)
        if status is None:
            # What had failed before the time ran out has failed.
            case.outcome = FAILED if re.search(r": Failure$", text, re.M) else NOT_RUN
            case.text = f"{text}\nout of time"
        elif status != 0 or not report.exists():
            case.outcome, case.text = FAILED, f"{text}\n{ending(status)}"
        else:
            groups = json.loads(report.read_bytes())["testsuites"]
            results = [test["result"] for group in groups for test in group["testsuite"]]
            if results == ["COMPLETED"]:
                case.outcome = PASSED
            else:
                case.outcome, case.text = SKIPPED if results == ["SKIPPED"] else NOT_RUN, text
        print(f"{case.outcome}: {case.name} ({case.seconds} s)\n", end="", flush=True)

    def run(self, suites: list[str], pattern: str, first: list[str]) -> list[Case]:
        """Starts the cases that match a pattern in `first`, and then the rest in order."""
        cases = [case for suite in suites for case in self.cases_of(suite, pattern)]
        queue = [case for case in cases if case.name != "all"]
        queue.sort(key=lambda case: not any(fnmatchcase(case.name, each) for each in first))
        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_PROCESSES)) as pool:
            list(pool.map(self.run_case, queue))
        return cases
