"""NumPy judges casts, searches, sparse tensors and images, on seeded inputs."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy_judge import ALL_DTYPES, ALL_FLOATS, DTYPES, INTEGERS, for_dtypes

pytest_plugins = ["numpy_judge"]


def clamped(numbers, dtype):
    """In Python's integers and floats, which compare exactly."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array([0 if v != v else int(min(max(v, low), high)) for v in numbers.tolist()], dtype)


def nearest_bf16(number):
    """By exact arithmetic: 8 significant bits, and steps of no less than 2^-133."""
    if number == 0 or not math.isfinite(number):
        return float(number)
    exponent = abs(number).bit_length() if isinstance(number, int) else math.frexp(number)[1]
    step = Fraction(2) ** max(exponent - 8, -133)
    rounded = abs(round(Fraction(number) / step) * step)
    return math.copysign(rounded if rounded < 2**128 else math.inf, number)


@for_dtypes(DTYPES)
def test_cast(judge):
    x = judge.wild(3000)
    for target in DTYPES:
        if judge.is_float and target in INTEGERS:
            judge.Cast(x, dtype=target).gives(clamped(x, target))
            judge.Cast(x, dtype=target, rounding="nearest_even").gives(clamped(np.rint(x), target))
        else:
            judge.Cast(x, dtype=target).gives(x.astype(target))
        if judge.dtype.kind in "iu" and target in INTEGERS:
            judge.Cast(x, dtype=target, saturate=True).gives(clamped(x, target))
    judge.Cast(x, dtype="bf16").gives(np.array([*map(nearest_bf16, x.tolist())], "f4"))
    judge.run()


def test_every_f16_and_every_tie_between_two(judge):
    halves = np.arange(2**16, dtype="u2").view("f2")
    judge.Cast(halves, dtype="f4").gives(halves.astype("f4"))
    for dtype in ["f4", "f8"]:
        ties = (halves[:-1].astype(dtype) + halves[1:].astype(dtype)) / 2
        near = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        judge.Cast(near, dtype="f2").gives(near.astype("f2"))
    judge.run()


@for_dtypes(["i4", "i8", "u4", "u8", *ALL_FLOATS])
def test_search(judge):
    tables, values = np.sort(judge.wild(3, 700)), judge.wild(3, 900)
    for side, right in [("left", False), ("right", True)]:
        each_row = [np.searchsorted(t, v, side) for t, v in zip(tables, values, strict=True)]
        judge.SearchSorted(tables, values, right=right).gives(each_row)
        buckets = judge.Bucketize(values, tables[0], right=right, out_int32=True)
        buckets.gives(np.searchsorted(tables[0], values, side).astype("i4"))
    judge.run()


@for_dtypes(["i4", "i8"])
def test_sparse_reshape(judge):
    shape, new_shape = (30000, 7000, 900), (21, 100000, 18, 5000)
    indices = judge.rng.integers(0, shape, (3000, 3))
    expected = np.stack(np.unravel_index(np.ravel_multi_index(indices.T, shape), new_shape), 1)
    shapes = (judge.feed(judge.cast(s), symbolic=False) for s in (shape, [21, -1, 18, 5000]))
    new_indices, resolved = judge.SparseReshape(judge.cast(indices), *shapes, outputs=2)
    new_indices.gives(judge.cast(expected))
    resolved.gives(judge.cast(new_shape))
    judge.run()


@for_dtypes(ALL_DTYPES)
def test_sparse_to_dense(judge):
    shapes = [[7], [90, 101], [5, 1, 6, 70], [127, 120, 3]]
    for index_dtype, shape, count in zip(
        INTEGERS[1::2], shapes, [0, 900, 3001, 40001], strict=True
    ):
        indices = judge.rng.integers(0, shape, (count, len(shape))).astype(index_dtype)
        for values, fill in [(judge.wild(count), None), (judge.wild(), judge.wild())]:
            dense = np.full(shape, 0 if fill is None else fill, judge.dtype)
            dense[*indices.T] = values
            judge.SparseToDense(indices, values, fill, shape=shape).gives(dense)
    judge.SparseToDense(indices, values, fill, judge.Shape(dense)).gives(dense)
    judge.run()


@for_dtypes(["u1", "u2", "f2", "f4"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_images(judge, channels):
    shape, dtype = (2, 37, 41, channels), judge.dtype
    # Quarters are exact in every float, and so are their sums in f64.
    quarters = judge.cast(judge.rng.integers(-999, 999, shape) / 4)
    x = quarters if judge.is_float else judge.wild(*shape)
    wide, sum_dtype = (x.astype("f8"), "f4") if judge.is_float else (x.astype("u8"), "u8")
    for name, terms in [("Sum", wide), ("AbsSum", abs(wide)), ("SqrSum", wide * wide)]:
        judge.node(f"Channel{name}", x).gives(terms.sum((1, 2)).astype(sum_dtype))
    for dim, axis in [("height", 0), ("width", 1)]:
        for kind, result in [("sum", sum_dtype), ("mean", "f4"), ("max", dtype), ("min", dtype)]:
            expected = getattr(wide[0], kind)(axis).astype(result)
            judge.ImageReduce(x[0], dim=dim, kind=kind).gives(expected)
    grey = x[0, :, :, 0]
    places = [np.array(divmod(i, 41), "u4") for i in (grey.argmin(), grey.argmax())]
    expected = [[grey.min()], [grey.max()], *places]
    for actual, wanted in zip(judge.MinMaxLoc(grey, outputs=4), expected, strict=True):
        actual.gives(wanted)
    judge.run()
