"""NumPy judges both back ends, on seeded inputs, through the command line."""

import math
from fractions import Fraction

import numpy as np
import pytest
from cli import assert_same, dtype_name, placeholder, stillgraph

INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
FLOATS = ["f2", "f4", "f8"]
DTYPES = ["?", *INTEGERS, *FLOATS]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def attribute(name, value):
    if name == "dtype":
        field = f"dtype: {value if value == 'BF16' else dtype_name(value)}"
    else:
        field = f"{ {bool: 'b', int: 'i', str: 's', list: 'ints'}[type(value)] }: {value!r}"
    return f"attr {{ name: '{name}' {field} }}"


@pytest.fixture(params=["cpu", "reference"])
def op(request, tmp_path):
    """Runs one node on arrays, and gives its output or a list of them."""

    def run(name, *arrays, outputs=1, **attributes):
        feeds = {f"x{i}_": np.asarray(array) for i, array in enumerate(arrays)}
        names = [f"y{i}" for i in range(outputs)]
        text = ""
        for feed, array in feeds.items():
            if name == "SparseReshape" and array.ndim == 1:
                dim = f"dim {{ size: {array.size} }}"
                text += f"placeholder {{ name: '{feed}' dtype: {dtype_name(array.dtype)} {dim} }}"
            else:
                text += placeholder(feed, dtype_name(array.dtype), array.ndim)
        attrs = " ".join(attribute(*item) for item in attributes.items())
        text += f"node {{ op: '{name}' input: {list(feeds)} output: {names} {attrs} }}"
        (tmp_path / "g.txtpb").write_text(f"{text} fetch: {names}")
        np.savez(tmp_path / "in.npz", **feeds)
        files = ["g.txtpb", "--inputs", "in.npz", "-o", "out.npz"]
        stillgraph("run", *files, "--device", request.param, cwd=tmp_path)
        results = list(np.load(tmp_path / "out.npz").values())
        return results[0] if outputs == 1 else results

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def wild(rng, dtype, shape):
    """Arbitrary bits mixed with small numbers and, in floats, special values."""
    dtype = np.dtype(dtype)
    small = rng.integers(-4, 5, shape)
    if dtype.kind == "b":
        return small > 0
    bits = np.frombuffer(rng.bytes(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
    choices = [bits, small.astype(dtype)]
    if dtype.kind == "f":
        choices += [rng.choice([np.nan, np.inf, -np.inf, -0.0, 0.5, 2.5], shape).astype(dtype)]
        choices += [(rng.standard_normal(shape) * 200).astype(dtype)]
    return np.choose(rng.integers(0, len(choices), shape), choices)


@pytest.mark.parametrize("dtype", DTYPES)
def test_elementwise(op, rng, dtype):
    x, y = wild(rng, dtype, (5, 1, 67)), wild(rng, dtype, (9, 67))
    for name in ["Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"]:
        function = getattr(np, name.replace("Equal", "_equal").lstrip("_").lower())
        assert_same(op(name, x, y), function(x, y))
    for name in ["IsInf", "IsNan", "IsFinite"]:
        assert_same(op(name, y), getattr(np, name.lower())(y))
    condition = wild(rng, "?", (9, 1))
    assert_same(op("Where", condition, x, y), np.where(condition, x, y))
    if dtype != "?":
        for name in ["Add", "Subtract", "Multiply"]:
            assert_same(op(name, x, y), getattr(np, name.lower())(x, y))
        assert_same(op("Abs", y), np.abs(y))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division(op, rng, dtype):
    x, y = wild(rng, dtype, (2000,)), wild(rng, dtype, (2000,))
    quotient_dtype = "f4" if x.itemsize <= 2 else "f8"
    assert_same(op("Divide", x, y), x.astype(quotient_dtype) / y.astype(quotient_dtype))
    y[y == 0] = 1
    for divisor in [y, y[0], y[1], y[2]]:
        floor = x // divisor
        assert_same(op("Divide", x, divisor, mode="floor"), floor)
        rounded_down = (x % divisor != 0) & ((x < 0) != (divisor < 0))
        assert_same(op("Divide", x, divisor, mode="trunc"), floor + rounded_down)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_division(op, rng, dtype):
    x, y = wild(rng, dtype, (2000,)), wild(rng, dtype, (2000,))
    assert_same(op("Divide", x, y), x / y)
    quotient = np.divide(x, y, dtype=np.promote_types(dtype, "f4"))
    assert_same(op("Divide", x, y, mode="floor"), np.floor(quotient).astype(dtype))
    assert_same(op("Divide", x, y, mode="trunc"), np.trunc(quotient).astype(dtype))


def clamped(numbers, dtype):
    """In Python's integers and floats, which compare exactly."""
    limits = np.iinfo(dtype)
    values = [0 if v != v else int(min(max(v, limits.min), limits.max)) for v in numbers.tolist()]
    return np.array(values, dtype)


@pytest.mark.parametrize("source", DTYPES)
def test_cast(op, rng, source):
    x = wild(rng, source, (1500,))
    for target in DTYPES:
        if source in FLOATS and target in INTEGERS:
            assert_same(op("Cast", x, dtype=target), clamped(x, target))
            rounded = op("Cast", x, dtype=target, rounding="nearest_even")
            assert_same(rounded, clamped(np.rint(x), target))
        else:
            assert_same(op("Cast", x, dtype=target), x.astype(target))
        if source in INTEGERS and target in INTEGERS:
            assert_same(op("Cast", x, dtype=target, saturate=True), clamped(x, target))


def test_every_f16_and_every_tie_between_two(op):
    halves = np.arange(2**16, dtype="u2").view("f2")
    assert_same(op("Cast", halves, dtype="f4"), halves.astype("f4"))
    for dtype in ["f4", "f8"]:
        ties = (halves[:-1].astype(dtype) + halves[1:].astype(dtype)) / 2
        near = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        assert_same(op("Cast", near, dtype="f2"), near.astype("f2"))


def nearest_bf16(number):
    """By exact arithmetic: 8 significant bits, and steps of no less than 2^-133."""
    if number == 0 or not math.isfinite(number):
        return float(number)
    exponent = abs(number).bit_length() if isinstance(number, int) else math.frexp(number)[1]
    step = Fraction(2) ** max(exponent - 8, -133)
    rounded = abs(round(Fraction(number) / step) * step)
    return math.copysign(rounded if rounded < 2**128 else math.inf, number)


@pytest.mark.parametrize("source", DTYPES)
def test_cast_to_bf16(op, rng, source):
    x = wild(rng, source, (3000,))
    assert_same(op("Cast", x, dtype="BF16"), np.array([*map(nearest_bf16, x.tolist())], "f4"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_reductions(op, rng, dtype):
    x = wild(rng, dtype, (6, 5, 70))
    if dtype in FLOATS:
        x = (rng.standard_normal(x.shape) * 10).astype(dtype)
        x[1, 2, 3] = np.nan
    for axes in [[0], [-1], [0, 2], [0, 1, 2], []]:
        assert_same(op("Min", x, axes=axes), x.min(tuple(axes)))
        assert_same(op("Max", x, axes=axes, keepdims=True), x.max(tuple(axes), keepdims=True))
        wide = x.astype(np.longdouble)
        mean_dtype = np.dtype(dtype if dtype in FLOATS else "f8")
        # One rounding of the result, and f64's rounding of each addition.
        bound = 1e-13 * np.abs(np.nan_to_num(wide)).max()
        close = {"rtol": np.finfo(mean_dtype).eps, "strict": True}
        mean = wide.mean(tuple(axes)).astype(mean_dtype)
        np.testing.assert_allclose(op("Mean", x, axes=axes), mean, atol=bound, **close)
        if dtype in FLOATS:
            total = wide.sum(tuple(axes)).astype(dtype)
            np.testing.assert_allclose(op("Sum", x, axes=axes), total, atol=100 * bound, **close)
        else:
            assert_same(op("Sum", x, axes=axes), x.sum(tuple(axes)))
    for options in [{}, {"axis": 0}, {"axis": 2, "keepdims": True}]:
        assert_same(op("ArgMin", x, **options), x.argmin(**options))
        assert_same(op("ArgMax", x, **options), x.argmax(**options))


@pytest.mark.parametrize("dtype", ["i4", "i8", "u4", "u8", *FLOATS])
@pytest.mark.parametrize("side", ["left", "right"])
def test_search(op, rng, dtype, side):
    tables, values = np.sort(wild(rng, dtype, (3, 700))), wild(rng, dtype, (3, 900))
    right = side == "right"
    each_row = [np.searchsorted(t, v, side) for t, v in zip(tables, values, strict=True)]
    assert_same(op("SearchSorted", tables, values, right=right), each_row)
    assert_same(
        op("Bucketize", values, tables[0], right=right, out_int32=True),
        np.searchsorted(tables[0], values, side).astype("i4"),
    )


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_sparse_reshape(op, rng, dtype):
    shape, new_shape = (30000, 7000, 900), (21, 100000, 18, 5000)
    indices = rng.integers(0, shape, (3000, 3))
    expected = np.stack(np.unravel_index(np.ravel_multi_index(indices.T, shape), new_shape), 1)
    inputs = (np.array(array, dtype) for array in (indices, shape, [21, -1, 18, 5000]))
    new_indices, resolved = op("SparseReshape", *inputs, outputs=2)
    assert_same(new_indices, expected.astype(dtype))
    assert_same(resolved, np.array(new_shape, dtype))


@pytest.mark.parametrize("dtype", ["u1", "u2", "f2", "f4"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_images(op, rng, dtype, channels):
    shape = (2, 37, 41, channels)
    # Quarters are exact in every float, and so are their sums in f64.
    is_float = dtype in FLOATS
    x = (rng.integers(-999, 999, shape) / 4).astype(dtype) if is_float else wild(rng, dtype, shape)
    wide, sum_dtype = (x.astype("f8"), "f4") if is_float else (x.astype("u8"), "u8")
    for name, terms in [("Sum", wide), ("AbsSum", abs(wide)), ("SqrSum", wide * wide)]:
        assert_same(op(f"Channel{name}", x), terms.sum((1, 2)).astype(sum_dtype))
    for dim, axis in [("height", 0), ("width", 1)]:
        for kind, result in [("sum", sum_dtype), ("mean", "f4"), ("max", dtype), ("min", dtype)]:
            expected = getattr(wide[0], kind)(axis).astype(result)
            assert_same(op("ImageReduce", x[0], dim=dim, kind=kind), expected)
    grey = x[0, :, :, 0]
    places = [np.array(divmod(i, 41), "u4") for i in (grey.argmin(), grey.argmax())]
    expected = [[grey.min()], [grey.max()], *places]
    for actual, wanted in zip(op("MinMaxLoc", grey, outputs=4), expected, strict=True):
        assert_same(actual, wanted)
