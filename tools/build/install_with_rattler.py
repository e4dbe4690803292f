"""Installs an environment.yml on a machine that has no conda of any kind.

Usage: install_with_rattler.py ENVIRONMENT_YML PREFIX
"""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

import rattler


def read_lists(path: Path) -> dict[str, list[str]]:
    """Reads the flat `key:` and `- item` lines that our environment files keep to."""
    lists: dict[str, list[str]] = {}
    items: list[str] = []
    for line in path.read_text().splitlines():
        text = line.split("#")[0].strip()
        if text.endswith(":"):
            items = lists.setdefault(text[:-1], [])
        elif text.startswith("- "):
            items.append(text[2:])
    return lists


async def install(spec: Path, prefix: Path) -> None:
    lists = read_lists(spec)
    records = await rattler.solve(
        lists["channels"],
        lists["dependencies"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2])))
    # Rattler's threads may still call into Python while it shuts down, which aborts it.
    os._exit(0)
