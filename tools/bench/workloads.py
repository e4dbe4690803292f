"""What is timed: each workload's graph, its seeded feeds, and what it must reach."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

# Of 15 to 20 MB each: more than any last-level cache that we know holds.
COLD_COPIES = 32


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str  # Which of the peers' functions does the same job.
    node: str  # In the graph format, without its inputs, which are the feeds in order.
    outputs: tuple[str, ...]
    make_feeds: Callable[[np.random.Generator], Arrays]
    required_speedup: float | None  # None if only memory speed counts.
    streams_memory: bool = True
    copies: int = 1

    def graph(self, feeds: Arrays) -> str:
        lines = []
        for name, array in feeds.items():
            dtype = f"{array.dtype.kind.upper()}{8 * array.itemsize}"
            dims = " ".join(f"dim {{ size: {size} }}" for size in array.shape)
            lines.append(f'placeholder {{ name: "{name}" dtype: {dtype} {dims} }}')
        outputs = list(self.outputs)
        lines.append(f"node {{ {self.node} input: {list(feeds)} output: {outputs} }}")
        return "\n".join([*lines, f"fetch: {outputs}", ""])


def search(label: str, edges: int, required: float) -> Workload:
    def feeds(rng: np.random.Generator) -> Arrays:
        table = np.sort(rng.standard_normal(edges, np.float32))
        return {"table": table, "values": rng.standard_normal(2**20, np.float32)}

    name = f"SearchSorted, 2^20 f32 in {label} edges"
    return Workload(name, "search", 'op: "SearchSorted"', ("indices",), feeds, required, False)


def image_workloads(suffix: str, copies: int) -> list[Workload]:
    return [
        Workload(
            f"ChannelSum, u8[2048,2448,3]{suffix}",
            "channel_sum",
            'op: "ChannelSum"',
            ("sums",),
            lambda rng: {"image": rng.integers(0, 256, (2048, 2448, 3), np.uint8)},
            1.2,
            copies=copies,
        ),
        Workload(
            f"MinMaxLoc, f32[2048,2448]{suffix}",
            "min_max_loc",
            'op: "MinMaxLoc"',
            ("min", "max", "min_loc", "max_loc"),
            lambda rng: {"image": rng.standard_normal((2048, 2448), np.float32)},
            1.2,
            copies=copies,
        ),
    ]


def some_infinite(rng: np.random.Generator) -> Arrays:
    x = rng.standard_normal(2**24, np.float32)
    x[rng.integers(0, x.size, 1000)] = np.inf
    return {"x": x}


def dividend_and_13(rng: np.random.Generator) -> Arrays:
    return {"x": rng.standard_normal(2**24, np.float32), "y": np.array(13, np.float32)}


def sparse_entries(rng: np.random.Generator) -> Arrays:
    shape = np.array([3000, 7000, 900])
    indices = rng.integers(0, shape, (2**20, 3))
    return {"indices": indices, "shape": shape, "new_shape": np.array([-1, 70000])}


WORKLOADS = [
    search("255", 255, 8),
    search("4,096", 4096, 8),
    search("2^20", 2**20, 4),
    search("2^24", 2**24, 4),
    *image_workloads("", 1),
    *image_workloads(", cold", COLD_COPIES),
    Workload("IsInf, 2^24 f32", "is_inf", 'op: "IsInf"', ("result",), some_infinite, None),
    Workload("x / 13, 2^24 f32", "divide", 'op: "Divide"', ("result",), dividend_and_13, None),
    Workload(
        "SparseReshape, 2^20 i64 entries, rank 3 to 2",
        "sparse_reshape",
        'op: "SparseReshape"',
        ("new_indices", "resolved_shape"),
        sparse_entries,
        4,
    ),
]
