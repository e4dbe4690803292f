"""Pickles, forks, the GIL, the end of the interpreter, and Dask."""

import multiprocessing
import os
import pickle
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import score_on_dask
import stillgraph as sg
from numpy.testing import assert_array_equal
from sklearn.datasets import load_diabetes

WEIGHTS = np.arange(100_000, dtype=np.float32)


@pytest.fixture(scope="module")
def graph():
    b = sg.Builder()
    x = b.placeholder("x", "f32", default=2)
    b.fetch("y", x * WEIGHTS + sg.cast(b.constant(sg.cast(WEIGHTS > 5, "bf16")), "f32"))
    return b.build()


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_graphs_pickle_whole(graph, protocol):
    assert sg.serialize(pickle.loads(pickle.dumps(graph, protocol))) == sg.serialize(graph)


def test_large_weights_travel_beside_the_pickle(graph):
    buffers = []
    small = pickle.dumps(graph, 5, buffer_callback=buffers.append)
    assert len(small) < 2000
    buffers = [bytearray(each) for each in buffers]
    again = pickle.loads(small, buffers=buffers)
    buffers[0][:100] = buffers[1][:100] = b"x" * 100
    assert sg.serialize(again) == sg.serialize(graph)


def test_a_pickle_of_the_first_release_opens():
    graph = pickle.loads(Path("tests/compatibility/version_1/graph.pickle").read_bytes())
    fetched = sg.Executor().run(graph, {"ids": [1, 32767]})
    assert fetched["y"].tolist() == [1, 32767 % 251]


def test_errors_pickle():
    error = pickle.loads(pickle.dumps(sg.BuildError("words")))
    assert (type(error), error.args) == (sg.BuildError, ("words",))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_run_what_they_are_sent(graph, method):
    executor = sg.Executor(sg.Device(threads=2))
    with multiprocessing.get_context(method).Pool(2) as pool:
        calls = [pool.apply_async(executor.run, (graph,)) for _ in range(3)]
        for call in calls:
            assert_array_equal(call.get(60)["y"], 2 * WEIGHTS + (WEIGHTS > 5), strict=True)


def python(code):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [
        sys.executable,
        "-W",
        "ignore",
        "-c",
        f"import numpy as np, stillgraph as sg\n{code}",
    ]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=100)
    return done.returncode, done.stdout + done.stderr


def test_a_child_runs_what_its_parent_was_running_and_exits():
    assert python("""
import os, sys, threading
b = sg.Builder()
b.fetch("y", sg.sum(b.placeholder("x", "i32", ["n"])))
graph, x, device = b.build(), np.ones(1 << 20, np.int32), sg.Device(threads=3)
call, executor = sg.compile(graph, device), sg.Executor(device)
def work():
    return call(x)[0] == executor.run(graph, {"x": x})["y"] == sg.sum(x) == x.size
def forever():
    while work(): pass
threading.Thread(target=forever, daemon=True).start()
for _ in range(20):
    if os.fork() == 0:
        sys.exit(not (work() and work()))
    print(os.wait()[1], end="", flush=True)
""") == (0, "0" * 20)


def test_nothing_of_ours_is_made_under_a_lock_that_a_child_could_inherit():
    # A static local has a guard variable, and a fork while it is held is too rare to provoke.
    symbols = Path(sg._core.__file__).read_bytes()
    assert re.search(rb"_ZZN10stillgraph8internal8MadeOnce", symbols)
    assert re.findall(rb"_ZGVZNK?10stillgraph\w+", symbols) == []


def test_python_ends_quietly_with_tensors_and_threads_about():
    assert python("""
import threading
x = np.ones(1000)
held = [sg.Tensor(x), sg.Tensor(x).__dlpack__(), np.from_dlpack(sg.Tensor(x)), sg.Builder()]
held.append(held)
def forever():
    while True: sg.exp(sg.Tensor(x)), sg.exp(memoryview(x))
for _ in range(3): threading.Thread(target=forever, daemon=True).start()
for _ in range(1000): sg.exp(x)
""") == (0, "")


ENDLESS = """
import os, signal, threading, time
b = sg.Builder()
b.fetch("y", sg.sum(b.placeholder("x", "f32", ["n", "n"])))
graph, x = b.build(), np.broadcast_to(np.float32(1), (1 << 22, 1 << 22))
executor, compiled = sg.Executor(), sg.compile(graph)
by_name = lambda x, **options: executor.run(graph, {"x": x}, **options)["y"]
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
start = time.monotonic()
"""


@pytest.mark.parametrize("call", ["by_name(x)", "compiled(x)[0]", "sg.sum(x)"])
def test_ctrl_c_ends_a_run_and_the_next_works(call):
    assert python(f"""{ENDLESS}
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    {call}
except KeyboardInterrupt:
    print(time.monotonic() - start < 2, end=" ")
x = x[:2, :2]
print({call})
""") == (0, "True 4.0\n")


def test_a_handler_that_does_not_raise_runs_at_once_and_the_run_goes_on():
    assert python(f"""{ENDLESS}
def handle(*_):
    print(time.monotonic() - start < 0.9, sg.add([1], 2), end=" ")
signal.signal(signal.SIGINT, handle)
try:
    by_name(x, timeout=1)
except TimeoutError:
    print("timed out")
""") == (0, "True [3] timed out\n")


def test_a_child_that_a_handler_forks_fails_the_run_and_can_make_another():
    assert python(f"""{ENDLESS}
def handle(*_):
    if os.fork():
        os._exit(os.wait()[1] != 0)
signal.signal(signal.SIGINT, handle)
try:
    compiled(x)
except RuntimeError as error:
    print("forked" in str(error), int(compiled(x[:1024, :1024])[0]))
""") == (0, "True 1048576\n")


def test_an_executors_cache_can_be_sized_cleared_and_pickled(graph):
    executor = pickle.loads(pickle.dumps(sg.Executor(cache_bytes=0)))
    for _ in range(2):
        assert_array_equal(executor.run(graph)["y"], 2 * WEIGHTS + (WEIGHTS > 5), strict=True)
        executor.clear_cache()
    with pytest.raises(ValueError, match="cache_bytes must be a number of bytes, not -1"):
        sg.Executor(cache_bytes=-1)


@pytest.mark.parametrize("way", ["executor", "compiled", "at once"])
def test_other_threads_run_meanwhile(way):
    b, x = sg.Builder(), np.random.default_rng(0).random(2_000_000)
    b.fetch("y", sg.sort(b.placeholder("x", "f64", ["n"])))
    graph, executor, call = b.build(), sg.Executor(), sg.compile(b.build())
    ways = {"executor": lambda x: executor.run(graph, {"x": x}), "compiled": call}
    thread, ticks = threading.Thread(target=ways.get(way, sg.sort), args=[x]), 0
    thread.start()
    while thread.is_alive():
        ticks += 1
        time.sleep(0.001)
    assert ticks > 10


def test_two_dask_workers_agree_with_one_process(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    table = np.tile(load_diabetes(scaled=False).data.astype(np.float32), (50, 1))
    table[::7, 2] = np.nan
    for index, part in enumerate(np.array_split(table, [0, 1, *range(1000, len(table), 1000)])):
        np.save(tmp_path / f"part{index:02}.npy", part)
    score_on_dask.main(["examples/ranking.txtpb", str(tmp_path), str(tmp_path / "scores.out.npy")])
    alone = sg.Executor().run(sg.load("examples/ranking.txtpb"), {"table": table}, "scores")
    assert_array_equal(np.load(tmp_path / "scores.out.npy"), alone["scores"], strict=True)
    assert capsys.readouterr().out == "scored 22100 rows in 25 parts on 2 processes\n"
