"""NumPy judges the element-wise ops, on seeded inputs."""

import math

import numpy as np
from numpy_judge import ALL_DTYPES, ALL_FLOATS, ALL_NUMBERS, INTEGERS, for_dtypes

pytest_plugins = ["numpy_judge"]


def pairs(judge):
    """Operands that broadcast, that fill several tiles, and of which one is a single number."""
    yield judge.wild(5, 1, 67), judge.wild(9, 67)
    yield judge.wild(13001), judge.wild(13001)
    yield judge.wild(131), judge.wild()


def quotient_dtype(dtype):
    return dtype if dtype.kind == "f" else np.dtype("f4" if dtype.itemsize <= 2 else "f8")


def minimum(x, y):
    """NumPy leaves the order of the zeros open."""
    return np.where(x == y, np.where(np.signbit(x), x, y), np.minimum(x, y))


def maximum(x, y):
    return np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y))


@for_dtypes(ALL_DTYPES)
def test_comparisons_and_choices(judge):
    for x, y in pairs(judge):
        for name in ["Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"]:
            function = getattr(np, name.replace("Equal", "_equal").lstrip("_").lower())
            judge.node(name, x, y).gives(function(x, y))
        for name in ["IsInf", "IsNan", "IsFinite", "SignBit"]:
            judge.node(name, x).gives(getattr(np, name.lower())(x))
        condition, high = judge.rng.random((*y.shape[:-1], 1)) < 0.5, judge.wild(*y.shape)
        judge.Where(condition, x, y).gives(np.where(condition, x, y))
        judge.Minimum(x, y).gives(minimum(x, y))
        judge.Maximum(x, y).gives(maximum(x, y))
        judge.Clip(x, y, high).gives(minimum(maximum(x, y), high))
        judge.Clip(x, None, high).gives(minimum(x, high))
        judge.Clip(x, y).gives(maximum(x, y))
    judge.run()


@for_dtypes(ALL_NUMBERS)
def test_arithmetic(judge):
    for x, y in pairs(judge):
        for name in ["Add", "Subtract", "Multiply"]:
            judge.node(name, x, y).gives(getattr(np, name.lower())(x, y))
        for name in ["Abs", "Negative", "Sign", "Square", "Floor", "Ceil", "Trunc", "Round"]:
            judge.node(name, x).gives(getattr(np, name.lower())(x))
        judge.Relu(x).gives(maximum(x, np.zeros_like(x)))
        judge.Clip(x, 1, 100).gives(np.clip(x, 1, 100))
        a, b = (array.astype(quotient_dtype(judge.dtype)) for array in (x, y))
        judge.Divide(x, y).gives(a / b)
        judge.Reciprocal(x).gives(1 / a)
        judge.Sqrt(x).gives(np.sqrt(a))
        judge.CopySign(x, y).gives(np.copysign(a, b))
    judge.run()


@for_dtypes(INTEGERS)
def test_integer_division_and_powers(judge):
    x, y = judge.wild(7001), judge.wild(7001)
    y[y == 0] = 1
    limits = np.iinfo(judge.dtype)
    scalars = [
        1,
        2,
        7,
        64,
        min(limits.max, 2**63 - 1),
        *([-1, -8, limits.min] if limits.min else []),
    ]
    for divisor in [y, y[0], y[1], y[2], *scalars]:
        floor = x // divisor
        judge.Divide(x, divisor, mode="floor").gives(floor)
        judge.FloorDivide(x, divisor).gives(floor)
        judge.Remainder(x, divisor).gives(x % divisor)
        rounded_down = (x % divisor != 0) & ((x < 0) != (divisor < 0))
        judge.Divide(x, divisor, mode="trunc").gives(floor + rounded_down)
    for power in [np.maximum(judge.wild(7001), 0), 0, 1, 2, 3, 65]:
        judge.Pow(x, power).gives(x**power)
    judge.run()


@for_dtypes(ALL_FLOATS)
def test_float_division(judge):
    for x, y in pairs(judge):
        quotient = np.divide(x, y, dtype=np.promote_types(x.dtype, "f4"))
        judge.Divide(x, y, mode="floor").gives(np.floor(quotient).astype(x.dtype))
        judge.FloorDivide(x, y).gives(np.floor(quotient).astype(x.dtype))
        judge.Divide(x, y, mode="trunc").gives(np.trunc(quotient).astype(x.dtype))
        judge.Remainder(x, y).gives(x % y)
    judge.run()


@for_dtypes(["?", *INTEGERS])
def test_logic_and_bits(judge):
    for x, y in pairs(judge):
        for name in ["And", "Or", "Xor"]:
            expected = getattr(np, f"bitwise_{name.lower()}")(x, y)
            for kind in ["Bitwise", "Logical"] if x.dtype == "?" else ["Bitwise"]:
                judge.node(kind + name, x, y).gives(expected)
        judge.BitwiseInvert(x).gives(~x)
        if x.dtype == "?":
            judge.LogicalNot(x).gives(~x)
            continue
        width = 8 * x.itemsize
        counts = judge.cast(judge.rng.integers(-2, width + 3, x.shape))
        for count in [y, counts, 0, 3, width - 1, width]:
            judge.BitwiseLeftShift(x, count).gives(x << count)
            judge.BitwiseRightShift(x, count).gives(x >> count)
    judge.run()


def in_f64(function, x):
    return np.array([*map(function, x.astype("f8").tolist())], np.longdouble)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


IN_NUMPY = ["Exp", "Expm1", "Log", "Log1p", "Log2", "Log10", "Sin", "Cos", "Tan"]
IN_NUMPY += ["Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"]
FUNCTIONS = {name: getattr(np, name.lower()) for name in IN_NUMPY}
FUNCTIONS |= {"Sigmoid": sigmoid, "Erf": lambda x: in_f64(math.erf, x)}


def arguments(judge, count):
    """Across every domain, and close to 0 and to 1."""
    parts = [judge.wild(count), judge.normal(count, deviation=20)]
    if judge.is_float:
        parts += [judge.normal(count), judge.normal(count, deviation=1e-3)]
        parts += [judge.normal(count, mean=1, deviation=1e-2)]
    return judge.rng.permutation(np.concatenate(parts))


@for_dtypes(ALL_NUMBERS)
def test_bounded_functions(judge):
    dtype = quotient_dtype(judge.dtype)
    close = {"ulps": 1 if judge.is_half else 4, "dtype": dtype}
    x, y = arguments(judge, 1401), arguments(judge, 1401)
    a, b = (array.astype(dtype).astype(np.longdouble) for array in (x, y))
    for name, function in FUNCTIONS.items():
        judge.node(name, x).near(function(a), **close)
    judge.Atan2(x, y).near(np.atan2(a, b), **close)
    # C leaves it open what a signalling NaN gives, and widening has made it a quiet one.
    quiet = [
        np.where(np.isnan(v), np.nan, v).astype(v.dtype) if judge.is_float else v for v in (x, y)
    ]
    judge.Hypot(*quiet).near(np.hypot(a, b), **close)
    if judge.is_float:
        judge.Pow(*quiet).near(a**b, **close)
        for power in [0, 1, 2, 3, -1, -2.0, 0.5, 1.5]:
            judge.Pow(quiet[0], power).near(a ** np.full_like(a, power), **close)
        judge.Pow(2, x).near(2**a, **close)
    judge.run()


@for_dtypes(ALL_NUMBERS)
def test_gelu(judge):
    dtype = quotient_dtype(judge.dtype)
    x = arguments(judge, 1401)
    x = x[np.isfinite(x)]
    a = x.astype(dtype).astype(np.longdouble)
    exact = a * in_f64(math.erfc, -a / np.sqrt(np.longdouble(2))) / 2
    inner = np.sqrt(8 / np.acos(np.longdouble(-1))) * (a + np.longdouble("0.044715") * a**3)
    # In the lower tail, the rounding of an exponent grows by the size of that exponent.
    for tanh, expected, exponent in [(False, exact, a * a), (True, a * sigmoid(inner), -inner)]:
        ulps = 1 if judge.is_half else 4 + 4 * np.where(a < 0, np.minimum(exponent, 2000), 0)
        judge.Gelu(x, tanh=tanh).near(expected, ulps, dtype=dtype)
    judge.run()


@for_dtypes(["u1", "i4", "f4"])
def test_a_chain_on_several_threads(judge):
    x, y = judge.wild(301, 703), judge.wild(703)
    chain = judge.Remainder(judge.Negative(judge.Square(judge.Subtract(x, y))), 7)
    judge.Clip(judge.Round(chain), 1, 5).gives(np.clip(np.round(-np.square(x - y) % 7), 1, 5))
    judge.run()
