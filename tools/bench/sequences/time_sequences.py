"""One engine's turn at one row: time_sequences.py ENGINE ROW MODEL.onnx ANSWER.npy SECONDS.

It prints the milliseconds of a run, those from the file to the first answer, and the peak memory.
"""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hub_exports
import numpy as np
from graph_text import Array, Arrays
from peers import THREADS
from sequence_rows import ROWS
from time_model_peer import peak_bytes

# A run gives the first result. The other call goes back to the end of a decoder's prompt.
Engine = tuple[Callable[[Arrays], Array], Callable[[int], None]]


def ours(sg: Any, path: str) -> Engine:
    graph = sg.load(path)
    caches = hub_exports.caches_of(graph)
    executable = sg.compile(graph, sg.Device("cpu", threads=THREADS), state=caches)
    context, names = sg.Context(executable), executable.feeds
    return lambda feeds: context(*(feeds[name] for name in names))[0], context.truncate_state


def feeding_back(run: Callable[[Arrays], list[Array]], shapes: dict[str, list[Any]]) -> Engine:
    """A peer's caches are its results after the first, which it is handed without a copy."""
    caches = {
        name: np.zeros((1, shape[1], 0, shape[3]), "f4")
        for name, shape in shapes.items()
        if name.startswith("past_")
    }

    def step(feeds: Arrays) -> Array:
        first, *others = run(feeds | caches)
        caches.update(zip(caches, others, strict=False))
        return first

    def truncate(length: int) -> None:
        caches.update({name: cache[:, :, :length].copy() for name, cache in caches.items()})

    return step, truncate


def onnx_runtime(onnxruntime: Any, path: str) -> Engine:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options)
    shapes = {feed.name: feed.shape for feed in session.get_inputs()}
    return feeding_back(lambda feeds: session.run(None, feeds), shapes)


def open_vino(openvino: Any, path: str) -> Engine:
    options = {
        "INFERENCE_NUM_THREADS": THREADS,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    model = openvino.Core().compile_model(path, "CPU", options)
    shapes = {
        feed.any_name: [size.get_min_length() for size in feed.get_partial_shape()]
        for feed in model.inputs
    }
    request = model.create_infer_request()
    return feeding_back(
        lambda feeds: list(request.infer(feeds, share_inputs=True).values()), shapes
    )


ENGINES = {
    "stillgraph": ("stillgraph", ours),
    "ONNX Runtime": ("onnxruntime", onnx_runtime),
    "OpenVINO": ("openvino", open_vino),
}


def main(engine: str, number: str, path: str, answer: str, seconds: str) -> None:
    row = ROWS[int(number)]
    all_feeds = row.feeds(np.random.default_rng(0))
    # Without this module OpenVINO sends no telemetry.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    module, load = __import__(ENGINES[engine][0]), ENGINES[engine][1]

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    peak_before, start = peak_bytes(), time.perf_counter()
    run, truncate = load(module, path)
    run(all_feeds[0])
    until_first = time.perf_counter() - start

    timed, passes = all_feeds[row.decodes :], list[float]()
    while len(passes) < 2 or sum(passes) < float(seconds):
        if row.decodes:
            truncate(all_feeds[0]["input_ids"].size)
        start = time.perf_counter()
        for feeds in timed:
            last = run(feeds)
        passes.append(time.perf_counter() - start)
    # The first pass meets each length for the first time, as a service does.
    run_time = (statistics.median(passes) if row.decodes or len(timed) == 1 else passes[0]) / len(
        timed
    )
    print(1e3 * run_time, 1e3 * until_first, peak_bytes() - peak_before)
    np.save(answer, last)


if __name__ == "__main__":
    main(*sys.argv[1:])
