"""Drives the stillgraph program from tests."""

import contextlib
import os
import resource
import subprocess
from pathlib import Path

import numpy as np

# Bazel starts a test at the root of its files.
ROOT = Path.cwd()
PROGRAM = ROOT / "tools/stillgraph"
# What starts a program of a cross build.
EMULATOR = [path for path in [os.environ.get("STILLGRAPH_EMULATOR")] if path]
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "BUILD_WORKING_DIRECTORY"}

LIBRARIES = ["STILLGRAPH_CUDA_DRIVER", "STILLGRAPH_NVRTC", "STILLGRAPH_CUBLAS", "STILLGRAPH_CUDNN"]
WITH_CUDA_DOUBLE = {
    **ENVIRONMENT,
    **dict.fromkeys(LIBRARIES, str(ROOT / "tests/fakes/cuda/libcuda_double.so")),
    "STILLGRAPH_KERNEL_CACHE": "",
}
WITH_ASCEND_DOUBLE = {**ENVIRONMENT, "STILLGRAPH_CANN": str(ROOT / "tests/fakes/ascend/split")}

# The device under test, as in devices.h.
DEVICE, ENVIRONMENT = {
    "cuda_double": ("cuda:0", WITH_CUDA_DOUBLE),
    "ascend_double": ("ascend:0", WITH_ASCEND_DOUBLE),
}.get(os.environ.get("STILLGRAPH_TEST_DEVICE", ""), ("cpu", ENVIRONMENT))


def stillgraph(*arguments, code=0, **options):
    """Returns standard output if `code` is 0, and otherwise standard error."""
    options = {"stdout": subprocess.PIPE, "env": ENVIRONMENT, **options}
    command = [*EMULATOR, PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, stderr=subprocess.PIPE, timeout=60, check=False, **options)
    assert done.returncode == code, done.stderr.decode()
    assert (done.stderr == b"") == (code == 0)
    return (done.stderr if code else done.stdout).decode()


def outcome(*arguments, **options):
    """The exit code, standard output and standard error."""
    options = {"env": ENVIRONMENT, "capture_output": True, "text": True, **options}
    done = subprocess.run([PROGRAM, *map(str, arguments)], timeout=120, check=False, **options)
    return done.returncode, done.stdout, done.stderr


def on_terminal(*arguments, **variables):
    """All that the program writes to a terminal."""
    ours, theirs = os.openpty()
    environment = {**ENVIRONMENT, "TERM": "xterm", "NO_COLOR": "", **variables}
    shown = b""
    with subprocess.Popen([PROGRAM, *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        # The end is an error.
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while more := terminal.read(4096):
                shown += more
    return shown.decode()


def capped(gibibytes=1, seconds=5):
    """Options for `stillgraph` that cap its memory and its processor time."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (int(gibibytes * 2**30),) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))

    return {"preexec_fn": cap}


def dtype_name(dtype):
    dtype = np.dtype(dtype)
    return "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"


def placeholder(name, dtype, rank):
    """With a symbol of its own for every size."""
    dims = " ".join(f"dim {{ symbol: '{name}{axis}' }}" for axis in range(rank))
    return f"placeholder {{ name: '{name}' dtype: {dtype} {dims} }}\n"


def assert_same(actual, expected):
    """The same dtype, shape and bits, but that any NaN equals any other."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    # A short cut, since NumPy's assertions are slow to start.
    same_type = (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if same_type and actual.tobytes() == expected.tobytes():
        return
    np.testing.assert_array_equal(actual, expected, strict=True)
    if expected.dtype.kind == "f":
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(np.signbit(actual)[numbers], np.signbit(expected)[numbers])
