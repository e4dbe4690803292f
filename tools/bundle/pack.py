"""Packs built programs and the scripts that drive them. Run it at the root of the sources."""

import argparse
import json
import platform
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from relocate import relocate

NAME = "stillgraph-bundle"
# By the folder that they go to.
SOURCES = {
    ".": ["tools/bundle/runner/run"],
    "docs": ["docs/numerics.md"],  # ulp_test reads its bounds there.
    "examples": ["examples/*.txtpb"],
    "scripts": ["tools/bundle/runner/*.py", "tools/bench/*.py"],
    "tests/onnx": ["tests/onnx/*refusals.txt"],
}
NODE_TESTS = "tests/onnx/node_suite.safetensors"


def machine_of(options: argparse.Namespace) -> str:
    return "aarch64" if options.cross else platform.machine()


def lay_out(root: Path, options: argparse.Namespace) -> None:
    suites = (options.built / "tools/bundle/suites.txt").read_text().split()
    programs = ["tools/stillgraph", "tools/bench/time_device", *suites]
    tools, libraries = f"{options.toolchain}/bin/", options.toolchain / "lib"
    if options.cross:
        tools = f"{options.cross}/bin/aarch64-conda-linux-gnu-"
        libraries = options.cross / "target/lib"
    relocate([options.built / program for program in programs], root, tools, libraries)
    for folder, patterns in SOURCES.items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        for pattern in patterns:
            for file in sorted(Path().glob(pattern)) or sys.exit(f"there is no {pattern}"):
                shutil.copyfile(file, root / folder / file.name)
    shutil.copyfile(options.built / NODE_TESTS, root / NODE_TESTS)
    (root / "run").chmod(0o755)
    manifest = {
        "commit": options.commit,
        "dirty": options.dirty,
        "architecture": machine_of(options),
        "suites": [Path(suite).name for suite in suites],
    }
    (root / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--built", type=Path, required=True)
    parser.add_argument("--toolchain", type=Path, required=True)
    parser.add_argument("--cross", type=Path, help="the environment for Arm, in a cross build")
    parser.add_argument("--commit", default="unknown")
    parser.add_argument("--dirty", action="store_true")
    parser.add_argument("--limit", type=int, default=50_000_000, help="in bytes")
    options = parser.parse_args()
    if options.archive.is_dir() or not options.archive.parent.is_dir():
        parser.error(f"{options.archive} must name a file in a folder that exists")

    # Beside the archive, so that a rename can put it there whole.
    with tempfile.TemporaryDirectory(dir=options.archive.parent, prefix=".bundle") as scratch:
        root, draft = Path(scratch, NAME), Path(scratch, f"{NAME}.tar.gz")
        lay_out(root, options)
        with tarfile.open(draft, "w:gz", compresslevel=6) as archive:
            archive.add(root, NAME, filter=without_owner)
        size = draft.stat().st_size
        if size >= options.limit:
            sys.exit(f"the bundle has {size:,} bytes, but must have under {options.limit:,}")
        draft.replace(options.archive)
    print(f"{options.archive}: {size / 1e6:.1f} MB, for {machine_of(options)} machines.")
    print(f"Unpack it, and start {NAME}/run.")


if __name__ == "__main__":
    main()
