"""Exports models of the Hugging Face hub to ONNX on first use, for the examples beside it.

It needs torch, transformers and onnxscript. The files are kept in $STILLGRAPH_MODELS, by default
~/.cache/stillgraph/models.
"""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

FOLDER = Path(os.environ.get("STILLGRAPH_MODELS", Path.home() / ".cache/stillgraph/models"))


def kept(model: str, write: Callable[[str, Path], None]) -> Path:
    """The model's folder, which appears only when it is whole."""
    folder = FOLDER / model.replace("/", "--")
    if not folder.exists():
        print(f"Exporting {model} to {folder}, once.", file=sys.stderr)
        FOLDER.mkdir(parents=True, exist_ok=True)
        partly = Path(tempfile.mkdtemp(dir=FOLDER))
        with contextlib.redirect_stdout(sys.stderr):
            write(model, partly)
        partly.rename(folder)
    return folder


def export(
    model: Any,
    forward: Any,
    path: Path,
    inputs: dict[str, Any],
    axes: list[Any],
    outputs: list[str],
) -> None:
    import torch

    class Call(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *given: Any) -> Any:
            return forward(*given)

    names = {"input_names": list(inputs), "output_names": outputs}
    shapes = (tuple(axes),) if axes else None
    torch.onnx.export(Call().eval(), tuple(inputs.values()), path, dynamic_shapes=shapes, **names)


def cache_of(tensors: tuple[Any, ...]) -> Any:
    """Takes the keys and the values of each layer in turn."""
    import transformers

    cache = transformers.DynamicCache()
    for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
        cache.update(keys[:, :, :1], values[:, :, :1], layer)  # Makes the layer.
        cache.layers[layer].keys, cache.layers[layer].values = keys, values
    return cache


def export_decoder(
    model: Any, step: Any, path: Path, caches: int, heads: int, depth: int, fixed: dict[str, Any]
) -> None:
    """`step` takes the tokens, the cache and the tensors of `fixed`, and gives the logits."""
    import torch

    def forward(ids: Any, *others: Any) -> list[Any]:
        cache = cache_of(others[:caches])
        logits = step(ids, cache, *others[caches:])
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]

    inputs = {"input_ids": torch.ones(1, 3, dtype=torch.int64)}
    inputs |= {f"past_{i}": torch.zeros(1, heads, 5, depth) for i in range(caches)} | fixed
    axes = [{1: "length"}, *[{2: "past"}] * caches, *[None] * len(fixed)]
    export(model, forward, path, inputs, axes, ["logits", *(f"present_{i}" for i in range(caches))])


def write_language_model(name: str, folder: Path) -> None:
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    depth = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)

    def step(ids: Any, cache: Any) -> Any:
        return model(ids, past_key_values=cache, use_cache=True, logits_to_keep=1).logits

    caches = 2 * config.num_hidden_layers
    export_decoder(model, step, folder / "decoder.onnx", caches, heads, depth, {})


def write_whisper(name: str, folder: Path) -> None:
    """The encoder gives the keys and values that each layer of the decoder attends to."""
    import torch
    import transformers

    model = transformers.WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)
    config, layers = model.config, model.model.decoder.layers
    heads, frames = config.decoder_attention_heads, config.max_source_positions
    depth, heard = config.d_model // heads, [f"heard_{i}" for i in range(2 * len(layers))]

    def encode(features: Any) -> list[Any]:
        states = model.model.encoder(features).last_hidden_state
        return [
            project(states).view(1, frames, heads, depth).transpose(1, 2)
            for layer in layers
            for project in (layer.encoder_attn.k_proj, layer.encoder_attn.v_proj)
        ]

    def step(ids: Any, cache: Any, *sound: Any) -> Any:
        both = transformers.EncoderDecoderCache(cache, cache_of(sound))
        # With a cache for them, the encoder's own states are not read.
        unread = torch.zeros(1, frames, config.d_model)
        states = model.model.decoder(
            ids, encoder_hidden_states=unread, past_key_values=both, use_cache=True
        )
        return model.proj_out(states.last_hidden_state[:, -1:])

    features = {"features": torch.zeros(1, config.num_mel_bins, 2 * frames)}
    export(model, encode, folder / "encoder.onnx", features, [], heard)
    sound = {each: torch.zeros(1, heads, frames, depth) for each in heard}
    export_decoder(model, step, folder / "decoder.onnx", len(heard), heads, depth, sound)


def language_model(name: str) -> Path:
    """Has decoder.onnx, which takes input_ids and past_N, and gives logits and present_N."""
    return kept(name, write_language_model)


def whisper(name: str) -> Path:
    """Has encoder.onnx, and a decoder.onnx that also takes what that gives."""
    return kept(name, write_whisper)


def caches_of(graph: Any) -> dict[str, str]:
    """For each feed of a decoder that is a cache, the fetch that feeds it."""
    pasts = [name for name in graph.placeholders if name.startswith("past_")]
    return {name: name.replace("past_", "present_") for name in pasts}
