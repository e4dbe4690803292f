"""Installs Arm's libraries in the folder `target` of the environment that runs this."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import rattler

ROOT = Path(__file__).resolve().parents[3]
PREFIX = Path(sys.prefix)
TARGET = PREFIX / "target"
TRIPLE = "aarch64-conda-linux-gnu"

PACKAGES = """sysroot_linux-aarch64=2.28 libgcc-devel_linux-aarch64=13.4.0 libstdcxx=15.2.0
libabseil=20260107.1 libprotobuf=6.33.5 libhwy=1.3.0 libjpeg-turbo=3.2.0 libpng=1.6.59
libtiff=4.7.2 zlib=1.3.2"""

# These two are built from the distribution's source packages, without these options of theirs.
SOURCES = {
    "googletest": "",
    "libzip": "BUILD_DOC BUILD_EXAMPLES BUILD_REGRESS BUILD_TOOLS ENABLE_BZIP2 ENABLE_GNUTLS "
    "ENABLE_LZMA ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_ZSTD",
}


def run(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    return done.stdout if done.returncode == 0 else sys.exit(done.stdout + done.stderr)


async def install_packages() -> None:
    machine = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in [("__unix", "0"), ("__linux", "4.18"), ("__glibc", "2.28")]
    ]
    platforms = ["linux-aarch64", "noarch"]
    records = await rattler.solve(
        ["conda-forge"], PACKAGES.split(), platforms=platforms, virtual_packages=machine
    )
    await rattler.install(
        records, TARGET, platform=rattler.Platform("linux-aarch64"), show_progress=False
    )
    # The kernels are in Highway's headers, and must be those of x86 to give the same bits.
    shutil.rmtree(TARGET / "include/hwy")


def write_compilers() -> None:
    """The toolchain's own clang with the flags for Arm, for Bazel, CMake and the packages."""
    host = Path(run(ROOT / "tools/build/environment.sh", ROOT).strip())
    # What we ship must run on GCC 12's libstdc++. Its headers for x86-64 suit aarch64 too.
    (headers,) = host.glob("lib/gcc/*/12.*/include/c++")
    (gcc,) = TARGET.glob(f"lib/gcc/{TRIPLE}/13.*")
    flags = [f"--target={TRIPLE}", f"--sysroot={TARGET / TRIPLE}/sysroot"]
    flags += [f"--gcc-install-dir={gcc}", f"-isystem {TARGET}/include"]
    flags += [f"-stdlib++-isystem {headers / part}" for part in ("", "x86_64-conda-linux-gnu")]
    flags += [f"--ld-path={host}/bin/ld.lld", f"-L{TARGET}/lib", f"$-Wl,-rpath,{TARGET}/lib"]
    (PREFIX / "clang.cfg").write_text("\n".join(flags) + "\n")
    config = f'--no-default-config --config="{PREFIX}/clang.cfg"'
    for name in ("clang", "clang++"):
        script = PREFIX / "bin" / name
        script.write_text(f'#!/bin/sh\nexec "{host}/bin/{name}" {config} "$@"\n')
        script.chmod(0o755)


def download_sources(folder: Path) -> None:
    """With lists of its own, so that it needs no root and leaves the machine's as they are."""
    if not shutil.which("apt-get"):
        sys.exit("stillgraph: building for Arm on x86 needs apt-get, for libzip's source")
    places = {"Etc::SourceParts": folder, "State::Lists": folder / "lists", "Cache": folder}
    (folder / "lists/partial").mkdir(parents=True)
    for pattern in ("sources.list", "sources.list.d/*"):
        for file in Path("/etc/apt").glob(pattern):
            text = re.sub(r"^(Types: )?deb(?=\s)", r"\1deb-src", file.read_text(), flags=re.M)
            (folder / file.name).write_text(text)
    apt = ["apt-get", "-oDir::Etc::SourceList=/dev/null"]
    apt += [f"-oDir::{name}={place}" for name, place in places.items()]
    run(*apt, "update")
    run(*apt, "source", "--download-only", *SOURCES, cwd=folder)


def build(name: str, folder: Path) -> None:
    (archive,) = folder.glob(f"{name}_*.orig.tar.?z")
    with tarfile.open(archive) as tar:
        tar.extractall(folder / name, filter="data")
    (source,) = (folder / name).iterdir()
    settings = {
        "SYSTEM_NAME": "Linux",
        "C_COMPILER": PREFIX / "bin/clang",
        "CXX_COMPILER": PREFIX / "bin/clang++",
        "MAKE_PROGRAM": PREFIX / "bin/ninja",
        "BUILD_TYPE": "MinSizeRel",
        "PREFIX_PATH": TARGET,
        "INSTALL_PREFIX": TARGET,
        "INSTALL_LIBDIR": "lib",
        "POLICY_VERSION_MINIMUM": "3.5",
    }
    options = [f"-DCMAKE_{key}={value}" for key, value in settings.items()]
    options += ["-DBUILD_SHARED_LIBS=ON", *(f"-D{off}=OFF" for off in SOURCES[name].split())]
    run(PREFIX / "bin/cmake", "-GNinja", f"-S{source}", f"-B{source}/built", *options)
    run(PREFIX / "bin/cmake", "--build", source / "built", "--target", "install")
    version = archive.name.split("_")[1].split(".orig")[0]
    licences = TARGET / "share/licences" / f"{name}-{version}"
    licences.mkdir(parents=True)
    shutil.copy(source / "LICENSE", licences)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        download_sources(Path(scratch))
        asyncio.run(install_packages())
        write_compilers()
        for library in SOURCES:
            build(library, Path(scratch))
    # Rattler's threads may still call into Python while it shuts down, which aborts it.
    os._exit(0)
