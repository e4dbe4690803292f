"""Times quantized models beside their peers. docs/quantization.md has the method."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import stillgraph as sg
from cells import duration, line
from graph_text import Array, Arrays
from measure import FIRST_ANSWER, OURS, PEAK_MEMORY, TIME, Figures, record
from model_table import parser_of, print_table
from peers import THREADS
from programs import HERE, numbers_from, output_of
from tokenizers import Tokenizer

ORT, OPENVINO, LLAMA, FLOATS = "ONNX Runtime", "OpenVINO", "llama.cpp", "Ours in f32"
TEXT = (
    "A river begins as rain on high ground. The water gathers in small streams, which join one "
    "another as they run down the valleys. Where the slope is steep, the current cuts into the "
    "rock and carries stones away. Lower down it slows, and leaves sand and mud along its banks, "
    "which is why the best farmland often lies beside a river. People have built towns there for "
    "thousands of years, because the water feeds their crops, turns their mills and carries their "
    "boats to the sea."
)


def text(length: int, *names: str) -> Arrays:
    ids = np.random.default_rng(0).integers(1000, 20000, (1, length))
    return {"input_ids": ids, "attention_mask": ids * 0 + 1, **dict.fromkeys(names, ids * 0)}


def image() -> Arrays:
    return {"images": np.random.default_rng(0).standard_normal((1, 3, 224, 224), "f4")}


def prompt(ids: Array) -> Arrays:
    names = [f"past_key_values.{i}.{kind}" for kind in ("key", "value") for i in range(30)]
    caches = dict.fromkeys(names, np.zeros((1, 3, 0, 64), "f4"))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), **caches}


def following(feeds: Arrays, results: Arrays) -> Arrays:
    """The feeds for the likeliest token after these."""
    token = results["logits"][:, -1:].argmax(-1)
    mask = np.ones((1, feeds["attention_mask"].size + 1), "i8")
    caches = {name: results[name.replace("past_key_values", "present")] for name in [*feeds][2:]}
    return {"input_ids": token, "attention_mask": mask, **caches}


def token_after(length: int) -> Arrays:
    feeds = prompt(words()[:, :length])
    return following(
        feeds, sg.Executor("cpu").run(sg.load(exported("SmolLM2") / "model.onnx"), feeds)
    )


def tokenizer() -> Tokenizer:
    return Tokenizer.from_file(str(exported("SmolLM2") / "tokenizer.json"))


def words() -> Array:
    return np.array([tokenizer().encode(TEXT).ids])


@dataclass
class Row:
    name: str
    model: str
    feeds: Callable[[], Arrays]
    llama_flags: str = ""


ROWS = [
    Row("MiniLM, dynamic, 16 tokens", "MiniLM", partial(text, 16, "token_type_ids")),
    Row("MiniLM, dynamic, 128 tokens", "MiniLM", partial(text, 128, "token_type_ids")),
    Row("DistilBERT, dynamic, 128 tokens", "DistilBERT", partial(text, 128)),
    Row("RoBERTa, dynamic, 128 tokens", "RoBERTa", partial(text, 128)),
    *(
        Row(f"{name}, QDQ", name, image)
        for name in ("ResNet-18", "ResNet-50", "MobileNetV2", "GoogLeNet", "ResNeXt-50")
    ),
    Row(
        "SmolLM2, 4 bits, a prompt of 128",
        "SmolLM2",
        lambda: prompt(np.resize(words(), (1, 128))),
        "-p 128 -n 0",
    ),
    Row(
        "SmolLM2, 4 bits, a token after 64",
        "SmolLM2",
        partial(token_after, 64),
        "-p 0 -n 16 -d 56",
    ),
]


def exported(name: str) -> Path:
    folder = Path(sys.prefix, "quantized-models", name)
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        partly = Path(tempfile.mkdtemp(dir=folder.parent))
        output_of(sys.executable, "-B", HERE / "quantized/quantized_exports.py", name, partly)
        partly.rename(folder)
    return folder


def llama_milliseconds(row: Row) -> float:
    setup = HERE.parent / "build/environment.sh", HERE / "quantized/llama_cpp"
    program = Path(subprocess.check_output(setup, text=True).strip(), "bin/llama-bench")
    model = exported(row.model) / "model.gguf"
    command = [str(program), "-m", str(model), "-t", str(THREADS), "-o", "json"]
    printed = subprocess.check_output(command + row.llama_flags.split(), stderr=subprocess.DEVNULL)
    (result,) = json.loads(printed)
    return float(np.median(result["samples_ns"]) / 1e6 / max(result["n_gen"], 1))


def distance(first: Path, second: Path) -> float:
    x, y = (np.load(path)["arr_0"] for path in (first, second))
    return float(np.linalg.norm(x - y) / np.linalg.norm(y))


def check_answers(row: Row, scratch: Path) -> None:
    """One rounding that falls the other way changes those after it, so two right answers differ.

    Ours must be about as near the float model as ONNX Runtime's is.
    """
    ours, theirs, exact = (scratch / f"{each}.npz" for each in (OURS, ORT, FLOATS))
    if row.llama_flags:
        is_right = distance(ours, theirs) < 0.1
    else:
        is_right = distance(ours, exact) < 1.25 * distance(theirs, exact)
    if not is_right:
        sys.exit(f"{row.name}: {ORT} and stillgraph disagree")


def line_of(row: Row, scratch: Path, rounds: int, seconds: float) -> str:
    folder, feeds = exported(row.model), scratch / "feeds.npz"
    np.savez(feeds, allow_pickle=False, **row.feeds())
    figures: Figures = {}
    # OpenVINO 2026.5 refuses the GatherBlockQuantized of the language model.
    timed = [OURS, ORT] + [OPENVINO, FLOATS] * (not row.llama_flags)
    for _ in range(rounds):
        for mode, contenders in ("median", timed), ("footprint", [OURS, ORT]):
            for each in contenders:
                engine, model = (OURS, "exact.onnx") if each == FLOATS else (each, "model.onnx")
                files = folder / model, feeds, scratch / f"{each}.npz"
                command = sys.executable, "-B", HERE / "time_model_peer.py", engine, *files
                record(figures, each, numbers_from(*command, mode, 0, seconds), mode)
        if row.llama_flags:
            record(figures, LLAMA, [llama_milliseconds(row)])
    check_answers(row, scratch)
    times = figures[TIME]
    speed_up = min(times[ORT], times.get(OPENVINO, np.inf)) / times[OURS]
    ratios = speed_up, *(figures[of][ORT] / figures[of][OURS] for of in (FIRST_ANSWER, PEAK_MEMORY))
    cells = [
        duration(times[each]) if each in times else ""
        for each in (OURS, FLOATS, ORT, OPENVINO, LLAMA)
    ]
    return line(row.name, *cells, *(f"{ratio:.2f}x" for ratio in ratios))


def report_language() -> None:
    path = exported("SmolLM2") / "model.onnx"
    graph, executor = sg.load(path), sg.Executor("cpu")
    licence = " ".join((HERE.parents[1] / "LICENSE").read_text().split())
    for ids in words(), np.array([tokenizer().encode(licence).ids]):
        (theirs,) = onnxruntime.InferenceSession(path).run(["logits"], prompt(ids))
        for name, logits in (OURS, executor.run(graph, prompt(ids))["logits"]), (ORT, theirs):
            scores = logits[0, :-1].astype("f8")
            losses = np.logaddexp.reduce(scores, -1) - scores[np.arange(len(scores)), ids[0, 1:]]
            print(f"Perplexity of {ids.size} tokens in {name}: {np.exp(losses.mean()):.3f}")

    question = "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n"
    feeds, written = prompt(np.array([tokenizer().encode(question).ids])), []
    for _ in range(40):
        feeds = following(feeds, executor.run(graph, feeds))
        written.append(feeds["input_ids"].item())
    print(tokenizer().decode(written))


def main() -> None:
    parser = parser_of("quantized_models", __doc__, seconds=0.7)
    parser.add_argument(
        "--language", action="store_true", help="show SmolLM2's perplexity and text"
    )
    options = parser.parse_args()
    if options.language:
        report_language()
        return
    headings = ["Model", OURS, FLOATS, ORT, OPENVINO, LLAMA]
    print_table(headings, {row.name: row for row in ROWS}, line_of, options)


if __name__ == "__main__":
    main()
