"""A user's machine: the system's own tools, and a project that is not in our checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLCHAIN = Path(sys.prefix)
URL = f"file://{ROOT}"
# Only what an installer needs to find its caches and its packages.
KEPT = ("HOME", "PIP_", "STILLGRAPH_CACHE", "XDG_", "SSL_", "REQUESTS_", "CONDA_SSL", "MAMBA_")
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(KEPT) or name.upper().endswith("_PROXY")
} | {"PATH": "/usr/bin:/bin"}

BUCKETS = ["run", "buckets.txtpb", "-f", "bin", "-i", "x=[[0,100,255]]"]


def run(*command, cwd=None, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def project_in(folder):
    shutil.copytree(ROOT / "tests/packaging/consumer", folder, dirs_exist_ok=True)
    for name in (
        "buckets.txtpb",
        "run_from_c.c",
        "serve_from_c.c",
        "own_ops/own_ops.c",
        "own_ops/own_ops.txtpb",
    ):
        shutil.copy(ROOT / "examples" / name, folder)
    return folder


def check_programs(built, project):
    *results, error = run(built / "service").splitlines()
    assert results == ["i64[3] [0, 1, 3]", "f32[] 0.0", "f32[] 0.0"] * 2
    assert error.startswith("NOT_FOUND") and error.endswith('did you mean "bin"?')
    assert run(built / "files", cwd=project) == "OK u8[1,2,3] [[[1, 2, 3], [4, 5, 6]]]\n" * 2
    assert run(built / "run_from_c", cwd=project) == "0 1 3\n"
