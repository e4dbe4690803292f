"""Real models as ONNX files. They are kept beside the environment that exported them."""

import os
import tempfile
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers import optimizer

FOLDER = Path(os.environ["STILLGRAPH_MODELS"])
# PyTorch has two, whose files have little in common.
EXPORTERS = ["dynamo", "script"]


def kept(name, write):
    """Its folder appears only when it is whole."""
    if not (FOLDER / name).exists():
        FOLDER.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=FOLDER))
        write(folder / "model.onnx")
        folder.rename(FOLDER / name)
    return FOLDER / name / "model.onnx"


def export(path, module, exporter, examples, axes):
    if exporter == "dynamo":
        symbols = {axis: torch.export.Dim.DYNAMIC for axis in axes}
        options = {"dynamic_shapes": [symbols] * len(examples)}
    else:
        options = {"dynamic_axes": dict.fromkeys(examples, axes), "opset_version": 17}
    arguments = module.eval(), tuple(examples.values()), path
    torch.onnx.export(
        *arguments, input_names=list(examples), dynamo=exporter == "dynamo", **options
    )


def minilm():
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def fused_minilm():
    def write(path):
        optimizer.optimize_model(str(minilm()), "bert", 12, 384).save_model_to_file(str(path))

    return kept("minilm-fused", write)


def quantised_minilm():
    return kept(
        "minilm-quantised",
        lambda path: quantize_dynamic(minilm(), path, weight_type=QuantType.QUInt8),
    )


def resnet18(exporter):
    def write(path):
        module = timm.create_model("resnet18.a1_in1k", pretrained=True)
        axes = {0: "batch", 2: "height", 3: "width"}
        export(path, module, exporter, {"images": torch.zeros(2, 3, 224, 192)}, axes)

    return kept(f"resnet18-{exporter}", write)


class Logits(torch.nn.Module):
    def __init__(self, name):
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(name)

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids, attention_mask=attention_mask, use_cache=False).logits


def distilgpt2(exporter):
    def write(path):
        examples = {
            name: torch.ones(2, 8, dtype=torch.int64) for name in ("input_ids", "attention_mask")
        }
        export(path, Logits("distilbert/distilgpt2"), exporter, examples, {0: "batch", 1: "length"})

    return kept(f"distilgpt2-{exporter}", write)
