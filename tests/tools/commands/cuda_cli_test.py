"""The commands on CUDA. The test double stands in for NVIDIA's libraries, even if they are here."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cli import ENVIRONMENT, PROGRAM, ROOT, stillgraph

DOUBLE = str(ROOT / "tests/fakes/cuda/libcuda_double.so")
DRIVER, NVRTC, CUBLAS, CUDNN = LIBRARIES = (
    "STILLGRAPH_CUDA_DRIVER",
    "STILLGRAPH_NVRTC",
    "STILLGRAPH_CUBLAS",
    "STILLGRAPH_CUDNN",
)

LOOKUP = """
placeholder { name: "x" dtype: I32 dim { symbol: "n" } }
placeholder { name: "table" dtype: F32 dim { symbol: "size" } }
node { op: "Gather" input: ["table", "x"] output: "y" }
fetch: "y"
"""
SQUARE = """
placeholder { name: "x" dtype: F32 dim { size: 2 } dim { size: 2 } }
node { op: "MatMul" input: ["x", "x"] output: "y" }
fetch: "y"
"""
RUN_LOOKUP = "run lookup.txtpb -i table=[0,10,20] -i x=[2,1]"
RUN_SQUARE = "run square.txtpb -i x=[[1,2],[3,4]]"


@pytest.fixture(autouse=True)
def folder(in_a_new_folder):
    Path("lookup.txtpb").write_text(LOOKUP)
    Path("square.txtpb").write_text(SQUARE)


def cuda(command, missing=(), code=0):
    libraries = {name: "/absent/library.so" if name in missing else DOUBLE for name in LIBRARIES}
    environment = {**ENVIRONMENT, **libraries, "STILLGRAPH_KERNEL_CACHE": "kernels"}
    return stillgraph(*command.split(), code=code, env=environment)


def devices(*missing):
    """By name. The text must say what the JSON does."""
    listed = json.loads(cuda("devices --json", missing))
    assert cuda("devices", missing).splitlines() == [
        f"{each['name']:10} {'' if each['available'] else 'unavailable: '}{each['description']}"
        for each in listed
    ]
    assert [(each["name"], each["available"]) for each in listed[:2]] == [
        ("cpu", True),
        ("reference", True),
    ]
    gpus = [each for each in listed if each["name"].startswith("cuda")]
    return {each["name"]: (each["available"], each["description"]) for each in gpus}


def test_devices_describes_each_gpu():
    gpus = devices()
    assert list(gpus) == ["cuda:0", "cuda:1"]
    for available, words in gpus.values():
        assert available
        assert words.startswith(
            "CUDA test double, compute capability 9.0, 16.0 GiB; driver for CUDA 13.0, NVRTC 1"
        )
        assert "MatMul" not in words


@pytest.mark.parametrize(
    ("missing", "names", "available", "words"),
    [
        (DRIVER, ["cuda"], False, "cannot load the NVIDIA driver (/absent/library.so"),
        (NVRTC, ["cuda:0", "cuda:1"], False, "cannot load NVRTC (/absent/library.so"),
        (CUBLAS, ["cuda:0", "cuda:1"], True, "; no float MatMul: cannot load cuBLAS"),
        (CUDNN, ["cuda:0", "cuda:1"], True, "; no cuDNN: cannot load cuDNN"),
    ],
)
def test_devices_says_what_is_missing(missing, names, available, words):
    gpus = devices(missing)
    assert list(gpus) == names
    for is_available, description in gpus.values():
        assert is_available == available
        assert words in description
        assert f"); check {missing}" in description


@pytest.mark.parametrize("device", ["cuda", "cuda:0", "cuda:1"])
def test_run(device):
    assert cuda(f"{RUN_LOOKUP} --device {device}", [CUBLAS]) == "y: f32[2] [20.0, 10.0]\n"
    assert cuda(f"{RUN_SQUARE} --device {device}") == "y: f32[2,2] [[7.0, 10.0], [15.0, 22.0]]\n"


@pytest.mark.parametrize(
    "name", ["cuda:", "cuda:-1", "cuda:+1", "cuda:x", "cuda0", "cuda:9999999999"]
)
@pytest.mark.parametrize("command", [RUN_LOOKUP, "check lookup.txtpb"])
def test_bad_names_are_wrong_usage(command, name):
    assert f'unknown device "{name}"' in cuda(f"{command} --device {name}", code=2)


def test_a_refused_value_is_bad_input_in_the_cpus_words():
    command = RUN_LOOKUP.replace("[2,1]", "[2,3]")
    words = cuda(f"{command} --device cuda:0", code=3)
    assert "index 3" in words
    assert words == cuda(command, code=3)


@pytest.mark.parametrize(
    ("device", "missing", "words"),
    [
        ("cuda:2", [], "cuda:2 is unavailable: the driver has 2 GPUs, numbered from 0"),
        ("cuda:0", [DRIVER], "cuda:0 is unavailable: cannot load the NVIDIA driver"),
        ("cuda:0", [NVRTC], "cuda:0 is unavailable: cannot load NVRTC"),
        ("cuda:0", [CUBLAS], "cannot load cuBLAS"),
    ],
)
def test_what_is_missing_is_the_devices_fault(device, missing, words):
    assert words in cuda(f"{RUN_SQUARE} --device {device}", missing, code=4)


def test_check_and_the_cpu_need_no_cuda():
    assert cuda("check square.txtpb --device cuda:0", LIBRARIES).startswith("square.txtpb")
    Path("bad.txtpb").write_text(SQUARE.replace("MatMul", "MatMull"))
    assert "MatMull" in cuda("check bad.txtpb --device cuda:0", LIBRARIES, code=3)
    assert cuda(RUN_LOOKUP, LIBRARIES) == "y: f32[2] [20.0, 10.0]\n"


def test_processes_share_compiled_kernels():
    def run(_=None):
        assert cuda(f"{RUN_LOOKUP} --device cuda:0") == "y: f32[2] [20.0, 10.0]\n"

    # A compilation puts a new file in the place of the old.
    def files():
        return {file: file.stat().st_ino for file in Path("kernels").iterdir()}

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, range(3)))
    written = files()
    assert {file.suffix for file in written} == {".sgkernel"}
    run()
    assert files() == written
    damaged = min(written)
    damaged.write_bytes(damaged.read_bytes()[:-1])
    run()
    assert [file for file, inode in files().items() if inode != written[file]] == [damaged]


def test_the_program_links_no_nvidia_library():
    linked = subprocess.check_output(["ldd", PROGRAM], text=True)
    names = [line.split()[0] for line in linked.splitlines()]
    assert "libc.so.6" in names
    assert not [
        name for name in names if name.startswith(("libcuda", "libcublas", "libcudnn", "libnv"))
    ]
