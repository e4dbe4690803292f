"""What a service needs around its runs: timeouts, figures and files."""

import io
import time

import numpy as np
import pytest
import stillgraph as sg
from numpy.testing import assert_array_equal
from PIL import Image

X = np.random.default_rng(0).normal(size=(300, 64)).astype("f4")


@pytest.fixture(scope="module")
def graph():
    b = sg.Builder()
    x = b.placeholder("x", "f32", ["n", 64])
    b.fetch("y", sg.sort(b.name("hidden", x @ X[:64]), axis=0))
    b.name(
        "never",
        sg.loop(lambda _, y: sg.LoopStep([-y]), count=10**15, state=[x]).state[0],
    )
    b.name("noise", sg.random_uniform([4], builder=b))
    return b.build()


@pytest.mark.parametrize("wrap", [lambda compiled: compiled, sg.Context])
def test_the_fast_path_takes_a_timeout_a_seed_and_a_profile(graph, wrap):
    start = time.monotonic()
    with pytest.raises(TimeoutError):
        wrap(sg.compile(graph, fetches="never"))(X, timeout=0.01)
    assert time.monotonic() - start < 5
    noise = wrap(sg.compile(graph, fetches="noise"))
    assert noise(seed=1)[0].tolist() == noise(seed=1)[0].tolist() != noise(seed=2)[0].tolist()

    run, profile = wrap(sg.compile(graph)), sg.Profile()
    before = run.bytes
    assert_array_equal(run(X, timeout=60, profile=profile)[0], run(X)[0])
    assert run.bytes >= before + X.nbytes
    assert {"MatMul", "Sort"} <= profile.by_op.keys()
    assert sum(profile.by_op.values()) == pytest.approx(sum(s.microseconds for s in profile.steps))
    assert "%  MatMul\n" in str(profile)
    with pytest.raises(ValueError, match="timeout must be"):
        run(X, timeout=-1)
    with pytest.raises(TypeError, match="profile must be"):
        run(X, profile=True)


def test_the_plan_and_an_executors_figures(graph):
    executor, profile = sg.Executor(), sg.Profile()
    for rows in (1, 2, 3):
        executor.run(graph, {"x": X[:rows]}, profile=profile)
    assert executor.stats[:2] == (1, 2)
    assert executor.stats.bytes > 0
    lines = [each.text for step in profile.steps for each in (step, *step.steps)]
    assert lines == [line.strip() for line in sg.compile(graph).plan.splitlines()]


def test_files_agree_with_numpy_and_pillow(tmp_path):
    pixels = np.arange(24, dtype="u1").reshape(2, 4, 3)
    Image.fromarray(pixels).save(body := io.BytesIO(), "PNG")
    assert_array_equal(sg.parse_tensor(body.getvalue()), pixels, strict=True)
    sg.save_tensor(pixels[::-1], tmp_path / "a.png")
    assert_array_equal(Image.open(tmp_path / "a.png"), pixels[::-1])

    np.save(tmp_path / "x.npy", X)
    loaded = sg.load_tensor(tmp_path / "x.npy")
    assert_array_equal(loaded, X, strict=True)
    loaded[0] = 0
    assert_array_equal(np.load(tmp_path / "x.npy"), X)
    (tmp_path / "t.csv").write_text("a,b\n1,2.5\n")
    assert sg.load_tensor(tmp_path / "t.csv").tolist() == [[1, 2.5]]

    sg.save_tensors({"x": X.T, "list": [1, 2]}, tmp_path / "all.npz")
    assert_array_equal(np.load(tmp_path / "all.npz")["x"], X.T)
    assert sg.parse_tensors((tmp_path / "all.npz").read_bytes())["list"].tolist() == [1, 2]
    sg.save_tensors({"half": sg.cast(X[0], "bf16")}, tmp_path / "all.safetensors")
    assert sg.load_tensors(tmp_path / "all.safetensors")["half"].dtype == "bf16"


def test_bad_files_raise_the_usual_exceptions(tmp_path):
    with pytest.raises(FileNotFoundError):
        sg.load_tensor(tmp_path / "none.npy")
    with pytest.raises(ValueError, match="npy"):
        sg.parse_tensor(b"\x93NUMPY\x01")
    with pytest.raises(ValueError, match=r"x\.bin"):
        sg.save_tensor(X, tmp_path / "x.bin")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("mul", "multiply"),
        ("cat", "concat"),
        ("arcsin", "asin"),
        ("conv2d", "conv"),
        ("arg_max", "argmax"),
    ],
)
def test_other_libraries_names_lead_to_ours(theirs, ours):
    with pytest.raises(AttributeError, match=f"did you mean '{ours}'"):
        getattr(sg, theirs)
