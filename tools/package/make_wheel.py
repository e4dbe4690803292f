"""Builds the wheel, and prints its name. backend.py calls this on pip's behalf."""

import argparse
import os
import platform
import shutil
import sysconfig
import tempfile
from pathlib import Path

from common import (
    PREFIX,
    PROJECT,
    ROOT,
    built,
    copy,
    copy_binary,
    copy_licences,
    libzip_without_openssl,
    tool,
)

SOURCES = Path("tools/python")
STEM = f"stillgraph-{PROJECT['version']}"


def metadata() -> str:
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", PROJECT["name"]),
        ("Version", PROJECT["version"]),
        ("Summary", PROJECT["description"]),
        ("License-Expression", PROJECT["license"]),
        ("Requires-Python", PROJECT["requires-python"]),
        *(("Requires-Dist", each) for each in PROJECT["dependencies"]),
        *(("Provides-Extra", extra) for extra in PROJECT["optional-dependencies"]),
        *(
            ("Requires-Dist", f'{each}; extra == "{extra}"')
            for extra, needs in PROJECT["optional-dependencies"].items()
            for each in needs
        ),
        ("Description-Content-Type", "text/markdown"),
    ]
    header = "".join(f"{name}: {value}\n" for name, value in fields)
    return f"{header}\n{(ROOT / PROJECT['readme']).read_text()}"


def lay_out(root: Path, outputs: Path, tag: str) -> None:
    for pattern in ["_stillgraph_command.py", "stillgraph/*.py*", "stillgraph/py.typed"]:
        for folder in (ROOT / SOURCES, outputs / SOURCES):
            for file in folder.glob(pattern):
                copy(file, root / file.relative_to(folder))
    suffix = ".abi3.so" if tag.endswith("abi3") else ".so"
    search = f"{libzip_without_openssl(root.parent)}:{PREFIX / 'lib'}"
    for source, target in [
        (SOURCES / "stillgraph/_core.so", f"stillgraph/_core{suffix}"),
        (Path("tools/package/stillgraph"), "stillgraph/bin/stillgraph"),
    ]:
        copy_binary(outputs / source, root / target)
        tool("patchelf", "--set-rpath", search, root / target)

    info = root / f"{STEM}.dist-info"
    copy_licences(info / "licenses")
    (nanobind,) = Path(sysconfig.get_path("purelib")).glob("nanobind-*.dist-info")
    shutil.copytree(nanobind / "licenses", info / "licenses" / nanobind.stem)
    (info / "METADATA").write_text(metadata())
    (info / "WHEEL").write_text(
        "Wheel-Version: 1.0\nGenerator: stillgraph\nRoot-Is-Purelib: false\n"
        f"Tag: {tag}-linux_{platform.machine()}\n"
    )
    scripts = "".join(f"{name} = {entry}\n" for name, entry in PROJECT["scripts"].items())
    (info / "entry_points.txt").write_text(f"[console_scripts]\n{scripts}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--older", nargs=2, metavar=("TAG", "HEADERS"), help="before Python 3.12")
    options = parser.parse_args()
    tag, headers = options.older or ("cp312-abi3", "")

    targets = [f"//{SOURCES}:ops", f"//{SOURCES}:stillgraph/_core.so", "//tools/package:stillgraph"]
    os.environ["PATH"] = f"{PREFIX / 'bin'}:{os.environ['PATH']}"
    with (
        tempfile.TemporaryDirectory() as name,
        built(targets, [f"--repo_env=STILLGRAPH_PYTHON_HEADERS={headers}"]) as outputs,
    ):
        scratch = Path(name)
        lay_out(scratch / "tree", outputs, tag)
        tool("python", "-Im", "wheel", "pack", "--dest-dir", scratch, scratch / "tree")
        # This adds the shared libraries under private names, and finds the oldest Linux that fits.
        (plain,) = scratch.glob("*.whl")
        tool("python", "-Im", "auditwheel", "repair", "--wheel-dir", scratch / "repaired", plain)
        (wheel,) = (scratch / "repaired").iterdir()
        shutil.move(wheel, options.folder / wheel.name)
    print(wheel.name)


if __name__ == "__main__":
    main()
