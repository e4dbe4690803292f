"""`stillgraph show --dot`, read back without Graphviz, and `show` on a terminal."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cli import ENVIRONMENT, PROGRAM, ROOT, capped, placeholder, stillgraph

EXAMPLES = sorted(ROOT.glob("examples/*.txtpb"))
BUCKETS = ROOT / "examples/buckets.txtpb"

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def lines_of(label):
    """As Graphviz reads an HTML-like label: as XML, in whose text a backslash escapes."""
    text = "".join(ElementTree.fromstring(f"<p>{label.replace('<br/>', chr(10))}</p>").itertext())
    text = re.sub(r"\\(.)", lambda match: "\\" if match[1] == "\\" else "EXPANDED", text)
    return [line.strip() for line in text.split("\n")]


class Picture:
    def __init__(self, *arguments):
        first, *statements, last = stillgraph("show", *arguments, "--dot").split("\n")[:-1]
        assert (first, last) == ("digraph {", "}")
        self.labels, self.styles, self.boxes, self.edges = {}, {}, {}, []
        around = []
        for statement in map(str.strip, statements[3:]):
            if re.fullmatch(r"subgraph cluster_\d+ \{", statement):
                around.append(None)
            elif statement == "}":
                around.pop()
            elif edge := re.fullmatch(r"(\w+) -> (\w+)(?: \[label=<(.*)>\])?", statement):
                self.edges.append((edge[1], edge[2], lines_of(edge[3] or "")[-1]))
            else:
                name, label, style = re.fullmatch(r"(\w+) \[label=<(.*)>(.*)\]", statement).groups()
                if name == "graph":
                    (around[-1],) = lines_of(label)
                    continue
                assert name not in self.labels
                self.labels[name], self.styles[name] = lines_of(label), style
                self.boxes[name] = list(around)
        assert not around
        assert {end for edge in self.edges for end in edge[:2]} <= self.labels.keys()

    def find(self, title):
        (name,) = (name for name, lines in self.labels.items() if lines[0] == title)
        return name

    def titled_edges(self):
        return {(self.labels[a][0], self.labels[b][0], text) for a, b, text in self.edges}


def test_edges_have_types():
    assert Picture(BUCKETS).titled_edges() == {
        ("x", "Divide", "f32[rows,3]"),
        ("full", "Divide", ""),
        ("edges", "SearchSorted", "f32[3]"),
        ("Divide", "SearchSorted", "f32[rows,3]"),
        ("Divide", "Sum", "f32[rows,3]"),
        ("SearchSorted", "bin", "i64[rows,3]"),
        ("Sum", "total", "f32[]"),
    }


def test_kinds_of_box_differ():
    picture = Picture(BUCKETS)
    assert len({picture.styles[picture.find(t)] for t in ("x", "edges", "Divide", "bin")}) == 4
    assert "right=true" in picture.labels[picture.find("SearchSorted")]
    assert picture.labels[picture.find("full")] == ["full", "255"]


def test_fused_nodes_share_a_cluster():
    picture = Picture(ROOT / "examples/ranking.txtpb")
    for op in ("IsFinite", "Where", "Subtract", "Divide"):
        assert picture.boxes[picture.find(op)] == ["1. pass [10,rows]"]
    loop = "for each block of [rows]"
    assert picture.boxes[picture.find("Relu")] == [loop, "6. pass [rows,8]"]
    # A view, between two passes of the loop; and what is folded.
    assert picture.boxes[picture.find("Reshape")] == [loop]
    assert picture.boxes[picture.find("Arange")] == []
    assert "dashed" in picture.styles[picture.find("Arange")]
    assert picture.labels[picture.find("TopK")][-1] == "steps 9, 10"


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_every_node_is_drawn_and_clusters_are_steps(path):
    picture, shown = Picture(path), json.loads(stillgraph("show", path, "--json"))
    for index, node in enumerate(shown["nodes"]):
        assert picture.labels[f"n{index}"][0] == node["op"]
    inputs = sum(name != "" for node in shown["nodes"] for name in node["inputs"])
    assert len(picture.edges) == inputs + len(shown["fetches"])
    plan = json.loads(stillgraph("show", path, "--plan", "--json"))["steps"]
    passes = [p for step in plan for p in step.get("steps", [step]) if "shape" in p]
    titles = {f"{i}. {p['kind']} {p['shape']}" for i, p in enumerate(passes, 1)}
    drawn = {box for boxes in picture.boxes.values() for box in boxes if box[0].isdigit()}
    assert drawn and drawn <= titles


def test_fetches_prune():
    assert Picture(BUCKETS, "-f", "unit", "-f", "unit").titled_edges() == {
        ("x", "Divide", "f32[rows,3]"),
        ("full", "Divide", ""),
        ("Divide", "unit", "f32[rows,3]"),
    }
    assert Picture(BUCKETS, "-f", "edges").titled_edges() == {("edges", "edges", "f32[3]")}


def test_graphs_without_fetches():
    Path("g.txtpb").write_text(placeholder("x", "F32", 1))
    assert list(Picture("g.txtpb").labels.values()) == [["x"]]
    Path("g.txtpb").write_text(placeholder("x", "F32", 1) + "node {op:'Abs' input:'x' output:'y'}")
    assert Picture("g.txtpb").boxes["n0"] == ["1. pass [x0]"]


@pytest.mark.parametrize(
    "name", ['a"b', "a\\", "\\N\\G\\n", "<b>x</b>", "&amp;&#65;", "größe 温度", '>] } x -> {"']
)
def test_names_stay_text(name):
    Path("g.txtpb").write_text(
        f"placeholder {{ name: {name!r} dtype: F32 dim {{ symbol: {name!r} }} }}"
        f"node {{ op: 'Abs' input: {name!r} output: {name + '2'!r} }} fetch: {name + '2'!r}"
    )
    picture = Picture("g.txtpb")
    type_ = f"f32[{name}]"
    assert picture.titled_edges() == {(name, "Abs", type_), ("Abs", name + "2", type_)}
    assert picture.boxes["n0"] == [f"1. pass [{name}]"]


def test_long_names_are_cut_between_characters():
    Path("g.txtpb").write_text(placeholder("温" * 9000, "F32", 0))
    ((label,),) = Picture("g.txtpb").labels.values()
    assert re.fullmatch("温{10,40}…", label)


def test_a_large_graph():
    count = 20_000
    nodes = (f"node {{ op: 'Sin' input: 'v{i}' output: 'v{i + 1}' }}\n" for i in range(count))
    Path("g.txtpb").write_text(placeholder("v0", "F32", 1) + "".join(nodes))
    assert stillgraph("show", "g.txtpb", "--dot", **capped()).count(" -> ") == count


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--dot", "--json"], 2, "--json"),
        (["--dot", "--plan"], 2, "--plan"),
        (["-f", "unit"], 2, "--plan or --dot"),
        (["--dot", "-f", "unti"], 3, 'unknown fetch "unti"'),
    ],
)
def test_errors(flags, code, words):
    assert words in stillgraph("show", BUCKETS, *flags, code=code)


@pytest.mark.parametrize(("flags", "heading"), [([], b"feeds"), (["--plan"], b"steps")])
def test_headings_are_bold_on_a_terminal(flags, heading):
    reader, terminal = pty.openpty()
    env = {**ENVIRONMENT, "TERM": "xterm", "NO_COLOR": ""}
    subprocess.run([PROGRAM, "show", BUCKETS, *flags], stdout=terminal, env=env, check=True)
    assert os.read(reader, 4096).startswith(b"\x1b[1m" + heading + b"\x1b[0m")
    os.close(reader)
    os.close(terminal)
