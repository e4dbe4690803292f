"""Arrays in and out: NumPy, DLPack and bf16, and who keeps whose memory alive."""

import ctypes
import gc
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
import stillgraph as sg
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

X = np.arange(12, dtype=np.float32).reshape(3, 4)


class Foreign:
    """Another library's tensor, which offers DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Old(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def address(array):
    return np.asarray(array).ctypes.data


VIEWS = [X, X.T, X[::-1, 1::2], X[1, 2, ...], np.broadcast_to(X[0], (5, 4))]


@pytest.mark.parametrize("offer", [np.asarray, Foreign, memoryview])
@pytest.mark.parametrize("view", VIEWS, ids=lambda view: str(view.strides))
def test_views_pass_through_without_a_copy(view, offer):
    tensor = sg.Tensor(offer(view))
    assert (tensor.dtype, tensor.shape, tensor.device) == (sg.DType.f32, view.shape, "cpu")
    for back in (np.asarray(tensor), np.from_dlpack(tensor)):
        assert (address(back), back.strides) == (address(view), view.strides)
        assert back.flags.writeable == view.flags.writeable
    assert_array_equal(sg.negative(offer(view)), -view, strict=True)


def test_a_run_copies_neither_feeds_nor_results():
    large = np.ones((2000, 1000), np.float32)[::2]
    large.flags.writeable = False
    tracemalloc.start()
    result = sg.add(large, Foreign(large))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < large.nbytes / 100
    assert not result.flags.owndata
    assert result.flags.writeable and result.flags.c_contiguous and (result == 2).all()


def test_dlpack_before_version_one():
    assert address(sg.Tensor(Old(X))) == address(np.from_dlpack(Old(sg.Tensor(X)))) == address(X)
    with pytest.raises(BufferError, match="read-only"):
        sg.Tensor(np.broadcast_to(X, (2, 3, 4))).__dlpack__()


def test_dlpack_copies_only_when_asked():
    assert address(np.from_dlpack(sg.Tensor(X), copy=True)) != address(X)
    assert address(np.array(sg.Tensor(X))) != address(X)
    with pytest.raises(BufferError, match="is on cpu"):
        sg.Tensor(X).__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(sg.Tensor(X), np.float64, copy=False)


@pytest.mark.parametrize(
    "hold",
    [
        sg.Tensor,
        lambda x: sg.Tensor(Foreign(x)),
        lambda x: np.asarray(sg.Tensor(x)),
        lambda x: np.from_dlpack(sg.Tensor(x)),
        lambda x: sg.Tensor(x).__dlpack__(),
    ],
)
def test_memory_lives_as_long_as_its_last_holder(hold):
    array = np.ones(5)
    alive, holder = weakref.ref(array), hold(array)
    del array
    gc.collect()
    assert alive() is not None
    del holder
    assert alive() is None


def test_calls_keep_no_reference():
    x, out = X.copy(), X.copy()
    b = sg.Builder()
    b.fetch("y", -b.placeholder("x", "f32", [3, 4]))
    negate, before = sg.compile(b.build()), (sys.getrefcount(x), sys.getrefcount(out))
    for _ in range(3):
        negate(x), negate(Foreign(x), out=out), sg.abs(x), sg.Executor().run(b.build(), {"x": x})
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before


def test_awkward_arrays_are_read_rightly():
    records = np.zeros(3, [("flag", "u1"), ("number", "f4")])
    records["number"] = [1, 2, 3]
    for x in (records["number"], np.float32([1, 2, 3]).astype(">f4"), np.matrix("1 2 3", "f4")):
        assert sg.sum(x * 1).item() == sg.sum(x).item() == 6
    assert sg.sum(np.array([1, 2], np.longlong)).dtype == np.int64
    assert sg.sum(np.frombuffer(b"abcde", "f4", 0, 1)) == 0
    assert sg.sum((ctypes.c_int16 * 2)(1, 2)) == 3


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (np.ma.array([1, 2], mask=[0, 1]), "would lose its mask"),
        (np.array(["1"]), "expected an array or numbers"),
        (np.array([1], "datetime64[s]"), "no dtype 'datetime64"),
        (np.ones(1, np.longdouble), "no dtype 'float128'"),
        (Foreign(np.ones(1, np.complex64)), "no dtype matches DLPack's type of code 5"),
        (np.ones([1] * 33), "32"),
        ({"x": 1}, "expected an array or numbers"),
    ],
)
def test_what_has_no_tensor_is_refused(x, words):
    with pytest.raises((TypeError, sg.RunError), match=words):
        sg.sum(x)


def test_bf16():
    x = np.float32([1, 1.0078125, -300]).astype(bfloat16)[::-1]
    assert address(sg.Tensor(x)) == address(x)
    y = sg.multiply(x, 2)
    assert repr(y) == "<Tensor bf16[3] [-600.0, 2.02, 2.0]>"
    assert np.asarray(y).dtype == bfloat16
    assert np.asarray(y, np.float32).tolist() == [-600, 2.015625, 2]
    assert sg.cast(Foreign(y), "f32").tolist() == [-600, 2.015625, 2]
    assert float(sg.max(y)) == 2.015625
    assert not sg.Tensor(0, "bf16")
    with pytest.raises(TypeError, match="no operators"):
        assert y == y
    # Just above a tie, which rounding to f32 first would hide.
    assert float(sg.Tensor(1 + 2**-8 + 2**-40, "bfloat16")) == 1.0078125


def test_bf16_without_ml_dtypes(monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    y = sg.add(sg.Tensor([1.5, 2], "bf16"), [1, 2])
    assert np.asarray(y, np.float64).tolist() == [2.5, 4]
    with pytest.raises(TypeError, match="install ml_dtypes"):
        np.asarray(y)
