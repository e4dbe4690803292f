"""Shapes, pieces, indexing, sorting, search and sparse tensors."""

import math

import numpy as np
from arrays import FLOATS, NUMBERS, exact, summed, wide
from cases import Near, case
from elementwise_cases import extreme

SEARCHABLE = FLOATS + [np.dtype(name) for name in ("i4", "i8", "u4", "u8")]
I32, I64 = np.dtype("i4"), np.dtype("i8")


def with_axis(draw, least=0):
    x = draw.wild(draw.shape(1, least=least))
    return x, draw.axis(x)


def resized(shape, axis, sizes):
    axis %= len(shape)
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


@case("shape")
def shape_of(draw, op):
    return np.array(op(draw.wild())[0].shape, I64)


@case("reshape")
def reshape(draw, op):
    x = draw.wild()
    shape = draw.one_of([x.shape[::-1], (x.size,), (1, -1), (*x.shape, 1)])
    return op(x, shape=shape)[0].reshape(shape)


@case("broadcast_to")
def broadcast_to(draw, op):
    shapes = draw.broadcasting(2)
    shape = np.broadcast_shapes(*shapes)
    return np.broadcast_to(*op(draw.wild(shapes[0]), shape=shape), shape)


@case("transpose")
def transpose(draw, op):
    x = draw.wild()
    axes = None if draw.flag() else draw.rng().permutation(x.ndim).tolist()
    return np.transpose(*op(x, axes=axes), axes)


@case("expand_dims squeeze")
def one_axis(draw, op):
    x = draw.wild()
    axis = draw.integer(-x.ndim - 1, x.ndim)
    before, after = x, np.expand_dims(x, axis)
    op(after if op.name == "squeeze" else before, axis=axis)
    return before if op.name == "squeeze" else after


@case("arange", NUMBERS)
def arange(draw, op):
    start, stop, step = draw.integer(-9, 9), draw.integer(-40, 40), draw.one_of([-3, -1, 1, 2])
    op(stop=stop, start=start, step=step, dtype=draw.dtype)
    return np.arange(start, stop, step).astype(draw.dtype)


@case("slice")
def part(draw, op):
    x, axis = with_axis(draw)
    begin, end = (draw.one_of([None, draw.integer(-6, 6)]) for _ in range(2))
    step = draw.one_of([None, -2, -1, 1, 3])
    op(x, axis=axis, begin=begin, end=end, step=step)
    return x[(slice(None),) * (axis % x.ndim) + (slice(begin, end, step),)]


@case("flip")
def flip(draw, op):
    x = draw.wild()
    axes = draw.axes(x)
    return np.flip(*op(x, axes=axes), axes)


@case("split")
def split(draw, op):
    x, axis = with_axis(draw)
    if draw.flag():
        at = sorted(draw.integer(0, 5) for _ in range(2))
        return np.split(*op(x, at=at, axis=axis), at, axis)
    count = draw.one_of([n for n in (1, 2, 3, 5) if x.shape[axis] % n == 0])
    return np.split(*op(x, count=count, axis=axis), count, axis)


@case("concat stack")
def join(draw, op):
    x, axis = with_axis(draw)
    sizes = [draw.integer(0, 3) if op.name == "concat" else x.shape[axis] for _ in range(2)]
    pieces = [x] + [draw.wild(resized(x.shape, axis, [size])) for size in sizes]
    return getattr(np, op.name)(*op(pieces[: draw.integer(1, 3)], axis=axis), axis=axis)


@case("pad")
def pad(draw, op):
    x = draw.wild(draw.shape(1, least=1))
    widths = draw.rng().integers(0, 6, (x.ndim, 2))
    mode = draw.one_of(["constant", "edge", "reflect", "symmetric", "wrap"])
    value = {"value": draw.wild(())} if mode == "constant" else {}
    op(x, before=widths[:, 0].tolist(), after=widths[:, 1].tolist(), mode=mode, **value)
    return np.pad(x, widths, mode, **({"constant_values": value["value"]} if value else {}))


@case("tile")
def tile(draw, op):
    repeats = [draw.integer(0, 3) for _ in range(draw.integer(1, 3))]
    return np.tile(*op(draw.wild(), repeats=repeats), repeats)


@case("gather")
def gather(draw, op):
    x, axis = with_axis(draw, least=1)
    indices = draw.indices(draw.shape(0, 2), x.shape[axis])
    return np.take(op(x, indices, axis=axis)[0], indices.astype(I64), axis)


@case("weighted_gather", FLOATS)
def weighted_gather(draw, op):
    shape = draw.shape(1, least=1)
    x = draw.laid_out((draw.rng().integers(-16, 17, shape) / 8).astype(draw.dtype))
    axis = draw.axis(x)
    indices = draw.indices(draw.shape(1, 2), x.shape[axis])
    weights = (draw.rng().integers(-4, 5, indices.shape) / 4).astype("f4")
    op(x, indices, weights, axis=axis)
    axis %= x.ndim
    terms = np.take(exact(x), indices.astype(I64), axis)
    terms = terms * weights.reshape(weights.shape + (1,) * (x.ndim - axis - 1))
    return Near(terms.sum(axis + indices.ndim - 1), x.dtype)


@case("take_along_axis")
def take_along_axis(draw, op):
    x, axis = with_axis(draw, least=1)
    indices = draw.indices(resized(x.shape, axis, [draw.integer(0, 5)]), x.shape[axis])
    return np.take_along_axis(op(x, indices, axis=axis)[0], indices.astype(I64), axis)


@case("scatter", NUMBERS)
def scatter(draw, op):
    x = draw.tame(draw.shape(1, least=1))
    axis, count = draw.axis(x), draw.integer(0, 6)
    mode = draw.one_of(["replace", "add", "min", "max", "multiply"])
    indices = draw.indices(count, x.shape[axis])
    updates = draw.tame(resized(x.shape, axis, [count]))
    op(x, indices, updates, axis=axis, mode=mode)
    result = np.moveaxis(wide(x).copy(), axis, 0)
    for index, new in zip(indices, np.moveaxis(wide(updates), axis, 0), strict=True):
        if mode in ("min", "max"):
            new = extreme(f"{mode}imum", result[index], new)
        new = result[index] * new if mode == "multiply" else new
        result[index] = result[index] + new if mode == "add" else new
    return np.moveaxis(result, 0, axis).astype(x.dtype)


@case("segment_sum")
def segment_sum(draw, op):
    data, count = draw.tame(draw.shape(1)), draw.integer(1, 5)
    _, ids = op(data, draw.indices(len(data), count, negative=False), count=count)
    sums = np.zeros((count, *data.shape[1:]), exact(data).dtype)
    np.add.at(sums, ids.astype(I64), exact(data))
    return Near(sums, summed(data.dtype), ulps=0.5)


@case("bincount", FLOATS)
def bincount(draw, op):
    shape, count = draw.shape(1, 1), draw.integer(1, 9)
    ids, weights = draw.indices(shape, count, negative=False), draw.tame(shape)
    if draw.flag():
        return np.bincount(op(ids, count=count)[0].astype(I64), minlength=count)
    op(ids, count=count, weights=weights)
    return np.bincount(ids.astype(I64), exact(weights), count).astype("f8")


@case("one_hot")
def one_hot(draw, op):
    count = draw.integer(1, 5)
    indices = draw.indices(draw.shape(), count, negative=False)
    axis = draw.integer(-indices.ndim - 1, indices.ndim)
    op(indices, count=count, axis=axis, dtype=draw.dtype)
    return np.moveaxis(np.eye(count).astype(draw.dtype)[indices], -1, axis)


@case("nonzero")
def nonzero(draw, op):
    (x,) = op(draw.wild(draw.shape(1)))
    return np.array(np.nonzero(wide(x)))


def order_of(x, axis, descending):
    if not descending:
        return np.argsort(wide(x), axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(order_of(np.flip(x, axis), axis, False), axis)


@case("sort argsort")
def sort(draw, op):
    (x, axis), descending = with_axis(draw), draw.flag()
    op(x, axis=axis, descending=descending)
    order = order_of(x, axis, descending)
    return order if op.name == "argsort" else np.take_along_axis(x, order, axis)


@case("topk")
def topk(draw, op):
    (x, axis), smallest, at_most = with_axis(draw), draw.flag(), draw.flag()
    k = draw.integer(0, x.shape[axis] + 2 * at_most)
    op(x, k=k, axis=axis, smallest=smallest, at_most=at_most)
    order = order_of(x, axis, not smallest)[(slice(None),) * (axis % x.ndim) + (slice(k),)]
    return [np.take_along_axis(x, order, axis), order]


@case("searchsorted bucketize", SEARCHABLE)
def search(draw, op):
    table = draw.laid_out(np.sort(wide(draw.wild(draw.shape(1, 1)))).astype(draw.dtype))
    values, right, narrow = draw.wild(), draw.flag(), draw.flag()
    op(*[table, values][:: -1 if op.name == "bucketize" else 1], right=right, out_int32=narrow)
    found = np.searchsorted(wide(table), wide(values), "right" if right else "left")
    return np.asarray(found, I32 if narrow else I64)


def entries(draw, shape, dtype):
    flat = draw.rng().integers(0, math.prod(shape), draw.integer(0, 40))
    return flat, draw.laid_out(np.stack(np.unravel_index(flat, shape), 1).astype(dtype))


@case("sparse_reshape", [I32, I64])
def sparse_reshape(draw, op):
    shape = draw.shape(1, least=1)
    flat, indices = entries(draw, shape, draw.dtype)
    asked = draw.one_of([shape[::-1], (-1,), (-1, shape[0])])
    op(indices, np.array(shape, draw.dtype), np.array(asked, draw.dtype))
    resolved = np.empty(shape).reshape(asked).shape
    moved = np.stack(np.unravel_index(flat, resolved), 1)
    return [moved.astype(draw.dtype), np.array(resolved, draw.dtype)]


@case("sparse_to_dense")
def sparse_to_dense(draw, op):
    shape = draw.shape(1, least=1)
    flat, indices = entries(draw, shape, I64)
    values, fill = draw.wild(flat.shape), draw.wild(())
    op(indices, values, shape=shape, fill=fill)
    dense = np.full(shape, fill)
    for index, value in zip(flat, values, strict=True):
        dense.flat[index] = value
    return dense
