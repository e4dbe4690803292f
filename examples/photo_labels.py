"""Makes one graph that goes from a photograph of any size to its five likeliest labels.

It gets Microsoft's ResNet-50 from the Hugging Face hub, and needs huggingface_hub and safetensors.
Beside the graph it writes labels.txt, whose lines, counted from 0, name the labels.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import stillgraph as sg
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

MODEL = "microsoft/resnet-50"
SHORT_SIDE, CROP = 256, 224
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
BLOCKS = [3, 4, 6, 3]


def prepared(photo: sg.Value) -> sg.Value:
    """As the model was tested: resized as by Pillow, cropped to its middle, and normalised."""
    sides = sg.shape(photo)[:2]
    new_sides = sides * SHORT_SIDE // sg.minimum(sides[0], sides[1])
    height, width = sg.broadcast_to(0, new_sides).shape  # Turns the two values into sizes.
    small = sg.resize(photo, [height, width, 3], filter="cubic", antialias=True)
    for axis in 0, 1:
        first = (new_sides[axis] - CROP) // 2
        small = sg.gather(small, first + np.arange(CROP), axis=axis)
    return sg.transpose((small / 255 - MEAN) / DEVIATION, [2, 0, 1])[None]


def resnet(x: sg.Value, weights: dict[str, Any]) -> sg.Value:
    def layer(x: sg.Value, name: str, stride: int = 1) -> sg.Value:
        filters = weights[f"resnet.{name}.convolution.weight"]
        margin = [filters.shape[-1] // 2]
        x = sg.conv(x, filters, stride=[stride], before=margin, after=margin)
        parts = "running_mean", "running_var", "weight", "bias"
        return sg.batch_norm(x, *(weights[f"resnet.{name}.normalization.{part}"] for part in parts))

    x = sg.relu(layer(x, "embedder.embedder", 2))
    x = sg.max_pool(x, [3, 3], stride=[2], before=[1], after=[1])
    for stage, blocks in enumerate(BLOCKS):
        for block in range(blocks):
            name = f"encoder.stages.{stage}.layers.{block}"
            stride = 2 if stage > 0 and block == 0 else 1
            shortcut = layer(x, f"{name}.shortcut", stride) if block == 0 else x
            x = sg.relu(layer(x, f"{name}.layer.0"))
            x = sg.relu(layer(x, f"{name}.layer.1", stride))
            x = sg.relu(layer(x, f"{name}.layer.2") + shortcut)
    features = sg.mean(x, axes=[2, 3])[0]
    matrix, bias = (weights[f"classifier.1.{part}"] for part in ("weight", "bias"))
    logits: sg.Value = sg.matmul(features, matrix.T) + bias
    return logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path, help="a .binpb file to write")
    path = parser.parse_args().graph

    b = sg.Builder()
    pixels = prepared(b.placeholder("photo", "u8", ["height", "width", 3]))
    logits = resnet(pixels, load_file(hf_hub_download(MODEL, "model.safetensors")))
    best = sg.topk(sg.softmax(logits), 5)
    b.name("pixels", pixels)
    b.fetch("labels", best.indices)
    b.fetch("probabilities", best.values)
    sg.save(b.build(), path)

    names = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())["id2label"]
    path.with_name("labels.txt").write_text(
        "".join(f"{names[str(i)]}\n" for i in range(len(names)))
    )


if __name__ == "__main__":
    main()
