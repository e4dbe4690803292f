"""Runs one case in stillgraph and in ONNX Runtime: first for the answers, then for the times."""

import itertools
import math

import numpy as np
import stillgraph as sg
from answers import agree
from case import Case, session_of
from graph_peers import Call
from peers import THREADS
from time_peer import best_median_seconds


def our_call(case: Case, model: bytes) -> Call:
    executable = sg.compile(sg.parse(model), sg.Device("cpu", threads=THREADS))
    feeds = [case.feeds[name] for name in executable.feeds]
    outputs = tuple(np.empty_like(result.array) for result in case.results)
    return lambda: executable(*feeds, out=outputs)


def their_call(case: Case, model: bytes) -> Call:
    session = session_of(model)
    binding = session.io_binding()
    for name, array in case.feeds.items():
        binding.bind_cpu_input(name, array)
    outputs = [np.empty_like(result.array) for result in case.results]
    for result, out in zip(case.results, outputs, strict=True):
        binding.bind_output(result.name, "cpu", 0, out.dtype, out.shape, out.ctypes.data)

    def run() -> list[object]:
        session.run_with_iobinding(binding)
        return [*outputs]

    return run


def fault_of(case: Case) -> str:
    """Empty if stillgraph gives ONNX Runtime's answers."""
    try:
        results = our_call(case, case.model())()
    except sg.Error as error:
        return f"refused: {error}"
    for expected, actual in zip(case.results, results, strict=True):
        if (actual.dtype, actual.shape) != (expected.array.dtype, expected.shape):
            return f"{expected.name} is {actual.dtype}{list(actual.shape)}"
        if not agree(expected.array, actual, expected.tolerance):
            return f"{expected.name} differs"
    return ""


def milliseconds_of(case: Case, rounds: int, seconds: float) -> tuple[float, float]:
    """Ours and theirs. Only one engine exists at a time, because idle threads spin."""
    model, best = case.model(), [math.inf, math.inf]
    for _, (i, prepare) in itertools.product(range(rounds), enumerate([our_call, their_call])):
        best[i] = min(best[i], best_median_seconds(itertools.repeat(prepare(case, model)), seconds))
    return 1e3 * best[0], 1e3 * best[1]
