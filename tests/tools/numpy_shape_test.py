"""NumPy judges the ops that move elements about, on seeded inputs."""

import itertools

import numpy as np
import pytest
from numpy_judge import ALL_DTYPES, DTYPES, for_dtypes

pytest_plugins = ["numpy_judge"]


@for_dtypes(ALL_DTYPES)
def test_views(judge):
    x, wide, column = judge.wild(5, 3, 67), judge.wild(259, 301), judge.wild(3, 1)
    for axes in itertools.permutations([0, -2, 2]):
        judge.Transpose(x, axes=[*axes]).gives(x.transpose(axes))
    judge.Transpose(wide).gives(wide.T)
    judge.Reshape(judge.Transpose(x), shape=[-1, 5]).gives(x.T.reshape(-1, 5))
    for axes in [None, [], [0], [-1], [2, 1]]:
        judge.Flip(x, axes=axes).gives(np.flip(x, axes))
    judge.Flip(wide).gives(np.flip(wide))
    for axis in [0, 2, 3, -1, -4]:
        expanded = judge.ExpandDims(x, axis=axis).gives(np.expand_dims(x, axis))
        judge.Squeeze(expanded, axis=axis).gives(x)
    judge.Squeeze(column, axis=-1).gives(column[:, 0])
    for shape in [[3, 1], [3, 0], [2, 3, 1031]]:
        judge.BroadcastTo(column, shape=shape).gives(np.broadcast_to(column, shape))
    judge.BroadcastTo(column, judge.Shape(x)).gives(np.broadcast_to(column, x.shape))
    for repeats in [[], [3], [2, 1, 1], [2, 3, 2], [2, 1, 2, 1], [0, 2]]:
        judge.Tile(x, repeats=repeats).gives(np.tile(x, repeats))
    judge.Tile(column, repeats=[700, 33]).gives(np.tile(column, [700, 33]))
    for step in [2, 3, -1, -7]:
        judge.Slice(wide, axis=-1, begin=150, step=step).gives(wide[:, 150::step])
        judge.Slice(wide, end=-100, step=step).gives(wide[:-100:step])
    judge.run()


@pytest.mark.parametrize("size", [0, 1, 2, 4])
def test_every_small_slice(judge, size):
    x = np.arange(size, dtype="i4")
    bounds = [None, *range(-size - 2, size + 2), -(2**63), 2**63 - 1]
    for begin, end in itertools.product(bounds, bounds):
        for step in [None, 2, 3, -1, -2, -3]:
            judge.Slice(x, begin=begin, end=end, step=step).gives(x[begin:end:step])
    judge.run()


def test_a_step_far_beyond_the_axis(judge):
    for x in [judge.wild(3), judge.wild(3, 2)]:
        for step in [2**62, 2**63 - 1, -(2**63)]:
            judge.Slice(x, step=step).gives(x[::step])
    judge.run()


def test_slices_whose_bounds_are_symbols(judge):
    x = np.arange(4, dtype="i4")
    bounds = {n: judge.size(np.zeros(n), 0) for n in range(6)} | {None: None, -2: -2}
    for begin, end, step in itertools.product(bounds, bounds, [1, 2, -1, -2]):
        judge.Slice(x, begin=bounds[begin], end=bounds[end], step=step).gives(x[begin:end:step])
    judge.run()


def test_slices_of_slices(judge):
    x = judge.wild(23, 19)
    for _ in range(150):
        value, expected = x, x
        for _ in range(3):
            axis, step = int(judge.rng.integers(2)), int(judge.rng.choice([1, 1, 2, -1, -2]))
            begin, end = [int(judge.rng.integers(0, 4)), int(judge.rng.integers(-4, 0))][
                :: 1 if step > 0 else -1
            ]
            value = judge.Slice(value, axis=axis, begin=begin, end=end, step=step)
            expected = expected[(slice(None),) * axis + (slice(begin, end, step),)]
        judge.Negative(value).gives(-expected)
    judge.run()


@for_dtypes(ALL_DTYPES)
def test_splitting_and_joining(judge):
    x = judge.wild(6, 4, 66)
    for axis in [0, 1, -1]:
        for options, how in [
            ({"count": 2}, 2),
            *(({"at": at}, at) for at in [[1, 3], [3, 1, -1, 99], []]),
        ]:
            expected = np.split(x, how, axis)
            parts = judge.Split(x, axis=axis, outputs=len(expected), **options)
            for part, wanted in zip(parts, expected, strict=True):
                part.gives(wanted)
        shapes = ([n if a == axis % 3 else s for a, s in enumerate(x.shape)] for n in [1, 0, 35])
        pieces = [x, *(judge.wild(*shape) for shape in shapes), x]
        judge.Concat(*pieces, axis=axis).gives(np.concat(pieces, axis))
    for pieces in [[x], [x, judge.wild(*x.shape), x], [judge.wild(30011) for _ in range(3)]]:
        for axis in range(-1, pieces[0].ndim):
            judge.Stack(*pieces, axis=axis).gives(np.stack(pieces, axis))
    judge.Concat(*pieces).gives(np.concat(pieces))
    many = [judge.wild(3, n % 4) for n in range(40)]
    judge.Concat(*many, axis=1).gives(np.concat(many, 1))
    nested = judge.Concat(judge.Concat(judge.Flip(x), x, axis=1), judge.Tile(x, repeats=[2, 1]))
    judge.Transpose(nested).gives(np.concat([np.concat([np.flip(x), x], 1), np.tile(x, [2, 1])]).T)
    judge.run()


@for_dtypes(ALL_DTYPES)
def test_pad(judge):
    value = judge.wild()
    for shape, before, after in [
        ((5,), [4], [4]),
        ((3, 1, 2), [10, 3, 5], [7, 2, 9]),
        ((3, 4, 67), [2, 0, 17], [1, 3, 0]),
        ((3, 4, 67), [0, 0, 0], [0, 0, 0]),
        ((130, 171, 3), [2, 2, 0], [2, 2, 0]),
    ]:
        x, widths = judge.wild(*shape), [*zip(before, after, strict=True)]
        for mode in ["constant", "edge", "reflect", "symmetric", "wrap"]:
            judge.Pad(x, before=before, after=after, mode=mode).gives(np.pad(x, widths, mode))
        padded = judge.Pad(x, value, before=before, after=after)
        padded.gives(np.pad(x, widths, constant_values=value))
    judge.run()


def test_arange(judge):
    for start, stop, step in itertools.product([None, -3, 2, 7], [-4, 0, 2, 9], [None, 3, -1, -2]):
        judge.Arange(start=start, stop=stop, step=step).gives(np.arange(start or 0, stop, step))
    sizes = {n: judge.size(np.zeros(n), 0) for n in [0, 1, 5, 70001]}
    for start, stop, step in itertools.product(sizes, sizes, [1, 4, -3]):
        judge.Arange(start=sizes[start], stop=sizes[stop], step=step).gives(
            np.arange(start, stop, step)
        )
    for dtype in DTYPES:
        judge.Arange(start=-300, stop=3000, dtype=dtype).gives(np.arange(-300, 3000).astype(dtype))
    judge.run()
