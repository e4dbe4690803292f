"""Cases for the ops on quantized numbers. Integer sums are NumPy's, in i64."""

import itertools

import numpy as np
from cases import Near, case
from window_cases import is_inside, places, slides

BYTES = [np.dtype("u1"), np.dtype("i1")]
F32 = np.dtype("f4")


def generator(draw):
    return np.random.default_rng(draw.integer(0, 2**31))


def full_range(random, dtype, *shape):
    """Half are at the ends of the range, where narrow sums would saturate."""
    ends = random.choice([0, 127, 128, 255], shape)
    return np.asarray(
        np.where(random.random(shape) < 0.5, ends, random.integers(0, 256, shape)), "u1"
    ).view(dtype)


def nibbles(packed):
    halves = np.stack([packed << 4 >> 4, packed >> 4], -1)
    return halves.reshape(*packed.shape[:-1], 2 * packed.shape[-1])


def saturated(steps, dtype):
    return np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


@case("quantize_linear dequantize_linear", BYTES)
def linear(draw, op):
    random, dtype, block = generator(draw), draw.one_of(BYTES), draw.one_of([None, 1, 4])
    shape = draw.integer(0, 3), draw.integer(1, 70)
    each = (shape[0], -(-shape[1] // block)) if block else shape[1:]
    scale, zero = random.uniform(0.1, 2, each).astype("f4"), full_range(random, dtype, *each)
    scales, zeros = (np.repeat(p, block or 1, -1)[..., : shape[1]] for p in (scale, zero))
    if op.name == "quantize_linear":
        x = random.normal(0, 99, shape).astype("f4")
        op(x, scale, zero, block_size=block)
        return saturated(np.rint(x / scales) + zeros, dtype)
    x = full_range(random, dtype, *shape)
    op(x, scale, zero, block_size=block)
    return (x.astype("f4") - zeros) * scales


@case("dynamic_quantize", [F32])
def dynamic(draw, op):
    axes = draw.one_of([None, (1,), (0, 1)])
    x = generator(draw).normal(draw.integer(-3, 3), 1, (2, draw.integer(1, 70))).astype("f4")
    op(x, axes)
    low, high = (f(x, axes, keepdims=bool(axes), initial=0) for f in (np.min, np.max))
    scale = (high - low) / np.float32(255)
    zero = np.rint(-low / scale)
    return [saturated(np.rint(x / scale) + zero, "u1"), scale, zero.astype("u1")]


@case("unpack_nibbles", BYTES)
def unpack(draw, op):
    shape = draw.integer(0, 3), draw.integer(0, 40)
    count = shape[0] * shape[1]
    (x,) = op(full_range(generator(draw), draw.one_of(BYTES), (count + 1) // 2), shape=shape)
    return nibbles(x)[:count].reshape(shape)


@case("integer_matmul", BYTES)
def integer_matmul(draw, op):
    random, left, right = generator(draw), draw.one_of(BYTES), draw.one_of(BYTES)
    rows, depth, columns = draw.integer(0, 20), draw.one_of([0, 5, 64, 999]), draw.integer(0, 90)
    x, y, x_zero, y_zero = op(
        full_range(random, left, 2, rows, depth),
        full_range(random, right, *draw.one_of([(), (2,)]), depth, columns),
        full_range(random, left, *draw.one_of([(), (rows, 1)])),
        full_range(random, right, *draw.one_of([(), (columns,)])),
    )
    return ((x.astype("i8") - x_zero) @ (y.astype("i8") - y_zero)).astype("i4")


@case("integer_conv", BYTES)
def integer_conv(draw, op):
    random, left, right = generator(draw), draw.one_of(BYTES), draw.one_of(BYTES)
    groups, ins, outs = draw.one_of([(1, 3, 20), (2, 2, 3), (19, 1, 1)])
    options, kernel = slides(draw, 2), np.array([draw.integer(1, 3) for _ in range(2)])
    spare = (kernel - 1) * options["dilation"] + 1 - options["before"] - options["after"]
    small = draw.integer(1, 4) + np.maximum(1 - spare, 0)
    large = (small - 1) * options["stride"] + spare
    x, weights, x_zero, weights_zero = op(
        full_range(random, left, 2, groups * ins, *large),
        full_range(random, right, groups * outs, ins, *kernel),
        full_range(random, left),
        full_range(random, right, groups * outs),
        groups=groups,
        **options,
    )
    x = (x.astype("i8") - x_zero).reshape(2, groups, ins, *large)
    w = (weights.astype("i8") - weights_zero[:, None, None, None]).reshape(
        groups, outs, ins, *kernel
    )
    y = np.zeros((2, groups, outs, *small), "i8")
    for window, tap in itertools.product(np.ndindex(*small), np.ndindex(*kernel)):
        if is_inside(place := places(options, window, tap), large):
            y[..., *window] += np.einsum("bgi,goi->bgo", x[..., *place], w[..., *tap])
    return y.reshape(2, groups * outs, *small).astype("i4")


@case("quantized_matmul", [F32])
def quantized_matmul(draw, op):
    random, bits, block = generator(draw), draw.one_of([4, 8]), draw.one_of([2, 16, 32])
    depth, columns, rounds = draw.integer(0, 70), draw.integer(0, 70), draw.one_of([False, True])
    blocks = -(-depth // block)
    x, packed, scales = op(
        random.normal(size=(draw.integer(0, 9), depth)).astype("f4"),
        full_range(random, "u1", columns, blocks, block * bits // 8),
        random.normal(size=(columns, blocks)).astype("f4"),
        bits=bits,
        block_size=block,
        quantize_x=rounds,
    )
    steps = (nibbles(packed) if bits == 4 else packed) - 2.0 ** (bits - 1)
    parts = np.pad(x, [(0, 0), (0, blocks * block - depth)]).reshape(len(x), blocks, block)
    if rounds:
        scale = abs(parts).max(-1, keepdims=True) / np.float32(127)
        parts = np.rint(parts / scale) * scale.astype("f8")
    terms = parts[:, None] * (steps * scales[..., None])
    return Near(terms.sum((2, 3)), F32, error=abs(terms).sum((2, 3)) * 1e-6)
