"""What `run` prints and saves for one input, and --check-finite."""

import csv
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from cli import assert_same, dtype_name, placeholder, stillgraph
from PIL import Image

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def echo(*flags, code=0, **arrays):
    feeds = [placeholder(name, dtype_name(a.dtype), a.ndim) for name, a in arrays.items()]
    Path("g.txtpb").write_text("".join(feeds) + f"fetch: {list(arrays)}")
    np.savez("in.npz", **arrays)
    return stillgraph("run", "g.txtpb", "--inputs", "in.npz", *flags, code=code)


def any_bits(dtype, count):
    return np.random.default_rng(3).integers(0, 256, count * 8, "u1").view(dtype)[:count]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8", "u8"])
def test_text_reads_back_exactly(dtype):
    x = any_bits(dtype, 1000)
    parse = float if x.dtype.kind == "f" else int
    printed = echo(x=x).split(" ", 2)[2].strip("[]\n").split(", ")
    assert_same(np.array([parse(word) for word in printed], dtype), x)
    for path in "x.json", "x.csv":
        echo("-o", path, x=x)
        stillgraph("run", "g.txtpb", "-i", f"x={path}", "-o", "back.npy")
        assert_same(np.load("back.npy"), x)
    assert Path("x.json").read_text() == echo("--json", x=x)


def test_a_large_tensor_is_printed_in_summary():
    assert echo(x=np.arange(5000)) == "x: i64[5000] [0, 1, 2, ..., 4997, 4998, 4999]\n"


def test_an_image():
    pixels = any_bits("u1", 60).reshape(4, 5, 3)
    echo("-o", "x.PNG", x=pixels)
    assert_same(np.asarray(Image.open("x.PNG")), pixels)
    assert "f32[2,2]" in echo("-o", "y.png", x=np.ones((2, 2), "f4"), code=3)
    assert not Path("y.png").exists()


@pytest.mark.parametrize(("path", "separator"), [("t.csv", ","), ("t.tsv", "\t")])
def test_several_fetches_are_a_table(path, separator):
    cube = np.arange(4).reshape(2, 1, 2)
    echo("-o", path, **{"=a,b": np.float32([0.1, np.nan]), "cube": cube, "k": np.array(True)})
    assert list(csv.reader(Path(path).read_text().splitlines(), delimiter=separator)) == [
        ["'=a,b", "cube[0,0]", "cube[0,1]", "k"],
        ["0.1", "0", "1", "true"],
        ["nan", "2", "3", "true"],
    ]


def test_columns_of_two_lengths_are_refused():
    message = echo("-o", "t.csv", a=np.ones(2), b=np.ones(3), code=3)
    assert '"a" is f64[2] and "b" is f64[3]' in message
    assert not Path("t.csv").exists()


def test_json_feeds():
    Path("g.txtpb").write_text(placeholder("id", "U64", 1) + placeholder("x", "F32", 0))
    Path("in.json").write_text(json.dumps({"id": [2**64 - 1], "x": 0.1}))
    printed = stillgraph("run", "g.txtpb", "--inputs", "in.json", "-f", "id", "-f", "x")
    assert printed == "id: u64[1] [18446744073709551615]\nx: f32[] 0.1\n"
    for text, words in [
        ('{"x": 1', "malformed JSON"),
        ('{"x": 1, "x": 2}', "given twice"),
        ('{"x": "one"}', 'expected a number, not "one"'),
        ('{"x": {"value": 1}}', 'did you mean "values"?'),
        ('{"id": {"shape": [9999999999], "values": [1]}}', "its values have [1]"),
        ('{"id": [[1], []]}', '"id": '),
        ('{"x": ' + "[" * 10**6, "nested more than 32 deep"),
    ]:
        Path("in.json").write_text(text)
        assert words in stillgraph("run", "g.txtpb", "--inputs", "in.json", "-f", "x", code=3)


def test_json_as_python_writes_it():
    name, x = 'NaN" -Infinity\\', [np.nan, np.inf, -np.inf, -0.0]
    Path("in.json").write_text(json.dumps({name: x, "y": np.nan}))
    stillgraph("convert", "in.json", "in.npz")
    assert_same(np.load("in.npz")[name], x)
    Path("g.txtpb").write_text(placeholder("x", "F32", 1) + "fetch: 'x'")
    for text in json.dumps({"x": x}), json.dumps(x), '[null, "inf", "-Infinity", -0.0]':
        Path("in.json").write_text(text)
        stillgraph("run", "g.txtpb", "-i", "x=in.json", "-o", "x.npy")
        assert_same(np.load("x.npy"), np.float32(x))
        stillgraph("convert", "in.json", "x.npy")
        assert_same(np.load("x.npy"), x)
    Path("in.json").write_text(json.dumps({"x": x}))
    assert "NaN does not fit i32" in stillgraph(
        "convert", "in.json", "x.npy", "--dtype=i32", code=3
    )


def hard_values(dtype):
    if dtype == "BF16":
        return (np.arange(2**16, dtype="u4") << 16).view("f4")
    if dtype == "f2":
        return np.arange(2**16, dtype="u2").view("f2")
    if dtype == "?":
        return np.array([True, False])
    if dtype[0] == "f":
        info = np.finfo(dtype)
        # The f32 just above 7.038531e-26 is what that text gives by way of a double.
        tie = np.uint32([0x15AE43FD, 0x15AE43FE]).view("f4")
        ends = [info.max, info.smallest_subnormal, -0.0, np.inf, 2**53 + 2, 1e17, 2.0**64, *tie]
    else:
        ends = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    return np.append(np.array(ends, dtype), any_bits(dtype, 500))


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "BF16", "f2", "f4", "f8"]
)
def test_our_json_reads_back_in_every_command(dtype):
    values = hard_values(dtype)
    given = {"x": values, "one": values[1], "none": values[:0].reshape(2, 0, 3)}
    np.savez("in.npz", **given)
    ours = dtype if dtype == "BF16" else dtype_name(dtype)
    feeds = "".join(placeholder(name, ours, array.ndim) for name, array in given.items())
    Path("g.txtpb").write_text(feeds + f"fetch: {list(given)}")
    stillgraph("run", "g.txtpb", "--inputs", "in.npz", "-o", "out.json")
    stillgraph("convert", "out.json", "converted.npz")
    stillgraph("run", "g.txtpb", "--inputs", "out.json", "-o", "fed.npz")
    stillgraph("test", "g.txtpb", "--inputs", "in.npz", "--expect", "out.json", "--ulp", 0)
    for path in "converted.npz", "fed.npz":
        for name, array in given.items():
            assert_same(np.load(path)[name], array)


CHAIN = """placeholder { name: "x" dtype: F32 dim { symbol: "n" } }
constant { name: "mask" tensor { dtype: F32 shape: 3 floats: [0, -inf, 0] } }
node { op: "Log" input: "x" output: "log" }
node { op: "Subtract" input: ["log", "log"] output: "zero" }
node { op: "IsNan" input: "zero" output: "missing" }
node { op: "Add" input: ["x", "mask"] output: "masked" }
node { op: "Softmax" input: "masked" output: "shares" }
node { op: "Cast" input: "log" output: "index" attr { name: "dtype" dtype: I32 } }
node { op: "Gather" input: ["x", "index"] output: "picked" }
"""


@pytest.mark.parametrize(
    ("x", "fetch", "words"),
    [
        ("[1,2,3]", "zero", None),
        ("[1,-1,-2]", "missing", "g.txtpb:3:1: Log: makes nan at [1], the first of 2; x is f32[3]"),
        ("[1,2,0]", "zero", 'Log: makes -inf at [2]; x is f32[3] (node "log")'),
        ("[1,inf,1]", "zero", "g.txtpb:4:1: Subtract: makes nan at [1]"),
        ("[1,nan,1]", "zero", 'feed "x" has nan at [1], and it reaches the fetch "zero"'),
        ("[1,nan,1]", "missing", None),
        # A NaN that is fed excuses only its own element, unless the op spreads it.
        ("[nan,-1,1]", "missing", "Log: makes nan at [1]; x"),
        ("[1,nan,1]", "shares", 'feed "x" has nan at [1], and it reaches the fetch "shares"'),
        ("[0,0,0]", "shares", None),
        ("[0,0,0]", "masked", 'constant "mask" has -inf at [1], and it reaches the fetch'),
        ("[1,0,1]", "picked", "Log: makes -inf at [1]"),
        ("[1,1e9,1]", "picked", "Gather: "),
    ],
)
def test_check_finite(x, fetch, words):
    Path("g.txtpb").write_text(CHAIN)
    command = ["run", "g.txtpb", "-i", f"x={x}", "-f", fetch]
    if words is None:
        assert stillgraph(*command, "--check-finite") == stillgraph(*command)
    else:
        assert words in stillgraph(*command, "--check-finite", code=3)


def test_check_finite_goes_through_a_large_graph_in_parts():
    nodes = [f"node {{ op: 'Square' input: 'v{i}' output: 'v{i + 1}' }}\n" for i in range(9)]
    Path("g.txtpb").write_text(placeholder("v0", "F32", 1) + "".join(nodes) + "fetch: 'v9'")
    x = np.ones(2**24, "f4")
    x[-1] = 2  # 2^128 overflows.
    np.save("x.npy", x)
    message = stillgraph("run", "g.txtpb", "-i", "v0=x.npy", "--check-finite", code=3)
    assert "makes inf at [16777215]" in message
    assert '(node "v7")' in message


def test_check_finite_follows_a_broadcast():
    Path("g.txtpb").write_text("""
        placeholder { name: "a" dtype: F32 dim { size: 2 } dim { size: 1 } }
        placeholder { name: "b" dtype: F32 dim { symbol: "n" } }
        node { op: "Add" input: ["a", "b"] output: "sum" }
        node { op: "IsNan" input: "sum" output: "y" }""")
    command = ["run", "g.txtpb", "-f", "y", "-i", "a=[[nan],[inf]]", "--check-finite", "-i"]
    stillgraph(*command, "b=[1,nan,2]")
    assert "Add: makes nan at [1,2];" in stillgraph(*command, "b=[1,nan,-inf]", code=3)


def test_no_output_replaces_the_graph_or_its_weights():
    Path("g.txtpb").write_text(CHAIN + "fetch: 'masked'")
    stillgraph("convert", "g.txtpb", "g.txtpb", "--weights", "side")
    before = [path.read_bytes() for path in sorted(Path().glob("g.*"))]
    Path("in").mkdir()
    Path("in/g.txtpb.csv").write_text("1,2,3")
    for arguments in [
        "run g.txtpb -i x=[1,2,3] -o ./g.txtpb.safetensors",
        "run g.txtpb -i x=in -o {name}.safetensors",
        "bench g.txtpb --trace g.txtpb",
    ]:
        assert "would replace it" in stillgraph(*arguments.split(), code=2)
    assert [path.read_bytes() for path in sorted(Path().glob("g.*"))] == before


def test_no_output_replaces_a_side_file_of_any_name():
    Path("g.txtpb").write_text(CHAIN + "fetch: 'masked'")
    stillgraph("convert", "g.txtpb", "old.txtpb", "--weights", "side")
    Path("old.txtpb").rename("new.txtpb")
    Path("link.json").symlink_to("old.txtpb.safetensors")
    Path("in").mkdir()
    Path("in/old.txtpb.csv").write_text("1,2,3")
    before = {path: path.read_bytes() for path in Path().glob("**/*.*")}
    for arguments in [
        "run new.txtpb -i x=[1,2,3] -o old.txtpb.safetensors",
        "run new.txtpb -i x=in -o {name}.safetensors",
        "bench new.txtpb --trace link.json",
        "bench new.txtpb -i x=in/old.txtpb.csv --trace in/old.txtpb.csv",
        "convert new.txtpb old.txtpb --weights side",
        "convert in/old.txtpb.csv in/old.txtpb.csv",
        "compose new.txtpb g.txtpb --link masked=x -o old.txtpb --weights side",
        "compose new.txtpb g.txtpb --link masked=x -o g.txtpb",
    ]:
        assert "would replace it" in stillgraph(*arguments.split(), code=2)
    assert {path: path.read_bytes() for path in Path().glob("**/*.*")} == before


def test_no_output_replaces_external_data():
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]> g (float[2] x) => (float[2] y) { y = Add(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1, 2]), "w"))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="w.npy", size_threshold=0)
    message = stillgraph("run", "m.onnx", "-i", "x=[1,1]", "-o", "w.npy", code=2)
    assert "w.npy is an input, and -o would replace it" in message
    assert stillgraph("run", "m.onnx", "-i", "x=[1,1]") == "y: f32[2] [2.0, 3.0]\n"
