"""stillgraph quantize, against NumPy."""

import json
from pathlib import Path

import numpy as np
import pytest
from cli import stillgraph

RANDOM = np.random.default_rng(0)
WEIGHTS, X = RANDOM.normal(size=(64, 96)).astype("f4"), RANDOM.normal(size=(5, 64)).astype("f4")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    numbers = WEIGHTS.ravel().tolist()
    Path("g.txtpb").write_text(
        f"""placeholder {{ name: "x" dtype: F32 dim {{ symbol: "n" }} dim {{ size: 64 }} }}
        constant {{ name: "w" tensor {{ dtype: F32 shape: [64, 96] floats: {numbers} }} }}
        node {{ op: "MatMul" input: "x" input: "w" output: "y" }} fetch: "y" """
    )
    np.savez("feeds.npz", x=X)


@pytest.mark.parametrize(("flags", "size"), [("", 96 * 68), ("--bits 4 --block-size 16", 96 * 48)])
def test_the_report(flags, size):
    command = "quantize", "g.txtpb", "-o", "q.binpb", "--inputs", "feeds.npz", *flags.split()
    report = json.loads(stillgraph(*command, "--json"))
    stillgraph("run", "q.binpb", "--inputs", "feeds.npz", "-o", "y.npy")
    error = np.linalg.norm(np.load("y.npy") - X @ WEIGHTS) / np.linalg.norm(X @ WEIGHTS)
    assert 0.001 < error < 0.12
    assert report == {
        "files": ["q.binpb"],
        "quantized": ["y"],
        "bytes_before": WEIGHTS.nbytes,
        "bytes_after": size,
        "errors": [{"name": "y", "error": pytest.approx(error, rel=1e-3)}],
    }
    assert stillgraph(*command).endswith(f"became {size}\ny: off by {100 * error:.2f}%\n")


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("-o g.txtpb", 2, "g.txtpb"),
        ("-o q.binpb --block-size 16", 2, "--block-size is for --bits 4"),
        ("-o q.binpb --bits 6", 2, "--bits must be 8 or 4"),
        ("-o q.binpb --keep v", 3, '"v"'),
        ("-o q.binpb -i x=[1]", 3, '"x"'),
    ],
)
def test_nothing_is_written_after_an_error(arguments, code, words):
    assert words in stillgraph("quantize", "g.txtpb", *arguments.split(), code=code)
    assert not Path("q.binpb").exists()
