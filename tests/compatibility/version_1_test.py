"""A graph saved in format version 1 opens whole, and means what it meant.

The files in version_1/ are frozen: if a test here fails, the fault is in the engine. A new op or
attribute does not go into them. expected.json was computed with NumPy, layers_expected.json with
PyTorch and NumPy, and weights.safetensors was written by the safetensors package.
"""

import json
import re

import numpy as np
import pytest
from cli import ROOT, assert_same, stillgraph

FOLDER = ROOT / "tests/compatibility/version_1"
TEXT = (FOLDER / "every_op.txtpb").read_text()
LAYERS = (FOLDER / "layers.txtpb").read_text()
each_graph = pytest.mark.parametrize("graph", ["every_op.txtpb", "every_op.binpb"])


def entries(text):
    """Each line's tokens, but for the lines of the two tensors that are in the side file."""
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    lines = [re.findall(r'"(?:\\.|[^"])*"|[^\s"]+', line) for line in lines]
    return [line for line in lines if line[3:4] not in (['"weights"'], ['"grey"'])]


def as_array(tensor):
    dtype = {"bool": "?", "bf16": "f4"}.get(tensor["dtype"])
    dtype = dtype or f"{tensor['dtype'][0]}{int(tensor['dtype'][1:]) // 8}"
    return np.array(tensor["values"], object).astype(dtype).reshape(tensor["shape"])


def test_the_graphs_have_all_of_version_1():
    nodes = re.findall(r'node { op: "(\w+)"(.*)', TEXT + LAYERS)
    attributes = {(op, a) for op, rest in nodes for a in re.findall(r'attr { name: "(\w+)"', rest)}
    assert len({op for op, _ in nodes}) == 134
    assert len(attributes) == 140
    assert len(set(re.findall(r"tensor { dtype: (\w+)", TEXT))) == 13
    # No op of version 1 has an attribute of floats.
    kinds = {"b:", "i:", "f:", "s:", "dtype:", "ints:", "dim", "}"}
    assert set(re.findall(r'attr { name: "\w+" (\S+)', TEXT)) == kinds
    assert set(re.findall(r"scalar { (\w)", TEXT)) == set("biuf")
    fields = "default alias floats: ints: uints: raw: side sum product quotient minimum"
    assert set(fields.split()) <= set(TEXT.split())


@each_graph
def test_every_entry_survives(graph, tmp_path):
    stillgraph("convert", FOLDER / graph, tmp_path / "again.txtpb")
    assert entries((tmp_path / "again.txtpb").read_text()) == entries(TEXT)


def test_text_and_binary_are_one_graph(tmp_path):
    stillgraph("convert", FOLDER / "every_op.txtpb", tmp_path / "a.binpb")
    stillgraph("convert", FOLDER / "every_op.binpb", tmp_path / "b.binpb")
    assert (tmp_path / "a.binpb").read_bytes() == (tmp_path / "b.binpb").read_bytes()


@each_graph
@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_it_gives_what_numpy_gave(graph, device):
    feeds = json.loads((FOLDER / "feeds.json").read_text())
    flags = [f"--input={name}={json.dumps(value)}" for name, value in feeds.items()]
    fetched = json.loads(stillgraph("run", FOLDER / graph, *flags, "--device", device, "--json"))
    expected = json.loads((FOLDER / "expected.json").read_text())
    assert list(fetched) == list(expected)
    for name, wanted in expected.items():
        print(name)
        actual = fetched[name]
        assert (actual["dtype"], actual["shape"]) == (wanted["dtype"], wanted["shape"])
        if "rtol" in wanted:
            np.testing.assert_allclose(as_array(actual), as_array(wanted), rtol=wanted["rtol"])
        else:
            assert_same(as_array(actual), as_array(wanted))


@pytest.mark.parametrize("graph", ["layers.txtpb", "layers.binpb"])
def test_the_layers_and_branches(graph, tmp_path):
    stillgraph("convert", FOLDER / graph, tmp_path / "again.txtpb")
    assert entries((tmp_path / "again.txtpb").read_text()) == entries(LAYERS)
    flags = "-i", "shape=[7,2]", "-i", "pick=true", "--json"
    fetched = json.loads(stillgraph("run", FOLDER / graph, *flags))
    expected = json.loads((FOLDER / "layers_expected.json").read_text())
    assert list(fetched) == list(expected)
    for name, wanted in expected.items():
        actual = as_array(fetched[name])
        np.testing.assert_allclose(actual, as_array(wanted), atol=2e-6, strict=True, err_msg=name)


def test_loops_and_sizes():
    flags = "-i", "x=[1,2,3,4]", "-i", "y=[1]", "-i", "edges=[0,1,2,3,4]", "--json"
    fetched = json.loads(stillgraph("run", FOLDER / "loops.txtpb", *flags))
    assert {name: as_array(tensor).tolist() for name, tensor in fetched.items()} == {
        "positions": [0, 1, 2, 3],
        "long": [0, 1, 2],
        "total": 6,
        "seen": [1, 2, 3],
        "stacked": [0, 3, 12],
        "joined": [1, 1, 2, 1, 2, 3],
    }


def test_trees_lists_and_labels():
    flags = "-i", 'x=[[3,"red"],[null,"blue"],[3,"blue"]]', "-i", "offsets=[0,1,3]", "--json"
    fetched = json.loads(stillgraph("run", FOLDER / "trees.txtpb", *flags))
    assert {name: as_array(tensor).tolist() for name, tensor in fetched.items()} == {
        "sums": [[4, 8], [1, 8], [2, 8]],
        "leaves": [[0, 3], [1, 3], [2, 3]],
        "hashes": [561, 700, 519],
        "filled": [1, 9, 4],
        "lists": [0, 1, 1],
        "bags": [8, 4],
        "places": [[0], [2]],
    }


@pytest.mark.parametrize("op, inputs", [("SegmentSum", '["ids", "ids"]'), ("OneHot", '"ids"')])
def test_a_negative_constant_id_opens_and_fails_only_in_a_run(op, inputs, tmp_path):
    (tmp_path / "old.txtpb").write_text(f"""format_version: 1
        constant {{ name: "ids" tensor {{ dtype: I64 shape: [2] ints: [0, -1] }} }}
        node {{ op: "{op}" input: {inputs} output: "y" attr {{ name: "count" i: 2 }} }}
        fetch: "y"
    """)
    stillgraph("convert", tmp_path / "old.txtpb", tmp_path / "again.binpb")
    assert "index -1" in stillgraph("run", tmp_path / "again.binpb", code=3)
