"""Takes every contender's figures for one workload, and holds the peers to stillgraph's answers."""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from answers import agree
from graph_text import Array, GraphText
from onnx_models import models
from peers import peers_of
from programs import Programs, numbers_from
from workloads import Row, Workload

OURS = "stillgraph"
# The bare loops that say how fast a workload could be.
MEMORY, PEAK = "memory speed", "peak"

TIME = "Time"
P99 = "p99 under two callers"
FIRST_ANSWER = "File to first answer"
PEAK_MEMORY = "Peak memory"
# What time_graph and time_onnx print in each mode.
PRINTED = {"median": [TIME], "p99": [P99], "footprint": [FIRST_ANSWER, PEAK_MEMORY]}

# Milliseconds or bytes, by quantity and contender.
Figures = dict[str, dict[str, float]]


def record(figures: Figures, contender: str, numbers: list[float], mode: str = "median") -> None:
    for quantity, number in zip(PRINTED[mode], numbers, strict=True):
        best = figures.setdefault(quantity, {})
        best[contender] = min(number, best.get(contender, number))


def check(row: Row, peer: str, ours: Path, outputs: Iterable[Array], tolerance: float) -> None:
    for (name, expected), actual in zip(np.load(ours).items(), outputs, strict=True):
        if not agree(expected, actual, tolerance):
            sys.exit(f"{row.name}: {peer} and stillgraph disagree about {name}")


def measure(workload: Workload, programs: Programs, rounds: int, seconds: float) -> Figures:
    """The best of each contender's rounds. Rounds alternate, so that all meet the same noise."""
    rng = np.random.default_rng(0)
    feeds, constants = workload.make_feeds(rng), workload.make_constants(rng)
    folder, built = programs.scratch, programs.built
    graph, inputs, arrays = folder / "graph.binpb", folder / "feeds.npz", folder / "arrays.npz"
    ours, theirs = folder / "ours.npz", folder / "theirs.npz"
    raw_inputs, raw_outputs = folder / "feeds.f32", folder / "theirs.f32"

    text = GraphText(feeds, constants, workload.batched)
    graph.write_bytes(programs.binary_graph(text.text(workload.graph(text))))
    np.savez(inputs, allow_pickle=False, **feeds)
    np.savez(arrays, allow_pickle=False, **feeds, **constants)
    onnx_models = models(workload.kind, feeds, constants)
    for peer, model in onnx_models.items():
        (folder / f"{peer}.onnx").write_bytes(model)
    if onnx_models:
        raw_inputs.write_bytes(b"".join(feed.tobytes() for feed in feeds.values()))

    figures: Figures = {}
    timing = workload.copies, seconds
    modes = ["median", *["p99"] * workload.concurrent, *["footprint"] * workload.footprint]
    for _ in range(rounds):
        for mode in modes:
            record(
                figures,
                OURS,
                numbers_from(built / "time_graph", graph, inputs, ours, mode, *timing),
                mode,
            )
            for peer in onnx_models:
                files = folder / f"{peer}.onnx", raw_inputs, raw_outputs
                record(figures, peer, numbers_from(programs.time_onnx, *files, mode, seconds), mode)
                check(
                    workload, peer, ours, [np.fromfile(raw_outputs, np.float32)], workload.tolerance
                )
        if workload.streams_memory:
            read = sum(array.nbytes for array in feeds.values())
            written = sum(array.nbytes for array in np.load(ours).values())
            record(figures, MEMORY, numbers_from(built / "time_memory", read, written, *timing))
        if workload.flops:
            record(figures, PEAK, numbers_from(built / "time_fma", workload.flops, seconds))
        for peer in peers_of(workload.kind):
            record(
                figures, peer, [programs.time_peer(peer, workload.kind, arrays, theirs, *timing)]
            )
            check(workload, peer, ours, np.load(theirs).values(), workload.tolerance)
    return figures
