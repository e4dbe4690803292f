"""Reductions, layers and images."""

import numpy as np
from arrays import FLOATS, NUMBERS, exact, limits, summed, wide
from cases import Near, case

F32, F64 = np.dtype("f4"), np.dtype("f8")
IMAGES = [np.dtype(name) for name in ("u1", "u2", "f2", "f4")]


def over_axes(draw, op, x, **more):
    axes, keepdims = draw.axes(x), draw.flag()
    op(x, axes=axes, keepdims=keepdims, **more)
    return {"axis": axes, "keepdims": keepdims}


@case("sum")
def total(draw, op):
    x = draw.tame()
    return Near(np.sum(exact(x), **over_axes(draw, op, x)), summed(x.dtype), ulps=0.5)


@case("prod")
def product(draw, op):
    x = draw.tame()
    result = np.prod(exact(x), **over_axes(draw, op, x))
    return Near(result, summed(x.dtype), error=x.size * 2.0**-52 * abs(result.astype("f8")))


@case("mean")
def mean(draw, op):
    x = draw.tame()
    options, numbers = over_axes(draw, op, x), wide(x).astype(np.longdouble)
    error = x.size * 2.0**-52 * np.mean(abs(numbers), **options)
    return Near(np.mean(numbers, **options), x.dtype if x.dtype in FLOATS else F64, error=error)


@case("var std")
def spread(draw, op):
    x, correction = draw.tame(), draw.integer(0, 1)
    options = over_axes(draw, op, x, correction=correction)
    numbers = wide(x).astype("f8").astype(np.longdouble)
    result = getattr(np, op.name)(numbers, ddof=correction, **options)
    return Near(result, x.dtype if x.dtype in FLOATS else F64, error=1e-12 * result)


@case("min max")
def extreme(draw, op):
    x = draw.wild()
    initial = limits(x.dtype)[op.name == "min"]
    return Near(
        getattr(np, op.name)(wide(x), initial=initial, **over_axes(draw, op, x)), x.dtype, 0
    )


@case("any all")
def truth(draw, op):
    x = draw.wild()
    return getattr(np, op.name)(wide(x), **over_axes(draw, op, x))


@case("argmin argmax")
def position(draw, op):
    x = draw.wild(draw.shape(1, least=1))
    options = {"axis": draw.one_of([None, draw.axis(x)]), "keepdims": draw.flag()}
    op(x, **options)
    return getattr(np, op.name)(wide(x), **options)


@case("cumulative_sum cumulative_prod")
def running(draw, op):
    x, initial = draw.tame(draw.shape(1)), draw.flag()
    axis = draw.one_of([None, draw.axis(x)])
    op(x, axis=axis, include_initial=initial)
    numbers = exact(x).ravel() if axis is None else exact(x)
    result = getattr(np, op.name)(numbers, axis=axis, include_initial=initial)
    return Near(result, summed(x.dtype), ulps=0.5)


@case("matmul", NUMBERS)
def matmul(draw, op):
    rows, inner, columns = (draw.one_of([0, 1, 2, 7, 33]) for _ in range(3))
    left, right = draw.one_of([((), ()), ((2,), ()), ((2, 1), (3,))])
    x = draw.tame(draw.one_of([(*left, rows, inner), (inner,)]))
    y = draw.tame(draw.one_of([(*right, inner, columns), (inner,)]))
    op(x, y)
    result = np.matmul(exact(x), exact(y))
    return Near(result, x.dtype, ulps=0.5) if x.dtype in FLOATS else result.astype(x.dtype)


@case("softmax log_softmax", FLOATS)
def softmax(draw, op):
    x = draw.tame(draw.shape(1, least=1))
    axis = draw.axis(x)
    op(x, axis=axis)
    shifted = exact(x) - exact(x).max(axis, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    if op.name == "softmax":
        return Near(np.exp(logs), x.dtype, ulps=4, error=1e-15)
    return Near(logs, x.dtype, ulps=4, error=4 * np.finfo(wide(x).dtype).eps)


@case("layer_norm", FLOATS)
def layer_norm(draw, op):
    x = draw.tame(draw.shape(1, least=1))
    axis = draw.axis(x)
    scale, bias = (draw.one_of([None, draw.tame(x.shape[axis:])]) for _ in range(2))
    op(x, scale, bias, axis=axis, epsilon=0.25)
    options = {"axis": tuple(range(axis % x.ndim, x.ndim)), "keepdims": True}
    result = (exact(x) - exact(x).mean(**options)) / np.sqrt(exact(x).var(**options) + 0.25)
    result = result if scale is None else result * exact(scale)
    result = result if bias is None else result + exact(bias)
    return Near(result, x.dtype, error=32 * np.finfo(wide(x).dtype).eps)


def image_of(draw, batches):
    size = draw.shape(2, 2, least=1)
    return draw.tame((*draw.one_of(batches), *size, draw.integer(1, 4)))


@case("channel_sum channel_abs_sum channel_sqr_sum", IMAGES)
def channels(draw, op):
    (image,) = op(image_of(draw, [(), (2,)]))
    term = {"channel_abs_sum": np.abs, "channel_sqr_sum": np.square}.get(op.name, np.positive)
    result = term(exact(image)).sum((-3, -2))
    return Near(result, F32 if image.dtype in FLOATS else result.dtype, ulps=0.5)


@case("image_reduce", IMAGES)
def image_reduce(draw, op):
    dim, kind = draw.one_of(["height", "width"]), draw.one_of(["sum", "mean", "max", "min"])
    (image,) = op(image_of(draw, [(), (2,)]), dim=dim, kind=kind)
    result = getattr(np, kind)(exact(image), axis=-3 if dim == "height" else -2)
    dtypes = {"sum": F32 if image.dtype in FLOATS else result.dtype, "mean": F32}
    return Near(result, dtypes.get(kind, image.dtype))


@case("min_max min_max_loc", IMAGES)
def image_extremes(draw, op):
    (image,) = op(draw.wild(draw.shape(2, 2, least=1)))
    places = [np.unravel_index(find(image), image.shape) for find in (np.argmin, np.argmax)]
    values = [Near([image[place]], image.dtype, ulps=0) for place in places]
    return values + [np.uint32(place) for place in places if op.name == "min_max_loc"]
