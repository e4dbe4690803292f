"""sg.quantize, against the float graph and NumPy."""

import numpy as np
import pytest
import stillgraph as sg

RANDOM = np.random.default_rng(0)
EXECUTOR = sg.Executor("cpu")


def normal(*shape, dtype="f4"):
    return RANDOM.normal(size=shape).astype(dtype)


def language_model(dtype="f4"):
    """Its table is also its last weights, and its rows end in a short block."""
    b = sg.Builder()
    table = b.name("table", b.constant(normal(1024, 80, dtype=dtype)))
    rows = sg.gather(table, b.placeholder("ids", "i64", ["n", 3]))
    hidden = b.name("hidden", rows @ (normal(80, 80, dtype=dtype) / 9))
    b.fetch("y", (sg.relu(hidden) + rows) @ sg.transpose(table))
    return b.build(), {"ids": RANDOM.integers(-1024, 1024, (4, 3))}


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize(("bits", "least", "most"), [(8, 0.003, 0.02), (4, 0.05, 0.2)])
def test_the_error_is_what_numpy_finds(dtype, bits, least, most):
    graph, feeds = language_model(dtype)
    small = sg.quantize(graph, bits=bits, feeds=feeds)
    saved = sg.parse(sg.serialize(small.graph))
    actual, exact = (EXECUTOR.run(each, feeds)["y"] for each in (saved, graph))
    assert actual.dtype == exact.dtype
    error = np.linalg.norm(actual.astype("f8") - exact) / np.linalg.norm(exact.astype("f8"))
    assert small.errors == {"y": pytest.approx(error)}
    assert least < error < most
    assert len(small.quantized) == 3
    # The table is held once for both its uses.
    assert small.bytes_after == 1104 * {8: 80 + 4, 4: 3 * (16 + 4)}[bits]
    assert small.bytes_before == 1104 * 80 * np.dtype(dtype).itemsize
    assert len(sg.serialize(small.graph)) < small.bytes_after + 4000


@pytest.mark.parametrize("bits", [8, 4])
def test_no_answer_depends_on_its_batch(bits):
    b = sg.Builder()
    x = b.placeholder("x", "f32", ["n", 16, 5, 5])
    y = sg.conv(x, normal(40, 16, 3, 3), normal(40), stride=2, before=1, after=1)
    b.fetch("y", sg.reshape(y, [-1, 360]) @ normal(360, 20))
    feeds = {"x": normal(3, 16, 5, 5) * np.float32([1, 99, 5])[:, None, None, None]}
    small = sg.quantize(b.build(), bits=bits, feeds=feeds)
    assert len(small.quantized) == 2
    assert 0 < small.errors["y"] < {8: 0.02, 4: 0.15}[bits]
    alone = EXECUTOR.run(small.graph, {"x": feeds["x"][:1]})["y"]
    np.testing.assert_array_equal(alone, EXECUTOR.run(small.graph, feeds)["y"][:1])


def test_sums_that_would_overflow_an_i32():
    b = sg.Builder()
    x = b.placeholder("x", "f32", [1, 90000])
    b.fetch("y", x @ np.ones((90000, 2), "f4"))
    b.fetch("z", sg.conv(sg.reshape(x, [1, 9000, 10]), np.ones((1, 9000, 10), "f4")))
    small = sg.quantize(b.build())
    assert small.quantized == ["y"]
    for sums in EXECUTOR.run(small.graph, {"x": np.ones((1, 90000), "f4")}).values():
        np.testing.assert_allclose(sums, 90000, rtol=1e-5)


def test_a_block_is_no_longer_than_a_row():
    graph, feeds = language_model()
    small = sg.quantize(graph, bits=4, block_size=1024, feeds=feeds)
    assert small.bytes_after == 1104 * (40 + 4)
    assert small.errors["y"] < 0.25


def test_keep():
    graph, _ = language_model()
    assert sg.quantize(graph, keep="table").quantized == ["hidden"]
    assert len(sg.quantize(graph, keep=["hidden", "y"]).quantized) == 1
    with pytest.raises(sg.Error, match=r'"tabel".*"table"'):
        sg.quantize(graph, keep="tabel")


def test_small_weights_and_those_that_are_not_finite_stay():
    b, masked = sg.Builder(), normal(64, 64)
    masked[3, 5] = -np.inf
    b.fetch("y", abs(b.placeholder("x", "f32", [2, 8]) @ normal(8, 64)) @ masked)
    small = sg.quantize(b.build(), feeds={"x": normal(2, 8)})
    assert (small.quantized, small.errors) == ([], {"y": 0})


@pytest.mark.parametrize(
    ("options", "message"), [({"bits": 5}, "8 or 4, not 5"), ({"block_size": 7}, "must be even")]
)
def test_bad_options(options, message):
    with pytest.raises(sg.Error, match=message):
        sg.quantize(language_model()[0], **options)
