"""What making the archive and making the wheel share. Both run on the toolchain's Python."""

import json
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(sys.prefix)
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

# The conda packages whose code we ship, as libraries or compiled in.
SHIPPED = """bzip2 cli11 dlpack lerc libabseil libdeflate libhwy libjpeg-turbo liblzma libpng
libprotobuf libtiff libwebp-base libzip libzlib nlohmann_json simdutf zstd""".split()  # noqa: SIM905

RAND_BYTES = """#include <sys/syscall.h>
#include <unistd.h>
int RAND_bytes(unsigned char* bytes, int count) {
  return syscall(SYS_getrandom, bytes, (long)count, 0) == count;
}
"""


@dataclass
class Target:
    """The machine that a package is for."""

    machine: str = platform.machine()
    libraries: Path = PREFIX
    bazel_flags: Sequence[str] = ()
    # Where its own clang and binutils are, if it is not this machine.
    cross_tools: Path | None = None

    def cross_build_for_aarch64(self) -> None:
        ask = [ROOT / "tools/build/environment.sh", ROOT / "tools/build/aarch64"]
        prefix = Path(output_of(*ask).strip())
        self.machine, self.bazel_flags = "aarch64", ["--config=aarch64"]
        self.libraries, self.cross_tools = prefix / "target", prefix / "bin"


TARGET = Target()


def output_of(program: Path, *arguments: str | Path) -> str:
    done = subprocess.run([program, *arguments], stdout=subprocess.PIPE, text=True)
    return done.stdout if done.returncode == 0 else sys.exit(f"{program.name} failed")


def tool(name: str, *arguments: str | Path) -> str:
    if TARGET.cross_tools and name not in ("patchelf", "pkg-config", "python"):
        own = name if name.startswith("clang") else f"aarch64-conda-linux-gnu-{name}"
        return output_of(TARGET.cross_tools / own, *arguments)
    return output_of(PREFIX / "bin" / name, *arguments)


@contextmanager
def built(targets: Sequence[str], flags: Sequence[str] = ()) -> Iterator[Path]:
    """The folder of outputs, from a Bazel of its own that leaves nothing behind."""
    with tempfile.TemporaryDirectory(prefix="stillgraph-") as scratch:
        bazel = [str(ROOT / "tools/bazel"), f"--output_base={scratch}/base"]
        try:
            build = ["build", f"--symlink_prefix={scratch}/", *TARGET.bazel_flags, *flags, *targets]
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


def libzip_without_openssl(folder: Path) -> Path:
    """A folder of libraries to ship in place of the toolchain's.

    libzip takes 7 MB of OpenSSL for encrypted archives, which we refuse before it opens them. Here
    it is linked to functions of the same names that return 0, which in OpenSSL means failure. It
    also needs random bytes to open any archive, and gets the kernel's.
    """
    (original,) = PREFIX.glob("lib/libzip.so.?")
    libzip, stand_in = folder / "libraries" / original.name, "libnocrypto.so.1"
    copy_binary(original, libzip)
    wanted = re.findall(r"(\w+)@(OPENSSL\S+)", tool("nm", "--dynamic", "--undefined-only", libzip))
    (version,) = {version for _, version in wanted}
    source, script = folder / "nocrypto.c", folder / "nocrypto.map"
    failing = [f"long {name}(void) {{ return 0; }}\n" for name, _ in wanted if name != "RAND_bytes"]
    source.write_text(RAND_BYTES + "".join(failing))
    script.write_text(f"{version} {{ global: *; }};\n")
    options = ["-shared", "-fPIC", f"-Wl,-soname,{stand_in},--version-script={script}"]
    tool("clang", *options, source, "-o", libzip.parent / stand_in)
    search = f"$ORIGIN:{PREFIX / 'lib'}"
    tool("patchelf", "--replace-needed", "libcrypto.so.3", stand_in, "--set-rpath", search, libzip)
    return libzip.parent


def copy_licences(folder: Path) -> None:
    copy(ROOT / "LICENSE", folder / "LICENSE")
    for package in SHIPPED:
        # A cross build compiles some of its libraries, in other versions.
        if compiled := list(TARGET.libraries.glob(f"share/licences/{package}-*")):
            shutil.copytree(compiled[0], folder / compiled[0].name)
            continue
        (record,) = PREFIX.glob(f"conda-meta/{package}-[0-9]*.json")
        version = json.loads(record.read_text())["version"]
        shutil.copytree(
            PREFIX / "share/package-licences" / package, folder / f"{package}-{version}"
        )
