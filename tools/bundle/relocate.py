"""Copies programs, with their shared libraries, into a folder that works wherever it is put."""

import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

# These belong to the machine: they must match its loader, and its drivers are built against them.
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util|mvec))\.so\.\d+")
SEARCH_PATH = b"$ORIGIN/../lib"
DT_RPATH, DT_RUNPATH = 15, 29


def output_of(*command: str | Path) -> str:
    # With none of the caller's variables, which could have it answer in another language.
    return subprocess.check_output(command, env={"PATH": "/usr/bin:/bin"}, text=True)


def libraries_of(programs: list[Path], tools: str, folder: Path) -> list[Path]:
    """Reads what each file needs, since ldd cannot load the programs of a cross build."""
    files = programs.copy()
    for file in files:
        dynamic = output_of(f"{tools}readelf", "--dynamic", "--wide", file)
        for name in re.findall(r"Shared library: \[(.*)\]", dynamic):
            library = folder / Path(name).name
            if GLIBC.fullmatch(library.name) or library in files:
                continue
            if not library.exists():
                sys.exit(f"{file} cannot find {name}")
            files.append(library)
    return files[len(programs) :]


def redirect(file: Path, tools: str) -> None:
    """Overwrites any search path that leads into the toolchain. Ours is shorter, so it fits."""
    dynamic = output_of(f"{tools}readelf", "--dynamic", "--wide", file)
    for path in re.findall(r"Library r(?:un)?path: \[(.*)\]", dynamic):
        if all(folder.startswith("$ORIGIN") for folder in path.split(":")):
            continue
        old, contents = path.encode() + b"\0", file.read_bytes()
        if len(old) <= len(SEARCH_PATH) or contents.count(old) != 1:
            sys.exit(f"cannot replace the search path {path} in {file.name}")
        file.write_bytes(contents.replace(old, SEARCH_PATH.ljust(len(old), b"\0")))


def search_first(file: Path, tools: str) -> None:
    """Turns a RUNPATH into an RPATH, which LD_LIBRARY_PATH cannot override. CANN needs that set."""
    dynamic = output_of(f"{tools}readelf", "--dynamic", file)
    place = re.search(r"at offset (0x\w+) contains (\d+) entries", dynamic)
    if not place:
        sys.exit(f"{file.name} has no dynamic section")
    contents, entry = bytearray(file.read_bytes()), struct.Struct("=qQ")
    for index in range(int(place[2])):
        offset = int(place[1], 16) + index * entry.size
        tag, value = entry.unpack_from(contents, offset)
        if tag == DT_RUNPATH:
            entry.pack_into(contents, offset, DT_RPATH, value)
    file.write_bytes(contents)


def relocate(programs: list[Path], root: Path, tools: str, libraries: Path) -> None:
    """Fills root/bin and root/lib. `tools` is how the paths of the binutils begin."""
    sources = {root / "bin" / program.name: program for program in programs}
    sources |= {root / "lib" / path.name: path for path in libraries_of(programs, tools, libraries)}
    for target, source in sources.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        target.chmod(0o755)
    output_of(f"{tools}strip", "--strip-unneeded", *sources)
    for target in sources:
        redirect(target, tools)
        search_first(target, tools)
