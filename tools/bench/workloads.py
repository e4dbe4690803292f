"""What is timed: each workload's graph, its seeded feeds and constants, and what it must reach."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace

import graphs
import numpy as np
from graph_text import Array, Arrays
from graphs import Graph, one_op

MakeArrays = Callable[[np.random.Generator], Arrays]

# Of 15 to 20 MB each: more than any last-level cache that we know holds.
COLD_COPIES = 32
IMAGE = (2048, 2448, 3)


@dataclass(frozen=True)
class Row:
    row: int
    name: str
    _: KW_ONLY
    required: float | None = None  # A speed-up. With None, only memory speed counts, if that.
    goal: float | str = ""  # A speed-up, or words.
    rival: str = ""  # The library that the requirement is about, if not the fastest.
    flops: int = 0


@dataclass(frozen=True)
class Workload(Row):
    kind: str  # Which of the peers' functions does the same job.
    graph: Graph
    make_feeds: MakeArrays
    make_constants: MakeArrays = lambda rng: {}
    batched: bool = False  # Whether the graph leaves the first size of its feeds open.
    tolerance: float = 0  # For a float result, as a share of its largest magnitude.
    streams_memory: bool = False
    copies: int = 1
    footprint: bool = False  # Whether to measure peak memory and the time to a first answer.
    concurrent: bool = False  # Whether to measure p99 under two callers.


def normal(rng: np.random.Generator, *shape: int) -> Array:
    return rng.standard_normal(shape, np.float32)


def search(row: int, label: str, edges: int, required: float, goal: float) -> Workload:
    def feeds(rng: np.random.Generator) -> Arrays:
        return {"table": np.sort(normal(rng, edges)), "values": normal(rng, 2**20)}

    name = f"SearchSorted, 2^20 f32 in {label} edges"
    return Workload(
        row, name, "search", one_op("SearchSorted", "indices"), feeds, required=required, goal=goal
    )


def warm_and_cold(workload: Workload) -> list[Workload]:
    return [workload, replace(workload, name=f"{workload.name}, cold", copies=COLD_COPIES)]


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


def dirty(rng: np.random.Generator, *shape: int) -> Array:
    """Every hundredth value is not finite, and some are large enough to be clipped."""
    x = 3 * normal(rng, *shape)
    places = rng.integers(0, x.size, x.size // 100 + 1)
    x.flat[places] = rng.choice([np.nan, np.inf, -np.inf], places.size)
    return x


def image_and_noisy_copy(rng: np.random.Generator) -> Arrays:
    a = rng.integers(0, 256, IMAGE, np.uint8)
    return {"a": a, "b": np.clip(a + 15 * normal(rng, *IMAGE), 0, 255).astype(np.uint8)}


def ranking_constants(rng: np.random.Generator) -> Arrays:
    constants = {
        "edges": np.sort(3 * normal(rng, 64, 255)),
        "offsets": 256 * np.arange(64),
        "table": normal(rng, 64 * 256, 8),
    }
    for i, (inputs, outputs) in enumerate([(512, 64), (64, 32), (32, 1)]):
        # Scaled so that the Sigmoid does not saturate, which would hide a wrong answer.
        constants[f"weights{i}"] = normal(rng, inputs, outputs) / inputs**0.5
        constants[f"bias{i}"] = normal(rng, outputs) / 10
    return constants


def ranking(batch: int, required: float, goal: float) -> Workload:
    return Workload(
        11,
        f"Ranking features and MLP, batch {batch:,}",
        "ranking",
        graphs.ranking,
        lambda rng: {"x": dirty(rng, batch, 64)},
        required=required,
        goal=goal,
        make_constants=ranking_constants,
        batched=True,
        tolerance=1e-5,
        footprint=True,
        concurrent=True,
    )


def matmul(m: int, k: int, n: int) -> Workload:
    return Workload(
        12,
        f"MatMul by constant weights, {m}x{k}x{n}",
        "matmul",
        graphs.matmul,
        lambda rng: {"x": normal(rng, m, k)},
        required=1,
        goal="95% of peak",
        make_constants=lambda rng: {"weights": normal(rng, k, n)},
        tolerance=1e-5,
        flops=2 * m * k * n,
    )


WORKLOADS = [
    search(1, "255", 255, 8, 20),
    search(1, "4,096", 4096, 8, 20),
    search(2, "2^20", 2**20, 4, 12),
    search(2, "2^24", 2**24, 4, 12),
    *warm_and_cold(
        Workload(
            3,
            "ChannelSum, u8[2048,2448,3]",
            "channel_sum",
            one_op("ChannelSum", "sums"),
            lambda rng: {"image": rng.integers(0, 256, IMAGE, np.uint8)},
            required=1.2,
            goal=2,
            streams_memory=True,
        )
    ),
    *warm_and_cold(
        Workload(
            4,
            "MinMaxLoc, f32[2048,2448]",
            "min_max_loc",
            one_op("MinMaxLoc", "min", "max", "min_loc", "max_loc"),
            lambda rng: {"image": normal(rng, 2048, 2448)},
            required=1.2,
            goal=2,
            streams_memory=True,
        )
    ),
    Workload(
        5,
        "IsInf, 2^24 f32",
        "is_inf",
        one_op("IsInf", "result"),
        some_infinite,
        goal="memory speed",
        streams_memory=True,
    ),
    Workload(
        5,
        "x / 13, 2^24 f32",
        "divide",
        one_op("Divide", "result"),
        dividend_and_13,
        goal="memory speed",
        streams_memory=True,
    ),
    Workload(
        6,
        "SparseReshape, 2^20 i64 entries, rank 3 to 2",
        "sparse_reshape",
        one_op("SparseReshape", "new_indices", "resolved_shape"),
        sparse_entries,
        required=4,
        goal="memory speed",
        streams_memory=True,
    ),
    Workload(
        7,
        "Clean-and-scale chain, 2^24 f32",
        "clean_and_scale",
        graphs.clean_and_scale,
        lambda rng: {"x": dirty(rng, 2**24)},
        required=4,
        goal=9,
        tolerance=1e-6,
        streams_memory=True,
        footprint=True,
    ),
    Workload(
        8,
        "Inspection of two u8[2048,2448,3]",
        "inspection",
        graphs.inspection,
        image_and_noisy_copy,
        required=6,
        goal=20,
        tolerance=1e-9,
        streams_memory=True,
    ),
    Workload(
        9,
        "One Add, f32[16]",
        "add",
        one_op("Add", "sum"),
        lambda rng: {"x": normal(rng, 16), "y": normal(rng, 16)},
        required=10,
        goal=30,
    ),
    Workload(
        10,
        "100 dependent element-wise ops, f32[16]",
        "chain",
        graphs.chain,
        lambda rng: {"x": normal(rng, 16)},
        required=25,
        goal=100,
    ),
    ranking(1, 3, 10),
    ranking(100, 2, 5),
    ranking(1000, 1.5, 3),
    matmul(1024, 1024, 1024),
    matmul(128, 384, 1536),
    matmul(16, 384, 1536),
    matmul(1, 768, 3072),
]
