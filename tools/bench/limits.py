"""The limits that need no peer: the engine's size, and how its time grows with a graph's nodes.

Each function gives lines for the table, each with the limit that it misses, if any.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from cells import duration, line, megabytes
from programs import Programs, onnx_runtime_library, output_of

MAX_BYTES = 6e6
MAX_GROWTH = 15

# What any C++ program loads.
RUNTIME = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so")


def size(programs: Programs) -> Iterator[tuple[str, str]]:
    def stripped(path: Path) -> int:
        copy = programs.scratch / "stripped"
        output_of(programs.tools / "strip", "-o", copy, path)
        return copy.stat().st_size

    program = programs.built / "smallest_program"
    loaded = map(Path, re.findall(r"=> (/.*) \(", output_of("ldd", program).decode()))
    shared = sum(stripped(path) for path in loaded if not RUNTIME.match(path.name))
    own = stripped(program)
    figures = (
        f"{megabytes(own)}; {megabytes(own + shared)} with the shared Protobuf, Abseil, Highway "
        "and simdutf (ONNX Runtime, which has its own inside: "
        f"{megabytes(stripped(onnx_runtime_library()))})"
    )
    miss = f"the engine's size: at most {megabytes(MAX_BYTES)}" if own > MAX_BYTES else ""
    yield line("Stripped CPU engine and ops", figures), miss


def scaling(programs: Programs, rounds: int) -> Iterator[tuple[str, str]]:
    for printed in output_of(programs.built / "time_scaling", rounds).decode().splitlines():
        *numbers, form = printed.split(maxsplit=3)
        few, many, growth = map(float, numbers)
        figures = f"{growth:.1f}x ({duration(few)} to {duration(many)})"
        miss = f"scaling of {form}: at most {MAX_GROWTH}x" if growth > MAX_GROWTH else ""
        yield line(f"10,000 to 100,000 nodes: {form}", figures), miss
