"""Runs the conformance suites and the benchmarks on this machine's accelerator.

Writes report.md, report.json and logs/. Exits with 1 if anything failed or was cut short, 2 if
the bundle is for another architecture, 3 if there is no device, and 4 if all answers were right
but a speed target was missed.
"""

import argparse
import json
import os
import platform
import shlex
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import accelerators
from deadline import Deadline
from device_figures import Benchmark
from findings import EXIT_CODES, Findings
from suites import Suites
from write_report import write_report

ROOT = Path(__file__).resolve().parents[1]
# The benchmarks get the rest, and all that the suites leave.
SUITES_SHARE_OF_TIME = 0.6

# A cheap case of each suite. They are all of a quick run, and the start of any other.
QUICK_CASES = [
    "NodeTests.Sample/*",
    "RandomGraphs.Part00/*",
    "Sweep.NarrowSumsDoNotOverflow/*",
    "KernelPaths.TheHighestRank/*",
    "NetworkPaths.SoftmaxAndLayerNormOfViews/*",
    "QuantizedPaths.RowsThatHardlyFitSixteenBits/*",
    "Conformance.TheLowestFailingElementIsReported/*",
    "Ulp.AFunctionGivesTheSameBits*",
]
QUICK_EFFORT = {"STILLGRAPH_RANDOM_GRAPHS": "4", "STILLGRAPH_ULP_SAMPLES": "500"}


def check_architecture() -> None:
    """The kernel's own word for this is only "Exec format error"."""
    built_for = json.loads((ROOT / "manifest.json").read_text())["architecture"]
    if built_for != (here := platform.machine()):
        print(
            f"stillgraph: this bundle is for {built_for}, but this machine is {here};"
            f" run tools/bundle/build on an {here} machine",
            file=sys.stderr,
        )
        sys.exit(2)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default="report", metavar="REPORT_FOLDER")
    parser.add_argument(
        "--kind", choices=list(accelerators.KINDS), help="by default, the first that is here"
    )
    parser.add_argument("--only", choices=["conformance", "benchmarks"])
    parser.add_argument("--filter", help="the cases to run, as for --gtest_filter")
    parser.add_argument("--seconds", type=float, default=540, help="for everything (540)")
    parser.add_argument("--quick", action="store_true", help="few cases, tiny inputs, no verdicts")
    parser.add_argument(
        "--peers-on-cpu", action="store_true", help="to try PyTorch's side anywhere; no verdicts"
    )
    options = parser.parse_args()
    if not options.seconds > 0:
        parser.error("--seconds must be positive")
    options.folder = options.folder.absolute()
    try:
        (options.folder / "logs").mkdir(parents=True, exist_ok=True)
        # An earlier run's report must not pass for this one's.
        for name in ("report.md", "report.json"):
            (options.folder / name).unlink(missing_ok=True)
    except OSError as error:
        parser.error(f"cannot write the report: {error}")
    return options


def environment_for(options: argparse.Namespace, scratch: Path) -> dict[str, str]:
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("GTEST_")}
    # All processes share these. Every run starts cold, and leaves no kernels behind.
    caches = "STILLGRAPH_KERNEL_CACHE", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"
    return {
        **(QUICK_EFFORT if options.quick else {}),
        **inherited,
        **{name: str(scratch / name.lower()) for name in caches},
    }


def run_benchmarks(
    findings: Findings,
    kind: accelerators.Kind,
    options: argparse.Namespace,
    environment: dict[str, str],
    scratch: Path,
    deadline: Deadline,
) -> None:
    findings.benchmark = Benchmark(peers=kind.peers, has_targets=kind.has_speed_targets)
    try:
        # Only here, because it needs NumPy and the suites do not.
        from device_measure import Bench

        Bench(
            time_device=ROOT / "bin/time_device",
            device=kind.device,
            torch_device="cpu" if options.peers_on_cpu else kind.torch_device,
            quick=options.quick,
            environment=environment,
            scratch=scratch,
            deadline=deadline,
        ).measure(findings.benchmark)
    except ModuleNotFoundError as error:
        findings.benchmark_error = f"They need the Python package {error.name}."
    except Exception:  # A full disk, say, must not cost us the report.
        findings.benchmark_error = traceback.format_exc()
    is_trial = findings.card.is_double or options.quick or options.peers_on_cpu
    if kind.has_speed_targets and not is_trial:
        findings.benchmark.judge()


def examine(options: argparse.Namespace, scratch: Path, deadline: Deadline) -> Findings:
    started = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
    manifest = json.loads((ROOT / "manifest.json").read_text())
    kinds = [kind for kind in accelerators.KINDS.values() if options.kind in (None, kind.name)]
    logs = options.folder / "logs"
    environment = environment_for(options, scratch)
    cli = ROOT / "bin/stillgraph"
    kind, card = accelerators.find_first(kinds, cli, environment, logs / "devices.log", deadline)
    if kind:
        environment["STILLGRAPH_TEST_DEVICE"] = kind.test_device
        kinds = [kind]
    reported = ("STILLGRAPH_", *(prefix for each in kinds for prefix in each.variables))
    findings = Findings(
        commit=manifest["commit"],
        dirty=manifest["dirty"],
        command=shlex.join(["run", *sys.argv[1:]]),
        started=started,
        quick=options.quick,
        card=card,
        settings={
            name: text
            for name, text in sorted(environment.items())
            if name.startswith(reported) and not name.endswith("_CACHE")
        },
    )
    if not kind:
        print(card.description, file=sys.stderr)
        return findings
    print(f"{kind.device}: {card.description}", flush=True)
    if options.only != "benchmarks":
        share = 1 if options.only else SUITES_SHARE_OF_TIME
        suites = Suites(ROOT, environment, logs, scratch, deadline.within(share * options.seconds))
        pattern = options.filter or (":".join(QUICK_CASES) if options.quick else "*")
        findings.cases = suites.run(manifest["suites"], pattern, first=QUICK_CASES)
    if options.only != "conformance":
        run_benchmarks(findings, kind, options, environment, scratch, deadline)
    return findings


def main() -> None:
    options = parse_options()
    check_architecture()
    began = time.monotonic()
    deadline = Deadline(began + options.seconds)
    # An interrupted run ends its processes, and still reports.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: deadline.interrupted.set())
    with tempfile.TemporaryDirectory(prefix="stillgraph", ignore_cleanup_errors=True) as scratch:
        findings = examine(options, Path(scratch), deadline)
        findings.seconds = round(time.monotonic() - began, 1)
        write_report(findings, options.folder)
    counts = ", ".join(f"{count} {outcome}" for outcome, count in findings.counts().items())
    print(f"Cases: {counts}\nResult: {findings.result()}; see {options.folder / 'report.md'}")
    sys.exit(EXIT_CODES[findings.result()])


if __name__ == "__main__":
    main()
