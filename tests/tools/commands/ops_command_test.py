"""`stillgraph ops`: its table, its descriptions and its flags."""

import json
import re

import pytest
from cli import placeholder, stillgraph

RUNNERS = ["cpu", "cuda", "910B", "A3", "310P"]
DTYPES = ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"]


def described(*arguments):
    return {op["name"]: op for op in json.loads(stillgraph("ops", "--json", *arguments))}


def table(*flags):
    lines = stillgraph("ops", *flags).split("\n\n")[0].splitlines()
    return {name: cells for name, *cells in (re.split(r"  +", line) for line in lines)}


def test_the_table_has_a_line_for_each_op():
    rows = table()
    assert list(rows) == ["op", *described()]
    assert rows["op"] == ["takes", *RUNNERS]
    assert rows["MatMul"] == ["not bool", "all", "all", "all", "all", "only ints"]
    assert rows["BitwiseAnd"][0] == "bool ints"


@pytest.mark.parametrize(
    ("flags", "columns"),
    [
        ("--device cpu", ["cpu"]),
        ("--device reference", ["reference"]),
        ("--device cuda:3", ["cuda"]),
        ("--device ascend", ["910B", "A3", "310P"]),
        ("--device ascend:1 --chip a3", ["A3"]),
        ("--chip 310P", ["310P"]),
        ("--chip Ascend310P3", ["310P"]),
    ],
)
def test_flags_choose_the_columns(flags, columns):
    assert table(*flags.split())["op"] == ["takes", *columns]
    assert list(described("Add", *flags.split())["Add"]["devices"]) == columns


def test_the_dtype_is_that_of_the_data():
    ops = described("Where", "Gather", "Arange", "OneHot")
    assert [op["dtypes"] for op in ops.values()] == [DTYPES, DTYPES, DTYPES, DTYPES[1:9]]


def test_every_dtype_runs_or_has_a_reason_that_stands_alone():
    for op in described().values():
        assert "](" not in op["summary"]
        for device in op["devices"].values():
            refused = {dtype for each in device["refusals"] for dtype in each["dtypes"]}
            assert device["dtypes"] == [dtype for dtype in op["dtypes"] if dtype not in refused]
            for each in device["refusals"]:
                assert not re.search(r"\.cc:|cannot run this|\(node |\[8", each["reason"])


@pytest.mark.parametrize("chip", ["910B", "310P"])
def test_the_table_agrees_with_check(chip, tmp_path):
    op = described("MatMul")["MatMul"]
    graph = tmp_path / "g.txtpb"
    for dtype in DTYPES:
        node = "node { op: 'MatMul' input: ['x', 'x'] output: 'y' }"
        graph.write_text(placeholder("x", dtype.upper(), 1) + node)
        code = 0 if dtype in op["devices"][chip]["dtypes"] else 3
        stillgraph("check", graph, "--device=ascend", "--chip", chip, code=code)


def test_descriptions():
    text = stillgraph("ops", "Pad", "Split")
    assert max(map(len, text.splitlines())) <= 80
    pad, split = (" ".join(each.split()) for each in text.split("\n\n"))
    assert pad.startswith("Pad gives With margins (docs/op-rules.md#pad) of value (0)")
    assert "inputs x, value? attributes before (required): sizes" in pad
    assert "mode: constant, edge, reflect, symmetric, wrap" in pad
    assert "outputs parts... takes any cpu all" in split
    assert split.endswith("310P not bf16 bf16: it has no bf16")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("Add Matmul", 'unknown op "Matmul"; did you mean "MatMul"?'),
        ("--device npu", 'unknown device "npu"'),
        ("--chip 310", 'unknown chip "310"'),
        ("--device cuda --chip 310P", "--chip is for --device ascend:N, not cuda"),
    ],
)
def test_wrong_usage(arguments, words):
    assert words in stillgraph("ops", *arguments.split(), code=2)
