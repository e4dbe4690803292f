"""Ids, ragged lists and trees."""

import numpy as np
from arrays import DTYPES, FLOATS, exact, wide
from cases import Near, case

INTEGERS = [dtype for dtype in DTYPES if dtype.kind in "iu"]


def offsets_for(draw, count):
    cuts = draw.rng().integers(0, count + 1, draw.integer(0, 4))
    return np.array([0, *sorted(cuts), count])


@case("hash", INTEGERS)
def hashes(draw, op):
    ids, seed = draw.wild(), draw.integer(-2, 2)
    buckets = draw.integer(1, 1000) if draw.flag() else None
    op(ids, seed=seed, buckets=buckets)

    def mixed(number):
        z = (int(number) + (seed + 1) * 0x9E3779B97F4A7C15) % 2**64
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
            z = (z ^ z >> shift) * factor % 2**64
        return (z ^ z >> 31) % (buckets or 2**64)

    return np.array([*map(mixed, ids.flat)], "i8" if buckets else "u8").reshape(ids.shape)


@case("lookup")
def lookup(draw, op):
    ids, keys = op(draw.wild(), draw.wild(draw.shape(1, 1)))

    def position(id):
        equal = (wide(keys) == id) | ((wide(keys) != wide(keys)) & (id != id))
        return equal.argmax() if equal.any() else -1

    return np.array([*map(position, wide(ids).flat)], "i8").reshape(ids.shape)


@case("segment_ids")
def segment_ids(draw, op):
    count = draw.integer(0, 9)
    (offsets,) = op(offsets_for(draw, count), count=count)
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


@case("embedding_bag", FLOATS)
def embedding_bag(draw, op):
    shape, count = draw.shape(1, least=1), draw.integer(0, 9)
    table = draw.laid_out((draw.rng().integers(-16, 17, shape) / 8).astype(draw.dtype))
    ids, offsets = draw.indices(count, len(table), negative=False), offsets_for(draw, count)
    weights = (draw.rng().integers(-4, 5, count) / 4).astype("f4")
    mode = ["sum", "mean", "max"][draw.integer(0, 2)]
    op(table, ids, offsets, weights, mode=mode)
    rows = exact(table)[ids.astype("i8")] * weights.reshape(-1, *[1] * (table.ndim - 1))
    bags = np.split(rows, offsets[1:-1])
    combined = [getattr(bag, mode)(0) if len(bag) else np.zeros(shape[1:]) for bag in bags]
    return Near(np.array(combined), table.dtype)


@case("segment_top_k", [np.dtype("f4"), np.dtype("f8")])
def segment_top_k(draw, op):
    x, k, smallest = draw.tame(draw.shape(1, 1)), draw.integer(0, 4), draw.flag()
    _, offsets = op(x, offsets_for(draw, len(x)), k=k, smallest=smallest)
    indices = np.full((len(offsets) - 1, k), -1)
    for row, begin, end in zip(indices, offsets, offsets[1:], strict=False):
        best = begin + np.argsort(x[begin:end] if smallest else -x[begin:end], kind="stable")[:k]
        row[: len(best)] = best
    return [np.append(x, x.dtype.type(np.inf if smallest else -np.inf))[indices], indices]


@case("tree_ensemble", FLOATS)
def tree_ensemble(draw, op):
    x = draw.wild((*draw.shape(0, 2), 2))
    op(x, [0, -4], [[0, 1, -1, 1], [1, -2, -3, 0]], [0.1, 0.0], [1.0, 2.0, 4.0, 8.0], [[1, 1]])
    first, second = np.moveaxis(wide(x).astype("f8"), -1, 0)
    leaf = np.where(first > 0.1, 0, np.where(second == 1, 1, 2)).astype("i4")
    return [(2.0**leaf + 8)[..., None], np.stack([leaf, np.full_like(leaf, 3)], -1)]
