"""stillgraph convert."""

import json
import os
import resource
from pathlib import Path

import numpy as np
import pytest
from cli import ROOT, assert_same, stillgraph
from PIL import Image

GRAPH = """
    placeholder { name: "x" dtype: I32 dim { size: 2 }
                  default { dtype: I32 shape: 2 ints: [1, 2] } }
    constant { name: "__metadata__" tensor { dtype: I32 shape: 2 ints: [10, 20] } }
    node { op: "Add" input: ["x", "__metadata__"] output: "y" }
    fetch: "y"
"""
RESULT = "y: i32[2] [11, 22]\n"


@pytest.fixture(autouse=True)
def in_a_new_folder(in_a_new_folder):
    Path("g.txtpb").write_text(GRAPH)
    np.savez("two.npz", scores=np.float32([1, 2]), ids=np.int64([2**62 + 1]))


def convert(*arguments, **options):
    return json.loads(stillgraph("convert", *arguments, "--json", **options))


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.txtpb")), ids=lambda p: p.name)
def test_a_graph_survives_every_form(example):
    assert stillgraph("convert", example, "a.txtpb") == ""
    assert convert("a.txtpb", "b.binpb") == {"files": ["b.binpb"]}
    convert("b.binpb", "c.pb", "--weights", "side")
    convert("c.pb", "d.textproto", "--weights", "inline")
    assert Path("d.textproto").read_text() == Path("a.txtpb").read_text()
    assert stillgraph("show", "c.pb") == stillgraph("show", example)


def test_weights_move_out_and_back_in_place():
    both = ["g.txtpb", "g.txtpb.safetensors"]
    saved = []
    for _ in range(2):
        assert convert("g.txtpb", "g.txtpb", "--weights", "side")["files"] == both
        assert stillgraph("run", "g.txtpb") == RESULT
        saved.append([Path(file).read_bytes() for file in both])
    assert saved[0] == saved[1]
    assert b"ints" not in saved[0][0]
    assert convert("g.txtpb", "g.txtpb")["files"] == ["g.txtpb"]
    os.remove("g.txtpb.safetensors")
    assert stillgraph("run", "g.txtpb") == RESULT


def test_a_graph_and_its_side_file_move_together():
    os.mkdir("old")
    convert("g.txtpb", "old/größe 1.binpb", "--weights", "side")
    os.rename("old", "new")
    assert stillgraph("run", "new/größe 1.binpb") == RESULT


def with_a_table(size):
    """Adds `size` zero bytes to the graph's 16."""
    header = json.dumps({"t": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}})
    Path("w").write_bytes(len(header).to_bytes(8, "little") + header.encode())
    os.truncate("w", 8 + len(header) + size)
    table = 'constant { name: "t" tensor { side { file: "w" name: "t" } } }'
    Path("g.txtpb").write_text(GRAPH + table)


def test_past_64_mib_the_large_tensors_go_to_a_side_file():
    with_a_table(2**26 - 16)
    assert convert("g.txtpb", "at.binpb")["files"] == ["at.binpb"]
    with_a_table(2**26 - 15)
    assert convert("g.txtpb", "past.txtpb")["files"] == ["past.txtpb", "past.txtpb.safetensors"]
    assert Path("past.txtpb").read_text().count("side {") == 1
    assert stillgraph("run", "past.txtpb") == RESULT


def test_more_than_2_gib_cannot_be_inline():
    with_a_table(2**31)
    message = stillgraph("convert", "g.txtpb", "h.binpb", "--weights", "inline", code=3)
    assert "holds 2 GiB; save its weights in a side file" in message


def test_if_the_side_file_fails_neither_file_changes():
    convert("g.txtpb", "h.binpb", "--weights", "side")
    with_a_table(10**5)
    before = {path: path.read_bytes() for path in Path().iterdir()}

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**4, 10**4))

    arguments = "convert", "g.txtpb", "h.binpb", "--weights", "side"
    message = stillgraph(*arguments, code=3, preexec_fn=little_room)
    assert "h.binpb.safetensors: cannot write" in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_tensor_through_every_format():
    pixels = np.arange(6, dtype=np.uint8).reshape(2, 3) * 50
    np.save("grey.npy", pixels)
    assert convert("grey.npy", "a.safetensors") == {
        "files": ["a.safetensors"],
        "tensors": [{"name": "grey", "dtype": "u8", "shape": [2, 3]}],
    }
    convert("a.safetensors", "b.npz")
    assert_same(np.load("b.npz")["grey"], pixels)
    convert("b.npz", "c.PNG")
    assert_same(Image.open("c.PNG"), pixels)
    convert("c.PNG", "d.csv")
    assert_same(np.loadtxt("d.csv", np.uint8, delimiter=","), pixels)
    convert("d.csv", "e.tsv")
    assert_same(np.loadtxt("e.tsv", delimiter="\t"), pixels.astype(float))
    convert("-", "f.npz", "--name", "table", input=Path("e.tsv").read_bytes())
    assert_same(np.load("f.npz")["table"], pixels.astype(float))


def test_one_tensor_is_picked_by_name():
    convert("-", "ids.npy", "--name", "ids", input=Path("two.npz").read_bytes())
    assert_same(np.load("ids.npy"), np.int64([2**62 + 1]))


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("g.txtpb out.yaml", 2, "name a graph .txtpb or .binpb, and tensors .npy"),
        ("g.txtpb out.npz", 2, "g.txtpb is a graph"),
        ("g.txtpb out.pb --weights aside", 2, 'inline or side, not "aside"'),
        ("g.txtpb out.pb --name x", 2, "--name is for tensors"),
        ("two.npz out.npz --weights side", 2, "--weights is for graphs"),
        ("two.npz out.npy", 2, "holds 2 tensors, and out.npy takes one; pick it with --name"),
        ("two.npz out.npy --name score", 3, 'did you mean "scores"?'),
        ("two.npz out.pb", 3, "two.npz: "),
        ("absent.npy out.npz", 3, "absent.npy: cannot open"),
    ],
)
def test_refusals(arguments, code, words):
    assert words in stillgraph("convert", *arguments.split(), code=code)
    assert list(Path().glob("out*")) == []


def test_json_goes_both_ways():
    convert("two.npz", "two.json")
    convert("two.json", "back.npz")
    assert_same(np.load("back.npz")["ids"], np.int64([2**62 + 1]))
    Path("bare.json").write_text('{"a": [1, 2], "b": 3}')
    convert("bare.json", "a.npy", "--name", "a", "--dtype", "u8")
    assert_same(np.load("a.npy"), np.uint8([1, 2]))


def test_a_table_takes_a_dtype_and_the_flags_of_a_feed():
    Path("t.csv").write_text(f"name,id\nAnn,{2**53 + 1}\n")
    command = ["convert", "t.csv", "t.npy"]
    assert "pass --columns A,B" in stillgraph(*command, code=3)
    assert "pass --dtype i64" in stillgraph(*command, "--columns", "id", code=3)
    assert "unknown dtype" in stillgraph(*command, "--dtype", "int", code=2)
    stillgraph(*command, "--columns", "id", "--dtype", "i64")
    assert_same(np.load("t.npy"), np.int64([[2**53 + 1]]))
    for flag in "--dtype=f32", "--header=no":
        assert "is for a CSV" in stillgraph("convert", "t.npy", "t.npz", flag, code=2)


@pytest.mark.parametrize("form", ["1\n{}\n", "[1, {}]", '{{"x": [1, {}]}}'])
def test_only_integers_that_f64_rounds_need_a_dtype(form):
    for number in "1e+17", "1.2345678901234567e+17", 2**53, 2**64, "9007199254740994.0", 10**30:
        Path("t").write_text(form.format(number))
        convert("t", "t.npy")
        assert np.load("t.npy").flat[1] == float(number)
    for number in 2**53 + 1, -(2**63) + 1, 2**64 - 1:
        Path("t").write_text(form.format(number))
        assert "pass --dtype i64" in stillgraph("convert", "t", "t.npy", code=3)
        convert("t", "t.npy", "--dtype", "f64")
