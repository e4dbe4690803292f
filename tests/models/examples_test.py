"""The two examples that have a real model in them, against the model's own libraries."""

import subprocess
import sys
from pathlib import Path

import exports
import numpy as np
import onnxruntime
import pytest
import skimage
import torch
import transformers
from PIL import Image

COMMAND = Path("bazel-bin/tools/stillgraph").resolve()
PHOTOS = Path(skimage.__file__).parent / "data"


def make(example, *arguments):
    subprocess.run([sys.executable, "-B", f"examples/{example}.py", *arguments], check=True)


def run(graph, *arguments):
    subprocess.run(
        [COMMAND, "run", graph, *arguments, "-o", graph.with_name("out.npz")], check=True
    )
    return dict(np.load(graph.with_name("out.npz")))


@pytest.fixture(scope="module")
def labeller(tmp_path_factory):
    make("photo_labels", graph := tmp_path_factory.mktemp("labels") / "labels.binpb")
    return graph


@pytest.mark.parametrize(("name", "word"), [("chelsea.png", "cat"), ("coffee.png", "espresso")])
def test_photo_labels(labeller, name, word):
    processor = transformers.AutoImageProcessor.from_pretrained(
        "microsoft/resnet-50", backend="pil"
    )
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    pixels = processor(Image.open(PHOTOS / name), return_tensors="pt").pixel_values
    with torch.no_grad():
        best = model(pixels).logits[0].softmax(0).topk(5)

    fetches = "-f", "pixels", "-f", "labels", "-f", "probabilities"
    ours = run(labeller, "-i", f"photo={PHOTOS / name}", *fetches)
    # One step of a byte is 0.017.
    np.testing.assert_allclose(ours["pixels"], pixels, atol=1e-6)
    np.testing.assert_array_equal(ours["labels"], best.indices)
    np.testing.assert_allclose(ours["probabilities"], best.values, atol=1e-5)
    assert word in labeller.with_name("labels.txt").read_text().splitlines()[ours["labels"][0]]


def test_nearest_neighbours(tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    model = onnxruntime.InferenceSession(exports.minilm())

    def embed(texts):
        feeds = dict(
            tokenizer(texts, padding=True, return_tensors="np", return_token_type_ids=True)
        )
        sums = (model.run(None, feeds)[0] * feeds["attention_mask"][..., None]).sum(1)
        return feeds, sums / np.linalg.norm(sums, axis=1, keepdims=True)

    vectors = np.random.default_rng(1).standard_normal((100_000, 384), np.float32)
    vectors[[7, 99_999]] = embed(["A kitten is sleeping.", "Share prices fell sharply today."])[1]
    np.save(tmp_path / "vectors.npy", vectors)
    graph = tmp_path / "search.binpb"
    make("nearest_neighbours", graph, "--vectors", tmp_path / "vectors.npy", "--command", COMMAND)

    feeds, queries = embed(["The stock market had a bad day", "a cat naps"])
    np.savez(tmp_path / "feeds.npz", **feeds)
    ours = run(graph, "--inputs", tmp_path / "feeds.npz")
    cosines = queries @ vectors.T / np.linalg.norm(vectors, axis=1)
    np.testing.assert_array_equal(ours["neighbours"], np.argsort(-cosines)[:, :5])
    np.testing.assert_allclose(ours["similarities"], -np.sort(-cosines)[:, :5], atol=1e-5)
    assert list(ours["neighbours"][:, 0]) == [99_999, 7]
