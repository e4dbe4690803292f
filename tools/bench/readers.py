"""Prints how the time and memory of each file reader grow. Run it through `readers`."""

import json
import math
import struct
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Arrays = dict[str, NDArray[Any]]
RANDOM = np.random.default_rng(0)


@dataclass(frozen=True)
class Case:
    name: str
    usual: int
    unit: str
    file: str
    write: Callable[[Path, int], object]
    loadtxt_dtype: str = ""


def floats(count: int) -> NDArray[np.float32]:
    return RANDOM.standard_normal((count // 1000, 1000), np.float32)


def many(count: int) -> Arrays:
    return {f"layers.{i}.bias": np.full(16, i, np.float32) for i in range(count)}


def write_npz(path: Path, arrays: Arrays) -> None:
    np.savez(path, allow_pickle=False, **arrays)


def write_safetensors(path: Path, arrays: Arrays) -> None:
    entries, end = {}, 0
    for name, array in arrays.items():
        offsets = [end, end := end + array.nbytes]
        entries[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": offsets}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.writelines(array.data for array in arrays.values())


def write_table(path: Path, rows: int, block: NDArray[Any], style: str) -> None:
    np.savetxt(path, block, style, ",")
    path.write_bytes(path.read_bytes() * (rows // len(block)))


def write_photo(path: Path, pixels: int, **options: Any) -> None:
    """Smooth shapes with a little grain, which packs about as well as a photograph."""
    side = math.isqrt(pixels)
    shapes = Image.fromarray(RANDOM.integers(0, 248, (side // 40, side // 40, 3), np.uint8))
    smooth = np.asarray(shapes.resize((side, side), Image.Resampling.BILINEAR))
    Image.fromarray(smooth + RANDOM.integers(0, 8, smooth.shape, np.uint8)).save(path, **options)


def write_graph(path: Path, nodes: int) -> None:
    lines = ['placeholder { name: "v0" dtype: F32 dim { symbol: "rows" } dim { size: 8 } }']
    for i in range(nodes):
        op = ("Add", "Multiply", "Maximum")[i % 3]
        lines.append(f'node {{ op: "{op}" input: ["v{i}", "v{i // 2}"] output: "v{i + 1}" }}')
    text = path.with_suffix(".txtpb")
    text.write_text("\n".join([*lines, f'fetch: "v{nodes}"']))
    if path != text:
        subprocess.run([program("stillgraph"), "convert", text, path], check=True)


def program(name: str) -> Path:
    return Path(sys.argv[1], "tools", name)


CASES = [
    Case("npy", 10**7, "f32", "a.npy", lambda p, n: np.save(p, floats(n))),
    Case("npy, Fortran order", 10**7, "f32", "a.npy", lambda p, n: np.save(p, floats(n).T)),
    Case("npz", 10**7, "f32", "a.npz", lambda p, n: np.savez(p, floats(n))),
    Case("npz, compressed", 10**6, "f32", "a.npz", lambda p, n: np.savez_compressed(p, floats(n))),
    Case("npz, many", 10**4, "members", "a.npz", lambda p, n: write_npz(p, many(n))),
    Case(
        "safetensors",
        10**7,
        "f32",
        "a.safetensors",
        lambda p, n: write_safetensors(p, {"x": floats(n)}),
    ),
    Case(
        "safetensors, many",
        10**4,
        "tensors",
        "a.safetensors",
        lambda p, n: write_safetensors(p, many(n)),
    ),
    Case(
        "CSV, floats",
        10**5,
        "rows of 10",
        "a.csv",
        lambda p, n: write_table(p, n, RANDOM.standard_normal((10**4, 10)), "%.9g"),
        loadtxt_dtype="f8",
    ),
    Case(
        "CSV, integers",
        10**5,
        "rows of 10",
        "a.csv",
        lambda p, n: write_table(p, n, RANDOM.integers(0, 10**6, (10**4, 10)), "%d"),
        loadtxt_dtype="i8",
    ),
    Case("PNG", 2 * 10**6, "pixels", "a.png", lambda p, n: write_photo(p, n, compress_level=1)),
    Case("JPEG", 2 * 10**6, "pixels", "a.jpg", lambda p, n: write_photo(p, n, quality=90)),
    Case(
        "JPEG, progressive",
        2 * 10**6,
        "pixels",
        "a.jpg",
        lambda p, n: write_photo(p, n, quality=90, progressive=True),
    ),
    Case("Text graph", 10**4, "nodes", "a.txtpb", write_graph),
    Case("Binary graph", 10**4, "nodes", "a.binpb", write_graph),
]
KINDS = {".npz": "tensors", ".safetensors": "tensors", ".txtpb": "graph", ".binpb": "graph"}


def measure(case: Case, size: int) -> tuple[float, ...]:
    """The file's MB, our milliseconds and peak MB, and numpy.loadtxt's milliseconds."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, case.file)
        case.write(path, size)
        kind = KINDS.get(path.suffix, "tensor")
        answer = subprocess.check_output([program("bench/time_reader"), kind, path])
        milliseconds, peak = map(float, answer.split())
        peer = math.nan
        if case.loadtxt_dtype:
            timer = timeit.Timer(lambda: np.loadtxt(path, case.loadtxt_dtype, delimiter=","))
            peer = 1e3 * min(timer.repeat(2, 1))
        return path.stat().st_size / 1e6, milliseconds, peak / 1e6, peer


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}" if value < 1 else f"{value:.1f}"


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    row("Reader", "Usual size", "File, MB", "Time, ms", "Growth", "Peak memory, MB")
    print("|---|---|--:|--:|--:|--:|")
    for case in CASES:
        if not all(word in case.name for word in sys.argv[2:]):
            continue
        usual, large = measure(case, case.usual), measure(case, 10 * case.usual)
        file, time, peak, peer = (
            f"{figure(a)} → {figure(b)}" for a, b in zip(usual, large, strict=True)
        )
        row(case.name, f"{case.usual:,} {case.unit}", file, time, figure(large[1] / usual[1]), peak)
        if case.loadtxt_dtype:
            row("`numpy.loadtxt` on the same", "", "", peer, figure(large[3] / usual[3]), "")


if __name__ == "__main__":
    main()
