"""Cases for the ops with windows and filters, each against a plain loop."""

import itertools

import numpy as np
from arrays import BOOL, DTYPES, FLOATS, INTEGERS, NUMBERS, exact, wide
from cases import Near, case


def finite(draw, shape, dtype=None):
    """A product with a margin's zero would make NaN of an infinity."""
    x = draw.tame(tuple(shape), dtype)
    return np.where(np.isfinite(wide(x)), x, x.dtype.type(1))


def slides(draw, rank):
    least = {"stride": 1, "dilation": 1, "before": 0, "after": 0}
    return {name: [draw.integer(low, low + 2) for _ in range(rank)] for name, low in least.items()}


def places(options, window, tap):
    """Where a tap of a window lies, on each axis."""
    steps = zip(window, tap, options["stride"], options["dilation"], options["before"], strict=True)
    return tuple(w * stride + t * dilation - before for w, t, stride, dilation, before in steps)


def is_inside(place, sizes):
    return all(0 <= at < size for at, size in zip(place, sizes, strict=True))


@case("conv conv_transpose", NUMBERS)
def convolution(draw, op):
    rank, groups, ins, outs = (draw.integer(1, 2) for _ in range(4))
    options, kernel = slides(draw, rank), np.array([draw.integer(1, 3) for _ in range(rank)])
    kernel[0] = draw.one_of([kernel[0], 25])
    spare = (kernel - 1) * options["dilation"] + 1 - options["before"] - options["after"]
    # The sizes of Conv's result, and those of an input that gives it.
    small = np.array([draw.integer(1, 3) for _ in range(rank)]) + np.maximum(1 - spare, 0)
    large = (small - 1) * options["stride"] + spare
    forwards, batch = op.name == "conv", draw.integer(0, 2)
    if forwards:
        x = finite(draw, (batch, groups * ins, *large))
        weights = finite(draw, (groups * outs, ins, *kernel))
    else:
        x = draw.tame((batch, groups * ins, *small))
        weights = draw.tame((groups * ins, outs, *kernel))
    bias = finite(draw, (groups * outs,))
    op(x, weights, bias, groups=groups, **options)

    x = exact(x).reshape(batch, groups, ins, *x.shape[2:])
    w = exact(weights).reshape(groups, -1, *weights.shape[1:])
    y = np.zeros((batch, groups, outs, *(small if forwards else large)), x.dtype)
    for window, tap in itertools.product(np.ndindex(*small), np.ndindex(*kernel)):
        if not is_inside(place := places(options, window, tap), large):
            continue
        if forwards:
            y[..., *window] += np.einsum("bgi,goi->bgo", x[..., *place], w[..., *tap])
        else:
            y[..., *place] += np.einsum("bgi,gio->bgo", x[..., *window], w[..., *tap])
    y = y.reshape(batch, groups * outs, *y.shape[3:]) + exact(bias).reshape(-1, *[1] * rank)
    return Near(y, draw.dtype, ulps=0.5)


@case("max_pool", NUMBERS)
@case("average_pool", FLOATS)
def pooling(draw, op):
    rank = draw.integer(1, 2)
    options, size = slides(draw, rank), [draw.one_of([1, 2, 3, 9]) for _ in range(rank)]
    spans = (np.array(size) - 1) * options["dilation"] + 1
    sizes = [int(span) + draw.integer(0, 4) for span in spans]
    x, ceil = draw.tame((draw.integer(0, 2), *sizes)), draw.flag()
    counted = {"count_margins": draw.flag()} if op.name == "average_pool" else {}
    op(x, size, ceil=ceil, **counted, **options)

    before, stride = np.array(options["before"]), np.array(options["stride"])
    whole = before + sizes + options["after"]
    counts = (whole - spans + ceil * (stride - 1)) // stride + 1
    counts = np.minimum(counts, -(-(before + sizes) // stride)) if ceil else counts
    y = np.zeros((len(x), *counts), exact(x).dtype)
    lowest = -np.inf if x.dtype in FLOATS else np.iinfo(x.dtype).min
    for window in np.ndindex(*counts):
        every = [places(options, window, tap) for tap in np.ndindex(*size)]
        terms = [exact(x)[:, *place] for place in every if is_inside(place, sizes)]
        terms = np.array(terms, y.dtype).reshape(len(terms), len(x))
        padded = sum(is_inside(before + place, whole) for place in every)
        count = padded if counted.get("count_margins") else len(terms)
        y[:, *window] = terms.sum(0) / count if counted else terms.max(0, initial=lowest)
    return Near(y, x.dtype, ulps=1 if counted else 0)


@case("windows")
def windows(draw, op):
    x = draw.wild(draw.shape(1, least=1))
    axis, stride, dilation = draw.axis(x), draw.integer(1, 3), draw.integer(1, 3)
    size = draw.integer(1, (x.shape[axis] - 1) // dilation + 1)
    op(x, size, axis=axis, stride=stride, dilation=dilation)
    every = np.lib.stride_tricks.sliding_window_view(x, (size - 1) * dilation + 1, axis)
    return every[..., ::dilation].take(range(0, every.shape[axis % x.ndim], stride), axis % x.ndim)


def filter_matrix(positions, size, kind, slope, inside, width):
    """[positions, size]: the share of each element in each sample."""
    if kind == "nearest":
        return np.eye(size)[np.clip(np.floor(positions + 0.5).astype(int), 0, size - 1)]
    every = np.arange(-60, size + 60)
    d = abs(every - positions[:, None]) / width
    near, far = (slope + 2) * d**3 - (slope + 3) * d**2 + 1, slope * (d**3 - 5 * d**2 + 8 * d - 4)
    weights = np.maximum(1 - d, 0) if kind == "linear" else np.select([d < 1, d < 2], [near, far])
    weights *= ((every >= 0) & (every < size)) | (not inside)
    return weights / weights.sum(1, keepdims=True) @ np.eye(size)[np.clip(every, 0, size - 1)]


def filtered(x, axis, matrix):
    return np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)


@case("resize", FLOATS)
def resize(draw, op):
    x = finite(draw, [draw.integer(1, 9) for _ in range(draw.integer(0, 3))])
    shape = [draw.one_of([size, draw.integer(1, 9)]) for size in x.shape]
    kind, corners = draw.one_of(["linear", "cubic", "nearest"]), draw.flag()
    antialias = kind != "nearest" and draw.flag()
    op(x, shape, filter=kind, align_corners=corners, antialias=antialias)
    y = exact(x)
    for axis, (old, new) in enumerate(zip(x.shape, shape, strict=True)):
        span, parts, half = (old - 1, max(new - 1, 1), 0) if corners else (old, new, 0.5)
        positions = (np.arange(new) + half) * span / parts - half
        slope, width = (-0.5, max(span / parts, 1)) if antialias else (-0.75, 1)
        y = filtered(y, axis, filter_matrix(positions, old, kind, slope, antialias, width))
    return Near(y, x.dtype, error=256 * np.finfo(wide(x).dtype).eps)


@case("interpolate", FLOATS)
def interpolate(draw, op):
    x = finite(draw, draw.shape(1, least=1))
    axis, kind, inside = draw.axis(x), draw.one_of(["linear", "cubic", "nearest"]), draw.flag()
    positions = draw.rng().uniform(-0.5, x.shape[axis] - 0.5, draw.integer(0, 5))
    width = draw.one_of([1, 1.5, 3])
    op(x, positions, width, axis=axis, filter=kind, slope=-0.6, skip_outside=inside, widest=3)
    matrix = filter_matrix(positions, x.shape[axis], kind, -0.6, inside, width)
    return Near(filtered(exact(x), axis, matrix), x.dtype, error=64 * np.finfo(wide(x).dtype).eps)


@case("einsum", NUMBERS)
def einsum(draw, op):
    sizes = {letter: draw.integer(0, 3) for letter in "aBcd"}
    terms = [
        [draw.one_of(sizes) for _ in range(draw.integer(0, 3))] for _ in range(draw.integer(1, 3))
    ]
    hidden = draw.one_of([None, (), (2,), (3, 2)])
    dots = "" if hidden is None else "..."
    leading = [(hidden or ())[draw.integer(0, 2) :] for _ in terms]
    operands = [
        finite(draw, (*lead, *map(sizes.get, term)))
        for lead, term in zip(leading, terms, strict=True)
    ]
    equation = ",".join(dots + "".join(term) for term in terms)
    if draw.flag():
        letters = [letter for letter in sizes if letter in equation and draw.flag()]
        equation += "->" + "".join(draw.rng().permutation([*letters, dots]))
    op(equation, operands)
    return Near(np.einsum(equation, *map(exact, operands)), draw.dtype, ulps=0.5)


@case("attention", FLOATS)
def attention(draw, op):
    batch, shared, group, queries, depth = (draw.integer(1, 3) for _ in range(5))
    keys, causal, scale = draw.integer(0, 5), draw.flag(), draw.one_of([None, 0.25])
    query = finite(draw, (batch, shared * group, queries, depth))
    key, value = (finite(draw, (batch, shared, keys, width)) for width in (depth, 2))
    mask = draw.one_of(
        [None, finite(draw, (queries, keys)), draw.wild((batch, 1, 1, keys), BOOL[0])]
    )
    op(query, key, value, mask, scale=scale, causal=causal)
    key, value = (exact(x).repeat(group, 1) for x in (key, value))
    scores = exact(query) @ key.mT * (scale or depth**-0.5)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + exact(mask)
    weights = np.exp(scores) * (np.tri(queries, keys, keys - queries) if causal else 1)
    totals = weights.sum(-1, keepdims=True)
    result = weights / np.where(totals == 0, 1, totals) @ value
    return Near(result, query.dtype, error=64 * np.finfo(wide(query).dtype).eps)


@case("rms_norm batch_norm group_norm", FLOATS)
def normalisation(draw, op):
    groups = draw.integer(1, 3)
    x = finite(draw, (2, groups * draw.integer(1, 3), *draw.shape(0, 1, least=1)))
    scale, bias, mean, variance = (abs(finite(draw, x.shape[1:2])) for _ in range(4))
    s, b, m, v = (exact(p).reshape(-1, *[1] * (x.ndim - 2)) for p in (scale, bias, mean, variance))
    if op.name == "rms_norm":
        op(x, scale.reshape(s.shape), axis=1, epsilon=0.25)
        y = (
            exact(x)
            / np.sqrt((exact(x) ** 2).mean(tuple(range(1, x.ndim)), keepdims=True) + 0.25)
            * s
        )
    elif op.name == "batch_norm":
        op(x, mean, variance, scale, bias, epsilon=0.25)
        y = (exact(x) - m) / np.sqrt(v + 0.25) * s + b
    else:
        op(x, groups, scale, bias, epsilon=0.25)
        runs = exact(x).reshape(2, groups, -1)
        runs = (runs - runs.mean(2, keepdims=True)) / np.sqrt(runs.var(2, keepdims=True) + 0.25)
        y = runs.reshape(x.shape) * s + b
    return Near(y, x.dtype, error=32 * np.finfo(wide(x).dtype).eps)


@case("non_max_suppression", FLOATS)
def suppression(draw, op):
    count, threshold, most = draw.integer(0, 40), draw.one_of([0, 0.25, 0.5]), draw.integer(0, 30)
    boxes, scores = finite(draw, (count, 4)), finite(draw, (2, count))
    op(boxes, scores, threshold, -1, most)
    corners = exact(boxes).reshape(count, 2, 2)
    low, high = corners.min(1), corners.max(1)
    shared = np.maximum(np.minimum(high, high[:, None]) - np.maximum(low, low[:, None]), 0).prod(2)
    area = (high - low).prod(1)
    hides = shared > threshold * (area + area[:, None] - shared)
    kept = np.zeros(scores.shape, bool)
    for row, own in zip(kept, exact(scores), strict=True):
        for i in np.argsort(-own, kind="stable"):
            row[i] = own[i] > -1 and row.sum() < most and not hides[i, row].any()
    return kept


@case("bit_cast", NUMBERS)
def bit_cast(draw, op):
    x = draw.wild()
    dtype = draw.one_of(each for each in INTEGERS + FLOATS if each.itemsize == x.dtype.itemsize)
    op(x, dtype)
    return x.view(dtype)


@case("if_", DTYPES)
def choice(draw, op):
    condition, x, y = op(np.array(draw.flag()), draw.wild(), draw.wild())
    return x if condition else y


@case("assert_", DTYPES)
def assertion(draw, op):
    return op(np.ones(draw.shape(), bool), draw.wild(), message="never")[1]
