"""Ops of one's own, and graphs as parts of others."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import stillgraph as sg
from numpy.testing import assert_array_equal

LIBRARY = "examples/libown_ops.so"
RUN = sg.Executor().run


def unique_types(x, *, descending):
    count = sg.NewSize(most=x.shape[0])
    return (x.dtype, [count]), ("i64", [count])


def unique_kernel(x, *, descending):
    values, counts = np.unique(x, return_counts=True)
    return (values[::-1], counts[::-1]) if descending else (values, counts)


UNIQUE = sg.CustomOp(
    "t.Unique",
    "x",
    ["values", "counts"],
    attributes={"descending": True},
    types=unique_types,
    kernel=unique_kernel,
)


def graph_of(function, dtype="f32", shape=("n",)):
    b = sg.Builder()
    b.fetch("y", function(b.placeholder("x", dtype, shape)))
    return b.build()


def test_a_body_is_saved_with_its_graph():
    def body(x, *, slope, name, axes):
        assert (name, axes) == ("n", [0, 1])
        return sg.where(x < 0, x * slope, x)

    leaky = sg.CustomOp(
        "t.Leaky", "x", "y", attributes={"slope": 0.5, "name": "", "axes": [0]}, body=body
    )
    graph = graph_of(lambda x: leaky(x, slope=2, name="n", axes=(0, 1)))
    for each in graph, sg.parse(sg.serialize(graph)), pickle.loads(pickle.dumps(graph)):
        assert RUN(each, {"x": [-4, 4]})["y"].tolist() == [-8, 4]
    assert "t.Leaky" in sg.parse(sg.serialize(graph), custom_ops=[leaky]).to_dot()
    assert leaky(np.float32([-1]), name="n", axes=[0, 1]).tolist() == [-0.5]


def test_a_kernel_decides_its_sizes_and_goes_through_files_and_pickles():
    graph = graph_of(lambda x: sg.multiply(*UNIQUE(x + 1, descending=False)), "i64")
    loaded = sg.parse(sg.serialize(graph), custom_ops=[UNIQUE])
    for each in graph, loaded, pickle.loads(pickle.dumps(graph)):
        assert RUN(each, {"x": [2, 0, 2, 2]})["y"].tolist() == [1, 9]
    values, counts = pickle.loads(pickle.dumps(UNIQUE))(np.float16([1, 5, 1]))
    assert_array_equal(values, np.float16([5, 1]), strict=True)
    assert counts.tolist() == [1, 2]
    with pytest.raises(sg.BuildError, match=r'unknown op "t\.Unique"'):
        sg.parse(sg.serialize(graph))


def test_a_size_with_no_bound_on_an_inner_axis():
    widen = sg.CustomOp(
        "t.Widen",
        ["x", "times"],
        "y",
        types=lambda x, _: (x.dtype, [x.shape[0], sg.NewSize()]),
        kernel=lambda x, times: np.tile(x[:, None], int(times)),
    )
    assert widen(np.uint8([1, 2]), 3).tolist() == [[1, 1, 1], [2, 2, 2]]


def test_threads_share_a_kernel_that_may_keep_its_inputs():
    kept = []
    negate = sg.CustomOp("t.Negate", "x", "y", kernel=lambda x: kept.append(x) or -x)
    compiled = sg.compile(graph_of(lambda x: negate(x * 2)))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: compiled(np.float32([i]))[0][0], range(200)))
    assert results == [-2 * i for i in range(200)]
    assert sorted(x[0] for x in kept) == [2 * i for i in range(200)]


def test_a_graph_keeps_its_op_alive_and_no_longer():
    def kernel(x):
        return x

    alive = weakref.ref(kernel)
    graph = graph_of(sg.CustomOp("t.Same", "x", "y", kernel=kernel))
    del kernel
    gc.collect()
    assert RUN(graph, {"x": [3]})["y"].tolist() == [3]
    del graph
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("kernel", "error", "words"),
    [
        (lambda x: {}["key"], KeyError, "key"),
        (lambda x: None, TypeError, "t.Bad: the kernel gave None for y"),
        (lambda x: x.astype("f8"), sg.RunError, r"gave f64\[2\] for y, not f32\[2\]"),
        (lambda x: x[:1], sg.RunError, r"gave f32\[1\] for y, not f32\[2\]"),
        (lambda x: x[None], sg.RunError, r"gave f32\[1,2\] for y"),
    ],
)
def test_a_kernels_mistakes_are_raised_by_the_run(kernel, error, words):
    graph = graph_of(sg.CustomOp("t.Bad", "x", "y", kernel=kernel))
    with pytest.raises(error, match=words):
        RUN(graph, {"x": [1, 2]})


def test_mistakes_in_building_leave_the_builder_usable():
    b = sg.Builder()
    x = b.placeholder("x", "f32", ["n"])
    for options, words in [
        ({"body": lambda _: x + 1}, "cannot use a Value of the graph around it"),
        ({"body": lambda y: y.builder.build()}, "not a graph to build"),
        ({"body": lambda _: 1 / 0}, "t.Bad: ZeroDivisionError: division by zero; x is f32"),
        ({"body": lambda y: sg.matmul(y, np.int32([1]))}, "MatMul"),
        ({"kernel": abs, "types": lambda _: ("f33", [])}, "there is no dtype 'f33'"),
        ({"kernel": abs, "types": lambda _: ("f32", [1.5])}, "a size must be an int"),
    ]:
        with pytest.raises(sg.BuildError, match=words):
            sg.CustomOp("t.Bad", "x", "y", **options)(x)
    with pytest.raises(TypeError, match="has no attribute 'down'"):
        UNIQUE(x, down=True)
    with pytest.raises(TypeError, match=r"takes \(x\), not 2 inputs"):
        UNIQUE(x, x)
    with pytest.raises(TypeError, match="takes a body, or else a kernel"):
        sg.CustomOp("t.Bad", "x", "y")
    b.fetch("y", x + 1)
    assert RUN(b.build(), {"x": [1]})["y"].tolist() == [2]


def test_a_library_of_ops():
    ops = sg.load_op_library(LIBRARY)
    assert ops["acme.Softsign"](np.float32([-1, 3]), softness=3).tolist() == [-0.25, 0.5]
    graph = sg.load("examples/own_ops/own_ops.txtpb", custom_ops=ops)
    assert RUN(graph, {"ids": [1, 1, 3]})["weights"].tolist() == [0.5, 0.75]
    with pytest.raises(TypeError, match="which is from a library"):
        pickle.dumps(graph)
    with pytest.raises(TypeError, match="load_op_library gives those"):
        sg.load("examples/own_ops/own_ops.txtpb", custom_ops=[LIBRARY])
    with pytest.raises(FileNotFoundError):
        sg.load_op_library("libm.so.6")


def test_calling_a_graph():
    inner = graph_of(lambda x: x.builder.name("twice", x * 2) + 1)
    b = sg.Builder()
    x = b.placeholder("x", "f32", ["rows"])
    with pytest.raises(sg.BuildError, match=r'feed "x": expected f32\[n\], got f32\[1,rows\]'):
        b.call(inner, {"x": x[None]})
    b.fetch("y", b.call(inner, {"twice": b.call(inner, {"x": x})["y"]}, "y")["y"])
    assert RUN(b.build(), {"x": [1, 2]})["y"].tolist() == [4, 6]
    assert sg.compile(inner, feeds="twice")([5])[0].tolist() == [6]


def called(graph, **feeds):
    return graph_of(lambda x: x.builder.call(graph, {"x": x, **feeds})["y"], shape=["rows"])


def test_a_copy_of_a_graph_has_what_each_body_made_and_does_not_run_it_again():
    weights = np.float32([1, 2, 3])
    op = sg.CustomOp(
        "t.Weigh",
        "x",
        "y",
        body=lambda x: x * weights + sg.arange("n", dtype="f32", builder=x.builder),
    )
    graph = graph_of(lambda x: op(x.builder.name("h", x + 0)))
    weights *= 100
    assert RUN(graph, {"h": [1, 1, 1]})["y"].tolist() == [1, 3, 5]
    assert RUN(called(graph), {"x": [1, 1, 1]})["y"].tolist() == [1, 3, 5]


def test_a_saved_body_keeps_its_checks_its_random_numbers_and_its_name():
    def body(x):
        sg.assert_(sg.all(x > 0), x, message="not positive")
        return x + sg.random_uniform(x.shape, builder=x.builder)

    graph = graph_of(sg.CustomOp("t.Noisy", "x", "y", body=body))
    saved = sg.serialize(graph)
    opened = sg.parse(saved)
    assert sg.serialize(opened) == saved
    assert_array_equal(*(RUN(each, {"x": [1, 2]}, seed=1)["y"] for each in (graph, opened)))
    with pytest.raises(sg.Error, match=r"t\.Noisy.*not positive"):
        RUN(opened, {"x": [1, -2]})


def test_each_copy_of_a_body_measures_sizes_of_its_own():
    def body(x):
        where = sg.nonzero(x > 0, symbol="count")[0]
        return where + sg.arange(where.shape[0], builder=x.builder)

    graph = graph_of(sg.CustomOp("t.Where", "x", "y", body=body))
    both = graph_of(lambda x: sg.concat([x.builder.call(graph, {"x": v})["y"] for v in (x, -x)]))
    for each in both, sg.parse(sg.serialize(both)):
        assert RUN(each, {"x": [1, -1, 1]})["y"].tolist() == [0, 3, 1]


def test_an_empty_list_of_floats_is_saved():
    op = sg.CustomOp("t.Plus", "x", "y", attributes={"a": [1.5]}, kernel=lambda x, a: x + len(a))
    graph = sg.parse(sg.serialize(graph_of(lambda x: op(x, a=[]))), custom_ops=[op])
    assert RUN(graph, {"x": [1]})["y"].tolist() == [1]


def test_two_kernels_of_one_name_do_not_pickle_as_one():
    first, second = (sg.CustomOp("t.K", "x", "y", kernel=each) for each in (np.negative, np.square))
    with pytest.raises(TypeError, match=r"two ops named t\.K"):
        pickle.dumps(graph_of(lambda x: second(first(x))))


def test_a_kernel_cannot_use_the_context_that_runs_it():
    op = sg.CustomOp("t.Again", "x", "y", kernel=lambda x: context(x)[0])
    context = sg.Context(sg.compile(graph_of(op)))
    with pytest.raises(RuntimeError, match="cannot use the Context that runs it"):
        context([1])
    assert context.bytes > 0
