"""The hardware bundle, unpacked elsewhere and run with a bare environment through a double."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

# Bazel starts a test at the root of its files.
DOUBLE = str(Path("tests/fakes/cuda/libcuda_double.so").resolve())
THROUGH_DOUBLE = dict.fromkeys(
    ["STILLGRAPH_CUDA_DRIVER", "STILLGRAPH_NVRTC", "STILLGRAPH_CUBLAS", "STILLGRAPH_CUDNN"], DOUBLE
)
CANN = Path("tests/fakes/ascend/split").absolute()
# As after CANN's set_env.sh, on a machine with no GPU.
ON_ASCEND = {
    "STILLGRAPH_CUDA_DRIVER": "/nowhere/libcuda.so.1",
    "LD_LIBRARY_PATH": str(CANN),
    "ASCEND_OPP_PATH": "/somewhere/opp",
}
COMMIT = "0123456789abcdef"
ROWS = {*range(1, 12), 13, 14, 15}
GLIBC = r"ld-linux.*|lib(c|m|dl|rt|pthread)\.so\.\d"


def pack(archive, *options):
    command = [sys.executable, "-BE", "tools/bundle/pack.py", "--built=.", archive, *options]
    return subprocess.run([*command, "--toolchain", sys.prefix], capture_output=True, text=True)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("packed") / "bundle.tar.gz"
    done = pack(path, "--commit", COMMIT, "--dirty")
    assert done.returncode == 0, done.stderr
    return path


@pytest.fixture
def bundle(archive, tmp_path):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path / "another folder", filter="data")
    yield tmp_path / "another folder/stillgraph-bundle"
    shutil.rmtree(tmp_path / "another folder")


def run(bundle, *options, code, **variables):
    """The JSON report, the Markdown one, and standard error."""
    environment = {"PATH": str(Path(sys.executable).parent), **THROUGH_DOUBLE, **variables}
    done = subprocess.run(
        [bundle / "run", "the report", "--quick", *options],
        env={name: text for name, text in environment.items() if text},
        cwd=bundle.parent,
        capture_output=True,
        text=True,
    )
    folder = bundle.parent / "the report"
    assert (folder / "report.md").exists(), done.stderr
    markdown = (folder / "report.md").read_text()
    assert done.returncode == code, markdown
    return json.loads((folder / "report.json").read_text()), markdown, done.stderr


def wrap(program, script):
    """Puts a shell script in a program's place. There, $real is the program."""
    program.rename(f"{program}.real")
    program.write_text(f'#!/bin/sh\nreal="$0.real"\n{script}\n')
    program.chmod(0o755)


def test_a_quick_run_passes_and_says_that_it_was_no_hardware(bundle):
    report, markdown, _ = run(bundle, code=0)
    suites = json.loads((bundle / "manifest.json").read_text())["suites"]
    assert [(case["suite"], case["outcome"]) for case in report["cases"]] == [
        (suite, "passed") for suite in suites
    ]
    assert f"| All | {len(suites)} | 0 | 0 | 0 |" in markdown
    assert f"{COMMIT}, with uncommitted changes" in markdown
    assert report["card"]["description"].startswith("CUDA test double")
    assert "test double, not hardware" in markdown.splitlines()[2]

    workloads = report["benchmark"]["workloads"]
    assert {each["row"] for each in workloads if not each["large"]} == ROWS
    assert {each["row"] for each in workloads if each["large"]} == set(range(3, 9))
    assert all(each["ours"]["milliseconds"] > 0 for each in workloads)
    assert all(each["ratio"] is None and each["met"] is None for each in workloads)
    assert markdown.count("| no verdict |") == len(workloads)
    assert "| no PyTorch | no PyTorch |" in markdown


def test_an_npu_is_found_tested_and_timed_with_no_target(bundle):
    report, markdown, _ = run(bundle, code=0, **ON_ASCEND)
    suites = json.loads((bundle / "manifest.json").read_text())["suites"]
    assert [(case["suite"], case["outcome"]) for case in report["cases"]] == [
        (suite, "passed") for suite in suites
    ]
    assert all(case["name"].endswith("/Npu") for case in report["cases"])
    assert f"Ascend910B4, of the 910B family; CANN at {CANN}/libacl_rt.so" in markdown
    assert "- ASCEND_OPP_PATH: /somewhere/opp" in markdown
    assert "test double, not hardware" in markdown.splitlines()[2]

    workloads = report["benchmark"]["workloads"]
    assert {each["row"] for each in workloads} == ROWS
    refused = [each["name"] for each in workloads if not each["ours"]["milliseconds"]]
    assert refused == ["distilgpt2's layers, each token from 17 to 112"]
    assert "nothing grows in place on ascend:0" in markdown
    assert "There are no speed targets" in markdown
    assert not re.search(r"[Tt]he target|\| Met \||torch\.compile", markdown)


def test_a_workload_that_the_chip_refuses_has_its_reason_and_no_time(bundle):
    variables = {**ON_ASCEND, "STILLGRAPH_DOUBLE_SOC": "Ascend310P3"}
    report, markdown, _ = run(bundle, "--only=benchmarks", code=0, **variables)
    ours = [each["ours"] for each in report["benchmark"]["workloads"]]
    assert {(each["problem"], each["milliseconds"] is None) for each in ours} == {
        ("", False),
        ("refused", True),
    }
    assert "the Ascend 310P cannot run this" in markdown


def test_the_flag_chooses_between_two_kinds(bundle):
    options = "--only=conformance", "--filter=*TheHighestRank*"
    for flags, device in [([], "gpu"), (["--kind=ascend"], "npu")]:
        report, _, _ = run(bundle, *options, *flags, code=0, STILLGRAPH_CANN=str(CANN))
        assert report["settings"]["STILLGRAPH_TEST_DEVICE"] == device
    _, _, errors = run(bundle, "--kind=ascend", code=3, STILLGRAPH_CANN="/nowhere")
    assert errors.startswith("ascend:0 is unavailable: cannot load CANN's runtime")


def test_a_cann_without_the_doubles_mark_is_taken_for_hardware(bundle):
    copy = bundle.parent / "cann/lib64"
    shutil.copytree(CANN, copy)
    shutil.copy(CANN.parent / "libascend_double_state.so", copy.parent)
    runtime = copy / "libacl_rt.so"
    runtime.chmod(0o755)
    runtime.write_bytes(runtime.read_bytes().replace(b"_ascend_double\0", b"_ascend_DOUBLE\0"))
    options = "--kind=ascend", "--only=conformance", "--filter=*TheHighestRank*"
    _, markdown, _ = run(bundle, *options, code=0, ASCEND_HOME_PATH=str(copy.parent))
    assert "test double" not in markdown


def test_a_bundle_for_another_architecture_says_so(bundle):
    manifest = bundle / "manifest.json"
    manifest.write_text(manifest.read_text().replace(platform.machine(), "riscv64"))
    environment = {"PATH": str(Path(sys.executable).parent)}
    done = subprocess.run(
        [bundle / "run"], env=environment, cwd=bundle, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert f"this bundle is for riscv64, but this machine is {platform.machine()}" in done.stderr


def test_a_missing_driver_is_named(bundle):
    # Named, so that this also holds on a machine that has a driver.
    nowhere = {"STILLGRAPH_CUDA_DRIVER": "/nowhere/libcuda.so.1", "STILLGRAPH_CANN": "/nowhere"}
    report, markdown, errors = run(bundle, code=3, **nowhere)
    for words in ("cannot load the NVIDIA driver", "cannot load CANN's runtime"):
        assert words in errors
        assert words in markdown
    assert (report["result"], report["counts"]["passed"]) == ("no device", 0)


def test_a_library_that_only_a_python_package_has_is_used(bundle):
    packaged = bundle.parent / "packages/nvidia/cu13/lib/libnvrtc.so.13"
    packaged.parent.mkdir(parents=True)
    packaged.symlink_to(DOUBLE)
    # Hides any toolkit that this machine has.
    hidden = 'STILLGRAPH_NVRTC="${STILLGRAPH_NVRTC:-/nowhere}" exec "$real" "$@"'
    wrap(bundle / "bin/stillgraph", hidden)
    options = "--only=conformance", "--filter=*TheHighestRank*"
    variables = {"STILLGRAPH_NVRTC": None, "PYTHONPATH": str(bundle.parent / "packages")}
    report, _, _ = run(bundle, *options, code=0, **variables)
    assert report["settings"]["STILLGRAPH_NVRTC"] == str(packaged)


def test_a_failing_case_shows_as_failed(bundle):
    page = bundle / "docs/numerics.md"
    page.write_text(page.read_text().replace("| Exp |", "| Exp | -1 |"))
    options = "--only=conformance", "--filter=Ulp.F32/*:*TheHighestRank*"
    report, markdown, _ = run(bundle, *options, code=1)
    assert report["counts"] == {"passed": 1, "failed": 1, "skipped": 0, "not run": 0}
    assert "Ulp.F32/Gpu: failed" in markdown
    assert re.search(r"Exp\(.*\) is ", markdown)


def test_a_crash_has_failed_and_what_is_cut_short_was_not_run(bundle):
    lists = 'case "$*" in *list_tests*) exec "$real" "$@";; esac\n'
    wrap(bundle / "bin/kernel_paths_test", lists + "kill -KILL $$")
    wrap(bundle / "bin/ulp_test", lists + "exec /bin/sleep 600")
    began = time.monotonic()
    options = "--only=conformance", "--filter=Ulp.F32/*:*TheHighestRank*", "--seconds=5"
    report, markdown, _ = run(bundle, *options, code=1)
    assert time.monotonic() - began < 60
    assert [case["outcome"] for case in report["cases"]] == ["failed", "not run"]
    assert "ended by signal 9" in markdown


@pytest.fixture
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    yield
    os.sched_setaffinity(0, cores)


def test_the_most_informative_cases_come_first_and_all_share_their_kernels(bundle, one_core):
    # Each case notes how many kernels it finds. The fourth interrupts the run.
    script = f'''case "$*" in *list_tests*) exec "$real" "$@";; esac
echo "$2" $(/bin/ls "$STILLGRAPH_KERNEL_CACHE" | /usr/bin/wc -l) >>"{bundle}/started"
case "$2" in *Part01*) kill -TERM $PPID; exec /bin/sleep 600;; esac
exec "$real" "$@"'''
    for suite in ("kernel_paths_test", "random_graph_test"):
        wrap(bundle / "bin" / suite, script)
    pattern = "--filter=RandomGraphs.Part0*:*TheHighestRank*:KernelPaths.Positions/*"
    report, _, _ = run(bundle, "--only=conformance", pattern, code=1)
    started = re.findall(r"\.(\w+)/Gpu (\d+)", (bundle / "started").read_text())
    assert [name for name, _ in started] == ["TheHighestRank", "Part00", "Positions", "Part01"]
    kernels = [int(count) for _, count in started]
    assert 0 == kernels[0] < kernels[1] < kernels[2]
    assert report["result"] == "incomplete"
    assert report["counts"] == {"passed": 3, "failed": 0, "skipped": 0, "not run": 9}


def test_a_wrong_answer_has_no_time(bundle):
    # The device's work is done by the CPU, whose answer to x + y is then swapped for x.
    script = """shift 2; "$real" cpu 0 "$@" || exit
case "$4" in */device) if /bin/grep -q "'sum'" "$2"; then /bin/cp "$3/x.npy" "$4/0.npy"; fi;;
esac"""
    wrap(bundle / "bin/time_device", script)
    report, markdown, _ = run(bundle, "--only=benchmarks", code=1)
    wrong = [each for each in report["benchmark"]["workloads"] if each["ours"]["failed"]]
    assert [(each["row"], each["ours"]["milliseconds"]) for each in wrong] == [(9, None)]
    assert "WRONG ANSWERS" in markdown


@pytest.mark.parametrize(
    ("large", "peers", "ratio", "met"),
    [
        (False, [3, 2], 1, True),
        (False, [3, 1], 0.5, False),
        (False, [3, None], 1.5, None),
        (False, [1, None], 0.5, False),
        (False, [None, None], None, None),
        (True, [], 0.75, False),
    ],
)
def test_verdicts(large, peers, ratio, met, monkeypatch):
    monkeypatch.syspath_prepend("tools/bench")
    from device_figures import PEERS, Benchmark, Figures, Timing

    theirs = dict(zip(PEERS, map(Timing, peers), strict=False))
    figures = Figures(3, "", large, 200, 100, Timing(2), theirs)
    Benchmark([figures], copy=Timing(1), copy_bytes=100).judge()
    assert (figures.ratio, figures.met) == (ratio, met)


def test_an_archive_over_the_limit_is_not_written(archive, tmp_path):
    assert archive.stat().st_size < 50_000_000
    done = pack(tmp_path / "bundle.tar.gz", "--limit=1000000")
    assert done.returncode == 1
    assert "must have under 1,000,000" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_every_library_is_the_bundles_own_or_glibcs(bundle):
    # CANN needs the user's search path, which may have other builds of our libraries on it.
    others = shutil.copytree(bundle / "lib", bundle.parent / "other libraries")
    environment = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_LIBRARY_PATH": str(others)}
    for program in (bundle / "bin").iterdir():
        # The loader itself says what it loads.
        trace = subprocess.check_output([program], env=environment, text=True)
        loaded = dict(re.findall(r"(\S+) => (.*) \(0x", trace))
        assert "libstdc++.so.6" in loaded
        assert "not found" not in trace
        for name, path in loaded.items():
            if re.fullmatch(GLIBC, name):
                assert not Path(path).resolve().is_relative_to(Path(sys.prefix).resolve())
                assert not (bundle / "lib" / name).exists()
            else:
                assert Path(path).resolve().parent == (bundle / "lib").resolve()
    libraries = [file.name for file in (bundle / "lib").iterdir()]
    assert not [name for name in libraries if re.search("cuda|nvrtc|cublas|cudnn|acl|ascend", name)]


def test_the_cli_reads_the_examples(bundle):
    graphs = list((bundle / "examples").iterdir())
    assert graphs
    for graph in graphs:
        subprocess.run([bundle / "bin/stillgraph", "check", graph], env={}, check=True)
