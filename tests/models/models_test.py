"""Real models against ONNX Runtime, at several sizes from one compilation."""

import os
import subprocess
from pathlib import Path

import exports
import numpy as np
import onnx
import onnxruntime
import pytest
import stillgraph as sg

RANDOM = np.random.default_rng(0)


def tokens(names, batch, length):
    ids = RANDOM.integers(1000, 30000, (batch, length))
    lengths = np.maximum(length - 3 * np.arange(batch), 1)
    mask = (np.arange(length) < lengths[:, None]).astype("i8")
    every = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}
    return {name: every[name] for name in names}


def texts(names):
    return [tokens(names, *sizes) for sizes in [(1, 1), (1, 128), (3, 17), (8, 40), (2, 1)]]


def images(_):
    shapes = (1, 3, 224, 224), (4, 3, 224, 224), (2, 3, 97, 160)
    return [{"images": RANDOM.normal(size=shape).astype("f4")} for shape in shapes]


def worst_error(path, feeds_for, through=None):
    """As a part of the output's largest magnitude."""
    theirs, graph = onnxruntime.InferenceSession(path), sg.load(path)
    if through:
        sg.save(graph, through)
        graph = sg.load(through)
    names = [each.name for each in theirs.get_inputs()]
    # An Executable never compiles again.
    ours, errors = sg.compile(graph, feeds=names), []
    for feeds in feeds_for(names):
        for actual, expected in zip(ours(*feeds.values()), theirs.run(None, feeds), strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            errors.append(abs(actual - expected).max() / abs(expected).max())
    print(f"{path}: {np.max(errors):.1e}")
    return np.max(errors)


def ops_of(path):
    return {node.op_type for node in onnx.load(path, load_external_data=False).graph.node}


def test_minilm():
    assert worst_error(exports.minilm(), texts) < 1e-4


def test_minilm_in_our_format(tmp_path):
    assert worst_error(exports.minilm(), texts, through=tmp_path / "minilm.binpb") < 1e-4


def test_minilm_with_fused_ops():
    path = exports.fused_minilm()
    assert {"Attention", "BiasGelu", "SkipLayerNormalization"} <= ops_of(path)
    assert worst_error(path, texts) < 1e-4


def test_minilm_quantised():
    path = exports.quantised_minilm()
    assert {"DynamicQuantizeLinear", "MatMulInteger"} <= ops_of(path)
    # A last bit can move an activation by a whole step, and such steps pile up. So the two are not
    # held against each other: ours must stay as near the float model as theirs does.
    exact, theirs = map(onnxruntime.InferenceSession, (exports.minilm(), path))
    feeds = tokens([each.name for each in exact.get_inputs()], 32, 100)
    (wanted,), (quantised,) = exact.run(None, feeds), theirs.run(None, feeds)
    (ours,) = sg.Executor().run(sg.load(path), feeds).values()
    assert np.std(ours - wanted) / np.std(quantised - wanted) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("exporter", exports.EXPORTERS)
def test_resnet18(exporter):
    assert worst_error(exports.resnet18(exporter), images) < 1e-4


@pytest.mark.parametrize("exporter", exports.EXPORTERS)
def test_distilgpt2(exporter):
    assert worst_error(exports.distilgpt2(exporter), texts) < 1e-4


@pytest.mark.parametrize("name", ["minilm", "resnet18", "distilgpt2"])
def test_through_the_cuda_double(name, tmp_path):
    path = exports.minilm() if name == "minilm" else getattr(exports, name)("dynamo")
    theirs = onnxruntime.InferenceSession(path)
    names = [each.name for each in theirs.get_inputs()]
    if name == "resnet18":
        feeds = {"images": RANDOM.normal(size=(2, 3, 64, 40)).astype("f4")}
    else:
        feeds = tokens(names, 2, 5)
    np.savez(tmp_path / "feeds.npz", **feeds)
    double = str(Path("bazel-bin/tests/fakes/cuda/libcuda_double.so").resolve())
    libraries = {
        f"STILLGRAPH_{each}": double for each in ("CUDA_DRIVER", "NVRTC", "CUBLAS", "CUDNN")
    }
    files = "--inputs", tmp_path / "feeds.npz", "-o", tmp_path / "ours.npz"
    passes = subprocess.run(
        ["bazel-bin/tools/stillgraph", "run", path, "--device", "cuda:0", *files],
        env=os.environ | libraries | {"STILLGRAPH_KERNEL_CACHE": "", "STILLGRAPH_PASSES": "print"},
        check=True,
        stderr=subprocess.PIPE,
        text=True,
    ).stderr
    # Each of the six layers of either transformer has its attention as one kernel.
    assert passes.count("= exported_attention ") == (0 if name == "resnet18" else 6)
    ours = np.load(tmp_path / "ours.npz").values()
    for actual, expected in zip(ours, theirs.run(None, feeds), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * abs(expected).max())
