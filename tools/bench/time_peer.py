"""Prints the milliseconds of one peer on one workload, and saves its outputs.

Usage: time_peer.py PEER KIND FEEDS.npz OUTPUTS.npz COPIES SECONDS
"""

import itertools
import statistics
import sys
import time
from collections.abc import Iterator

import numpy as np
from peers import PEERS, Call

LEAST_CALLS = 3
WINDOW_SECONDS = 0.025


def best_median_seconds(calls: Iterator[Call], seconds: float) -> float:
    """As BestMedianMilliseconds in timing.h."""
    next(calls)()
    medians = []
    while seconds > 0:
        times: list[float] = []
        while len(times) < LEAST_CALLS or sum(times) < WINDOW_SECONDS:
            call = next(calls)
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        medians.append(statistics.median_high(times))
        seconds -= sum(times)
    return min(medians)


def main() -> None:
    peer, kind, feeds_path, outputs_path, copies, seconds = sys.argv[1:]
    feeds = dict(np.load(feeds_path))
    copied = [{name: array.copy() for name, array in feeds.items()} for _ in range(int(copies))]
    calls = itertools.cycle([PEERS[peer](kind, copy) for copy in copied])
    print(1e3 * best_median_seconds(calls, float(seconds)))
    np.savez(outputs_path, *(np.asarray(output) for output in next(calls)()))


if __name__ == "__main__":
    main()
