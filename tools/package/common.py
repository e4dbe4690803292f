"""What making the archive and making the wheel share. Both run on the toolchain's Python."""

import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(sys.prefix)
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

# The conda packages whose code we ship, as libraries or compiled in.
SHIPPED = """bzip2 cli11 dlpack lerc libabseil libdeflate libhwy libjpeg-turbo liblzma libpng
libprotobuf libtiff libwebp-base libzip libzlib nlohmann_json openssl simdutf zstd""".split()  # noqa: SIM905


def tool(name: str, *arguments: str | Path) -> str:
    done = subprocess.run([PREFIX / "bin" / name, *arguments], stdout=subprocess.PIPE, text=True)
    return done.stdout if done.returncode == 0 else sys.exit(f"{name} failed")


@contextmanager
def built(targets: Sequence[str], flags: Sequence[str] = ()) -> Iterator[Path]:
    """The folder of outputs, from a Bazel of its own that leaves nothing behind."""
    with tempfile.TemporaryDirectory(prefix="stillgraph-") as scratch:
        bazel = [str(ROOT / "tools/bazel"), f"--output_base={scratch}/base"]
        try:
            build = ["build", f"--symlink_prefix={scratch}/", *flags, *targets]
            if subprocess.call([*bazel, *build], cwd=ROOT, stdout=sys.stderr):
                sys.exit("the build failed")
            yield Path(scratch, "bin")
        finally:
            subprocess.run([*bazel, "shutdown"], cwd=ROOT, capture_output=True, check=False)


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def copy_binary(source: Path, target: Path) -> None:
    copy(source, target)
    target.chmod(0o755)
    tool("strip", "--strip-unneeded", target)


def copy_licences(folder: Path) -> None:
    copy(ROOT / "LICENSE", folder / "LICENSE")
    for package in SHIPPED:
        (record,) = PREFIX.glob(f"conda-meta/{package}-[0-9]*.json")
        version = json.loads(record.read_text())["version"]
        shutil.copytree(
            PREFIX / "share/package-licences" / package, folder / f"{package}-{version}"
        )
