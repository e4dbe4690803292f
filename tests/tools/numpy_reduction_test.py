"""NumPy judges the reductions and running totals, on seeded inputs."""

import numpy as np
import pytest
from numpy_judge import ALL_DTYPES, ALL_FLOATS, INTEGERS, for_dtypes

pytest_plugins = ["numpy_judge"]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# Shapes with their axes: short and long runs, along rows and across them.
CASES = [
    ((6, 5, 70), [[0], [-1], [1], [0, 2], [0, 1, 2], []]),
    ((23003, 3), [[0], [1], [0, 1]]),
    ((3, 7001), [[0], [1]]),
]


def cases(make):
    for shape, choices in CASES:
        x = make(*shape)
        for axes in choices:
            yield x, axes, tuple(axes)


def float_dtype(judge):
    return judge.dtype if judge.is_float else "f8"


@for_dtypes(ALL_DTYPES)
def test_sums_and_extremes(judge):
    def make(*shape):
        if not judge.is_float:
            return judge.wild(*shape)
        x = judge.normal(*shape, deviation=10)
        x.flat[493] = np.nan
        return x

    for x, axes, axis in cases(make):
        judge.Min(x, axes=axes).gives(x.min(axis))
        judge.Max(x, axes=axes, keepdims=True).gives(x.max(axis, keepdims=True))
        wide = x.astype(np.longdouble)
        # One rounding of the result, and f64's rounding of each addition.
        error = 1e-13 * np.abs(wide).mean(axis)
        judge.Mean(x, axes=axes).near(wide.mean(axis), error=error, dtype=float_dtype(judge))
        if judge.is_float:
            judge.Sum(x, axes=axes).near(wide.sum(axis), error=error * x.size / error.size)
        else:
            judge.Sum(x, axes=axes).gives(x.sum(axis))
        if len(axes) in [1, x.ndim]:
            options = {"axis": axes[0], "keepdims": axes[0] > 0} if len(axes) == 1 else {}
            judge.ArgMin(x, **options).gives(x.argmin(**options))
            judge.ArgMax(x, **options).gives(x.argmax(**options))
    judge.run()


@for_dtypes(ALL_DTYPES)
def test_any_and_all(judge):
    for x, axes, axis in cases(judge.wild):
        # About half of the answers are true, whatever the length of a run.
        rare = judge.rng.random(x.shape) < 0.7 * x.any(axis).size / x.size
        one, zero = np.ones_like(x), np.zeros_like(x)
        mostly_zero, mostly_not = np.where(rare, x, zero), np.where(rare, zero, np.where(x, x, one))
        judge.Any(mostly_zero, axes=axes).gives(mostly_zero.any(axis))
        judge.All(mostly_not, axes=axes, keepdims=True).gives(mostly_not.all(axis, keepdims=True))
    judge.run()


@for_dtypes(["?", *INTEGERS])
def test_integer_products_and_running_totals(judge):
    # A product of odd numbers never wraps to 0.
    for x, axes, axis in cases(lambda *shape: judge.wild(*shape) | (judge.dtype != "?")):
        judge.Prod(x, axes=axes).gives(x.prod(axis))
        if len(axes) == 1:
            options = {"axis": axes[0], "include_initial": axes[0] == 1}
            judge.CumulativeSum(x, **options).gives(np.cumulative_sum(x, **options))
            judge.CumulativeProd(x, **options).gives(np.cumulative_prod(x, **options))
    judge.CumulativeSum(x).gives(x.cumsum())
    judge.CumulativeProd(x).gives(x.cumprod())
    judge.run()


@for_dtypes(ALL_FLOATS)
def test_float_products_and_running_totals(judge):
    def make(*shape):
        return judge.cast(
            judge.normal(*shape, mean=1, deviation=0.004) * judge.rng.choice([-1, 1], shape)
        )

    for x, axes, axis in cases(make):
        wide = x.astype(np.longdouble)
        # Totals are kept in f64, which rounds at each step.
        product = wide.prod(axis)
        drift = 2**-53 * x.size / product.size
        judge.Prod(x, axes=axes).near(product, error=drift * abs(product))
        if len(axes) == 1:
            options = {"axis": axes[0], "include_initial": axes[0] == 1}
            sums, products = np.cumulative_sum(wide, **options), np.cumulative_prod(wide, **options)
            judge.CumulativeSum(x, **options).near(sums, error=drift * abs(sums).max())
            judge.CumulativeProd(x, **options).near(products, error=drift * abs(products))
    whole = judge.small(7, 3001)
    judge.CumulativeSum(whole).gives(whole.cumsum(dtype="f8").astype(judge.dtype))
    judge.run()


def expect_variances(judge, make):
    for x, axes, axis in cases(make):
        wide = x.astype(np.longdouble)
        # Taking away one of its own elements leaves the variance as it is, and the sums small.
        wide = (
            wide
            - wide[tuple(slice(1 if a in np.mod(axes, x.ndim) else None) for a in range(x.ndim))]
        )
        for name, options in [("Var", {}), ("Std", {"correction": 1, "keepdims": True})]:
            exact = getattr(np, name.lower())(wide, axis, **options)
            result = judge.node(name, x, axes=axes, **options)
            result.near(exact, error=1e-11 * exact, dtype=float_dtype(judge))
    judge.run()


@for_dtypes(ALL_DTYPES)
def test_variance(judge):
    def make(*shape):
        if judge.is_float:
            return judge.normal(*shape, mean=3, deviation=10)
        # Wider integers would be rounded on their way to f64, as they are in NumPy.
        return judge.wild(*shape) >> 12 if judge.dtype.itemsize == 8 else judge.wild(*shape)

    expect_variances(judge, make)


@pytest.mark.parametrize(
    ("judge", "mean"),
    [
        ("u1", 250),
        ("i2", -32760),
        ("u2", 65530),
        ("i4", 2e8),
        ("f2", 2000),
        ("f4", 1e7),
        ("f8", 1e8),
    ],
    indirect=["judge"],
)
def test_variance_about_a_huge_mean(judge, mean):
    expect_variances(judge, lambda *shape: judge.cast(mean + judge.rng.uniform(-4, 4, shape)))


def test_variance_when_the_first_element_is_far_from_the_rest(judge):
    x = judge.normal(300001, mean=1e6)
    x[0] = 0
    judge.Var(x).near(x.astype(np.longdouble).var())
    judge.run()
