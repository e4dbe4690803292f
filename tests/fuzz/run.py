"""Builds fuzz targets, runs each for some seconds, and reports how much of the code it reached."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from edges import coverage_of, lines_missed, share_of

HERE = Path("tests/fuzz")
PREFIX = Path(sys.prefix)

# The source files that each target is about.
SUBJECTS = {
    "graph": r"engine/(graph|compiler)/.*|engine/core/(dim|shape)\.cc|ops/[^/]*",
    "onnx": r"ops/onnx/.*\.cc",
    "trees": r"ops/(tree_models|import)/.*",
    "numpy": r"engine/io/np[yz]\.cc",
    "image": r"engine/io/(bitmap|jpeg|png|tiff)\.cc",
    "safetensors": r"engine/io/safetensors/.*",
    "csv": r"engine/io/csv/.*",
    "text": r"tools/cli/inputs/(literal|tensor_json)\.cc",
}

# As for the tests under ASan; but a large allocation fails, as it would on a small machine.
ASAN_OPTIONS = (
    "allocator_may_return_null=1:allow_user_poisoning=0:detect_container_overflow=0"
    ":max_allocation_size_mb=512"
)
LIMITS = ["-max_len=4096", "-timeout=10", "-rss_limit_mb=2048", "-malloc_limit_mb=1000000"]


def build(targets: list[str], programs: Path) -> None:
    """Copies what it builds, since the next build of another kind replaces it."""
    names = [f"{target}_{part}" for target in targets for part in ("fuzzer", "seeds")]
    names += ["write_graph_seeds"] * ("graph" in targets)
    options = ["--config=fuzz", "--noshow_progress"]
    subprocess.run(
        ["tools/bazel", "build", *options, *(f"//{HERE}:{n}" for n in names)], check=True
    )
    for name in names:
        built = "bazel-bin" / HERE / name
        if built.is_dir():
            shutil.copytree(built, programs / name, dirs_exist_ok=True)
        else:
            shutil.copy(built, programs)
        (programs / name).chmod(0o755)
    if "graph" in targets:
        subprocess.run([programs / "write_graph_seeds", programs / "graph_seeds"], check=True)


def fuzz(target: str, seconds: int, programs: Path, flags: list[str]) -> str:
    """Gives the target's row of the report."""
    home = PREFIX.parent / "fuzz" / target
    corpus, log, edges = home / "corpus", home / "log", programs / "edges"
    corpus.mkdir(parents=True, exist_ok=True)
    cases, dictionary = HERE / "cases" / target, HERE / "dictionaries" / target
    command = [programs / f"{target}_fuzzer", *LIMITS, f"-artifact_prefix={home}/"]
    command += [f"-dict={dictionary.resolve()}"] * dictionary.exists()
    inputs = [corpus, programs / f"{target}_seeds", *[cases.resolve()] * cases.exists()]
    environment = os.environ | {"ASAN_OPTIONS": ASAN_OPTIONS, "TMPDIR": str(programs)}

    def run(*more: str) -> bool:
        with log.open("a") as file:
            words = [*command, *more, *inputs]
            return not subprocess.call(words, stderr=file, cwd=programs, env=environment)

    print(f"fuzzing {target} for {seconds} s; the log is {log}", file=sys.stderr)
    log.write_text("")
    passed = run(f"-max_total_time={seconds}", "-print_final_stats=1", *flags)
    text = log.read_text(errors="replace")
    if not passed:
        return f"| {target} | FAILED: see {log} |"
    executions = int(re.findall(r"number_of_executed_units: (\d+)", text)[-1])

    environment["STILLGRAPH_FUZZ_EDGES"] = str(edges)
    if not run("-runs=0"):
        return f"| {target} | FAILED: see {log} |"
    coverage = coverage_of(programs / f"{target}_fuzzer", edges, SUBJECTS[target])
    (home / "missed").write_text(lines_missed(coverage))
    return f"| {target} | {seconds} | {executions:,} | {share_of(coverage)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog=str(HERE / "run"), description=__doc__)
    parser.add_argument("target", choices=[*SUBJECTS, "all"])
    parser.add_argument("seconds", type=int)
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="for libFuzzer, such as -seed=1")
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("the seconds must be at least 1")
    targets = list(SUBJECTS) if options.target == "all" else [options.target]
    with tempfile.TemporaryDirectory() as folder:
        build(targets, Path(folder))
        rows = [fuzz(target, options.seconds, Path(folder), options.flags) for target in targets]
    print("| Target | Seconds | Inputs run | Lines reached |", "|---|--:|--:|--:|", *rows, sep="\n")
    sys.exit(any("FAILED" in row for row in rows))


if __name__ == "__main__":
    main()
