"""For each line of input, prints the milliseconds of a peer on a workload and saves its outputs.

A line is a JSON list: PEER, KIND, ARRAYS.npz, OUTPUTS.npz, COPIES, SECONDS.
"""

import itertools
import json
import statistics
import sys
import time
from collections.abc import Iterator

import numpy as np
from graph_peers import Call
from peers import prepare

LEAST_CALLS = 3
WINDOW_SECONDS = 0.025


def best_median_seconds(calls: Iterator[Call], seconds: float) -> float:
    """As BestMedianMilliseconds in timing.h."""
    next(calls)()
    medians = []
    while seconds > 0:
        times: list[float] = []
        window = 0.0
        while len(times) < LEAST_CALLS or window < WINDOW_SECONDS:
            call = next(calls)
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
            window += times[-1]
        medians.append(statistics.median_high(times))
        seconds -= window
    return min(medians)


def milliseconds(
    peer: str, kind: str, arrays_path: str, outputs_path: str, copies: int, seconds: float
) -> float:
    arrays = dict(np.load(arrays_path))
    copied = [{name: array.copy() for name, array in arrays.items()} for _ in range(copies)]
    calls = itertools.cycle([prepare(peer, kind, copy) for copy in copied])
    best = best_median_seconds(calls, seconds)
    np.savez(outputs_path, *(np.asarray(output) for output in next(calls)()))
    return 1e3 * best


if __name__ == "__main__":
    for line in sys.stdin:
        print(milliseconds(*json.loads(line)), flush=True)
