"""The models whose lengths change from run to run, and what they are fed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import hub_exports
import numpy as np
from graph_text import Arrays

SMOL, WHISPER = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai/whisper-tiny"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"


@dataclass(frozen=True)
class Row:
    name: str
    model: Callable[[], Path]
    # One for each run. A decoder has its prompt first, and carries its caches from run to run.
    feeds: Callable[[np.random.Generator], list[Arrays]]
    tolerance: float | None = 1e-3
    decodes: bool = False


def download(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def piper_feeds(rng: np.random.Generator) -> list[Arrays]:
    """With no noise, so that every engine makes the same sound."""
    return [
        {
            "input": rng.integers(1, 100, (1, length)),
            "input_lengths": np.array([length]),
            "scales": np.array([0, 1, 0], "f4"),
        }
        for length in rng.permutation(np.arange(40, 140, 10))
    ]


def kokoro_feeds(rng: np.random.Generator) -> list[Arrays]:
    voice = {"style": np.zeros((1, 256), "f4"), "speed": np.ones(1, "f4")}
    return [{"input_ids": rng.integers(43, 69, (1, length))} | voice for length in (30, 20, 40)]


def recurrent(kind: str, width: int, **options: int) -> Path:
    def write(_: str, folder: Path) -> None:
        import torch

        torch.manual_seed(0)
        layer, x = getattr(torch.nn, kind)(width, width, **options), torch.zeros(5, 1, width)
        names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "length", 1: "batch"}}}
        torch.onnx.export(layer, (x,), folder / "model.onnx", dynamo=False, **names)

    return hub_exports.kept(f"{kind}-{width}-{'-'.join(options)}", write) / "model.onnx"


def steps(batch: int, width: int, rng: np.random.Generator) -> list[Arrays]:
    lengths = rng.permutation(np.arange(50, 150, 10))
    return [{"x": rng.standard_normal((length, batch, width), "f4")} for length in lengths]


def tokens(prompt: int, fixed: Arrays, rng: np.random.Generator) -> list[Arrays]:
    return [{"input_ids": rng.integers(1000, 20000, (1, n))} | fixed for n in [prompt] + [1] * 16]


def whisper_tokens(rng: np.random.Generator) -> list[Arrays]:
    heard = {f"heard_{i}": rng.standard_normal((1, 6, 1500, 64), "f4") for i in range(8)}
    return tokens(16, heard, rng)


def smol() -> Path:
    return hub_exports.language_model(SMOL) / "decoder.onnx"


ROWS = [
    Row(
        "Piper, a sentence",
        partial(
            download, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
        ),
        piper_feeds,
    ),
    # tests/models judges Kokoro, whose sound turns on the last bits of a phase.
    Row("Kokoro, a sentence", partial(download, KOKORO, "onnx/model.onnx"), kokoro_feeds, None),
    Row(
        "Kokoro in int8, a sentence",
        partial(download, KOKORO, "onnx/model_quantized.onnx"),
        kokoro_feeds,
        None,
    ),
    Row("LSTM of 256, a sequence", partial(recurrent, "LSTM", 256), partial(steps, 1, 256)),
    Row("GRU of 256, a sequence", partial(recurrent, "GRU", 256), partial(steps, 1, 256)),
    Row("LSTM of 64, a sequence", partial(recurrent, "LSTM", 64), partial(steps, 1, 64)),
    Row(
        "Two bidirectional LSTMs of 128, 16 sequences",
        partial(recurrent, "LSTM", 128, num_layers=2, bidirectional=True),
        partial(steps, 16, 128),
    ),
    Row("SmolLM2, a token after 64", smol, partial(tokens, 64, {}), decodes=True),
    Row("SmolLM2, a token after 1,024", smol, partial(tokens, 1024, {}), decodes=True),
    Row(
        "whisper-tiny, the encoder",
        lambda: hub_exports.whisper(WHISPER) / "encoder.onnx",
        lambda rng: [{"features": rng.standard_normal((1, 80, 3000), "f4")}],
    ),
    Row(
        "whisper-tiny, a token",
        lambda: hub_exports.whisper(WHISPER) / "decoder.onnx",
        whisper_tokens,
        decodes=True,
    ),
]
