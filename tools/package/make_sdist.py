"""Packs the files that git tracks as a Python source distribution, and prints its name."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

from common import ROOT
from make_wheel import STEM, metadata

if __name__ == "__main__":
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]
    with tarfile.open(Path(sys.argv[1], f"{STEM}.tar.gz"), "w:gz") as tar:
        for name in names:
            tar.add(ROOT / name, f"{STEM}/{name}")
        entry, contents = tarfile.TarInfo(f"{STEM}/PKG-INFO"), metadata().encode()
        entry.size = len(contents)
        tar.addfile(entry, io.BytesIO(contents))
    print(f"{STEM}.tar.gz")
