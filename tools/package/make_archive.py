"""Builds the archive of the program, the headers and the libraries, which works wherever it is."""

import argparse
import re
import shutil
import struct
import tarfile
import tempfile
from pathlib import Path

from c_library import add_c_libraries
from common import (
    PREFIX,
    PROJECT,
    ROOT,
    TARGET,
    built,
    copy,
    copy_binary,
    copy_licences,
    libzip_without_openssl,
    tool,
)

PUBLIC_HEADERS = [
    "stillgraph.h",
    "c/api.h",
    "engine/io/csv/csv.h",
    "engine/io/safetensors/safetensors.h",
    "engine/io/tensor_file.h",
    "ops/onnx/onnx.h",
    "ops/op_library.h",
    "ops/tree_models/tree_models.h",
]
BINARIES = {
    "stillgraph": "bin",
    "libstillgraph.so": "lib",
    "libstillgraph_tensor_file.so": "lib",
}
# With what its pages link to.
MANUAL = ["docs/*", "examples/**/*", "proto/graph.proto", "MODULE.bazel", "*.md", "LICENSE"]
# These belong to the machine, and a process must not have two of any.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so\.\d+")


def copy_headers(folder: Path) -> None:
    pending = PUBLIC_HEADERS.copy()
    while pending:
        name = pending.pop()
        if not (folder / "stillgraph" / name).exists():
            copy(ROOT / name, folder / "stillgraph" / name)
            pending += re.findall(r'#include "stillgraph/(.*)"', (ROOT / name).read_text())
    shutil.copytree(PREFIX / "include/dlpack", folder / "dlpack")
    # Out of the way of a program that uses the C API and has an Abseil of its own.
    shutil.copytree(PREFIX / "include/absl", folder / "stillgraph/abseil/absl")


def private_name(library: str) -> str:
    """One that no program's own copy has. Abseil's already names its release."""
    return (
        library if library.startswith("libabsl_") else library.replace("lib", "libstillgraph_", 1)
    )


def copy_dependencies(files: list[Path], folder: Path, preferred: Path) -> None:
    """Adds those that `files` need, and theirs, and appends them to `files`."""
    for file in files:
        edits = ["--set-rpath", "$ORIGIN" if file.parent == folder else "$ORIGIN/../lib"]
        for library in tool("patchelf", "--print-needed", file).split():
            if SYSTEM.fullmatch(library) or library in BINARIES:
                continue
            target = folder / private_name(library)
            if not target.exists():
                source = preferred if (preferred / library).exists() else TARGET.libraries / "lib"
                copy_binary(source / library, target)
                files.append(target)
            if target.name != library:
                edits += ["--replace-needed", library, target.name]
        tool("patchelf", *edits, file)
        if file.name.startswith("libstillgraph_"):
            tool("patchelf", "--set-soname", file.name, file)


def rename_symbols(files: list[Path], private: list[Path], scratch: Path) -> None:
    """Or the loader would give us a program's own release of Highway or libjpeg, and it ours."""
    listing = tool("nm", "--dynamic", "--defined-only", *private)
    symbols = set(re.findall(r"^\w+ [^A] (\w+)", listing, re.M))
    renames = scratch / "renames"
    renames.write_text("".join(f"{symbol} stillgraph_{symbol}\n" for symbol in sorted(symbols)))
    for file in files:
        if not file.name.startswith("libabsl_"):
            tool("patchelf", "--rename-dynamic-symbols", renames, file)


def suit_gcc_12(library: Path, scratch: Path) -> None:
    """Takes out the mark by which GCC 13 makes a library refuse an older libstdc++.

    The mark is a symbol that is never called. It ensures that std::cerr and its like have been
    constructed, which our own binaries see to. conda-forge's libraries have it only for Arm.
    """
    mark, version = "_ZSt21ios_base_library_initv", "GLIBCXX_3.4.32"
    symbols = tool("nm", "--dynamic", "--undefined-only", library)
    if re.findall(rf"(\w+)@{version}\b", symbols) != [mark]:
        return
    renames = scratch / "renames"
    renames.write_text(f"{mark} _ZNSt8ios_base4InitC1Ev\n")
    tool("patchelf", "--rename-dynamic-symbols", renames, library)
    # patchelf cannot drop a needed version, so this one becomes the oldest, in its name and in the
    # hash with which its record begins.
    oldest, its_hash = b"GLIBCXX_3.4", 0x08922974
    needs = tool("readelf", "--wide", "--version-info", library).split("Version needs")[1]
    section, record = re.findall(rf"Offset: (\w+).*?(\w+): +Name: {version}", needs, re.S)[0]
    data = bytearray(
        library.read_bytes().replace(version.encode(), oldest.ljust(len(version), b"\0"))
    )
    struct.pack_into("<I", data, int(section, 16) + int(record, 16), its_hash)
    library.write_bytes(data)


def lay_out(root: Path, outputs: Path) -> None:
    files = []
    for name, folder in BINARIES.items():
        files.append(root / folder / name)
        copy_binary(outputs / "tools/package" / name, files[-1])
    # All of Abseil, since a program that includes our C++ headers can use no other.
    abseil = sorted(TARGET.libraries.glob("lib/libabsl_*.so.*"))
    for library in abseil:
        files.append(root / "lib" / library.name)
        copy_binary(library, files[-1])
    script = "".join(f"  {library.name}\n" for library in abseil)
    (root / "lib/libstillgraph_abseil.so").write_text(f"INPUT(AS_NEEDED(\n{script}))\n")
    first_private = len(files)
    # The libzip of a cross build has no OpenSSL to begin with.
    zip_folder = (
        TARGET.libraries / "lib" if TARGET.cross_tools else libzip_without_openssl(root.parent)
    )
    copy_dependencies(files, root / "lib", zip_folder)
    rename_symbols(files, files[first_private:], root.parent)
    for file in files:
        suit_gcc_12(file, root.parent)

    copy_headers(root / "include")
    copy_licences(root / "share/stillgraph/licences")
    for pattern in MANUAL:
        for file in filter(Path.is_file, ROOT.glob(pattern)):
            copy(file, root / "share/stillgraph" / file.relative_to(ROOT))
    release = tool("pkg-config", "--modversion", PREFIX / "lib/pkgconfig/absl_base.pc").strip()
    for template in (ROOT / "tools/package/files").iterdir():
        folder = {".cmake": "lib/cmake/stillgraph", ".pc": "lib/pkgconfig"}.get(template.suffix, "")
        text = template.read_text().replace("@VERSION@", PROJECT["version"])
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / template.name).write_text(text.replace("@ABSEIL@", release))


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", mode=entry.mode & 0o755, deep=False)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/package/archive", description=__doc__)
    parser.add_argument("archive", type=Path, metavar="OUT.tar.gz")
    parser.add_argument("--config", choices=["aarch64"], help="build for Arm on an x86 machine")
    options = parser.parse_args()
    archive = options.archive
    if archive.is_dir() or not archive.parent.is_dir() or not archive.name.endswith(".tar.gz"):
        parser.error(f"{archive} must name a .tar.gz file in a folder that exists")

    if options.config:
        TARGET.cross_build_for_aarch64()

    name = f"stillgraph-{PROJECT['version']}"
    # Beside the archive, so that a rename can put it there whole.
    with tempfile.TemporaryDirectory(dir=archive.parent, prefix=".archive") as scratch:
        root, draft = Path(scratch, name).resolve(), Path(scratch, "draft")
        with built([f"//tools/package:{binary}" for binary in BINARIES]) as outputs:
            lay_out(root, outputs)
        add_c_libraries(root / "lib")
        with tarfile.open(draft, "w:gz", compresslevel=6) as tar:
            tar.add(root, name, filter=anonymous)
        draft.replace(archive)
    size = archive.stat().st_size / 1e6
    print(f"{archive}: {size:.1f} MB, for {TARGET.machine} Linux. It unpacks to {name}/.")


if __name__ == "__main__":
    main()
