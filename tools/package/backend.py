"""What pip calls to build from source (PEP 517). It runs on the user's own Python."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


def _output_of(*command: str | Path) -> str:
    # Without the variables by which pip isolates this Python, since the toolchain has its own.
    ours = ("PYTHON", "PIP_BUILD_TRACKER", "PIP_PREFIX", "PIP_TARGET", "PIP_USER")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    done = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True)
    return done.stdout if done.returncode == 0 else sys.exit(f"stillgraph: {command[0]} failed")


def _on_the_toolchain(*arguments: str | Path) -> str:
    prefix = _output_of(ROOT / "tools/build/environment.sh", ROOT).strip()
    return _output_of(Path(prefix, "bin/python"), "-B", *arguments)


def _options_for_this_python() -> list[str]:
    is_cpython = sys.implementation.name == "cpython"
    if sys.platform != "linux" or not is_cpython or sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit("stillgraph builds on Linux, for CPython with the GIL")
    minor = sys.version_info.minor
    if minor >= 12:
        return []
    headers = sysconfig.get_path("include")
    if not Path(headers, "Python.h").exists():
        sys.exit(f"stillgraph needs Python's headers, such as python3-dev has, in {headers}")
    return ["--older", f"cp3{minor}-cp3{minor}", headers]


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None
) -> str:
    arguments = [os.path.abspath(wheel_directory), *_options_for_this_python()]
    return _on_the_toolchain(ROOT / "tools/package/make_wheel.py", *arguments).strip()


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    folder = os.path.abspath(sdist_directory)
    return _on_the_toolchain(ROOT / "tools/package/make_sdist.py", folder).strip()
