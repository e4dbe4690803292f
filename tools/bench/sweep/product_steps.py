"""Float matrix products, with the other operand on either side, and Einsum."""

import math

from case import MAX_BYTES, Case, Step, Value, require
from graph_text import Array

MAX_MULTIPLICATIONS = 2 << 30


def new_size(case: Case, x: Value, depth: int) -> int:
    """The size of the result's new axis, in a product that sums over `depth` elements."""
    require(x.is_float and x.rank)
    limit = min(4096, MAX_MULTIPLICATIONS // x.array.size, MAX_BYTES * depth // x.array.nbytes)
    require(limit)
    return case.between(1, limit)


def weights(case: Case, x: Value, depth: int, *shape: int) -> Array:
    """Scaled, as trained ones are, so that the result is about as large as x."""
    return (case.random("f4", shape) / math.sqrt(depth)).astype(x.array.dtype)


def by_weights(case: Case, x: Value) -> None:
    require(x.rank)
    depth = x.shape[-1]
    matrix = weights(case, x, depth, depth, new_size(case, x, depth))
    case.add("MatMul", x, case.constant(matrix), rounds=True)


def weights_by(case: Case, x: Value) -> None:
    require(x.rank)
    depth = x.shape[-2] if x.rank > 1 else x.shape[0]
    matrix = weights(case, x, depth, new_size(case, x, depth), depth)
    case.add("MatMul", case.constant(matrix), x, rounds=True)


def by_feed(case: Case, x: Value) -> None:
    require(x.rank > 1)
    depth = x.shape[-1]
    matrices = weights(case, x, depth, *x.shape[:-2], depth, new_size(case, x, depth))
    case.add("MatMul", x, case.feed(matrices), rounds=True)


def gemm(case: Case, x: Value) -> None:
    require(x.rank == 2)
    depth = x.shape[1]
    size = new_size(case, x, depth)
    matrix, bias = weights(case, x, depth, size, depth), weights(case, x, 1, size)
    case.add("Gemm", x, case.feed_or_constant(matrix), case.constant(bias), rounds=True, transB=1)


def einsum(case: Case, x: Value) -> None:
    """Sums over any one axis, against one matrix, a chain of two, or a tensor of x's shape."""
    require(x.rank <= 5)
    axis, letters = case.axis(x), "abcde"[: x.rank]
    summed, depth = letters[axis], x.shape[axis]
    size = new_size(case, x, depth)
    form = case.one_of("matrix", "chain", "dot")
    if form == "dot":
        others = [case.feed(weights(case, x, depth, *x.shape))]
        equation = f"{letters},{letters}->{letters.replace(summed, '')}"
    elif form == "matrix":
        others = [case.feed_or_constant(weights(case, x, depth, depth, size))]
        equation = f"{letters},{summed}y->{letters.replace(summed, 'y')}"
    else:
        last = case.between(1, size)
        require(x.array.size // depth * size * last <= MAX_MULTIPLICATIONS)
        pair = weights(case, x, depth, depth, size), weights(case, x, size, size, last)
        others = [case.feed_or_constant(matrix) for matrix in pair]
        equation = f"{letters},{summed}y,yz->{letters.replace(summed, 'z')}"
    case.add("Einsum", x, *others, rounds=True, equation=equation)


PRODUCT_STEPS: list[Step] = [by_weights, by_weights, weights_by, by_feed, by_feed, gemm, einsum]
