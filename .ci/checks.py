"""Runs every check and ends with `N passed, N failed`.

Each test case counts once for each build that it runs in, and each linter counts once. A skipped
case, such as one for an instruction set that the processor lacks, counts as neither.
"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

import changes

TOOLS = Path(sys.executable).parent
BAZEL = "tools/bazel"
MODULE = "tools/python"
SYSTEM_PACKAGES = (
    "cmake g++ g++-aarch64-linux-gnu git libabsl-dev libhwy-dev libprotobuf-dev pkg-config"
    " python3-dev python3-venv"
)

# What runs under QEMU, on a core with dot products and on one without.
ON_ARM = [
    "//examples/...",
    "//tests/compatibility/...",
    "//tests/conformance/...",
    "//tests/examples/...",
    "//tests/onnx:node_suite_test",
]

Tally = Counter[str]
Step = Callable[[], Tally]
Steps = dict[str, Step]


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, stderr=subprocess.STDOUT, check=False).returncode == 0


def check(*command: str | Path) -> Tally:
    return Counter(["passed" if succeeds(*command) else "failed"])


def cases_in(report: Path) -> Tally:
    def outcome(case: ElementTree.Element) -> str:
        if case.find("failure") is not None or case.find("error") is not None:
            return "failed"
        skipped = case.find("skipped") is not None or case.get("status") == "notrun"
        return "skipped" if skipped else "passed"

    return Counter(outcome(case) for case in ElementTree.parse(report).iter("testcase"))


def tests(*flags: str, targets: Sequence[str] = ("//...",)) -> Tally:
    """Counts the cases in the reports that this very invocation names."""
    tally: Tally = Counter()
    with tempfile.NamedTemporaryFile() as events:
        options = [
            "--keep_going",
            "--skip_incompatible_explicit_targets",
            "--noshow_progress",
            f"--build_event_json_file={events.name}",
        ]
        passed = succeeds(BAZEL, "test", *options, *flags, *targets)
        for line in Path(events.name).read_text().splitlines():
            for output in json.loads(line).get("testResult", {}).get("testActionOutput", []):
                if output["name"] == "test.xml":
                    tally += cases_in(Path(unquote(urlparse(output["uri"]).path)))
    # A build error, or a leak found after the last case, is in no report.
    if not tally["failed"] and not (passed and tally["passed"]):
        tally["failed"] = 1
    return tally


def tagged(tag: str) -> list[str]:
    """Includes the tests tagged `manual`, which `//...` leaves out of a run."""
    return changes.query(rf"attr(tags, '\b{tag}\b', tests(//...))")


def cross_tests(targets: Sequence[str], *flags: str) -> Tally:
    """Built for Arm. On an Arm machine the other steps are that already."""
    if platform.machine() != "x86_64":
        return Counter(["skipped"])
    return tests("--config=aarch64", *flags, targets=targets)


def on_arm(core: str, *flags: str) -> Tally:
    options = [f"--test_env=QEMU_CPU={core}", "--test_tag_filters=-double", "--test_timeout=3600"]
    return cross_tests(ON_ARM, *options, *flags)


def pytest(*command: str) -> Tally:
    with tempfile.NamedTemporaryFile() as report:
        passed = succeeds(*command, "-q", f"--junitxml={report.name}")
        tally = cases_in(Path(report.name)) if Path(report.name).stat().st_size else Counter()
    return tally if passed or tally["failed"] else tally + Counter(["failed"])


def packages() -> Tally:
    """The archive, the wheel and another workspace, with the system's own compilers."""
    if not succeeds("sh", "-c", f"dpkg -s {SYSTEM_PACKAGES} >/dev/null 2>&1"):
        install = f"apt-get -qq update && apt-get -qq install {SYSTEM_PACKAGES}"
        succeeds(*["sudo", "-n"] * (os.geteuid() != 0), "sh", "-c", install)
    return pytest(sys.executable, "-Bm", "pytest", "-p", "no:cacheprovider", "tests/packaging")


def files(*patterns: str) -> list[str]:
    """Skips the links that Bazel makes, which are not walked, and hidden caches."""
    found: list[str] = []
    for folder, folders, names in os.walk("."):
        folders[:] = [name for name in folders if name == ".ci" or not name.startswith(".")]
        paths = (Path(folder, name) for name in names)
        found += (str(path) for path in paths if any(path.match(p) for p in patterns))
    return sorted(found)


def mypy() -> Tally:
    if not succeeds(BAZEL, "build", "--noshow_progress", f"//{MODULE}:ops"):
        return Counter(["failed"])
    scripts = [path for path in files("*.py") if not path.startswith(("tests/", MODULE))]
    with tempfile.TemporaryDirectory() as module:
        # With the part of it that is generated.
        shutil.copytree(MODULE, module, dirs_exist_ok=True)
        shutil.copy(f"bazel-bin/{MODULE}/stillgraph/_ops.pyi", Path(module, "stillgraph"))
        # Each folder of scripts imports its own modules by their bare names.
        folders = os.pathsep.join([module, *sorted({str(Path(path).parent) for path in scripts})])
        return check("env", f"MYPYPATH={folders}", TOOLS / "mypy", module, *scripts)


def clang_tidy(targets: Sequence[str], *flags: str) -> Tally:
    options = ["--keep_going", "--noshow_progress", "--skip_incompatible_explicit_targets"]
    return check(BAZEL, "build", "--config=tidy", *options, *flags, *targets)


def linters(paths: Sequence[str], targets: Sequence[str], *tidy_flags: str) -> Steps:
    """For these files, and for the C++ of these Bazel targets."""

    def on(patterns: str, *command: str | Path) -> Step:
        chosen = [path for path in paths if any(Path(path).match(p) for p in patterns.split())]
        return lambda: check(*command, *chosen) if chosen else Counter()

    return {
        "clang-format": on("*.c *.cc *.h *.cuh", TOOLS / "clang-format", "--dry-run", "--Werror"),
        "buildifier": on(
            "BUILD WORKSPACE MODULE.bazel *.bzl", TOOLS / "buildifier", "-mode=check", "-lint=warn"
        ),
        "clang-tidy": lambda: clang_tidy(targets, *tidy_flags) if targets else Counter(),
        "ruff check": on("*.py *.pyi", TOOLS / "ruff", "check"),
        "ruff format": on("*.py *.pyi", TOOLS / "ruff", "format", "--check"),
        "mypy": mypy if any(path.endswith((".py", ".pyi")) for path in paths) else Counter,
    }


def quick_steps(base: str) -> Steps:
    change = changes.since(base)
    return {
        "tests": lambda: tests(targets=change.tests) if change.tests else Counter(),
        **linters(change.files, change.libraries),
    }


def usual_steps() -> Steps:
    return {
        "tests": tests,
        "tests under ASan and UBSan": lambda: tests("--config=asan", "--config=avx2"),
        "the kernels for Arm": lambda: cross_tests(["//tests/arm/..."]),
        **linters(files("*"), ["//..."], "--aspects_parameters=checks=brief"),
    }


def slow_steps() -> Steps:
    return {
        "the programs that no test runs": lambda: check(
            BAZEL, "build", "--noshow_progress", "//..."
        ),
        "slow tests": lambda: tests(targets=tagged("slow")),
        "slow tests under ASan and UBSan": lambda: tests(
            "--config=asan",
            "--test_tag_filters=-python,-no_sanitizer",
            targets=["//...", *tagged("slow_under_asan")],
        ),
        "tests under TSan": lambda: tests("--config=tsan"),
        "on Arm with dot products": lambda: on_arm("neoverse-n1"),
        "on Arm without them": lambda: on_arm(
            "cortex-a53", "--test_env=STILLGRAPH_TEST_SMALL_CACHES=1"
        ),
        "all of clang-tidy's checks": lambda: clang_tidy(["//..."]),
        "a short run of a fuzzer": lambda: check("tests/fuzz/run", "onnx", "10", "-seed=1"),
        "CANN's runtime headers": lambda: check("tests/fakes/ascend/check_runtime_headers"),
        "packages": packages,
        "models": lambda: pytest("tests/models/run"),
        "tree models": lambda: pytest("tests/trees/run"),
        "the README's commands, from nothing": lambda: check(".ci/first_use"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog=".ci/run", description=__doc__)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--full",
        action="store_true",
        help="also the slow tests, TSan, packages, models and a cold set-up",
    )
    modes.add_argument(
        "--quick",
        nargs="?",
        const="HEAD",
        metavar="COMMIT",
        help="only what differs from this commit, by default HEAD, and with no sanitizers",
    )
    parser.add_argument(
        "--only",
        action="append",
        metavar="STEP",
        help="only the step of this name, to repeat it or to finish a run that was cut short",
    )
    options = parser.parse_args()
    steps = quick_steps(options.quick) if options.quick else usual_steps()
    if options.full:
        steps |= slow_steps()
    if options.only:
        if unknown := [name for name in options.only if name not in steps]:
            parser.error(f"no step is named {unknown[0]!r}; the steps are {list(steps)}")
        steps = {name: steps[name] for name in options.only}

    total: Tally = Counter()
    summary = []
    for name, step in steps.items():
        print(f"\n== {name}", flush=True)
        start = time.monotonic()
        tally = step()
        total += tally
        counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(tally.items()))
        summary.append(f"{name}: {counts or 'nothing to check'} ({time.monotonic() - start:.0f} s)")
    print("", *summary, f"{total['passed']} passed, {total['failed']} failed", sep="\n")
    sys.exit(1 if total["failed"] else 0)


if __name__ == "__main__":
    main()
