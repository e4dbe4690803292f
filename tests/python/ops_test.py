"""Every op against NumPy, over dtypes, shapes, strides and special values."""

import itertools
import re
import warnings

import axis_cases  # noqa: F401
import elementwise_cases  # noqa: F401
import fourier_cases  # noqa: F401
import image_cases  # noqa: F401
import ml_dtypes
import movement_cases  # noqa: F401
import numpy as np
import pytest
import quantization_cases  # noqa: F401
import random_cases  # noqa: F401
import ranking_cases  # noqa: F401
import stillgraph as sg
import window_cases  # noqa: F401
from arrays import BF16, DTYPES, FLOATS, Draw, wide
from cases import CASES, Near
from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st
from stillgraph import _ops

EXECUTOR = sg.Executor("cpu")
# Their ranks, channels, widths or windows must be numbers.
STATIC = ("sparse_", "channel_", "image_", "min_max", "filter2d", "separable_", "erode", "dilate")


class Op:
    """Runs at once or as a graph, keeps the results, and hands back its positional arguments."""

    def __init__(self, name, mode):
        self.name, self.mode = name, mode

    def __call__(self, *arguments, **options):
        note(f"{self.name}{arguments} with {options}")
        run = getattr(sg, self.name) if self.mode == "at once" else self.as_graph
        results = run(*arguments, **options)
        self.results = list(results) if isinstance(results, list | tuple) else [results]
        return arguments

    def as_graph(self, *arguments, **options):
        b, feeds = sg.Builder(), {}

        def fed(x):
            if isinstance(x, list) and x and isinstance(x[0], np.ndarray):
                return [fed(each) for each in x]
            if not isinstance(x, np.ndarray):
                return x
            feeds[name := f"x{len(feeds)}"] = x
            symbols = self.mode == "symbolic" and not self.name.startswith(STATIC)
            shape = [f"{name}_{axis}" for axis in range(x.ndim)] if symbols else x.shape
            if self.name == "fft":
                shape = [*shape[:-1], x.shape[-1]]
            return b.placeholder(name, x.dtype, shape)

        options = {name: fed(each) for name, each in options.items()}
        options |= {} if arguments else {"builder": b}
        values = getattr(sg, self.name)(*map(fed, arguments), **options)
        for index, value in enumerate(values if isinstance(values, list | tuple) else [values]):
            b.fetch(f"y{index}", value)
        return list(EXECUTOR.run(b.build(), feeds).values())


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = wide(actual), wide(expected)
    np.testing.assert_array_equal(actual, expected)
    if expected.dtype.kind == "f":
        assert ((np.signbit(actual) == np.signbit(expected)) | np.isnan(expected)).all()


def assert_near(actual, near):
    exact = np.asarray(near.exact)
    if near.dtype not in FLOATS:
        return assert_same(actual, exact.astype(near.dtype))
    assert (actual.dtype, actual.shape) == (near.dtype, exact.shape)
    info, exact = ml_dtypes.finfo(near.dtype), exact.astype(np.longdouble)
    actual = wide(actual).astype(np.longdouble)
    # An infinity is the step after the largest number.
    beyond = np.longdouble(2) ** info.maxexp
    power = np.frexp(np.clip(abs(exact), float(info.tiny), float(info.max)))[1]
    allowed = near.ulps * np.ldexp(np.longdouble(float(info.eps)), power - 1) + near.error
    distance = abs(np.clip(actual, -beyond, beyond) - np.clip(exact, -beyond, beyond))
    close = (distance <= allowed) & np.isfinite(exact)
    right = close | (actual == exact) | (np.isnan(actual) & np.isnan(exact))
    assert right.all(), f"{actual[~right]} is not near {exact[~right]}"


def test_every_op_has_a_case():
    assert set(CASES) == {name for name in _ops.__all__ if name.islower()}


@pytest.mark.parametrize("name", CASES)
@settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(data=st.data(), mode=st.sampled_from(["at once", "static", "symbolic"]))
def test_op(name, data, mode):
    (function, dtypes), op = CASES[name], Op(name, mode)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        expected = function(Draw(data, dtypes), op)
        expected = expected if isinstance(expected, list) else [expected]
        for actual, wanted in zip(map(np.asarray, op.results), expected, strict=True):
            if isinstance(wanted, Near):
                assert_near(actual, wanted)
            else:
                assert_same(actual, np.asarray(wanted))


def holds(wider, dtype):
    """NumPy counts f64 as holding the 64-bit integers, since nothing comes nearer."""
    return dtype == wider or np.can_cast(dtype, wider) or (wider == BF16 and dtype.itemsize == 1)


@pytest.mark.parametrize(
    "call",
    [
        *(sg.add, sg.less, sg.maximum, sg.matmul, sg.conv, sg.conv_transpose, sg.layer_norm),
        *(sg.bitwise_and, sg.bitwise_left_shift, sg.logical_or, sg.atan2, sg.searchsorted),
        lambda x, y: sg.attention(x, y, y),
        lambda x, y: sg.clip(x, y, y),
        lambda x, y: sg.concat([x, y, x]),
        lambda x, y: sg.einsum("ijk,ijk", [x, y]),
        lambda x, y: sg.scatter(x, [0], y, mode="add"),
        lambda x, y: sg.where(x == x, x, y),
    ],
)
def test_advice_about_dtypes_loses_nothing_and_is_accepted(call):
    def error_of(*dtypes):
        b = sg.Builder()
        try:
            call(*(b.placeholder(f"x{i}", dtype, [1, 1, 1]) for i, dtype in enumerate(dtypes)))
        except sg.BuildError as error:
            return str(error)
        return ""

    errors = {pair: error_of(*pair) for pair in itertools.product(DTYPES, repeat=2)}
    assert any(errors.values())
    for pair, error in errors.items():
        if "Cast" in error and "takes bools" not in error:
            advised = sg.DType(re.search(r" to (\w+) with Cast", error)[1]).dtype
            assert all(holds(advised, dtype) for dtype in pair), error
            assert not errors[advised, advised], error
