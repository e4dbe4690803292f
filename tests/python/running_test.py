"""The Executor, compiled graphs and ops at once, on the device under test."""

import ctypes
import functools
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import stillgraph as sg
from cli import DEVICE, ENVIRONMENT
from numpy.testing import assert_array_equal
from stillgraph._tensor import EAGER

os.environ.update(ENVIRONMENT)
X = np.float32([[1, 2], [3, 4], [5, 6]])
on_an_accelerator = pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU, an NPU or a double")


@pytest.fixture(scope="module")
def graph():
    b = sg.Builder()
    x = b.placeholder("x", "f32", ["rows", 2])
    scaled = b.fetch("scaled", x * b.placeholder("scale", "f32", default=10))
    b.fetch("total", sg.sum(scaled))
    b.name("picked", x[b.placeholder("ids", "u8", ["count"])])
    b.name("large", sg.nonzero(x[:, 0] > 2))
    return b.build()


def test_feeds_to_fetches(graph):
    executor = sg.Executor(DEVICE)
    fetched = executor.run(graph, {"x": X})
    assert list(fetched) == ["scaled", "total"]
    assert_array_equal(fetched["scaled"], X * 10, strict=True)
    assert_array_equal(fetched["total"], np.array(210, np.float32), strict=True)
    assert executor.run(graph, {"x": [[1, 2.5]], "scale": 2}, "total") == {"total": 7}
    assert executor.run(graph, {"x": X, "ids": [2]}, ["picked"])["picked"].tolist() == [[5, 6]]
    assert executor.run(graph, {"x": X, "ids": []}, ["picked"])["picked"].shape == (0, 2)


@pytest.mark.parametrize(
    ("feeds", "fetches", "kind", "words"),
    [
        ({}, None, sg.RunError, '"x"'),
        ({"x": X, "scales": 1}, None, sg.RunError, 'did you mean "scale"'),
        ({"x": X}, ["totl"], sg.RunError, 'did you mean "total"'),
        ({"x": X.astype("f8")}, None, sg.RunError, r"expected f32\[rows,2\], got f64\[3,2\]"),
        ({"x": X, "ids": [3]}, "picked", sg.RunError, r"running_test\.py:\d+: Gather"),
        ({"x": X, "ids": [256]}, "picked", sg.RunError, r'feed "ids": u8 cannot hold \[256\]'),
        ({"x": X, "ids": [-1]}, "picked", sg.RunError, "u8 cannot hold"),
        ({"x": X, "ids": [1.0]}, "picked", sg.RunError, "u8 cannot hold"),
        ({"x": [[1], [2, 3]]}, None, ValueError, 'feed "x": .*inhomogeneous'),
        ({"x": None}, None, TypeError, 'feed "x": expected an array or numbers, not None'),
        ({"x": X, "scale": 1e300}, None, sg.RunError, r"f32 cannot hold 1e\+300"),
        ({"x": X}, [], sg.RunError, "nothing to compute"),
        ([X], None, TypeError, "must be a dict"),
        ({"x": X}, [0], TypeError, "by their names"),
    ],
)
def test_mistakes_leave_the_executor_usable(graph, feeds, fetches, kind, words):
    executor = sg.Executor(DEVICE)
    with pytest.raises(kind, match=words):
        executor.run(graph, feeds, fetches)
    assert executor.run(graph, {"x": X})["total"] == 210


@pytest.mark.parametrize("dtype", ["f16", "f32", "f64", "i32", "i64", "u8"])
@pytest.mark.parametrize("number", [7, 0.1])
def test_a_number_takes_its_placeholders_dtype(dtype, number):
    b = sg.Builder()
    x = b.fetch("x", b.placeholder("x", dtype))
    if number == 7 or dtype[0] == "f":
        assert_array_equal(sg.compile(b.build())(number)[0], np.array(number, x.dtype), strict=True)
    else:
        with pytest.raises(sg.RunError, match=r"cannot hold 0\.1"):
            sg.compile(b.build())(number)


def test_large_integers_in_lists_stay_exact():
    numbers = [2**64 - 1, 1, 2**53 + 1]
    assert np.asarray(sg.Tensor(numbers, "u64")).tolist() == sg.abs(numbers).tolist() == numbers
    with pytest.raises(TypeError, match="no integer dtype"):
        sg.abs([2**63, -1])


def test_any_byte_but_zero_is_true():
    mask = np.uint8([[255, 0, 2], [1, 0, 128]]).view(bool)
    for x in (mask, mask.T, sg.Tensor(mask, device=DEVICE)):
        assert (float(sg.sum(x)), float(sg.sum(sg.logical_not(x)))) == (4, 2)
    b = sg.Builder()
    b.fetch("n", sg.sum(b.placeholder("x", bool, [2, 3], mask)) + sg.sum(b.constant(mask)))
    assert sg.compile(b.build(), DEVICE)() == sg.compile(b.build(), DEVICE)(mask) == (8,)


def test_lists_at_once():
    assert sg.searchsorted([0.5, 1.5], [1, 2]).tolist() == [1, 2]
    assert sg.searchsorted([1, 2, 3], 2.5) == 2
    assert sg.concat([[1, 2], [0.5]]).tolist() == [1, 2, 0.5]
    for mistake in (
        lambda: sg.gather(X, [True, False, True]),
        lambda: sg.equal(np.float16([np.inf]), [70000.0]),
        lambda: sg.bucketize(np.float32([2**24]), [2**24 + 1]),
    ):
        with pytest.raises(sg.BuildError, match=r"is (bool|f64|i64)"):
            mistake()


WITH_AN_AXIS = """argsort concat gather layer_norm log_softmax one_hot scatter slice softmax sort
split stack take_along_axis topk weighted_gather"""


@pytest.mark.parametrize("name", WITH_AN_AXIS.split())
def test_a_default_axis_is_the_engines(name, monkeypatch):
    x = np.float32([[4, 1], [2, 3]])
    arguments = {
        "concat": [[x, -x]],
        "stack": [[x, -x]],
        "gather": [x, [1]],
        "one_hot": [[0, 2], 3],
    }
    arguments |= {
        "scatter": [x, [1], 0],
        "split": [x, 2],
        "take_along_axis": [x, [[1]]],
        "topk": [x, 1],
        "weighted_gather": [x, [[1, 0]], [0.5, 2.0]],
    }
    options = {"begin": 1} if name == "slice" else {}
    call = functools.partial(getattr(sg, name), *arguments.get(name, [x]), **options)
    with pytest.raises(TypeError, match="axis must be an int"):
        call(axis=None)
    shown = call()
    monkeypatch.setattr(sg._ops, "one_axis", lambda axis: None)
    assert_array_equal(shown, call())


def test_limits(graph):
    with pytest.raises(MemoryError, match="limit"):
        sg.Executor(DEVICE, memory_limit=100).run(graph, {"x": np.ones((1000, 2), "f4")})
    with pytest.raises(TimeoutError):
        sg.Executor(DEVICE).run(graph, {"x": X}, timeout=0)
    assert sg.Executor(DEVICE).run(graph, {"x": X}, timeout=np.inf)["total"] == 210
    with pytest.raises(ValueError, match="nan"):
        sg.Executor(DEVICE).run(graph, {"x": X}, timeout=np.nan)


def test_devices():
    assert sg.Executor(sg.Device(DEVICE, threads=1)).device.name == DEVICE
    with pytest.raises(sg.DeviceError, match='unknown device "gpu"'):
        sg.Executor("gpu")
    with pytest.raises(sg.DeviceError):
        sg.Device("cuda:99")
    with pytest.raises(ValueError, match="from 1 to 1024"):
        sg.Device(threads=0)
    with pytest.raises(ValueError, match="pool_bytes must be from 0"):
        sg.Device(pool_bytes=-1)


def test_a_device_pickled_with_only_its_first_four_options_opens():
    stored = b"cstillgraph._device\nDevice\n)\x81(Vcpu\nI2\nI00\nI00\ntb."
    assert pickle.loads(stored).name == "cpu"


@pytest.mark.skipif(not DEVICE.startswith("cuda"), reason="the option is CUDA's")
def test_a_gpu_may_do_without_cudnn(monkeypatch):
    b = sg.Builder()
    b.fetch("y", sg.conv(b.placeholder("x", "f16", [1, 1, 2]), np.float16([[[3]]])))
    feeds = {"x": np.float16([[[1, 2]]])}
    monkeypatch.setenv("STILLGRAPH_CUDNN", "/absent/libcudnn.so")
    with pytest.raises(sg.Error, match="cannot load cuDNN"):
        sg.Executor(sg.Device(DEVICE)).run(b.build(), feeds)
    device = pickle.loads(pickle.dumps(sg.Device(DEVICE, cudnn=False, replay=False, pool_bytes=0)))
    assert_array_equal(sg.Executor(device).run(b.build(), feeds)["y"], [[[3, 6]]])


def test_a_compiled_graph(graph):
    call = sg.compile(graph, DEVICE)
    assert (call.feeds, call.fetches) == (("x", "scale"), ("scaled", "total"))
    first, second = call(X), call(X[:1], 3)
    assert (first[0].tolist(), first[1], second[1]) == ((X * 10).tolist(), 210, 9)
    assert pickle.loads(pickle.dumps(call))(X, None)[1] == 210
    assert sg.compile(graph, DEVICE, feeds=["scale", "x"], fetches="total")(1, X) == (21,)
    with pytest.raises(sg.RunError, match="3"):
        call(X, 1, 2)
    with pytest.raises(sg.RunError, match='"x"'):
        call()


def test_outputs_that_the_caller_owns(graph):
    call, out = sg.compile(graph, DEVICE), sg.Tensor(np.zeros_like(X), device=DEVICE)
    scaled, total = call(X, out=[out, None])
    assert scaled is out
    assert (np.asarray(out).tolist(), total) == ((X * 10).tolist(), 210)
    room = sg.Tensor(np.zeros((1, 3), np.int64), device=DEVICE)
    (large,) = sg.compile(graph, DEVICE, fetches="large")(X, out=room)
    assert np.asarray(large).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    "out",
    [
        X,
        np.zeros((2, 3), "f4").T,
        np.zeros((3, 2)),
        np.zeros((3, 2), ">f4"),
        np.zeros((4, 2), "f4"),
        X.tolist(),
        [None] * 2,
    ],
)
def test_outputs_that_cannot_be_written_to(graph, out):
    with pytest.raises((TypeError, sg.RunError), match="output"):
        sg.compile(graph, fetches="scaled")(X, out=out)


def test_threads_share_everything(graph):
    call, executor = sg.compile(graph, DEVICE), sg.Executor(DEVICE)

    def totals(n):
        x = np.full((n, 2), 0.5, np.float32)
        return call(x)[1], executor.run(graph, {"x": x})["total"], sg.sum(x) * 10

    with ThreadPoolExecutor(4) as pool:
        sizes = list(range(0, 6000, 100)) * 2
        assert list(pool.map(totals, sizes)) == [(10 * n,) * 3 for n in sizes]


@on_an_accelerator
def test_tensors_stay_on_their_device(graph):
    x = sg.Tensor(X, device=DEVICE)
    kept = sg.Executor(DEVICE, keep_on_device=True).run(graph, {"x": x})["scaled"]
    summed = pickle.loads(pickle.dumps(sg.add(kept, X)))
    assert (x.device, kept.device, summed.device) == (DEVICE,) * 3
    assert_array_equal(np.asarray(summed), X * 11, strict=True)
    assert_array_equal(np.from_dlpack(summed, device="cpu"), X * 11, strict=True)
    assert sg.compile(graph)(x)[1] == 210


@on_an_accelerator
def test_device_memory_through_dlpack():
    x = sg.Tensor(X, device=DEVICE)

    class Foreign:
        __dlpack_device__ = x.__dlpack_device__
        __dlpack__ = x.__dlpack__

    if DEVICE.startswith("ascend"):
        with pytest.raises(BufferError, match="cannot describe memory on ascend:0"):
            x.__dlpack__()
    else:
        assert x.__dlpack_device__() == (2, 0)
        assert repr(sg.sum(Foreign())) == "<Tensor f32[] on cuda:0 21.0>"


@pytest.mark.skipif(not DEVICE.startswith("cuda"), reason="only DLPack shows a GPU's addresses")
def test_ops_on_a_gpu_share_one_pool():
    def address_of(tensor):
        pointer = ctypes.pythonapi.PyCapsule_GetPointer
        pointer.argtypes = ctypes.py_object, ctypes.c_char_p
        pointer.restype = ctypes.POINTER(ctypes.c_void_p)
        capsule = tensor.__dlpack__()
        return pointer(capsule, b"dltensor")[0]

    x = sg.Tensor(np.ones(50_000, np.float32), device=DEVICE)
    freed = address_of(sg.add(x, x))
    assert address_of(sg.multiply(x, x)) == freed != address_of(x)


def test_an_op_on_arrays_compiles_once():
    edges, before = np.float32([0.25, 0.5, 0.75]), EAGER.compilations()
    for x in (0.5, 0.1, 0.5):
        assert sg.searchsorted(edges, np.float32([x]), right=True) == [2 * (x == 0.5)]
    assert EAGER.compilations() == before + 1


def test_calls_that_differ_share_no_compilation():
    one = np.float32([1])
    assert [sg.divide(one, zero)[0] for zero in (0.0, -0.0)] == [np.inf, -np.inf]
    assert [sg.add(np.int8([1]), n).dtype for n in (1, 1.0)] == [np.int8, np.float32]
    assert [sg.sum(X, axes).shape for axes in (None, (), 0, 1)] == [(), (3, 2), (2,), (3,)]
    assert [sg.clip(one, *bounds)[0] for bounds in ((2, None), (None, 2))] == [2, 1]
    # More than the cache holds.
    assert all(sg.add(one, n)[0] == n + 1 for n in [*range(700), 0])


def test_results_and_errors_at_once():
    top = sg.topk([3, 9, 4], 2)
    assert (top.values.tolist(), top.indices.tolist()) == ([9, 4], [1, 2])
    assert sg.sum(X, axis=0).tolist() == [9, 12]
    with pytest.raises(sg.BuildError, match=r"^Add: .*x is f32\[3,2\], y is f32\[2,3\]$"):
        sg.add(X, X.T)
    with pytest.raises(sg.RunError, match=r"^Gather: .*indices is i64\[1\]$"):
        sg.gather(X, [7])


@pytest.mark.parametrize("offset", [0, 1, 15])
def test_an_output_beyond_the_cache_may_begin_anywhere(offset):
    b = sg.Builder()
    b.fetch("y", b.placeholder("x", "i32", ["n"]) + 7)
    call = sg.compile(b.build())
    for length in (6 << 20, (6 << 20) + 3):
        x, memory = np.arange(length, dtype="i4"), np.full(length + 64, -1, "i4")
        first = -memory.ctypes.data % 64 // 4 + offset
        call(x, out=(memory[first : first + length],))
        assert_array_equal(memory[first : first + length], x + 7)
        assert np.count_nonzero(memory == -1) == 64


def test_a_loop():
    b = sg.Builder()

    def body(index, total, row):
        total = total + row
        return sg.LoopStep(state=[total], stacked=[total], condition=sg.max(total) < 6)

    x = b.placeholder("x", "f32", ["rows", 2])
    b.fetch("totals", sg.loop(body, state=[np.zeros(2, "f4")], sliced=[x]).stacked[0])
    fetched = sg.Executor(DEVICE).run(pickle.loads(pickle.dumps(b.build())), {"x": X})
    assert_array_equal(fetched["totals"], X.cumsum(0)[:2], strict=True)
    with pytest.raises(TypeError, match="must return a LoopStep"):
        sg.loop(lambda index, row: row, sliced=[x])


def test_a_context_keeps_a_state():
    b = sg.Builder()
    past, x = b.placeholder("past", "f32", ["n", 2]), b.placeholder("x", "f32", ["rows", 2])
    b.fetch("total", sg.sum(b.name("present", sg.concat([past, x]))))
    context = sg.Context(sg.compile(b.build(), DEVICE, state={"past": "present"}))
    context.reserve({"n": 5000, "rows": 3})
    # On Ascend a state does not grow in place, so its memory is left to the calls.
    assert (context.bytes >= 5000 * 2 * 4) != DEVICE.startswith("ascend")
    with pytest.raises(sg.Error, match="length"):
        context.reserve({"length": 1})
    assert context.get_state("past") is None
    assert [context(X)[0] for _ in range(3)] == [21, 42, 63]
    context.truncate_state(2)
    assert context(X)[0] == 31
    context.set_state("past", X[:1])
    with pytest.raises(sg.Error, match='feed "x"'):
        context(X.T)
    assert context(X)[0] == 24
    context.reset_state()
    assert context(X)[0] == 21
