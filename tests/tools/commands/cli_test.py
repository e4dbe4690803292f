"""The commands, their flags, their messages and their exit codes."""

import json
import re
import resource
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli import ENVIRONMENT, PROGRAM, ROOT, assert_same, on_terminal, placeholder, stillgraph

GRAPH = """
placeholder { name: "x" dtype: F32 dim { symbol: "rows" } dim { size: 2 } }
placeholder { name: "scale" dtype: F32 default { dtype: F32 floats: 2 } }
node { op: "Multiply" input: ["x", "scale"] output: "scaled" }
node { op: "Sum" input: "scaled" output: "total" }
fetch: ["scaled", "total"]
"""


@pytest.fixture(autouse=True)
def folder(in_a_new_folder):
    Path("g.txtpb").write_text(GRAPH)


def echo(dtype, rank, value, *flags, code=0):
    Path("echo.txtpb").write_text(placeholder("x", dtype, rank) + "fetch: 'x'")
    return stillgraph("run", "echo.txtpb", "-i", f"x={value}", *flags, code=code)


def test_prints_fetches():
    printed = stillgraph("run", "-i", "x=[[1, 0.1]]", "g.txtpb", "--threads", 2)
    assert printed == "scaled: f32[1,2] [[2.0, 0.2]]\ntotal: f32[] 2.2\n"
    printed = stillgraph("run", "g.txtpb", "-i", "x=[]", "-f", "x", "-f", "total", "-f", "x")
    assert printed == "x: f32[0,2] []\ntotal: f32[] 0.0\n"


def test_json_is_strict_and_keeps_names_as_text():
    name = 'a:0/b.c=" \\é'
    quoted = json.dumps(name, ensure_ascii=False)
    Path("odd.txtpb").write_text(GRAPH.replace('"x"', quoted))
    arguments = ["run", "odd.txtpb", "-i", f"{name}=[[-inf, 1e-7], [nan, 3]]", "-f", name]
    values = [["-inf", 1e-7], ["nan", 3]]
    printed = json.loads(stillgraph(*arguments, "--json"), parse_constant=pytest.fail)
    assert printed == {name: {"dtype": "f32", "shape": [2, 2], "values": values}}
    stillgraph(*arguments, "-o", "out.npz")
    assert list(np.load("out.npz")) == [name]


def test_npz_in_and_out():
    np.savez("in.npz", x=np.float32([[1, 2]]), scale=np.float32(5))
    assert stillgraph("run", "g.txtpb", "--inputs", "in.npz", "-i", "scale=3", "-o", "a.npz") == ""
    assert_same(np.load("a.npz")["scaled"], np.float32([[3, 6]]))
    assert_same(np.load("a.npz")["total"], np.float32(9))


@pytest.mark.parametrize(
    ("dtype", "rank", "literal", "printed"),
    [
        ("I64", 0, "9007199254740993", "i64[] 9007199254740993"),
        ("U64", 1, " [ 18446744073709551615 , +1e3 , ] ", "u64[2] [18446744073709551615, 1000]"),
        ("BOOL", 1, "[true, False, 1]", "bool[3] [true, false, true]"),
        # Just above a tie in f32, but on it if it is first rounded to f64.
        ("F32", 0, "16777217.0000000001", "f32[] 16777218.0"),
        ("BF16", 1, "[-.5, Infinity]", "bf16[2] [-0.5, inf]"),
        ("I8", 2, "[[], []]", "i8[2,0] []"),
    ],
)
def test_literals(dtype, rank, literal, printed):
    assert echo(dtype, rank, literal) == f"x: {printed}\n"


@pytest.mark.parametrize(
    ("dtype", "literal", "words"),
    [
        ("U8", "[256]", "256 does not fit u8"),
        ("I32", "[1.5]", "1.5 does not fit i32"),
        ("I64", "[nan]", "nan does not fit i64"),
        ("F32", "[1e39]", "1e39 does not fit f32"),
        ("F16", "[1e5]", "1e5 does not fit f16"),
        ("BOOL", "[2]", "2 does not fit bool"),
        ("F32", "[[1], [2, 3]]", "not all of one length and depth"),
        ("F32", "[1, [2]]", "not all of one length and depth"),
        ("F32", "[[], 2]", "not all of one length and depth"),
        ("F32", "[1 2]", 'expected "," or "]" at "2]"'),
        ("F32", "[1, two]", 'expected a number or a list at "two]"'),
        ("F32", "[1", 'expected "," or "]" at the end'),
        ("F32", "[" * 99, "nested more than 32 deep"),
        ("F32", "3", "expected f32[x0], got f32[]"),
        ("F32", "absent.npy", "absent.npy: cannot open: No such file or directory"),
    ],
)
def test_bad_values(dtype, literal, words):
    assert words in echo(dtype, 1, literal, code=3)


def test_a_file_may_be_named_like_a_number():
    with open("3", "wb") as file:
        np.save(file, np.int32(8))
    assert echo("I32", 0, "3") == "x: i32[] 3\n"
    assert echo("I32", 0, "./3") == "x: i32[] 8\n"


def test_numpys_default_dtypes_convert_if_every_value_survives():
    np.save("exact.npy", [0.5, np.nan])
    np.save("tenth.npy", [0.1])
    np.save("negative.npy", [-1])
    np.save("bytes.npy", np.uint8([1]))
    assert echo("F32", 1, "exact.npy") == "x: f32[2] [0.5, nan]\n"
    assert echo("I32", 1, "negative.npy") == "x: i32[1] [-1]\n"
    assert "0.1 would change as f32; a placeholder of f64" in echo("F32", 1, "tenth.npy", code=3)
    assert "got u8[1]; a placeholder of u8 would keep" in echo("I8", 1, "bytes.npy", code=3)
    assert "value -1 would change as u64" in echo("U64", 1, "negative.npy", code=3)
    assert "got u8[1]; pass --cast" in echo("F32", 1, "bytes.npy", code=3)
    assert echo("F32", 1, "tenth.npy", "--cast") == "x: f32[1] [0.1]\n"


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("", 2, "run"),
        ("rnu g.txtpb", 2, 'unknown command "rnu"; did you mean "run"?'),
        ("run", 2, "GRAPH is required"),
        ("run g.txtpb --nope", 2, "--nope"),
        ("run g.txtpb -i x", 2, "-i takes NAME=FILE or NAME=LITERAL"),
        ("run g.txtpb --threads 0", 2, "--threads"),
        ("run g.txtpb --device gpu", 2, 'unknown device "gpu"'),
        ("run g.txtpb -o y.xls", 2, "-o writes .npz, "),
        ("run g.txtpb -o y.npy", 2, "such a file holds one tensor, not 2"),
        ("run g.txtpb", 3, 'missing feed "x": expected f32[rows,2]'),
        ("run g.txtpb -i scael=1", 3, 'unknown feed "scael"; did you mean "scale"?'),
        ("run g.txtpb -i x=[] -f totl", 3, 'unknown fetch "totl"; did you mean "total"?'),
        ("run g.txtpb -i x=[] -i x=[]", 2, '-i gives "x" twice'),
        ("run g.txtpb --inputs g.txtpb", 3, "g.txtpb: not an npz, safetensors or JSON file"),
        ("run g.txtpb -i x=[] -o nowhere/y.npz", 3, "nowhere/y.npz: cannot write"),
        ("show absent.txtpb", 3, "absent.txtpb: cannot open"),
        ("run g.txtpb --device cuda:99", 4, "cuda:99 is unavailable"),
        ("run g.txtpb --device ascend:99", 4, "ascend:99 is unavailable"),
        ("opps", 2, 'did you mean "ops"?'),
    ],
)
def test_exit_codes(arguments, code, words):
    assert words in stillgraph(*arguments.split(), code=code)


def test_every_command_has_help_with_examples_that_parse():
    commands = stillgraph("completion", "bash", "--line", "stillgraph ").split()
    assert len(commands) == 12
    assert all(f"\n  {command} " in stillgraph("--help") for command in commands)
    for command in commands:
        text = stillgraph(command, "--help")
        assert "Exit codes" in text
        assert ("--json" in text) == (command != "completion")
        examples = re.findall(rf"^  stillgraph ({command}\b[^>|\n]*)", text, re.M)
        assert examples
        for example in examples:
            done = subprocess.run([PROGRAM, *shlex.split(example)], capture_output=True)
            assert done.returncode in (0, 3, 4), done.stderr


def test_check_lists_every_error():
    assert stillgraph("check", "g.txtpb") == "g.txtpb: ok, 2 nodes\n"
    assert json.loads(stillgraph("check", "g.txtpb", "--json")) == {"ok": True, "errors": []}
    Path("bad.txtpb").write_text(GRAPH.replace("Sum", "Summ").replace("F32 floats", "I8 ints"))
    with open("report.json", "w") as report:
        errors = stillgraph("check", "bad.txtpb", "--json", code=3, stdout=report).splitlines()
    assert errors == [
        'bad.txtpb:3:1: placeholder "scale": default: expected f32[], got i8[]',
        '    3 | placeholder { name: "scale" dtype: F32 default { dtype: I8 ints: 2 } }',
        "      | ^~~~~~~~~~~",
        'bad.txtpb:5:12: unknown op "Summ"; did you mean "Sum"?',
        '    5 | node { op: "Summ" input: "scaled" output: "total" }',
        "      |            ^~~~~~",
    ]
    assert json.loads(Path("report.json").read_text()) == {"ok": False, "errors": errors[::3]}


@pytest.mark.parametrize(
    "text",
    [
        "\ufefffetch: 'oops'",
        "# A comment.\r\n\tfetch:\t'oops'\r\n",
        "constant { name: 'größe' scalar { i: 1 } } fetch: 'oops'",
        "constant { name: 'c' tensor { dtype: U8 shape: 900 ints: [" + "1, " * 899 + "1] } }"
        "fetch: 'oops' # " + "x" * 900,
    ],
    ids=["mark", "tabs", "wide", "long"],
)
def test_the_caret_is_under_the_mistake(text):
    Path("bad.txtpb").write_bytes(text.encode())
    for path, options in [("bad.txtpb", {}), ("-", {"input": text.encode()})]:
        _, line, caret = stillgraph("check", path, code=3, **options).splitlines()
        assert line[caret.index("^") : len(caret)] == "'oops'"
        assert len(line) < 130


def test_colour_is_only_for_a_terminal():
    Path("bad.txtpb").write_text("fetch: 'y'")
    assert "\x1b[1;31m^~~\x1b[0m" in on_terminal("check", "bad.txtpb")
    assert "\x1b[1;32mok" in on_terminal("check", "g.txtpb")
    assert "\x1b" not in on_terminal("check", "bad.txtpb", NO_COLOR="1")
    assert "\x1b" not in on_terminal("check", "bad.txtpb", TERM="dumb")
    assert "\x1b" not in on_terminal("run", "g.txtpb", "-i", "x=[]", "--json")
    assert "\x1b" not in stillgraph("check", "bad.txtpb", code=3)


def test_show_plan():
    plan = json.loads(stillgraph("show", "g.txtpb", "--plan", "--json", "-f", "scaled"))
    step = {"kind": "pass", "shape": "[rows,2]", "work": ["multiply"], "op": "Multiply"}
    assert plan["steps"] == [{**step, "reads": ["x"], "writes": ["scaled"], "node": "scaled"}]
    assert plan["bytes"] == {"between_steps": "0", "fetches": "8*rows", "peak": None}
    sized = stillgraph("show", "g.txtpb", "--plan", "-f", "scaled", "--dim", "rows=100000000")
    assert 8e8 < int(sized.split()[-1]) < 8.5e8
    assert "SYMBOL=NUMBER" in stillgraph("show", "g.txtpb", "--plan", "--dim", "rows", code=2)
    assert '"rows"?' in stillgraph("show", "g.txtpb", "--plan", "--dim", "row=1", code=3)


def test_show_plan_takes_the_feeds_that_decide_a_shape():
    nodes = """node { op: "Reshape" input: ["x", "sizes"] output: "matrix" }
        node { op: "Exp" input: "matrix" output: "y" } fetch: "y" """
    feeds = placeholder("x", "F32", 1) + 'placeholder { name: "sizes" dtype: I64 dim { size: 2 } }'
    Path("fed.txtpb").write_text(feeds + nodes)
    given = ["-i", "x=[1,2,3,4,5,6]", "-i", "sizes=[2,3]"]
    plan = json.loads(stillgraph("show", "fed.txtpb", "--plan", "--json", *given))
    assert [step["shape"] for step in plan["steps"] if "exp" in step["work"]] == ["[2,3]"]
    assert "--plan" in stillgraph("show", "fed.txtpb", *given, code=2)


def test_the_plan_of_a_loop_is_in_the_order_of_a_run():
    plan = json.loads(stillgraph("show", ROOT / "examples/collatz.txtpb", "--plan", "--json"))
    written = [name for step in plan["steps"] for name in step.get("writes", [])]
    assert written == ["begins", "half", "is_even", "raised", "goes_on", "next", "path"]
    assert plan["bytes"]["peak"] is None


def test_show():
    assert "  scaled: f32[rows,2] = Multiply(x, scale)\n" in stillgraph("show", "g.txtpb")
    shown = json.loads(stillgraph("show", "g.txtpb", "--json"))
    assert [feed["has_default"] for feed in shown["feeds"]] == [False, True]
    assert shown["fetches"][0] == {"name": "scaled", "dtype": "f32", "shape": ["rows", 2]}
    shown = json.loads(stillgraph("show", ROOT / "examples/buckets.txtpb", "--json"))
    assert shown["constants"][1] == {"name": "full", "scalar": "255"}
    assert [node["attrs"] for node in shown["nodes"]] == [{}, {"right": True}, {"axes": [0, 1]}]


@pytest.mark.parametrize("output", ["y.npy", "y.npz"])
def test_a_failed_write_leaves_the_old_file_and_no_other(output):
    np.save("x.npy", np.zeros((100000, 2), "f4"))
    Path(output).write_text("precious")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    arguments = ["run", "g.txtpb", "-i", "x=x.npy", "-f", "scaled", "-o", output]
    assert "File too large" in stillgraph(*arguments, code=3, preexec_fn=limit_file_size)
    assert Path(output).read_text() == "precious"
    assert {path.name for path in Path().iterdir()} == {"g.txtpb", "x.npy", output}


def test_an_output_keeps_its_link_and_its_mode():
    Path("real.npz").touch(mode=0o600)
    Path("link.npz").symlink_to("real.npz")
    stillgraph("run", "g.txtpb", "-i", "x=[]", "-o", "link.npz")
    assert list(np.load("real.npz")) == ["scaled", "total"]
    assert Path("real.npz").stat().st_mode & 0o777 == 0o600


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        assert "cannot write" in stillgraph("show", "g.txtpb", code=3, stdout=full)


def test_paths_are_relative_to_where_bazel_run_was_typed(tmp_path):
    environment = {**ENVIRONMENT, "BUILD_WORKING_DIRECTORY": str(tmp_path)}
    stillgraph("run", "g.txtpb", "-i", "x=[]", "-o", "y.npz", cwd=ROOT, env=environment)
    assert (tmp_path / "y.npz").exists()
    # A script that was started so, and has gone elsewhere, means paths from there.
    stillgraph("check", "g.txtpb", env={**ENVIRONMENT, "BUILD_WORKING_DIRECTORY": "/"})
