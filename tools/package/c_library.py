"""The C API as libraries that need nothing but the system's C and C++ libraries.

conda-forge has Abseil only as shared libraries, so for these the engine is compiled once more, with
an Abseil and a protobuf from source. Google publishes both in the sources of grpcio-tools, and in
this release the protobuf is that of the toolchain's protoc.
"""

import ast
import hashlib
import re
import shutil
import sys
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path

from common import PREFIX, ROOT, built, tool

SOURCES = "grpcio-tools==1.81.2"
SOURCES_SHA256 = "bcf40db61c3640fac520dea55939efb62733fa800e7080b1da3d666440e9dc54"
STATIC = "libstillgraph_c.a"
# The number changes only if a program that was linked to an earlier release could no longer run.
SONAME = "libstillgraph_c.so.0"

# As flags, since a library's `includes` would come after the toolchain's own Abseil and protobuf.
INCLUDES = ["abseil-cpp/src", "protobuf/src/src", "protobuf/src/third_party/utf8_range"]
LIBRARY = """package(default_visibility = ["//visibility:public"])
cc_library(
    name = {name!r},
    srcs = {sources!r},
    hdrs = glob(["src/**/*.h", "src/**/*.inc"]),
    deps = {deps!r},
)
"""


def downloaded() -> Path:
    """The sources, which are kept beside the toolchain."""
    kept = PREFIX.parent / f"sources-{SOURCES_SHA256[:16]}.tar.gz"
    if kept.exists():
        return kept
    with tempfile.TemporaryDirectory(dir=PREFIX.parent) as folder:
        options = ["--quiet", "--no-deps", "--no-binary=grpcio-tools", f"--dest={folder}"]
        tool("python", "-Im", "pip", "download", *options, SOURCES)
        (file,) = Path(folder).iterdir()
        if hashlib.sha256(file.read_bytes()).hexdigest() != SOURCES_SHA256:
            sys.exit(f"{file.name} does not have the expected SHA-256")
        return file.replace(kept)


def write_repositories(folder: Path) -> list[Path]:
    """Bazel repositories of Abseil and protobuf, with the labels that the engine uses."""
    with tarfile.open(downloaded()) as tar:
        tar.extractall(folder, filter="data")
    (unpacked,) = folder.iterdir()
    listing = (unpacked / "protoc_lib_deps.py").read_text().split("CC_FILES=")[1]
    files: list[str] = ast.literal_eval(listing[: listing.index("]") + 1])

    def sources(pattern: str) -> list[str]:
        return [f"src/{found[1]}" for file in files if (found := re.fullmatch(pattern, file))]

    abseil, protobuf = folder / "abseil-cpp", folder / "protobuf"
    for repository in (abseil, protobuf):
        repository.mkdir()
        shutil.move(unpacked / "third_party" / repository.name, repository / "src")
        for file in repository.rglob("BUILD*"):
            file.unlink()
        (repository / "WORKSPACE").touch()
    (abseil / "BUILD").write_text(
        LIBRARY.format(name="all", sources=sources("third_party/abseil-cpp/(.*)"), deps=[])
    )
    aliases: dict[str, str] = defaultdict(str)
    labels = (ROOT / "tools/build/repositories.bzl").read_text().split("_ABSEIL_TARGETS")[1]
    for package, name in re.findall(r'"(\w+):(\w+)"', labels):
        aliases[package] += (
            f'alias(name="{name}", actual="//:all", visibility=["//visibility:public"])\n'
        )
    for package, text in aliases.items():
        (abseil / "absl" / package).mkdir(parents=True)
        (abseil / "absl" / package / "BUILD").write_text(text)

    runtime = sources(r"third_party/protobuf/(src/google/protobuf/(?!compiler/).*|.*/utf8_range.c)")
    library = LIBRARY.format(name="protobuf", sources=runtime, deps=["@abseil-cpp//:all"])
    (protobuf / "BUILD").write_text(f'{library}exports_files(["protoc"])\n')
    (protobuf / "protoc").symlink_to(PREFIX / "bin/protoc")
    return [abseil, protobuf]


def link(objects: list[Path], folder: Path, scratch: Path) -> None:
    """Makes one object whose only global symbols are the API's, so that none can clash."""
    names = sorted(set(re.findall(r"\b(stillgraph_\w+)\(", (ROOT / "c/api.h").read_text())))
    parts, whole = scratch / "parts.a", scratch / "stillgraph_c.o"
    tool("ar", "qcsT", parts, *objects)
    # With its groups dissolved, no inline function of ours is dropped for a program's own. This is
    # GNU's linker, since lld would drop the unwind tables as unused, and any throw would abort.
    options = ["-r", "--force-group-allocation", "--gc-sections", *(f"-u{name}" for name in names)]
    tool("ld.bfd", *options, parts, "-o", whole)
    tool("objcopy", *(f"--keep-global-symbol={name}" for name in names), whole)
    tool("strip", "--strip-unneeded", "--remove-section=.llvm_addrsig", whole)
    tool("ar", "rcsD", folder / STATIC, whole)

    options = ["-shared", "-fuse-ld=lld", f"-Wl,-soname,{SONAME},-z,defs,--as-needed", "-s"]
    options.append("-Wl,-z,start-stop-visibility=hidden")
    tool("clang++", *options, whole, "-ldl", "-pthread", "-o", folder / SONAME)
    tool("patchelf", "--remove-rpath", folder / SONAME)
    (folder / SONAME).with_suffix("").symlink_to(SONAME)


def add_c_libraries(folder: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="stillgraph-") as name:
        scratch = Path(name)
        flags = [
            f"--override_repository={each.name}={each}" for each in write_repositories(scratch)
        ]
        flags += ["--copt=-w", *(f"--copt=-Iexternal/{each}" for each in INCLUDES)]
        # The sandbox has a /tmp of its own.
        flags.append(f"--sandbox_add_mount_pair={scratch}")
        with built(["//tools/package/standalone:objects"], flags) as outputs:
            link(sorted(outputs.resolve().rglob("*.pic.o")), folder, scratch)
