"""Gets a model from the hub and writes it as ONNX: export_model.py NAME FOLDER.

That gives `model.onnx`. For a BERT it also gives `fused.onnx`, which ONNX Runtime's own optimiser
has been over.
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.transformers import optimizer

ANY = torch.export.Dim.DYNAMIC


class Module(torch.nn.Module):  # type: ignore[misc]
    """A function of a model, with positional tensors in and out."""

    def __init__(self, model: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *tensors: Any) -> Any:
        return self.call(*tensors)


def export(
    module: Module, path: Path, inputs: dict[str, Any], axes: list[list[int]], outputs: list[str]
) -> None:
    torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=[tuple(dict.fromkeys(each, ANY) for each in axes)],
    )


def fuse(path: Path, width: int) -> None:
    optimizer.optimize_model(str(path), "bert", 12, width).save_model_to_file(
        str(path.with_name("fused.onnx"))
    )


def minilm(path: Path) -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)
    fuse(path, 384)


def classifier(module: Module, path: Path) -> None:
    export(module, path, {"images": torch.zeros(2, 3, 224, 224)}, [[0]], ["logits"])


def resnet(depth: int, path: Path) -> None:
    model = timm.create_model(f"resnet{depth}.a1_in1k", pretrained=True)
    classifier(Module(model, model), path)


def vit(path: Path) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained(
        "google/vit-base-patch16-224"
    )
    classifier(Module(model, lambda images: model(images).logits), path)


def distilbert(path: Path) -> None:
    model = transformers.AutoModel.from_pretrained("distilbert/distilbert-base-uncased")
    inputs = {name: torch.ones(2, 8, dtype=torch.int64) for name in ("input_ids", "attention_mask")}
    module = Module(model, lambda ids, mask: model(ids, attention_mask=mask).last_hidden_state)
    export(module, path, inputs, [[0, 1]] * 2, ["states"])
    fuse(path, 768)


def distilgpt2(path: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

    def step(ids: Any, *past: Any) -> list[Any]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys[:, :, :1], values[:, :, :1], layer)  # Makes the layer.
            cache.layers[layer].keys, cache.layers[layer].values = keys, values
        logits = model(ids, past_key_values=cache, use_cache=True).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]

    caches = range(2 * model.config.n_layer)
    inputs = {"input_ids": torch.ones(1, 3, dtype=torch.int64)}
    inputs |= {f"past_{i}": torch.zeros(1, 12, 5, 64) for i in caches}
    outputs = ["logits", *(f"present_{i}" for i in caches)]
    export(Module(model, step), path, inputs, [[1], *[[2] for _ in caches]], outputs)


MODELS: dict[str, Callable[[Path], None]] = {
    "minilm": minilm,
    "resnet18": lambda path: resnet(18, path),
    "resnet50": lambda path: resnet(50, path),
    "distilgpt2": distilgpt2,
    "vit": vit,
    "distilbert": distilbert,
}

if __name__ == "__main__":
    MODELS[sys.argv[1]](Path(sys.argv[2], "model.onnx"))
