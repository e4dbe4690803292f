"""Makes one graph that goes from token ids to the five nearest of many stored vectors.

It gets all-MiniLM-L6-v2 as ONNX from the Hugging Face hub, and needs huggingface_hub.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import stillgraph as sg
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

WIDTH = 384


def search(vectors: NDArray[Any]) -> sg.Graph:
    """What follows the model. Its feeds are the model's fetch and one of the model's feeds."""
    b = sg.Builder()
    states = b.placeholder("last_hidden_state", "f32", ["batch_size", "sequence_length", WIDTH])
    mask = b.placeholder("attention_mask", "i64", ["batch_size", "sequence_length"])
    counted = mask.astype("f32")[..., None]
    mean = sg.sum(states * counted, axes=[1]) / sg.maximum(sg.sum(counted, axes=[1]), 1)
    embedding = mean / sg.maximum(sg.sqrt(sg.sum(mean * mean, axes=[1], keepdims=True)), 1e-12)
    units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    best = sg.topk(sg.matmul(embedding, units.T.astype(np.float32)), 5)
    b.name("embedding", embedding)
    b.fetch("neighbours", best.indices)
    b.fetch("similarities", best.values)
    return b.build()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path, help="a .binpb file to write")
    parser.add_argument(
        "--vectors",
        type=Path,
        help=f"an .npy file of [count,{WIDTH}]; by default, 100,000 random ones",
    )
    parser.add_argument("--command", default="stillgraph", help="where the command is")
    options = parser.parse_args()
    vectors = (
        np.load(options.vectors)
        if options.vectors
        else np.random.default_rng(0).standard_normal((100_000, WIDTH), np.float32)
    )
    if vectors.ndim != 2 or vectors.shape[1] != WIDTH or len(vectors) < 5:
        parser.error(f"the vectors must be five or more rows of {WIDTH}, not {vectors.shape}")

    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    with tempfile.TemporaryDirectory() as folder:
        sg.save(search(vectors), second := Path(folder, "search.binpb"))
        sys.exit(subprocess.call([options.command, "compose", model, second, "-o", options.graph]))


if __name__ == "__main__":
    main()
