"""NumPy judges MatMul, Softmax and LayerNorm, on seeded inputs."""

import numpy as np
from numpy_judge import ALL_FLOATS, ALL_NUMBERS, for_dtypes

pytest_plugins = ["numpy_judge"]

PRODUCTS = [
    *(((m, 19), (19, n)) for m, n in zip(range(1, 8), [70, 1, 17, 33, 5, 64, 49], strict=True)),
    ((131, 45), (45, 83)),
    ((1, 1100), (1100, 37)),
    ((13, 2051), (2051, 21)),
    ((103, 300), (300, 1)),
    ((2, 9), (9, 1031)),
    ((5, 1), (1, 7)),
    # Nothing to add, and nothing to give.
    ((3, 0), (0, 5)),
    ((0, 4), (4, 5)),
    ((3, 4), (4, 0)),
    ((0, 3, 4), (4, 2)),
    # Rank 1.
    ((1500,), (1500,)),
    ((0,), (0,)),
    ((33,), (33, 18)),
    ((18, 33), (33,)),
    ((9,), (3, 9, 5)),
    ((3, 5, 9), (9,)),
    # Batches.
    ((4, 7, 20), (4, 20, 19)),
    ((2, 3, 7, 20), (20, 19)),
    ((7, 20), (3, 20, 19)),
    ((2, 1, 5, 6), (3, 6, 18)),
    ((300, 2, 3), (1, 3, 2)),
]


def compute_eps(judge):
    return np.finfo(np.promote_types(judge.dtype, "f4")).eps


def expect_product(judge, result, x, y):
    if not judge.is_float:
        result.gives(x @ y)
        return
    a, b = x.astype(np.longdouble), y.astype(np.longdouble)
    # The usual bound on a sum of k rounded products, in any order.
    result.near(a @ b, error=x.shape[-1] * compute_eps(judge) / 2 * (abs(a) @ abs(b)))


@for_dtypes(ALL_NUMBERS)
def test_matmul(judge):
    make = judge.normal if judge.is_float else judge.wild
    for left, right in PRODUCTS:
        x, y = make(*left), make(*right)
        for operand in [y, judge.constant(y)]:
            expect_product(judge, judge.MatMul(x, operand), x, y)
    judge.run()


@for_dtypes(ALL_FLOATS)
def test_matmul_of_whole_numbers_is_exact(judge):
    for left, right in [*PRODUCTS, ((150, 1030), (1030, 70))]:
        x, y = judge.small(*left), judge.small(*right)
        exact = (x.astype("f8") @ y.astype("f8")).astype(judge.dtype)
        for operand in [y, judge.constant(y)]:
            judge.MatMul(x, operand).near(exact, ulps=0)
    judge.run()


@for_dtypes(["i4", "f4", "f8"])
def test_matmul_of_views_and_into_other_ops(judge):
    x, y, bias = judge.small(37, 110), judge.small(21, 37), judge.small(21)
    product = x.T @ y.T
    for right in [y, judge.constant(y)]:
        layer = judge.Add(judge.MatMul(judge.Transpose(x), judge.Transpose(right)), bias)
        judge.MatMul(judge.Relu(layer), right).gives(np.maximum(product + bias, 0) @ y + 0)
    judge.MatMul(judge.constant(y), judge.Flip(x)).gives(y @ np.flip(x) + 0)
    judge.MatMul(y, judge.Slice(x, axis=1, begin=3, step=2)).gives(y @ x[:, 3::2] + 0)
    judge.MatMul(judge.BroadcastTo(bias, shape=[9, 21]), y).gives(np.tile(bias, (9, 1)) @ y + 0)
    judge.MatMul(x, judge.Transpose(x)).gives(x @ x.T + 0)
    judge.run()


ROWS = [
    ((1,), -1),
    ((1003, 3), -1),
    ((3, 4, 5, 67), -1),
    ((3, 4, 5, 67), 1),
    ((41, 1025), 1),
    ((129, 33), 0),
    ((2, 70001), -1),
    ((0, 5), -1),
    ((5, 0), -1),
]


@for_dtypes(ALL_FLOATS)
def test_softmax(judge):
    eps = compute_eps(judge)
    for shape, axis in ROWS:
        # Apart, so that the two ops share nothing.
        for name in ["Softmax", "LogSoftmax"]:
            x = judge.normal(*shape, mean=200, deviation=4)
            if x.size > 999:
                x.flat[[5, 500]] = -np.inf
            if x.size > 999 and shape[axis] < 9999:
                x.flat[[-1, 999]] = np.nan, np.inf
            wide = x.astype(np.longdouble)
            shifted = wide - wide.max(axis, keepdims=True, initial=-np.inf)
            logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
            # Exp errs by 4 steps, above and below the line; f64 also rounds each addition.
            error = 10 * eps + 2**-53 * shape[axis]
            if name == "Softmax":
                judge.Softmax(x, axis=axis).near(np.exp(logs), error=error * np.exp(logs))
            else:
                judge.LogSoftmax(x, axis=axis).near(logs, ulps=2, error=error)
    judge.run()


def normalised(x, axis, epsilon):
    wide, axes = x.astype(np.longdouble), tuple(range(axis % x.ndim, x.ndim))
    if x.size == 0:
        return wide, 0
    mean = wide.mean(axes, keepdims=True)
    deviation = np.sqrt(wide.var(axes, keepdims=True) + epsilon)
    return (wide - mean) / deviation, (abs(wide) + abs(wide).mean(axes, keepdims=True)) / deviation


@for_dtypes(ALL_FLOATS)
def test_layer_norm(judge):
    eps = compute_eps(judge)
    for shape, axis in ROWS:
        for mean, epsilon in [(0, None), (100, 0.5)]:
            x = judge.normal(*shape, mean=mean, deviation=3)
            scale, bias = judge.normal(*shape[axis:]), judge.normal(shape[-1])
            # `size` is that of what is rounded on the way to each result.
            exact, size = normalised(x, axis, epsilon or 1e-5)
            options = {"axis": axis, "epsilon": epsilon}
            # Sums of n terms also err by n steps of f64.
            error = (8 * eps + 2**-53 * np.prod(shape[axis:])) * size
            if epsilon:
                judge.LayerNorm(x, **options).near(exact, error=error)
                judge.LayerNorm(x, None, bias, **options).near(exact + bias, error=error)
            else:
                result = judge.LayerNorm(x, scale, bias, **options)
                result.near(exact * scale + bias, error=error * abs(scale))
    judge.run()


def test_attention(judge):
    x = judge.normal(2, 3, 50, 24)
    weights = [judge.normal(24, 24, deviation=0.2) for _ in range(3)]
    mask = np.tri(50, dtype="?")
    query, key, value = (judge.MatMul(judge.LayerNorm(x), judge.constant(w)) for w in weights)
    scores = judge.Divide(judge.MatMul(query, judge.Transpose(key, axes=[0, 1, 3, 2])), 5)
    mixed = judge.MatMul(judge.Softmax(judge.Where(mask, scores, -np.inf)), value)

    q, k, v = (normalised(x, -1, 1e-5)[0] @ w for w in weights)
    shares = np.exp(q @ k.mT / 5) * mask
    judge.Add(x, mixed).near(x + shares / shares.sum(-1, keepdims=True) @ v, error=1e-5)
    judge.run()
