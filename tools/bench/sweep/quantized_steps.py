"""Products and convolutions of bytes, and products by weights of 4 bits."""

import math

import numpy as np
from case import Case, Step, Value, require
from graph_text import Array
from product_steps import MAX_MULTIPLICATIONS, new_size
from vision_steps import axes_of, grouping, sliding


def byte_weights(case: Case, *shape: int) -> Array:
    """Of seven bits, since beyond that ONNX Runtime's sums saturate on some processors."""
    return case.rng.integers(-64, 64, shape, np.int8)


def requantizing(case: Case, x: Value, weights: Value, depth: int) -> list[Value]:
    """The inputs of a QLinear op. Its scales are powers of two, so nothing is rounded twice."""
    one, middle = case.constant(1, "f4"), case.constant(128, "u1")
    scale = case.constant(2 ** round(math.log2(64 * math.sqrt(depth))), "f4")
    return [x, one, middle, weights, one, case.constant(0, "i1"), scale, middle]


def integer_product(case: Case, x: Value) -> None:
    require(x.array.dtype == np.uint8 and x.rank > 1 and x.shape[-1] <= 1 << 14)
    depth = x.shape[-1]
    columns = new_size(case, Value(x.name, x.array.astype("f4")), depth)
    weights = case.constant(byte_weights(case, depth, columns))
    if case.chance(0.5):
        case.add("MatMulInteger", x, weights, case.constant(case.between(1, 255), "u1"))
    else:
        case.add("QLinearMatMul", *requantizing(case, x, weights, depth))


def integer_conv(case: Case, x: Value) -> None:
    axes = axes_of(x)
    require(x.array.dtype == np.uint8)
    side = case.one_of(1, 3, 3, 5)
    attrs, (groups, filters) = sliding(case, x, side, dilates=True), grouping(case, x)
    require(x.array.size * filters * side**axes <= MAX_MULTIPLICATIONS)
    require(x.array.size // x.shape[1] * groups * filters <= 16 << 20)
    window = [x.shape[1] // groups, *[side] * axes]
    weights = case.constant(byte_weights(case, groups * filters, *window))
    inputs = requantizing(case, x, weights, math.prod(window))
    case.add("QLinearConv", *inputs, group=groups, **attrs)


def by_nibbles(case: Case, x: Value) -> None:
    require(x.array.dtype == np.float32 and x.rank > 1 and 32 <= x.shape[-1] <= 1 << 14)
    depth, block = x.shape[-1], case.one_of(32, 32, 64, 128)
    columns, blocks = new_size(case, x, depth), -(-depth // block)
    case.add(
        "MatMulNBits",
        x,
        case.constant(case.random("u1", (columns, blocks, block // 2))),
        case.constant(case.random("f4", (columns, blocks)) / math.sqrt(depth)),
        rounds=True,
        domain="com.microsoft",
        K=depth,
        N=columns,
        block_size=block,
        accuracy_level=case.one_of(0, 4),
    )


QUANTIZED_STEPS: list[Step] = [integer_product, integer_conv, by_nibbles]
