"""Building graphs: operators, subscripts, sizes, errors, files and pictures."""

import operator
import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import stillgraph as sg
from numpy.testing import assert_array_equal

X = np.arange(1, 25, dtype=np.int32).reshape(2, 3, 4)


def through_a_graph(function, x=X):
    b = sg.Builder()
    b.fetch("y", function(b.placeholder("x", x.dtype, ["n", *x.shape[1:]])))
    return sg.Executor().run(b.build(), {"x": x})["y"]


OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le gt ge eq ne"


@pytest.mark.parametrize("name", OPERATORS.split())
@pytest.mark.parametrize("other", [3, np.int32(3), np.int32([1, 2, 3, 4])], ids=repr)
def test_operators_on_either_side(name, other):
    apply = getattr(operator, name)
    assert_array_equal(through_a_graph(lambda x: apply(x, other)), apply(X, other), strict=True)
    assert_array_equal(through_a_graph(lambda x: apply(other, x)), apply(other, X), strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: abs(-x) + ~(+x),
        lambda x: X[0].T @ x @ X[0].T,
        lambda x: x.T.astype(np.float16),
        lambda x: x / x.shape[1],
        lambda x: x.reshape(-1, 2).reshape([4, -1]),
        lambda x: x[1],
        lambda x: x[-1, np.int64(2), 0],
        lambda x: x[:, 1:, ::-2],
        lambda x: x[..., None, 1],
        lambda x: x[None, :, None],
        lambda x: x[: x.shape[0] - 1],
        lambda x: x[:, [[2, 0]]],
        lambda x: x[:, 1, np.uint8([3, 3])],
        lambda x: x[[]],
        lambda x: x[0][x[0, 0, :2]],
        lambda x: sum(x[0]),
    ],
)
def test_values_act_as_arrays_do(function):
    assert_array_equal(through_a_graph(function), function(X), strict=True)


@pytest.mark.parametrize(
    ("function", "kind", "words"),
    [
        (lambda x: x[0, 0, 0, 0], IndexError, r"too many subscripts for i32\[n,3,4\]"),
        (lambda x: x[x > 0], IndexError, "a mask cannot"),
        (lambda x: x[True], IndexError, "a mask cannot"),
        (lambda x: x[[0], [1]], IndexError, "one array"),
        (lambda x: x[0, :, [1]], IndexError, "one array"),
        (lambda x: x[..., 0, ...], IndexError, r"one \.\.\."),
        (lambda x: x[:, 3], sg.BuildError, "Gather: .*3"),
        (lambda x: x[2], sg.RunError, r"builder_test\.py:\d+: Gather: .*2"),
        (lambda x: x if x > 0 else -x, TypeError, "no truth"),
        (lambda x: np.stack([x, x]), TypeError, "no elements until it is run"),
        (lambda x: sg.arange(x.shape[0]), sg.BuildError, "builder="),
        (list, TypeError, "cannot iterate"),
        (lambda x: x + 2**64, sg.BuildError, "must fit in 64 bits"),
        (lambda x: x + 1j, TypeError, "no dtype 'complex128'"),
        (lambda x: x + object(), TypeError, "expected an array or numbers"),
        (lambda x: x + sg.Builder().constant(1), sg.BuildError, "another Builder"),
        (lambda x: sg.sum(x, axes=1.5), TypeError, "Sum: axes must be ints, not 1.5"),
        (lambda x: sg.sum(x, axes=0, axis=0), TypeError, "give only one"),
        (lambda x: sg.sum(x, keepdims=1), TypeError, "keepdims must be a bool"),
        (lambda x: sg.divide(x, 2, mode="ceil"), sg.BuildError, 'one of "true", "trunc"'),
        (lambda x: sg.cast(x, "f8"), TypeError, "no dtype 'f8'"),
        (lambda x: sg.reshape(x, ["m", -1]), sg.BuildError, 'no placeholder has the symbol "m"'),
        (lambda x: sg.concat(x), TypeError, "must be in a list"),
        (lambda x: X, TypeError, "expected a Value, not ndarray"),
    ],
)
def test_mistakes(function, kind, words):
    with pytest.raises(kind, match=words):
        through_a_graph(function)


def test_an_error_is_raised_at_its_line_and_leaves_no_trace():
    def build(with_mistakes):
        b = sg.Builder()
        x = b.placeholder("x", "f64", [2, 2, 3])
        if with_mistakes:
            with pytest.raises(sg.BuildError) as caught:
                sg.searchsorted(x, np.zeros((2, 3, 5)))
            assert str(caught.value) == (
                f"{line}: SearchSorted: leading dimensions must match; "
                "sorted is f64[2,2,3], values is f64[2,3,5]"
            )
            with pytest.raises(sg.BuildError, match="already taken"):
                b.placeholder("x", "f32", ["rows"])
            with pytest.raises(sg.BuildError, match='no placeholder has the symbol "rows"'):
                sg.reshape(x, ["rows"])
            with pytest.raises(sg.BuildError, match="already taken"):
                b.fetch("x", b.name("y", x + 1))
        else:
            b.name("y", x + 1)
        b.fetch("z", x * b.placeholder("w", "f64", ["rows"]))
        return sg.serialize(b.build())

    line = f"{__file__}:{build.__code__.co_firstlineno + 5}"
    assert build(with_mistakes=True) == build(with_mistakes=False)


def test_types_and_sizes():
    b = sg.Builder()
    x = b.placeholder("x", np.float32, ["rows", np.int64(3)])
    rows = x.shape[0]
    assert (x.dtype, x.shape, x.ndim, repr(x)) == (
        sg.DType.f32,
        ("rows", 3),
        2,
        "<Value f32[rows,3]>",
    )
    assert sg.reshape(x, -1).shape == (3 * rows,) != (rows,)
    assert (2 * rows + 1 - rows) // 1 == sg.Dim("rows") + 1
    assert rows - rows == 0
    assert {rows: 1}["rows"] == 1
    assert sg.reshape(x, sg.shape(x.T)).shape == (3, "rows")
    assert sg.arange(rows, builder=b).shape == ("rows",)
    assert np.zeros(1, x.dtype).dtype == np.float32
    assert x.dtype == np.float32 and x.dtype == "f32" and x.dtype != "f64" and x.dtype != [1]
    assert sg.DType("f32") is x.dtype
    sizes = [
        rows,
        2 * rows * rows - rows // 3 + 1,
        sg.topk(x, 5, 0, at_most=True).values.shape,
        x.type,
    ]
    assert pickle.loads(pickle.dumps(sizes)) == sizes
    assert x not in [None, "x"]
    with pytest.raises(sg.BuildError, match="divides by zero"):
        rows // 0
    with pytest.raises(TypeError, match=r"such as \['rows'\]"):
        b.placeholder("y", "f32", "rows")


def test_lists_and_sizes_take_the_dtype_that_they_meet():
    x = np.float32([[2, 4], [6, 8], [10, 12]])
    result = through_a_graph(lambda x: (x - [1, 0.5]) / x.shape[0], x)
    assert_array_equal(result, (x - np.float32([1, 0.5])) / 3, strict=True)
    assert_array_equal(through_a_graph(lambda x: sg.gather(x, [2, 0]), x), x[[2, 0]], strict=True)
    assert_array_equal(through_a_graph(lambda x: x % x.builder.constant(x.shape[0], "i32")), X % 2)
    for misfit in ([0.5], [2**31]):
        with pytest.raises(sg.BuildError, match="Cast"):
            through_a_graph(lambda x, misfit=misfit: x + misfit)


def test_constants_and_defaults_are_copies():
    b, numbers = sg.Builder(), np.float32([1, 2])
    scale = b.placeholder("scale", "f32", [2], default=numbers)
    b.fetch("y", b.constant(numbers) * scale + numbers + b.constant(1) + b.constant([1, 2], "f32"))
    graph = b.build()
    numbers[:] = graph.defaults["scale"][:] = 0
    assert_array_equal(sg.Executor().run(graph)["y"], np.float32([4, 9]), strict=True)
    with pytest.raises(TypeError, match=r"expected f64, got f32\[2\]"):
        b.constant(numbers, "f64")
    with pytest.raises(sg.BuildError, match="u8 cannot hold 256"):
        b.constant(256, "u8")


@pytest.mark.parametrize("name", ["g.txtpb", "g.binpb", "\udcff.binpb"])
def test_files(name, tmp_path):
    graph = sg.load("examples/buckets.txtpb")
    assert repr(graph) == "<Graph (x: f32[rows,3]) -> (bin: i64[rows,3], total: f32[])>"
    assert graph.type_of("unit") == (sg.DType.f32, ("rows", 3))
    sg.save(graph, tmp_path / name)
    text = sg.serialize(graph, "text")
    for again in (sg.load(tmp_path / name), sg.parse(text.decode()), sg.parse(sg.serialize(graph))):
        assert sg.serialize(again, "text") == text


def test_weights_in_a_side_file(tmp_path):
    sg.save(sg.load("examples/buckets.txtpb"), tmp_path / "g.txtpb", weights="side")
    assert (tmp_path / "g.txtpb.safetensors").exists()
    fetched = sg.Executor().run(sg.load(tmp_path / "g.txtpb"), {"x": [[0, 100, 255]]})
    assert fetched["bin"].tolist() == [[0, 1, 3]]


def test_bad_files(tmp_path):
    graph = sg.load("examples/buckets.txtpb")
    with pytest.raises(FileNotFoundError, match=r"absent\\xff"):
        sg.load(b"absent\xff")
    with pytest.raises(OSError, match="directory"):
        sg.load(tmp_path)
    with pytest.raises(ValueError, match="null byte"):
        sg.load("examples/buckets.txtpb\0")
    with pytest.raises(ValueError, match="null byte"):
        sg.save(graph, tmp_path / "other\0.txtpb")
    with pytest.raises(sg.BuildError, match=r'graph:1:.*did you mean "Add"'):
        sg.parse('node { op: "Ad" output: "y" }')
    with pytest.raises(TypeError, match="expected a Graph"):
        sg.save(tmp_path / "g.txtpb", graph)
    assert list(tmp_path.iterdir()) == []


def drawn(graph):
    """Each box's kind, lines and corners."""
    svg = ElementTree.fromstring(graph._repr_svg_())
    boxes = []
    for group in svg.findall("{*}g"):
        x, y, width = (float(group[0].get(key)) for key in ("x", "y", "width"))
        boxes.append((group.get("class"), [text.text for text in group[1:]], y, x, x + width))
    return boxes


def test_a_graph_draws_every_node_below_its_inputs_and_none_on_another():
    boxes = drawn(sg.load("examples/ranking.txtpb"))
    ops = re.findall(r'op: "(\w+)"', Path("examples/ranking.txtpb").read_text())
    assert [lines[0].split()[0] for kind, lines, *_ in boxes if kind == "node"] == ops
    top = {lines[0].split()[0]: y for _, lines, y, *_ in boxes}
    assert top["table"] < top["Where"] < top["Gather"] < top["TopK"] < top["best_rows"]
    for index, (*_, y, left, right) in enumerate(boxes):
        assert all(y != y2 or right < l2 or r2 < left for *_, y2, l2, r2 in boxes[:index])


def test_names_in_a_picture_stay_text():
    b, name = sg.Builder(), '</text><script>"&\uffff'
    assert b._repr_svg_() is None
    x = b.fetch(name, b.placeholder("x", "f32", [name]) + 1)
    assert ("fetch", [name[:-1] + "?"]) in [box[:2] for box in drawn(b)]
    assert b.build().to_dot().startswith("digraph")
    for _ in range(500):
        x = -x
    assert b._repr_svg_() is None
