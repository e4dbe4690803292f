"""`test` and `diff`."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli import (
    ENVIRONMENT,
    PROGRAM,
    ROOT,
    WITH_ASCEND_DOUBLE,
    WITH_CUDA_DOUBLE,
    assert_same,
    dtype_name,
    outcome,
    placeholder,
    stillgraph,
)

pytestmark = pytest.mark.usefixtures("in_a_new_folder")
BUCKETS = [ROOT / "examples/buckets.txtpb", "-i", "x=[[0,102,255]]"]


def compare(actual, expected, flags=""):
    graph = placeholder("x", dtype_name(actual.dtype), actual.ndim) + "fetch: 'x'"
    Path("g.txtpb").write_text(graph)
    np.save("x.npy", actual)
    np.save("y.npy", expected)
    arguments = f"test g.txtpb -i x=x.npy --expect y.npy --json {flags}"
    code, report, _ = outcome(*arguments.split())
    report = json.loads(report)
    assert code == (0 if report["ok"] else 1)
    return report["compared"][0]


def test_the_count_and_the_worst_are_numpys():
    rng = np.random.default_rng(5)
    expected = rng.normal(size=(30, 40)).astype("f4")
    actual = (expected + rng.normal(size=expected.shape) * 1e-3).astype("f4")
    past = np.abs(actual.astype("f8") - expected) / (1e-4 + 1e-3 * np.abs(expected.astype("f8")))
    result = compare(actual, expected, "--rtol 1e-3 --atol 1e-4")
    at = np.unravel_index(past.argmax(), past.shape)
    assert result["mismatches"] == (past > 1).sum() > 100
    assert result["worst"]["at"] == list(at)
    assert np.float32(result["worst"]["actual"]) == actual[at]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_ulps_count_steps_across_zero(dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    one = np.array(1, dtype)
    expected = np.array([tiny, 1, 0.0], dtype)
    actual = np.array([-2 * tiny, np.nextafter(one, 2 * one), -0.0], dtype)
    assert [compare(actual, expected, f"--ulp {n}")["mismatches"] for n in range(4)] == [2, 1, 1, 0]
    assert compare(actual, expected, "--ulp 0")["worst"]["ulp"] == 3


def test_no_tolerance_excuses_a_nan_or_an_infinity():
    values = [np.nan, np.inf, -np.inf, np.finfo("f4").max]
    actual, expected = np.float32(np.meshgrid(values, values))
    result = compare(actual, expected, "--rtol 1e300 --atol 1e300 --ulp 9999999999")
    assert result["mismatches"] == 12
    result = compare(np.float32([9e9, np.nan]), np.float32([1, 1]))
    assert result["worst"] == {"at": [1], "actual": "nan", "expected": 1.0}


@pytest.mark.parametrize(
    ("actual", "expected", "flags", "ok"),
    [
        (np.float32([1.000005]), np.float32([1]), "", True),
        (np.float32([1.00002]), np.float32([1]), "", False),
        (np.float32([1.000005]), np.float32([1]), "--atol 1e-9", False),
        (np.float32([0.1]), np.float64([0.1]), "--ulp 0", True),
        (np.float32([np.inf]), np.float64([1e300]), "", False),
        (np.uint8([255]), np.int64([255]), "", True),
        (np.uint8([255]), np.int64([300]), "", False),
        (np.uint8([2]), np.float64([2.5]), "", False),
        (np.uint64([2**64 - 1]), np.uint64([2**64 - 2]), "--rtol 1 --ulp 5", False),
        (np.uint8([4]), np.uint8([5]), "--atol 1", True),
        (np.bool([True]), np.bool([False]), "--atol 1", False),
        (np.float32([1]), np.float16([1]), "", False),
        (np.float32([1]), np.float32([[1]]), "", False),
        (np.zeros((0, 2)), np.zeros((0, 3)), "", False),
    ],
)
def test_what_matches(actual, expected, flags, ok):
    assert compare(actual, expected, flags)["ok"] == ok


def test_the_report():
    np.savez("want.npz", bin=[[0, 2, 9]], unit=[[0, 0.4, 1]])
    assert outcome("test", *BUCKETS, "--expect", "want.npz") == (
        1,
        "FAIL bin: 2 of 3 elements differ; the worst, at [0,2], is 3 where 9 is expected"
        " (off by 6)\nok   unit: f32[1,3]\n--   total: not compared\n",
        "1 of 2 values failed\n",
    )
    only = stillgraph("test", *BUCKETS, "--expect", "want.npz", "-f", "unit")
    assert only == "ok   unit: f32[1,3]\n"


def test_expected_values_in_a_table():
    Path("want.csv").write_text("note,a,b,c\nfine,0,1,3\n")
    flags = ["--expect", "bin=want.csv", "--columns", "bin=a,b,c", "--expect", "total=1.4"]
    assert stillgraph("test", *BUCKETS, *flags) == "ok   bin: i64[1,3]\nok   total: f32[]\n"


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("", 2, "--expect is required"),
        ("--expect empty.npz", 1, "nothing was compared"),
        ("--expect feeds.npz", 1, "nothing was compared"),
        ("--expect unnamed.npz", 3, 'unknown value "arr_0"'),
        ("--expect totl=1", 3, 'did you mean "total"?'),
        ("--expect total=1 -f bin", 3, 'no value for "bin"'),
        ("--expect total=1.4 --expect total=2", 3, "expected twice"),
        ("--expect 1.4", 2, "--expect NAME=1.4"),
        ("--expect total=1.4 --rtol nan", 2, "--rtol takes a number"),
        ("--expect total=1.4 --device cuda:99", 4, "unavailable"),
    ],
)
def test_nothing_passes_by_default(flags, code, words):
    np.savez("empty.npz")
    np.savez("feeds.npz", x=[[0, 102, 255]])
    np.savez("unnamed.npz", [1])
    assert words in stillgraph("test", *BUCKETS, *flags.split(), code=code)


LAYER = """placeholder { name: "x" dtype: F32 dim { symbol: "rows" } dim { size: 8 } }
constant { name: "two" scalar { i: 2 } }
node { op: "Multiply" input: ["x", "two"] output: "doubled" }
node { op: "Transpose" input: "x" output: "turned" }
node { op: "MatMul" input: ["doubled", "turned"] output: "product" }
node { op: "Abs" input: "product" output: "size" }
fetch: "size"
"""
# An f32 product that is computed in f16 is a true difference between two devices.
IN_F16 = ["g.txtpb", "--devices", "cpu,ascend", "--f32-matmul-in-f16", "--dim", "rows=4"]
ON_310P = {**WITH_ASCEND_DOUBLE, "STILLGRAPH_DOUBLE_SOC": "Ascend310P3"}


@pytest.mark.parametrize(
    ("devices", "environment"),
    [
        ("reference,cpu", ENVIRONMENT),
        ("cpu,cuda:0", WITH_CUDA_DOUBLE),
        ("ascend,reference", WITH_ASCEND_DOUBLE),
    ],
    ids=["cpu", "cuda_double", "ascend_double"],
)
def test_devices_that_agree(devices, environment):
    Path("g.txtpb").write_text(LAYER)
    flags = ["--devices", devices, "--dim", "rows=4", "--json"]
    report = json.loads(stillgraph("diff", "g.txtpb", *flags, env=environment))
    assert report == {"ok": True, "devices": devices.split(","), "nodes": 4}


def test_the_first_node_that_parts_is_saved_as_a_case_that_fails():
    Path("g.txtpb").write_text(LAYER)
    x = np.random.default_rng(1).random((4, 8), "f4")
    np.save("x.npy", x)
    flags = ["-i", "x=x.npy", "--save-case", "it's a/case", "--json"]
    code, report, error = outcome("diff", *IN_F16, *flags, env=ON_310P)
    assert (code, error) == (1, 'cpu and ascend part at "product"\n')
    first = json.loads(report)["first"]
    assert (first["op"], first["place"], first["cause"]) == ("MatMul", "g.txtpb:5:1", "node")

    assert Path("it's a/case/graph.txtpb").read_text().count("node {") == 1
    assert_same(np.load("it's a/case/inputs.npz")["doubled"], 2 * x)
    np.testing.assert_allclose(np.load("it's a/case/expected.npz")["product"], 2 * x @ x.T, 1e-6)
    environment = {**ON_310P, "PATH": str(PROGRAM.parent)}
    command = json.loads(report)["command"]
    for device, code in [("ascend --f32-matmul-in-f16", 1), ("cpu", 0)]:
        line = command.replace("ascend --f32-matmul-in-f16", device)
        assert subprocess.call(line, shell=True, env=environment) == code
    assert "agree at 4 nodes" in stillgraph("diff", *IN_F16, "--rtol", 0.01, env=ON_310P)


def test_a_node_that_only_magnifies_a_difference_is_told_apart():
    floor = "node { op: 'BitwiseAnd' input: ['whole', 'two'] output: 'bit' }"
    Path("g.txtpb").write_text(
        LAYER + "constant { name: 'k' scalar { f: 1e6 } }"
        "node { op: 'Multiply' input: ['size', 'k'] output: 'large' }"
        "node { op: 'Cast' input: 'large' output: 'whole' attr { name: 'dtype' dtype: I32 } }"
        + floor
    )
    code, text, _ = outcome("diff", *IN_F16, "-f", "bit", "--rtol", 0.01, env=ON_310P)
    assert code == 1
    assert "Cast: whole on ascend: " in text
    assert "Alone on the same inputs the node agrees" in text


@pytest.mark.parametrize(
    ("devices", "code", "words"),
    [("cpu", 2, "takes two"), ("cuda:99,gpu", 2, '"gpu"'), ("cpu,cuda:99", 4, "unavailable")],
)
def test_wrong_devices(devices, code, words):
    assert words in stillgraph("diff", *BUCKETS, "--devices", devices, code=code)


@pytest.mark.parametrize("literal", ["[1,2]", "[[11]]", "[[1],[2]]", "[]"])
def test_a_word_in_brackets_arrives_as_it_is(literal):
    x = np.array(json.loads(literal), "f4")
    Path("[[gg]]").write_text(placeholder("x", "F32", x.ndim) + "fetch: 'x'")
    np.save("x.npy", x)
    for expect in ["--expect", literal], [f"--expect={literal}"]:
        assert stillgraph("test", "[[gg]]", "-i", "x=x.npy", *expect).startswith("ok   x")


def test_feeds_and_constants_are_no_results():
    np.savez("given.npz", x=np.float32([[0, 102, 255]]), edges=np.float32([0.25, 0.5, 0.75]))
    code, _, error = outcome("test", *BUCKETS, "--expect", "given.npz")
    assert (code, error.split(":")[0]) == (1, "nothing was compared")
    edges = ["test", *BUCKETS, "--expect", "edges=[0.25,0.5,0.75]"]
    assert "no result but a feed or a constant" in stillgraph(*edges, code=2)
    assert stillgraph(*edges, "-f", "edges").startswith("ok   edges")


def test_advice_for_an_expected_table_works():
    Path("g.txtpb").write_text(placeholder("x", "F32", 2) + "fetch: 'x'")
    Path("x.csv").write_text("0,1\n7,8\n")
    command = ["test", "g.txtpb", "-i", "x=[[7,8]]", "--expect", "x=x.csv"]
    assert "pass --header 'x=yes'" in stillgraph(*command, code=3)
    stillgraph(*command, "--header", "x=yes")


def test_a_saved_case_replaces_nothing():
    Path("inputs.npz").write_text("mine")
    assert "replace ./inputs.npz" in stillgraph("diff", *BUCKETS, "--save-case", ".", code=2)


def test_diff_names_a_loop_at_which_devices_part():
    Path("loop.txtpb").write_text("""
        placeholder { name: "x" dtype: F32 dim { size: 9 } dim { size: 500 } }
        node { op: "Loop" input: ["", "", "x"] output: "y" body { parameter: ["i", "row"]
          node { op: "Sin" input: "row" output: "sines" }
          node { op: "Tanh" input: "sines" output: "curve" } result: "curve" } }
        fetch: "y"
    """)
    first = json.loads(outcome("diff", "loop.txtpb", "--ulp", "0", "--json")[1])["first"]
    assert (first["name"], first["op"], first["cause"]) == ("y", "Loop", "loop")
