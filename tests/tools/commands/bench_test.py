"""`stillgraph bench`: its figures, its made-up feeds, its profile and its trace."""

import json
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from cli import (
    ENVIRONMENT,
    PROGRAM,
    ROOT,
    WITH_ASCEND_DOUBLE,
    WITH_CUDA_DOUBLE,
    capped,
    placeholder,
    stillgraph,
)

RANKING = ROOT / "examples/ranking.txtpb"
X = placeholder("x", "F32", 2)
SIZES = ["--dim", "x0=1000", "--dim", "x1=50"]
X_BYTES = 1000 * 50 * 4

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def node(op, inputs, output="y", attrs=""):
    return f"node {{ op: '{op}' input: {inputs} output: '{output}' {attrs} }}\n"


def fixed(name, dtype, *sizes):
    dims = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    return f"placeholder {{ name: '{name}' dtype: {dtype} {dims} }}\n"


def graph(*parts):
    Path("g.txtpb").write_text("".join(parts) + "fetch: 'y'")
    return "g.txtpb"


def bench(*arguments, seconds=0, **options):
    return json.loads(stillgraph("bench", *arguments, "--seconds", seconds, "--json", **options))


def bench_with_note(*arguments):
    command = [PROGRAM, "bench", *arguments, "--seconds", "0", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def shapes(report):
    return {feed["name"]: feed["shape"] for feed in report["feeds"]}


def test_figures_agree_with_the_clock():
    start = time.monotonic()
    report = bench(RANKING, "--dim", "rows=100", "--threads", 3, seconds=0.2)
    elapsed_us = (time.monotonic() - start) * 1e6
    assert 0 < report["min_us"] <= report["p50_us"] <= report["p99_us"]
    assert report["min_us"] <= report["mean_us"]
    assert 0.2e6 / 4 < report["runs"] * report["mean_us"] < elapsed_us
    assert min(report["load_us"], report["compile_us"], report["first_run_us"]) > 0
    assert (report["device"], report["threads"]) == ("cpu", 3)
    table = {"name": "table", "dtype": "f32", "shape": [100, 10], "made_up": True}
    assert report["feeds"] == [table]
    assert "steps" not in report


def test_more_work_takes_longer():
    few, many = (bench(RANKING, "--dim", f"rows={rows}", seconds=0.05) for rows in (10, 100_000))
    assert many["min_us"] > 50 * few["min_us"]


def test_short_runs_are_timed_in_batches():
    report = bench(graph(fixed("x", "F32", 4), node("Add", ["x", "x"])), seconds=0.1)
    assert report["runs_per_sample"] > 1
    assert report["runs"] % report["runs_per_sample"] == 0


def test_no_seconds_still_time_one_run():
    report = bench(RANKING, "--dim", "rows=0")
    assert report["runs"] == 1
    assert report["min_us"] == report["p50_us"] == report["p99_us"]


def test_text():
    text = stillgraph("bench", RANKING, "--dim", "rows=5", "--seconds", 0, "--threads", 1)
    lines = text.splitlines()
    assert lines[:3] == ["feeds", "  table: f32[5,10], made up", "times on cpu, 1 thread"]
    labels = [line[:11].strip() for line in lines[3:]]
    assert labels == ["load", "compile", "first run", "min", "p50", "p99"]


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.txtpb")), ids=lambda path: path.stem)
def test_every_example_needs_no_flags(path):
    report, note = bench_with_note(path)
    assert report["min_us"] > 0
    assert note == "" or note.startswith("note: taking --dim ")


def test_sizes_come_from_feeds_then_dims_then_the_default():
    path = graph(
        placeholder("x", "F32", 1),
        "placeholder { name: 'w' dtype: F32 "
        "dim {symbol: 'a'} dim {symbol: 'b'} dim {symbol: 'x0'} }",
        "placeholder { name: 'k' dtype: F32 default { dtype: F32 floats: 2 } }",
        placeholder("unused", "F32", 1),
        node("Add", ["x", "w"], "sum"),
        node("Multiply", ["sum", "k"]),
    )
    report, note = bench_with_note(path, "-i", "x=[1,2,3]", "--dim", "a=7")
    assert shapes(report) == {"x": [3], "w": [7, 64, 3]}
    assert [feed["made_up"] for feed in report["feeds"]] == [False, True]
    assert note == "note: taking --dim b=64\n"
    assert shapes(bench(path, "-f", "unused", "--dim", "unused0=2")) == {"unused": [2]}


def test_the_default_size_shrinks_for_many_axes():
    report, _ = bench_with_note(graph(placeholder("x", "U8", 7), node("Abs", ["x"])))
    assert shapes(report) == {"x": [8] * 7}


@pytest.mark.parametrize(
    "parts",
    [
        [fixed("x", "F32", 3), fixed("i", "I64", 999), node("Gather", ["x", "i"])],
        [fixed("x", "F32", 1), fixed("i", "I8"), node("Gather", ["x", "i"])],
        [fixed("x", "F32", 999), fixed("i", "I8", 999), node("Gather", ["x", "i"])],
        [fixed("x", "I8", 9999), fixed("d", "I8", 9999), node("FloorDivide", ["x", "d"])],
        [fixed("i", "U16", 999), node("Bincount", ["i"], attrs="attr { name: 'count' i: 3 }")],
        [fixed("c", "BOOL", 9), fixed("x", "BF16", 9), node("Where", ["c", "x", "x"])],
        [fixed("t", "F16", 2, 9), fixed("x", "F16", 2, 5), node("SearchSorted", ["t", "x"])],
        [
            *(fixed("x", "F32", 2), fixed("i", "I32", 99), node("Multiply", ["i", "i"], "square")),
            node("Gather", ["x", "square"]),
        ],
    ],
)
def test_made_up_values_are_accepted(parts):
    assert bench(graph(*parts))["runs"] == 1


def test_a_refusal_says_what_was_made_up():
    path = graph(
        fixed("x", "I32", 4),
        fixed("d", "I32", 4),
        node("Subtract", ["d", "d"], "zero"),
        node("FloorDivide", ["x", "zero"]),
    )
    error = stillgraph("bench", path, "-i", "x=[1,2,3,4]", code=3)
    assert "FloorDivide" in error
    assert 'made up "d"; give real values with -i' in error
    given = ["-i", "x=[1,2,3,4]", "-i", "d=[1,2,3,4]"]
    assert "made up" not in stillgraph("bench", path, *given, code=3)


def test_a_size_of_one_broadcasts():
    path = graph(placeholder("a", "F32", 1), placeholder("b", "F32", 1), node("Add", ["a", "b"]))
    report = bench(path, "--dim", "a0=1", "--dim", "b0=100", "--profile")
    assert [step["bytes"] for step in report["steps"]] == [4 + 400 + 400]


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--dim", "row=1"], 3, 'unknown symbol "row"; did you mean "rows"?'),
        (["--dim", "rows"], 2, "SYMBOL=NUMBER"),
        (["--dim", "rows=-1"], 3, "negative"),
        (["--dim", "rows=1", "--dim", "rows=2"], 3, "twice"),
        (["--dim", "rows=2", "-i", f"table={[[0] * 10]}"], 2, '"table" is f32[1,10]'),
        (["--dim", f"rows={10**12}"], 3, 'feed "table"'),
        (["--dim", f"rows={2**62}"], 3, 'feed "table"'),
        (["-f", "score"], 3, 'did you mean "scores"?'),
        (["--seconds", "-1"], 2, "--seconds"),
        (["--trace", "nowhere/trace.json"], 3, "nowhere/trace.json"),
    ],
)
def test_errors(flags, code, words):
    assert words in stillgraph("bench", RANKING, *flags, code=code, **capped())


def without_figures(steps):
    figures = {"us", "share", "bytes", "gb_per_s"}
    return [
        {k: without_figures(v) if k == "steps" else v for k, v in step.items() if k not in figures}
        for step in steps
    ]


@pytest.mark.parametrize(
    ("example", "dims"),
    [("ranking", ["rows=20000"]), ("inspection", ["height=300", "width=200"])],
)
def test_the_profile_has_the_steps_of_the_plan(example, dims):
    path = ROOT / f"examples/{example}.txtpb"
    plan = json.loads(stillgraph("show", path, "--plan", "--json"))["steps"]
    steps = bench(path, *(f"--dim={dim}" for dim in dims), "--profile", seconds=0.02)["steps"]
    assert without_figures(steps) == [step for step in plan if step["kind"] != "measure"]
    assert sum(step["share"] for step in steps) == pytest.approx(1)
    for step in steps:
        if step["gb_per_s"] is not None:
            assert step["gb_per_s"] == pytest.approx(step["bytes"] / step["us"] / 1000)
        if step["kind"] == "rows":
            assert all(inner["us"] > 0 for inner in step["steps"])
            assert sum(inner["share"] for inner in step["steps"]) == pytest.approx(step["share"])


def test_the_profile_finds_the_slow_step():
    path = graph(X, placeholder("v", "F32", 1), node("Sort", ["x"]), node("Abs", ["v"], "z"))
    flags = [*SIZES, "--dim", "v0=4", "-f", "y", "-f", "z", "--profile"]
    steps = bench(path, *flags, seconds=0.05)["steps"]
    (small,) = (step for step in steps if step.get("writes") == ["z"])
    assert small["share"] < 0.05


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([node("Exp", ["x"])], 2 * X_BYTES),
        ([node("Multiply", ["x", "x"])], 2 * X_BYTES),
        ([node("Max", ["x"])], X_BYTES + 4),
        ([fixed("b", "F32", 1), node("Add", ["x", "b"])], 2 * X_BYTES + 4),
        ([node("Softmax", ["x"])], 2 * X_BYTES),
        ([fixed("w", "F32", 50, 8), node("MatMul", ["x", "w"])], X_BYTES + 4 * (50 + 1000) * 8),
        # Three rows in and out, and their indices, which are also read for a check.
        ([fixed("t", "F32", 99, 50), fixed("i", "I32", 3), node("Gather", ["t", "i"])], 2 * 612),
    ],
)
def test_bytes(parts, expected):
    steps = bench(graph(X, *parts), *SIZES, "--profile")["steps"]
    assert sum(step["bytes"] for step in steps) == expected


@pytest.mark.parametrize(
    ("device", "env", "kind"),
    [
        ("reference", ENVIRONMENT, "add"),
        ("cuda:0", WITH_CUDA_DOUBLE, "pass"),
        ("ascend:0", WITH_ASCEND_DOUBLE, "aclnnAdd"),
    ],
)
def test_other_devices(device, env, kind):
    path = graph(X, node("Add", ["x", "x"]))
    report = bench(path, *SIZES, "--device", device, "--trace", "t.json", seconds=0.05, env=env)
    assert report["device"] == device
    (step,) = (step for step in report["steps"] if step["kind"] == kind)
    assert step["bytes"] >= 2 * X_BYTES
    # It has waited for the work, and not only queued it.
    assert step["us"] > report["min_us"] / 10
    assert kind in Path("t.json").read_text()


def test_trace():
    name = 'a "b" \\ é'
    path = graph(
        X.replace("'x'", repr(name)), node("Softmax", [name], "p"), node("LogSoftmax", ["p"])
    )
    np.save("x.npy", np.ones((4000, 100), np.float32))
    text = stillgraph("bench", path, "-i", f"{name}=x.npy", "--seconds", 0, "--trace", "t.json")
    assert "for each block of [x0]" in text.split("GB/s")[1]
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = [event for event in events if event["ph"] == "X"]
    (loop,) = (event for event in slices if event["name"].startswith("for each"))
    assert tracks[loop["tid"]] == "steps"
    passes = [event for event in slices if tracks[event["tid"]].startswith("worker")]
    assert len(passes) > 20
    assert any(name in event["args"]["reads"] for event in passes)
    for event in passes:
        assert loop["ts"] < event["ts"] < event["ts"] + event["dur"] < loop["ts"] + loop["dur"]
    for track in tracks:
        times = [t for e in slices if e["tid"] == track for t in (e["ts"], e["ts"] + e["dur"])]
        assert times == sorted(times)


def test_a_failure_leaves_the_old_trace():
    Path("t.json").write_text("old")
    stillgraph("bench", RANKING, "--dim", "row=1", "--trace", "t.json", code=3)
    assert [path.read_text() for path in Path().iterdir()] == ["old"]
