"""Writes a quantized model as its users would get it: quantized_exports.py NAME FOLDER.

That gives `model.onnx`, and `exact.onnx` with the floats that it was made from, if there is one.
"""

import runpy
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime import quantization

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def minilm(folder: Path) -> None:
    for theirs, ours in ("model_quantized", "model"), ("model", "exact"):
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{theirs}.onnx")
        shutil.copyfile(path, folder / f"{ours}.onnx")


class Images:
    """What the calibration reads."""

    def __init__(self) -> None:
        self.left = list(np.random.default_rng(1).standard_normal((4, 1, 3, 224, 224), "f4"))

    def get_next(self) -> dict[str, Any] | None:
        return {"images": self.left.pop()} if self.left else None


def static(make: Callable[[], Any], folder: Path) -> None:
    torch.manual_seed(0)
    exact, images = folder / "exact.onnx", torch.zeros(1, 3, 224, 224)
    torch.onnx.export(make().eval(), (images,), exact, input_names=["images"], dynamo=False)
    quantization.quantize_static(
        exact,
        folder / "model.onnx",
        Images(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def trained(name: str) -> Callable[[], Any]:
    return lambda: timm.create_model(name, pretrained=True)


def seeded(name: str, **options: Any) -> Callable[[], Any]:
    def make() -> Any:
        # Without statistics the activations would die out, and any answer would pass.
        network = torchvision.models.get_model(name, **options)
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1
        with torch.no_grad():
            network(torch.randn(8, 3, 224, 224))
        return network

    return make


class States(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        return self.model(input_ids, attention_mask=attention_mask).last_hidden_state


def dynamic(name: str, folder: Path) -> None:
    exact, ids = folder / "exact.onnx", torch.ones(1, 128, dtype=torch.int64)
    names = ["input_ids", "attention_mask"]
    torch.onnx.export(States(name).eval(), (ids, ids + 0), exact, input_names=names, dynamo=False)
    quantization.quantize_dynamic(exact, folder / "model.onnx", per_channel=True)


def write_gguf(path: Path) -> None:
    """For timing only: it has no vocabulary, and its heads are not reordered for the rotation."""
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    config, file = model.config, gguf.GGUFWriter(path, "llama")
    file.add_context_length(config.max_position_embeddings)
    file.add_embedding_length(config.hidden_size)
    file.add_block_count(config.num_hidden_layers)
    file.add_feed_forward_length(config.intermediate_size)
    file.add_head_count(config.num_attention_heads)
    file.add_head_count_kv(config.num_key_value_heads)
    file.add_layer_norm_rms_eps(config.rms_norm_eps)
    file.add_vocab_size(config.vocab_size)
    file.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weights in model.named_parameters():
        array = weights.detach().numpy()
        kind = gguf.GGMLQuantizationType.Q4_0 if array.ndim == 2 else gguf.GGMLQuantizationType.F32
        theirs = names.get_name(name, try_suffixes=[".weight"])
        file.add_tensor(theirs, gguf.quantize(array, kind), raw_dtype=kind)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def smol(folder: Path) -> None:
    write_gguf(folder / "model.gguf")
    sys.argv[1:] = ["-m", SMOL, "-p", "int4", "-e", "cpu", "-o", str(folder)]
    sys.argv += ["-c", str(folder / "downloads"), "--extra_options", "hf_token=false"]
    runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")


EXPORTS: dict[str, Callable[[Path], None]] = {
    "MiniLM": minilm,
    "ResNet-18": partial(static, trained("resnet18.a1_in1k")),
    "ResNet-50": partial(static, trained("resnet50.a1_in1k")),
    "MobileNetV2": partial(static, seeded("mobilenet_v2")),
    "GoogLeNet": partial(static, seeded("googlenet", aux_logits=False, init_weights=True)),
    "ResNeXt-50": partial(static, seeded("resnext50_32x4d")),
    "RoBERTa": partial(dynamic, "FacebookAI/roberta-base"),
    "DistilBERT": partial(dynamic, "distilbert/distilbert-base-uncased"),
    "SmolLM2": smol,
}

if __name__ == "__main__":
    EXPORTS[sys.argv[1]](Path(sys.argv[2]))
