"""The real models that are timed, and how their figures are taken."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from graph_text import Arrays
from measure import MEMORY, OURS, Figures, check, record
from programs import HERE, Programs, numbers_from, output_of
from workloads import MakeArrays, Row, normal

ONNX_RUNTIME = "ONNX Runtime"
TOLERANCE = 1e-4
FOLDER = Path(f"{sys.prefix}.models")


@dataclass(frozen=True)
class ModelWorkload(Row):
    model: str  # As export_model.py calls it.
    make_feeds: MakeArrays
    tokens: int = 0  # To write after the feeds, which are then a prompt.
    footprint: bool = True


def text(batch: int, length: int, *more: str) -> MakeArrays:
    def feeds(rng: np.random.Generator) -> Arrays:
        ids = rng.integers(1000, 30000, (batch, length))
        others = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return {"input_ids": ids} | {name: others[name] for name in more}

    return feeds


def image(rng: np.random.Generator) -> Arrays:
    return {"images": normal(rng, 1, 3, 224, 224)}


def minilm(batch: int, length: int) -> ModelWorkload:
    name = f"all-MiniLM-L6-v2, {batch} x {length} tokens"
    feeds = text(batch, length, "attention_mask", "token_type_ids")
    return ModelWorkload(
        13, name, "minilm", feeds, footprint=length > 16, required=1.1, goal=1.3, rival=ONNX_RUNTIME
    )


MODEL_WORKLOADS = [
    minilm(1, 16),
    minilm(1, 128),
    minilm(32, 128),
    *(
        ModelWorkload(
            14,
            f"ResNet-{n}, one image",
            f"resnet{n}",
            image,
            required=1.1,
            goal=1.5,
            rival=ONNX_RUNTIME,
        )
        for n in (50, 18)
    ),
    ModelWorkload(
        15,
        "distilgpt2, each of 32 tokens after 96",
        "distilgpt2",
        text(1, 96),
        tokens=32,
        required=1,
        goal=MEMORY,
        rival=ONNX_RUNTIME,
    ),
    # Nothing is tuned on these.
    ModelWorkload(16, "ViT-B/16, one image", "vit", image, rival=ONNX_RUNTIME),
    ModelWorkload(
        16,
        "DistilBERT, 1 x 128 tokens",
        "distilbert",
        text(1, 128, "attention_mask"),
        rival=ONNX_RUNTIME,
    ),
]


def exported(model: str) -> Path:
    """Its folder, which appears only when it is whole."""
    if not (FOLDER / model).exists():
        FOLDER.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=FOLDER))
        output_of(sys.executable, "-B", HERE / "export_model.py", model, folder)
        folder.rename(FOLDER / model)
    return FOLDER / model


def measure_model(
    workload: ModelWorkload, programs: Programs, rounds: int, seconds: float
) -> Figures:
    """As `measure`, but each turn has a new process."""
    folder = exported(workload.model)
    feeds, ours, theirs = (programs.scratch / f"{name}.npz" for name in ("feeds", "ours", "theirs"))
    np.savez(feeds, allow_pickle=False, **workload.make_feeds(np.random.default_rng(0)))
    model, tokens = folder / "model.onnx", workload.tokens
    peers = {ONNX_RUNTIME: model, "OpenVINO": model}
    if (folder / "fused.onnx").exists():
        peers[f"{ONNX_RUNTIME} (fused)"] = folder / "fused.onnx"
    program = programs.built / ("time_decoding" if tokens else "time_graph")
    script = sys.executable, "-B", HERE / "time_model_peer.py"

    figures: Figures = {}
    for _ in range(rounds):
        for mode in ["median", *["footprint"] * workload.footprint]:
            record(
                figures,
                OURS,
                numbers_from(program, model, feeds, ours, mode, tokens or 1, seconds),
                mode,
            )
            for peer, file in peers.items():
                record(
                    figures,
                    peer,
                    numbers_from(*script, peer, file, feeds, theirs, mode, tokens, seconds),
                    mode,
                )
                check(workload, peer, ours, np.load(theirs).values(), TOLERANCE)
        if tokens:
            weights = (folder / "model.onnx.data").stat().st_size
            record(
                figures,
                MEMORY,
                numbers_from(programs.built / "time_memory", weights, 0, 1, seconds),
            )
    return figures
