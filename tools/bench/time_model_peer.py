"""As time_graph and time_decoding, but from Python. With 0 TOKENS it is the first.

time_model_peer.py PEER MODEL.onnx FEEDS.npz OUTPUTS.npz MODE TOKENS SECONDS
"""

import ctypes
import itertools
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from graph_text import Array, Arrays
from peers import THREADS
from time_peer import best_median_seconds

# Takes the feeds in the model's order. What it gives may be overwritten by the next call.
Model = Callable[[list[Array]], list[Array]]
Load = Callable[[str, Arrays | None], Model]

EMPTY_CACHES = [np.zeros((1, 12, 0, 64), np.float32)] * 12


def onnx_runtime() -> Load:
    import onnxruntime

    def load(path: str, _: Arrays | None) -> Model:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = onnxruntime.InferenceSession(path, options)
        names = [feed.name for feed in session.get_inputs()]
        return lambda feeds: session.run(None, dict(zip(names, feeds, strict=True)))

    return load


def open_vino() -> Load:
    # Without this module it sends no telemetry.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    def load(path: str, fixed: Arrays | None) -> Model:
        core = openvino.Core()
        model = core.read_model(path)
        if fixed:
            model.reshape({name: feed.shape for name, feed in fixed.items()})
        options = {
            "INFERENCE_NUM_THREADS": THREADS,
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
        }
        request = core.compile_model(model, "CPU", options).create_infer_request()
        # A cache that is fed back cannot stay in the request's own memory.
        return lambda feeds: list(
            request.infer(feeds, share_inputs=True, share_outputs=bool(fixed)).values()
        )

    return load


def ours() -> Load:
    import stillgraph as sg

    def load(path: str, fixed: Arrays | None) -> Model:
        graph, executor = sg.load(path), sg.Executor(sg.Device("cpu", threads=THREADS))
        names = list(fixed or {})
        return lambda feeds: list(
            executor.run(graph, dict(zip(names, feeds, strict=True))).values()
        )

    return load


def peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def write(model: Model, prompted: list[Array], tokens: int) -> list[Array]:
    logits, *caches = prompted
    written = [logits[0, -1].argmax()]
    for _ in range(tokens):
        logits, *caches = model([np.array([written[-1:]]), *caches])
        written.append(logits[0, -1].argmax())
    return [np.array(written), logits]


def main(
    peer: str, path: str, feeds_path: str, outputs_path: str, mode: str, *numbers: str
) -> None:
    tokens, seconds = int(numbers[0]), float(numbers[1])
    feeds = dict(np.load(feeds_path))
    arrays = list(feeds.values())
    load = {"OpenVINO": open_vino, "stillgraph": ours}.get(peer, onnx_runtime)()

    # As Footprint in footprint.h.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    peak_before, start = peak_bytes(), time.perf_counter()
    model = load(path, None if tokens else feeds)
    first = model(arrays + EMPTY_CACHES if tokens else arrays)
    until_first = time.perf_counter() - start

    def call() -> list[Array]:
        return write(model, first, tokens) if tokens else model(arrays)

    if mode == "footprint":
        for _ in range(0 if tokens else 4):
            call()
    else:
        print(1e3 * best_median_seconds(itertools.repeat(call), seconds) / max(tokens, 1))
    outputs = call()
    if mode == "footprint":
        print(1e3 * until_first, peak_bytes() - peak_before)
    np.savez(outputs_path, *outputs)


if __name__ == "__main__":
    main(*sys.argv[1:])
