"""Ops that move elements and compute nothing: transposes, joins, slices, gathers and scatters."""

import math

import numpy as np
from case import MAX_BYTES, Case, Step, Value, require


def resized(x: Value, axis: int, size: int) -> tuple[int, ...]:
    return (*x.shape[:axis], size, *x.shape[axis + 1 :])


def require_room(x: Value, growth: float) -> None:
    require(x.array.nbytes * growth <= MAX_BYTES)


def transpose(case: Case, x: Value) -> None:
    """Real graphs mostly move one axis, as from NCHW to NHWC."""
    order = list(range(x.rank))
    order.insert(int(case.rng.integers(x.rank or 1)), order.pop(case.axis(x)))
    if case.chance(0.25):
        order = case.rng.permutation(x.rank).tolist()
    require(order != sorted(order))
    case.add("Transpose", x, perm=order)


def concat(case: Case, x: Value) -> None:
    axis, count = case.axis(x), case.between(1, 7)
    sizes = [x.shape[axis]] * count if case.chance(0.5) else [case.between(1, x.shape[axis])]
    require_room(x, 1 + sum(sizes) / x.shape[axis])
    others = (case.feed(case.random(x.array.dtype, resized(x, axis, size))) for size in sizes)
    case.add("Concat", x, *others, axis=axis)


def split(case: Case, x: Value) -> None:
    axis, count = case.axis(x), case.between(2, 4)
    require(x.shape[axis] >= count)
    sizes = [len(part) for part in np.array_split(np.arange(x.shape[axis]), count)]
    case.add("Split", x, case.ints(*sizes), outputs=count, axis=axis)


def slice_(case: Case, x: Value) -> None:
    axis, step = case.axis(x), case.one_of(1, 1, 1, 2, 3, -1)
    size = x.shape[axis]
    require(size > 1)
    start, end = int(case.rng.integers(size // 2 + 1)), size - case.between(1, size) // 2
    if step < 0:
        start, end = -1, -size - 1
    case.add("Slice", x, case.ints(start), case.ints(end), case.ints(axis), case.ints(step))


def pad(case: Case, x: Value) -> None:
    require(x.is_number)
    axes, width = {case.axis(x), case.axis(x)}, case.between(1, 8)
    require(all(x.shape[axis] > width for axis in axes))
    widths = [width * (axis in axes) for axis in range(x.rank)]
    mode = case.one_of("constant", "constant", "reflect", "edge")
    case.add("Pad", x, case.ints(*widths, *widths), mode=mode)


def tile(case: Case, x: Value) -> None:
    axes = {case.axis(x), case.axis(x)}
    repeats = [case.between(2, 8) if axis in axes else 1 for axis in range(x.rank)]
    require_room(x, math.prod(repeats))
    case.add("Tile", x, case.ints(*repeats))


def expand(case: Case, x: Value) -> None:
    size = case.between(2, 64)
    require_room(x, size)
    shape = resized(x, x.shape.index(1), size) if 1 in x.shape else (size, *x.shape)
    case.add("Expand", x, case.ints(*shape))


def gather(case: Case, x: Value) -> None:
    axis = case.one_of(0, case.axis(x))
    size = x.shape[axis]
    count = case.between(max(1, size // 16), 2 * size)
    require_room(x, count / size)
    case.add("Gather", x, case.feed_or_constant(case.rng.integers(size, size=count)), axis=axis)


def gather_elements(case: Case, x: Value) -> None:
    axis = case.axis(x)
    shape = resized(x, axis, case.between(1, x.shape[axis]))
    require(8 * math.prod(shape) <= MAX_BYTES)
    case.add(
        "GatherElements", x, case.feed(case.rng.integers(x.shape[axis], size=shape)), axis=axis
    )


def places(case: Case, x: Value) -> Value:
    """Distinct indices into the first one or two axes."""
    require(x.rank)
    shape = x.shape[: case.one_of(1, 2)]
    total = math.prod(shape)
    flat = case.rng.choice(total, case.between(max(1, total // 64), max(1, total // 4)), False)
    return case.feed(np.stack(np.unravel_index(flat, shape), axis=1))


def gather_nd(case: Case, x: Value) -> None:
    case.add("GatherND", x, places(case, x))


def scatter_nd(case: Case, x: Value) -> None:
    indices = places(case, x)
    count, depth = indices.shape
    updates = case.random(x.array.dtype, (count, *x.shape[depth:]))
    case.add("ScatterND", x, indices, case.feed(updates))


def scatter_add(case: Case, x: Value) -> None:
    require(x.array.dtype in ("f4", "f8", "i4", "i8"))
    axis = case.one_of(0, case.axis(x))
    shape = resized(x, axis, case.between(max(1, x.shape[axis] // 8), x.shape[axis]))
    indices = case.feed(case.rng.integers(x.shape[axis], size=shape))
    updates = case.feed(case.random(x.array.dtype, shape))
    case.add("ScatterElements", x, indices, updates, rounds=True, axis=axis, reduction="add")


def one_hot(case: Case, x: Value) -> None:
    require(x.array.dtype == "i8" and x.array.min() >= 0)
    depth = int(x.array.max()) + 1
    require_room(x, depth / 2)
    case.add("OneHot", x, case.constant(depth, "i8"), case.constant([0, 1], "f4"))


def shuffle_pixels(case: Case, x: Value) -> None:
    require(x.rank == 4 and x.is_number)
    if x.shape[1] % 4 == 0:
        case.add("DepthToSpace", x, blocksize=2, mode=case.one_of("DCR", "CRD"))
    else:
        require(x.shape[2] % 2 == x.shape[3] % 2 == 0)
        case.add("SpaceToDepth", x, blocksize=2)


def non_zero(case: Case, x: Value) -> None:
    require(not x.is_number and x.rank)
    require_room(x, 8 * x.rank * float(x.array.mean()))
    case.add("NonZero", x)


MOVEMENT_STEPS: list[Step] = [
    transpose, transpose, transpose, transpose, concat, concat, split, slice_, slice_, pad, tile,
    expand, gather, gather, gather_elements, gather_nd, scatter_nd, scatter_add, one_hot,
    shuffle_pixels, non_zero,
]  # fmt: skip
