"""The flags that every command has for loading a graph, and feeds for any named value."""

import json
import shutil
from pathlib import Path

import onnx
import pytest
from cli import ROOT, stillgraph

OWN = ROOT / "examples/own_ops/own_ops.txtpb"
OPS = ["--ops", ROOT / "examples/libown_ops.so"]
BUCKETS = ROOT / "examples/buckets.txtpb"

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def test_every_command_takes_a_library_of_ops():
    assert "or its library with --ops" in stillgraph("check", OWN, code=3)
    assert "ok, 3 nodes" in stillgraph("check", OWN, *OPS)
    assert (
        stillgraph("run", OWN, *OPS, "-i", "ids=[1,1,3]", "-f", "weights")
        == "weights: f32[2] [0.5, 0.75]\n"
    )
    stillgraph("test", OWN, *OPS, "-i", "ids=[2,2]", "--expect", "kept=[2]")
    assert "  acme.Dedupe [n]; reads ids; writes kept\n" in stillgraph("show", OWN, *OPS, "--plan")
    assert ". kernel [n]" in stillgraph("show", OWN, *OPS, "--dot")
    assert "agree at 3 nodes" in stillgraph("diff", OWN, *OPS, "--dim", "n=9")
    report = json.loads(
        stillgraph("bench", OWN, *OPS, "--dim", "n=9", "--seconds", 0, "--profile", "--json")
    )
    assert {each["op"] for each in report["ops"]} == {"acme.Dedupe", "Cast", "acme.Softsign"}
    stillgraph("convert", OWN, "a.binpb", *OPS)
    stillgraph("quantize", "a.binpb", "-o", "b.binpb", *OPS)
    Path("sum.txtpb").write_text("""placeholder { name: "weights" dtype: F32 dim { symbol: "m" } }
        node { op: "Sum" input: "weights" output: "total" } fetch: "total" """)
    stillgraph("compose", "b.binpb", "sum.txtpb", "-o", "c.binpb", *OPS)
    assert stillgraph("run", "c.binpb", *OPS, "-i", "ids=[1,1,3]") == "total: f32[] 1.25\n"


@pytest.mark.parametrize(("device", "vendor"), [("cuda", "CUDA"), ("ascend", "Ascend")])
def test_check_names_each_op_that_has_no_kernel_for_the_device(device, vendor):
    errors = stillgraph("check", OWN, *OPS, "--device", device, code=3)
    assert errors.count(f"has no kernel for {vendor}") == 2


def test_a_library_is_only_ever_the_file_that_was_named():
    shutil.copy(OPS[1], "mine.so")
    assert "ok" in stillgraph("check", OWN, "--ops", "mine.so")
    assert "libm.so.6: No such file" in stillgraph("check", OWN, "--ops", "libm.so.6", code=3)
    assert "cannot load " in stillgraph("check", OWN, "--ops", OWN, code=3)
    other = ROOT / "tests/fakes/cuda/libcuda_double.so"
    assert "does not define stillgraph_ops" in stillgraph("check", OWN, "--ops", other, code=3)
    assert "two ops are named" in stillgraph("check", OWN, *OPS, *OPS, code=3)


def test_dim_gives_a_symbol_its_size_in_every_command():
    two, feed = ["--dim", "rows=2"], ["-i", "x=[[0,0,255]]"]
    assert "x: f32[2,3]" in stillgraph("show", BUCKETS, *two)
    assert "x: f32[2,3]" in stillgraph("bench", BUCKETS, *two, "--seconds", 0)
    for command in ("convert", BUCKETS), ("quantize", BUCKETS, "-o"):
        stillgraph(*command, "out.txtpb", *two)
        assert "bin: i64[2,3]" in stillgraph("show", "out.txtpb")
    stillgraph("compose", BUCKETS, BUCKETS, "--link", "unit=x", "-o", "both.txtpb", *two)
    assert "x: f32[2,3]" in stillgraph("show", "both.txtpb")
    assert "expected f32[2,3]" in stillgraph("run", BUCKETS, *two, *feed, code=3)
    stillgraph("test", BUCKETS, "--dim", "rows=1", *feed, "--expect", "total=1")
    for command in "check", "show", "run", "bench", "diff":
        error = stillgraph(command, BUCKETS, "--dim", "row=2", code=3)
        assert 'unknown symbol "row"; did you mean "rows"?' in error


def test_dim_also_serves_a_model_that_needs_the_number_to_be_imported():
    text = """<ir_version: 10, opset_import: ["": 21]>
        g (float[k] x) => (float[?] y) { s = Cast<to = 7>(x) y = ConstantOfShape(s) }"""
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    assert "must have a fixed length" in stillgraph("bench", "m.onnx", code=3)
    for command in ["run"], ["diff"], ["bench", "--seconds", 0], ["show", "--plan"]:
        stillgraph(*command, "m.onnx", "--dim", "k=1", "-i", "x=[2]")


def test_any_named_value_can_be_fed():
    assert (
        stillgraph("run", BUCKETS, "-i", "unit=[[0,0.5,1]]", "-f", "total") == "total: f32[] 1.5\n"
    )
    assert "x:" not in stillgraph("bench", BUCKETS, "-i", "unit=[[0,0.5,1]]", "--seconds", 0)
