"""From the edges that a fuzzer took to the lines of source that it reached."""

import re
import subprocess
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

ADDR2LINE = Path(sys.prefix, "bin/addr2line")
SOURCE_LINE = re.compile(r"/proc/self/cwd/(.+):([1-9]\d*)")

# For each file, whether each of its lines was reached.
Coverage = dict[str, dict[int, bool]]


@cache
def lines_of(file: str) -> list[str]:
    return Path(file).read_text().splitlines()


def coverage_of(program: Path, edges: Path, files: str) -> Coverage:
    """Has the lines at which an edge begins, or into which one is inlined."""
    taken = {int(at): flag == "1" for at, flag in map(str.split, edges.read_text().splitlines())}
    places = subprocess.check_output(
        [ADDR2LINE, "--addresses", "--inlines", "-e", program],
        input="".join(f"{address:x}\n" for address in taken),
        text=True,
    )
    coverage: Coverage = defaultdict(dict)
    for place in places.splitlines():
        if place.startswith("0x"):
            reached = taken[int(place, 16)]
        elif (found := SOURCE_LINE.match(place)) and re.fullmatch(files, found[1]):
            file, line = found[1], int(found[2])
            # The edges at a closing brace only clean up after exceptions.
            if lines_of(file)[line - 1].strip(" };)"):
                coverage[file][line] = reached or coverage[file].get(line, False)
    return coverage


def share_of(coverage: Coverage) -> str:
    lines = [reached for file in coverage.values() for reached in file.values()]
    return f"{sum(lines):,} of {len(lines):,} ({sum(lines) / len(lines):.0%})"


def lines_missed(coverage: Coverage) -> str:
    return "".join(
        f"{file}:{line}: {lines_of(file)[line - 1].strip()}\n"
        for file in sorted(coverage)
        for line, reached in sorted(coverage[file].items())
        if not reached
    )
