"""Weights that stay in their file until they are compiled."""

import os
import pickle
import resource
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import stillgraph as sg
from models import model
from numpy.testing import assert_array_equal

RANDOM = np.random.default_rng(0)
W, TABLE = (RANDOM.integers(-9, 9, (256, 256)).astype("f4") for _ in range(2))
FILTERS = W[:9].reshape(64, 4, 3, 3)
IDS = np.array([3, 255])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(folder, scale=1):
    text = "(int64[n] ids) => (float[n,256] y) { rows = Gather(table, ids) y = MatMul(rows, w) }"
    os.makedirs(folder)
    made = model(text, w=scale * W, table=scale * TABLE)
    onnx.save(made, f"{folder}/m.onnx", save_as_external_data=True, location="m.data")
    os.utime(f"{folder}/m.data", (0, 0))
    return f"{folder}/m.onnx"


@pytest.mark.parametrize("change", ["overwrite", "truncate"])
def test_a_change_leaves_runs_alone_and_stops_what_would_read_it(change):
    loaded, unused = sg.load(save("old")), sg.load("old/m.onnx")
    run = sg.compile(loaded)
    save("new", 2)
    shutil.copy("new/m.data", "old") if change == "overwrite" else os.truncate("old/m.data", 0)

    assert_array_equal(run(IDS)[0], TABLE[IDS] @ W)
    assert_array_equal(sg.Executor().run(loaded, {"ids": IDS})["y"], TABLE[IDS] @ W)
    with pytest.raises(sg.RunError, match=r"old/m\.data: the file has changed since it was opened"):
        sg.compile(unused)
    for write in (pickle.dumps, sg.serialize):
        with pytest.raises(OSError, match="the file has changed"):
            write(loaded)


def loaded_from_side_file(b):
    sg.save(b.build(), "g.binpb", weights="side")
    return sg.load("g.binpb")


def test_slices_of_a_table_share_one_copy_of_it():
    b = sg.Builder()
    x, table = b.placeholder("x", "f32"), b.constant(TABLE)
    parts = {"top": np.s_[:100], "bottom": np.s_[150:], "back": np.s_[::-1, 3:40]}
    for name, part in parts.items():
        b.fetch(name, x + table[part])
    graph, executor = loaded_from_side_file(b), sg.Executor()
    for name, part in parts.items():
        assert_array_equal(executor.run(graph, {"x": 1}, [name])[name], 1 + TABLE[part])
        os.truncate("g.binpb.safetensors", 0)


def test_a_bad_index_is_quoted_without_the_file():
    b = sg.Builder()
    best = sg.argmax(b.placeholder("x", "f32", [1, 256]) @ (b.constant(W) * TABLE), axis=1)
    b.fetch("y", sg.gather(TABLE, best + 1000))
    run, x = sg.compile(loaded_from_side_file(b)), np.ones((1, 256), "f4")
    os.truncate("g.binpb.safetensors", 0)
    with pytest.raises(sg.RunError, match=f"index {(x @ (W * TABLE)).argmax() + 1000}"):
        run(x)


@pytest.mark.parametrize("mapped", [False, True])
def test_only_with_map_weights_does_a_run_touch_the_file(mapped, tmp_path):
    run = sg.compile(sg.load(save("old"), map_weights=mapped))
    assert_array_equal(run(IDS)[0], TABLE[IDS] @ W)
    mapping = Path("/proc/self/smaps").read_text().split(f"{tmp_path}/old/m.data")[1]
    assert (int(mapping.split("Rss:")[1].split()[0]) > 0) == mapped


def test_a_file_for_each_tensor_does_not_use_up_the_descriptors():
    weights = {f"w{i}": np.full(1 << 14, i, "f4") for i in range(300)}
    text = f"(float x) => (float[n] y) {{ y = Sum(x, {', '.join(weights)}) }}"
    options = {"save_as_external_data": True, "all_tensors_to_one_file": False}
    onnx.save(model(text, **weights), "m.onnx", **options)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        assert_array_equal(sg.compile(sg.load("m.onnx"))(1)[0], 1 + sum(range(300)))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def save_whole(path, rows, shift):
    """With the weights inside it. The name of the graph moves them by `shift` bytes."""
    text = """(int64[n] ids, float[1,4,5,5] image) => (float[n,256] y, float[1,64,3,3] z) {
        picked = Gather(table, ids) product = MatMul(picked, w) y = Add(product, bias)
        z = Conv(image, filters) }"""
    table = np.resize(TABLE, (rows, 256))
    made = model(text, w=W, table=table, bias=W[0], filters=FILTERS)
    made.graph.name = "g" * (1 + shift)
    onnx.save(made, path)
    os.utime(path, (0, 0))
    return path


def assert_runs_whole(graph):
    y, z = sg.compile(graph)(IDS, np.ones((1, 4, 5, 5), "f4"))
    assert_array_equal(y, TABLE[IDS] @ W + W[0])
    assert_array_equal(z[0, :, 1, 1], FILTERS.sum((1, 2, 3)))


@pytest.mark.parametrize("shift", range(4))
def test_a_large_model_keeps_its_weights_in_its_file_at_any_alignment(shift):
    graph = sg.load(save_whole("m.onnx", 1 << 16, shift))
    assert_runs_whole(graph)
    assert_runs_whole(sg.parse(sg.serialize(graph)))
    os.truncate("m.onnx", 0)
    with pytest.raises(OSError, match=r"m\.onnx: the file has changed"):
        sg.serialize(graph)


@pytest.mark.parametrize("shift", range(4))
def test_a_smaller_model_does_not_depend_on_its_file(shift):
    graph = sg.load(save_whole("m.onnx", 256, shift))
    os.truncate("m.onnx", 0)
    assert_runs_whole(graph)


def test_a_model_that_ends_within_its_weights_is_refused():
    os.truncate(save_whole("m.onnx", 256, 0), 100_000)
    with pytest.raises(sg.BuildError, match="truncated"):
        sg.load("m.onnx")
