"""NumPy judges the ops that take or give positions, on seeded inputs."""

import numpy as np
from numpy_judge import ALL_DTYPES, INTEGERS, Symbol, for_dtypes

pytest_plugins = ["numpy_judge"]

# The shape of a tensor, an axis of it, and the shape of the indices on that axis.
PLACES = [
    ((1000,), 0, (40001,)),
    ((7,), -1, (3, 67)),
    ((50, 67), 0, (5, 41)),
    ((300, 3), 0, (2003,)),
    ((67, 50), 1, (131,)),
    ((4, 9, 5), -2, (3, 2)),
    ((4, 9, 5), 2, ()),
    ((4, 9), 0, (0,)),
    ((0, 9), 1, (3,)),
]


def positions(judge, size, shape, dtype="i8", from_end=True):
    limits = np.iinfo(dtype)
    low = max(-size, limits.min) if from_end else 0
    return judge.rng.integers(low, min(size - 1, limits.max), shape, dtype, endpoint=True)


def places(judge):
    """With indices of each integer dtype in turn."""
    for dtype, (shape, axis, count) in zip(["i4", *INTEGERS], PLACES, strict=True):
        yield judge.wild(*shape), axis, positions(judge, shape[axis], count, dtype)


@for_dtypes(ALL_DTYPES)
def test_gather(judge):
    for x, axis, indices in places(judge):
        expected = x.take(indices.astype("i8"), axis)
        judge.Gather(x, indices, axis=axis).gives(expected)
        judge.Gather(judge.constant(x), indices, axis=axis).gives(expected)
        judge.Gather(judge.Flip(x), indices, axis=axis).gives(
            np.flip(x).take(indices.astype("i8"), axis)
        )
    for shape, axis, count in [
        ((300, 70), -1, (300, 131)),
        ((70, 33), 0, (5, 33)),
        ((4, 9, 5), 1, (1, 20, 5)),
        ((1, 9, 5), 2, (4, 9, 1)),
        ((9,), 0, (0,)),
    ]:
        x, indices = judge.wild(*shape), positions(judge, shape[axis], count)
        judge.TakeAlongAxis(x, indices, axis=axis).gives(np.take_along_axis(x, indices, axis))
    judge.run()


@for_dtypes(["f4", "f8", "u1", "u2", "i4"])
def test_weighted_gather(judge):
    # Small whole numbers and quarters add up exactly in any order.
    x = judge.rng.integers(0, 100, (20, 33, 7)).astype(judge.dtype)
    result = "f8" if x.dtype in ("f8", "i4") else "f4"
    for axis in range(3):
        indices = positions(judge, x.shape[axis], (6, 5, 4))
        weights = (judge.rng.integers(-8, 8, (5, 4)) / 4).astype("f4")
        terms = np.moveaxis(x, axis, -1)[..., indices] * weights
        sums = np.moveaxis(terms.sum(-1), (2, 3), (axis, axis + 1))
        judge.WeightedGather(x, indices, weights, axis=axis).gives(sums.astype(result))
    judge.run()


@for_dtypes(INTEGERS)
def test_indices_of_each_dtype(judge):
    for size in [1, 16, 128, 255, 256, 70001]:
        table = judge.rng.random(size, "f4")
        indices = positions(judge, size, 1031, judge.dtype)
        judge.Gather(table, indices).gives(table[indices])
        judge.TakeAlongAxis(table, indices).gives(table[indices])
        marked = table.copy()
        marked[indices] = 2
        judge.Scatter(table, indices, 2).gives(marked)
        ids = positions(judge, size, 40001, judge.dtype, from_end=False)
        if size < 999:
            few = ids[:1031]
            judge.OneHot(few, count=size, dtype="?").gives(np.eye(size, dtype="?")[few])
        judge.Bincount(ids, count=size).gives(np.bincount(ids.astype("i8"), minlength=size))
    judge.run()


@for_dtypes(ALL_DTYPES)
def test_scatter(judge):
    compute = "f4" if judge.is_half else judge.dtype
    for x, axis, indices in places(judge):
        where = (slice(None),) * (axis % x.ndim) + (indices.astype("i8"),)
        shape = x[where].shape
        for updates in [judge.wild(*shape), judge.wild(*shape[-1:])]:
            replaced = x.copy()
            replaced[where] = updates
            judge.Scatter(x, indices, updates, axis=axis).gives(replaced)
        # No NaN to swamp the rest, and no zeros, whose order NumPy leaves open.
        x, updates = (
            judge.normal(*s) if judge.is_float else judge.wild(*s) for s in (x.shape, shape)
        )
        for mode, function in [("add", np.add), ("min", np.minimum), ("max", np.maximum)]:
            if mode != "add" or x.dtype != "?":
                expected = x.astype(compute)
                function.at(expected, where, updates.astype(compute))
                judge.Scatter(x, indices, updates, axis=axis, mode=mode).gives(
                    expected.astype(x.dtype)
                )
    judge.run()


@for_dtypes(ALL_DTYPES)
def test_sums_by_id(judge):
    for count, ids_shape, rest in [
        (9, (40001,), ()),
        (50, (7, 43), (67,)),
        (3, (900,), (2, 3)),
        (4, (0,), (2,)),
        (2, (), (3,)),
    ]:
        # Whole floats sum exactly.
        data = (judge.small if judge.is_float else judge.wild)(*ids_shape, *rest)
        ids = positions(judge, count, ids_shape, "i4", from_end=False)
        sums = np.zeros((count, *rest), "f8" if judge.is_float else data.sum().dtype)
        np.add.at(sums, ids, data.astype(sums.dtype))
        judge.SegmentSum(data, ids, count=count).gives(sums.astype(data.sum().dtype))
        ids, weights = (
            positions(judge, count, ids_shape, from_end=False),
            judge.cast(judge.rng.integers(0, 100, ids_shape)),
        )
        expected = np.bincount(ids.ravel(), weights.ravel().astype("f8"), count)
        judge.Bincount(ids, weights, count=count).gives(expected.astype("f8"))
    judge.run()


@for_dtypes(ALL_DTYPES)
def test_one_hot(judge):
    for count, shape, axis in [(10, (7001,), None), (67, (3, 5), 0), (3, (4, 33), -2), (1, (), 0)]:
        indices = positions(judge, count, shape, from_end=False)
        expected = np.moveaxis(
            np.eye(count, dtype=judge.dtype)[indices], -1, -1 if axis is None else axis
        )
        dtype = "bf16" if judge.is_bf16 else judge.dtype
        judge.OneHot(indices, count=count, axis=axis, dtype=dtype).gives(expected)
    judge.run()


@for_dtypes(ALL_DTYPES)
def test_non_zero(judge):
    for shape, share in [
        ((1,), 1),
        ((140001,), 0.3),
        ((131, 67), 0.01),
        ((3, 1, 5, 70), 1),
        ((99,), 0),
        ((3, 0), 1),
    ]:
        x = np.where(judge.rng.random(shape) < share, judge.wild(*shape), judge.cast(0))
        judge.NonZero(x).gives(np.nonzero(x))
    judge.run()


def test_ops_on_what_non_zero_found(judge):
    table, weights = judge.small(9001, 5), judge.small(5, 3)
    for threshold in [-9, 0, 2.5, 9]:
        x = judge.normal(9001)
        found = judge.NonZero(judge.Greater(x, threshold), symbol="found")
        at, where = judge.Squeeze(found, axis=0), np.flatnonzero(x > threshold)
        kept, wanted = judge.Gather(x, at), x[where]
        kept.gives(wanted)
        judge.Shape(found).gives([1, where.size])
        judge.Arange(stop=Symbol("found")).gives(np.arange(where.size))
        judge.Max(kept).gives(wanted.max(initial=-np.inf))
        judge.Sort(kept).gives(np.sort(wanted))
        judge.TopK(kept, k=5, at_most=True).gives(np.sort(wanted)[::-1][:5])
        judge.Slice(kept, begin=-3).gives(wanted[-3:])
        judge.Concat(kept, x, kept).gives(np.concat([wanted, x, wanted]))
        judge.Pad(at, before=[1], after=[2]).gives(np.pad(where, (1, 2)))
        judge.CumulativeSum(at).gives(where.cumsum())
        judge.Scatter(x, at, judge.Negative(kept)).gives(np.where(x > threshold, -x, x))
        judge.Bincount(judge.Remainder(at, 7), count=7).gives(np.bincount(where % 7, minlength=7))
        judge.MatMul(judge.Gather(table, at), weights).gives(table[where] @ weights + 0)
        # A second count, which depends on the first.
        again = judge.Squeeze(judge.NonZero(judge.Less(kept, 1)), axis=0)
        judge.Gather(at, again).gives(where[wanted < 1])
        judge.run()
    entries = judge.Transpose(judge.NonZero(table))
    judge.SparseToDense(entries, True, shape=[9001, 5]).gives(table != 0)
    judge.run()


def stable_order(x, axis, descending):
    """Ties keep their order in both directions, and NaN is largest."""
    ranks = np.unique(x.astype("f8") if x.dtype.kind == "f" else x, return_inverse=True)[1]
    return np.argsort(-ranks if descending else ranks, axis, stable=True)


ROWS = [
    ((1,), 0),
    ((700, 3), -1),
    ((9, 17), 1),
    ((4, 67, 3), 1),
    ((300, 5), 0),
    ((2, 9001), -1),
    ((0, 4), 1),
    ((4, 0), 1),
]


@for_dtypes(ALL_DTYPES)
def test_sorting(judge):
    for shape, axis in ROWS:
        x, size = judge.wild(*shape), shape[axis]
        for descending in [False, True]:
            order = stable_order(x, axis, descending)
            ordered = np.take_along_axis(x, order, axis)
            judge.ArgSort(x, axis=axis, descending=descending).gives(order)
            judge.Sort(x, axis=axis, descending=descending).gives(ordered)
            for k in sorted({0, 1, 10, size // 2, size}):
                options = {"axis": axis, "smallest": not descending, "at_most": k > size}
                values, indices = judge.TopK(x, k=k, outputs=2, **options)
                values.gives(ordered.take(range(min(k, size)), axis))
                indices.gives(order.take(range(min(k, size)), axis))
    judge.run()


@for_dtypes(["i4", "f4", "f8"])
def test_sorting_long_rows_that_have_a_pattern(judge):
    ramp = np.arange(70001)
    x = judge.cast([ramp, -ramp, ramp * 0, ramp % 2, judge.rng.permutation(ramp) // 3])
    judge.ArgSort(x).gives(np.argsort(x, stable=True))
    order = stable_order(x, -1, descending=True)
    for k in [1, 100]:
        judge.TopK(x, k=k, outputs=2)[1].gives(order[:, :k])
    judge.run()
