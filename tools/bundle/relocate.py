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
    # With none of the caller's variables, which could send the loader to other libraries.
    return subprocess.check_output(command, env={"PATH": "/usr/bin:/bin"}, text=True)


def libraries_of(program: Path) -> dict[str, Path]:
    found = re.findall(r"^\t(\S+) => (.*?)(?: \(0x\w+\))?$", output_of("ldd", program), re.M)
    if missing := [name for name, path in found if path == "not found"]:
        sys.exit(f"{program} cannot find {', '.join(missing)}")
    return {name: Path(path) for name, path in found if not GLIBC.fullmatch(Path(name).name)}


def redirect(file: Path, tools: Path) -> None:
    """Overwrites any search path that leads into the toolchain. Ours is shorter, so it fits."""
    dynamic = output_of(tools / "readelf", "--dynamic", "--wide", file)
    for path in re.findall(r"Library r(?:un)?path: \[(.*)\]", dynamic):
        if all(folder.startswith("$ORIGIN") for folder in path.split(":")):
            continue
        old, contents = path.encode() + b"\0", file.read_bytes()
        if len(old) <= len(SEARCH_PATH) or contents.count(old) != 1:
            sys.exit(f"cannot replace the search path {path} in {file.name}")
        file.write_bytes(contents.replace(old, SEARCH_PATH.ljust(len(old), b"\0")))


def search_first(file: Path, tools: Path) -> None:
    """Turns a RUNPATH into an RPATH, which LD_LIBRARY_PATH cannot override. CANN needs that set."""
    dynamic = output_of(tools / "readelf", "--dynamic", file)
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


def relocate(programs: list[Path], root: Path, tools: Path) -> None:
    """Fills root/bin and root/lib."""
    sources = {root / "bin" / program.name: program for program in programs}
    for program in programs:
        sources |= {root / "lib" / name: path for name, path in libraries_of(program).items()}
    for target, source in sources.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        target.chmod(0o755)
    output_of(tools / "strip", "--strip-unneeded", *sources)
    for target in sources:
        redirect(target, tools)
        search_first(target, tools)
