"""Models as people bring them, bad ones, and each command on one."""

import json

import numpy as np
import onnx
import pytest
import stillgraph as sg
from cli import capped, outcome, stillgraph
from models import floats, imported, model, run

LINEAR = "(float[n,3] x) => (float[n,2] y) { p = MatMul(x, w)  y = Relu(p) }"
WEIGHTS, X = floats(3, 2), floats(4, 3)
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90387606\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


def saved(made, path="model.onnx"):
    with open(path, "wb") as file:
        file.write(made.SerializeToString())
    return path


def refusal(made):
    return stillgraph("check", saved(made), code=3, **capped(gibibytes=2, seconds=20))


def with_external(**entries):
    made = model(LINEAR, w=WEIGHTS)
    tensor = made.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = tensor.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return made


def assert_is_linear(path, **options):
    stillgraph("run", path, "-i", "x=x.npy", "-o", "y.npy", **options)
    np.testing.assert_allclose(np.load("y.npy"), np.maximum(X @ WEIGHTS, 0), atol=1e-6)


def test_external_data_in_a_hub_cache(tmp_path):
    (tmp_path / "blobs").mkdir()
    (tmp_path / "snapshot").mkdir()
    # At an offset that no float is aligned to.
    (tmp_path / "blobs/2").write_bytes(b"abc" + WEIGHTS.tobytes())
    saved(with_external(location="model.onnx_data", offset=3, length=24), "blobs/1")
    (tmp_path / "snapshot/model.onnx").symlink_to("../blobs/1")
    (tmp_path / "snapshot/model.onnx_data").symlink_to("../blobs/2")
    assert_is_linear("snapshot/model.onnx")


def test_external_data_as_onnx_saves_it():
    onnx.save(model(LINEAR, w=WEIGHTS), "model.onnx", save_as_external_data=True, size_threshold=0)
    assert_is_linear("model.onnx")
    with open("model.onnx", "rb") as file, pytest.raises(sg.BuildError, match="has no folder"):
        sg.parse(file.read())


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"location": "../data"}, 'cannot have ".."'),
        ({"location": "{folder}/data"}, "must have a path from the graph's folder"),
        ({"location": "absent"}, "cannot open the side file"),
        ({"location": "."}, "must be a regular file"),
        ({"location": "data", "offset": 1}, "ends beyond the 24 bytes"),
        ({"location": "data", "offset": 2**63 - 1}, "ends beyond the 24 bytes"),
        ({"location": "data", "offset": -4}, "is not a count of bytes"),
        ({"location": "data", "length": 20}, "it has 20 bytes, but f32[3,2] takes 24"),
        ({"location": "pointer"}, "Git LFS pointer"),
    ],
)
def test_bad_external_data(entries, words, tmp_path):
    (tmp_path / "data").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "pointer").write_bytes(LFS)
    entries = {key: str(value).format(folder=tmp_path) for key, value in entries.items()}
    message = refusal(with_external(**entries))
    assert 'initializer "w"' in message
    assert words in message


def test_weights_listed_as_inputs_are_optional_feeds_and_are_folded():
    text = "(float[n,3] x, float[3,2] w) => (float[] y) { e = Exp(w)  y = MatMul(x, e) }"
    made = model(text, ir=3, opset=8, w=WEIGHTS)
    np.testing.assert_allclose(run(made, x=X), X @ np.exp(WEIGHTS), atol=1e-5)
    np.testing.assert_allclose(run(made, x=X, w=0 * WEIGHTS), X @ np.ones((3, 2)), atol=1e-5)
    profile = stillgraph("bench", saved(made), "-i", "x=x.npy", "--profile", "--seconds", 0)
    assert "matmul" in profile
    assert "exp" not in profile
    np.save("w.npy", WEIGHTS)
    assert "exp" in stillgraph(
        "bench", "model.onnx", "-i", "x=x.npy", "-i", "w=w.npy", "--profile", "--seconds", 0
    )


def test_sizes_without_a_name_are_each_a_symbol_and_stored_shapes_are_hints():
    made = model("(float[1,1,1,1,n] x) => (float[7] y) { y = Neg(x) }")
    dims = made.graph.input[0].type.tensor_type.shape.dim
    dims[0].Clear()
    dims[1].dim_value, dims[2].dim_param, dims[3].dim_param = -1, "?", "?"
    made.graph.value_info.append(onnx.helper.make_tensor_value_info("x", 1, [9]))
    assert str(imported(made).type_of("y")) == "f32[x.0,x.1,x.2,x.3,n]"
    assert run(made, x=floats(1, 2, 3, 4, 5)).shape == (1, 2, 3, 4, 5)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_tensors_as_lists_of_numbers(dtype):
    values = np.array([0, 1, 100]).astype(dtype)
    made = model("() => (float[] y) { y = Identity(w) }")
    made.graph.output[0].ClearField("type")
    code = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
    made.graph.initializer.append(onnx.helper.make_tensor("w", code, [3], values.tolist()))
    np.testing.assert_array_equal(run(made), values, strict=True)


def test_sparse_initializers():
    made, tensor = model("() => (float[] y) { y = Neg(w) }"), onnx.numpy_helper.from_array
    values, places = tensor(np.float32([1, 2]), "w"), tensor(np.array([[0, 1], [1, 0]]))
    made.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, places, [2, 2]))
    assert run(made).tolist() == [[0, -1], [-2, 0]]


def test_all_unknown_ops_are_listed_at_once():
    made = model(
        """(float[2] x, bool c) => (float[] y) { a = Frobnicate(x)  b = acme.Swish(a)  d = own.F(b)
          y = If(c) <then_branch = t () => (float[] r) { r = StringSplit(d) },
                     else_branch = e () => (float[] r) { r = Frobnicate(d) }> }""",
        functions='<domain: "own", opset_import: ["": 6]> F (x) => (y) { y = Add(x, x) }',
    )
    expected = "these ops are not supported: Add at opset 6, Frobnicate, StringSplit, acme.Swish"
    assert expected in refusal(made)
    assert "Relu at opset 30" in refusal(model(LINEAR, 30, w=WEIGHTS))


def test_each_bad_node_is_named_once():
    made = model(
        """(float[2,3] x) => (float[] y) { ["first"] a = MatMul(x, x)  b = Neg(a)
          c = Softmax <axes = 1> (x)  d = Elu <alpha = 1> (x)  e = Abs(x, x)  y = Neg(nowhere) }"""
    )
    lines = refusal(made).splitlines()
    assert len(lines) == 5
    expected = [
        'model.onnx: node "first" (MatMul): MatMul: x must have a column for each row of y',
        'node 2 (Softmax): unknown attribute "axes"; did you mean "axis"?',
        'node 3 (Elu): attribute "alpha" must be a float',
        "node 4 (Abs): at opset 21 it takes at most 1 input, not 2",
        'node 5 (Neg): no input, initializer or earlier node has the name "nowhere"',
    ]
    assert [words for words, line in zip(expected, lines, strict=True) if words not in line] == []


def test_an_error_in_a_run_names_the_node():
    made = model('(int64[1] i) => (float[] y) { ["lookup"] y = Gather(w, i) }', w=WEIGHTS)
    with pytest.raises(sg.RunError, match=r'node "lookup" \(Gather\).*index 3 .* out of range'):
        sg.Executor().run(imported(made), {"i": np.array([3])})


def test_files_that_are_not_models(tmp_path):
    whole = model(LINEAR, w=WEIGHTS).SerializeToString()
    for content, words in (LFS, "Git LFS pointer"), (b"", "empty"), (whole[:40], "truncated"):
        (tmp_path / "model.onnx").write_bytes(content)
        assert words in stillgraph("check", "model.onnx", code=3)


def test_claims_and_bombs_are_refused_within_a_cap():
    made = model(LINEAR, w=WEIGHTS)
    made.graph.initializer[0].dims[0] = 2**40
    assert "it has 24 bytes" in refusal(made)
    made.graph.initializer[0].ClearField("raw_data")
    assert "it has 0 values" in refusal(made)

    def calling(*bodies):
        head = '<domain: "own", opset_import: ["own": 1, "": 21]>'
        functions = " ".join(
            f"{head} F{i} (x) => (y) {{ {body} }}" for i, body in enumerate(bodies)
        )
        return model("(float x) => (float y) { y = own.F0(x) }", functions=functions)

    assert "calls itself" in refusal(calling("y = own.F1(x)", "y = own.F0(x)"))
    doubling = [f"a = own.F{i}(x)  y = own.F{i}(a)" for i in range(1, 30)]
    assert "unfolds to more than" in refusal(calling(*doubling, "y = Identity(x)"))
    sizes = ",".join(f"n{axis}" for axis in range(30))
    assert "branches" in refusal(model(f"(float[{sizes}] x) => (float[] y) {{ y = Squeeze(x) }}"))


def test_a_model_is_known_by_its_content():
    made = model(LINEAR, w=WEIGHTS)
    assert_is_linear(saved(made, "model.pb"))
    assert_is_linear("-", input=made.SerializeToString())
    assert list(sg.load("model.pb").fetches) == ["y"]


OPEN = """(float[n,3] x) => (float[] y) {
  n = Shape <end = 1> (x)  many = Greater(n, one)
  y = If(many) <then_branch = t () => (float[] a) { p = MatMul(x, w)  a = Relu(p) },
                else_branch = e () => (float[] b) { z = Sub(x, x)  b = Log(z) }> }"""


@pytest.mark.parametrize("text", [LINEAR, OPEN], ids=["plain", "with a branch"])
def test_every_command(text):
    path, feed = saved(model(text, w=WEIGHTS, one=[1])), ("-i", "x=x.npy")
    assert_is_linear(path)
    np.savez("y.npz", y=np.maximum(X @ WEIGHTS, 0))
    stillgraph("run", path, *feed, "--check-finite")
    stillgraph("test", path, *feed, "--expect", "y.npz", "--atol", 1e-6)
    assert "ok" in stillgraph("check", path, "--device", "ascend")
    assert "MatMul" in stillgraph("show", path)
    assert "MatMul" in stillgraph("show", path, "--dot")
    assert "agree at" in stillgraph("diff", path, *feed)
    assert json.loads(stillgraph("bench", path, *feed, "--seconds", 0, "--json"))["runs"] > 0
    code, plan, _ = outcome("show", path, "--plan", "--dim", "n=4")
    assert (code, "matmul" in plan) == (0, True)
    for other in "saved.txtpb", "saved.binpb":
        stillgraph("convert", path, other)
        assert_is_linear(other)
    stillgraph("convert", path, "fixed.binpb", "--dim", "n=4")
    assert "y: f32[4,2]" in stillgraph("show", "fixed.binpb")


def test_check_finite_looks_into_the_branch_that_is_taken():
    path = saved(model(OPEN, w=WEIGHTS, one=[1]))
    message = stillgraph("run", path, "-i", "x=[[1,2,3]]", "--check-finite", code=3)
    assert "node 1 (Log) in node 2 (If): Log: makes -inf" in message


def test_compose_joins_models_with_graphs():
    b = sg.Builder()
    b.fetch("x", b.placeholder("pixels", "u8", ["rows", 3]) / 255)
    sg.save(b.build(), "before.txtpb")
    b = sg.Builder()
    y = b.placeholder("y", "f32", ["rows", "classes"])
    b.fetch("bins", sg.searchsorted(np.float32([0.1, 0.5]), y))
    sg.save(b.build(), "after.txtpb")
    pixels = np.uint8([[0, 100, 255], [255, 30, 0]])
    expected = np.searchsorted([0.1, 0.5], np.maximum(pixels / 255 @ WEIGHTS, 0))
    for text in LINEAR, OPEN:
        path = saved(model(text, w=WEIGHTS, one=[1]))
        stillgraph("compose", "before.txtpb", path, "after.txtpb", "-o", "whole.binpb")
        bins = sg.Executor().run(sg.load("whole.binpb"), {"pixels": pixels})["bins"]
        np.testing.assert_array_equal(bins, expected)


def test_compose_keeps_apart_the_symbols_of_two_open_models():
    text = """(float[a,b] {x}, int64[2] {x}_shape) => (float[] {y}) {{
      r = Reshape({x}, {x}_shape)  {y} = Flatten <axis = 0> (r) }}"""
    first = saved(model(text.format(x="x", y="y")), "first.onnx")
    second = saved(model(text.format(x="y", y="z")), "second.onnx")
    stillgraph("compose", first, second, "-o", "whole.binpb")
    feeds = {"x": X, "x_shape": np.array([2, 6]), "y_shape": np.array([12, 1])}
    np.testing.assert_array_equal(
        sg.Executor().run(sg.load("whole.binpb"), feeds)["z"], X.reshape(1, 12)
    )
