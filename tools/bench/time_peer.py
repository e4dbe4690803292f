"""Prints the median milliseconds of one peer on one workload, and saves its outputs.

Usage: time_peer.py PEER KIND FEEDS.npz OUTPUTS.npz COPIES SECONDS
"""

import itertools
import statistics
import sys
import time

import numpy as np
from peers import PEERS

WARM_UP_CALLS = 2
LEAST_CALLS = 5


def main() -> None:
    peer, kind, feeds_path, outputs_path, copies, seconds = sys.argv[1:]
    feeds = dict(np.load(feeds_path))
    copied = [{name: array.copy() for name, array in feeds.items()} for _ in range(int(copies))]
    calls = itertools.cycle([PEERS[peer](kind, copy) for copy in copied])
    for _ in range(WARM_UP_CALLS):
        next(calls)()
    times: list[float] = []
    deadline = time.perf_counter() + float(seconds)
    while len(times) < LEAST_CALLS or time.perf_counter() < deadline:
        call = next(calls)
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    np.savez(outputs_path, *(np.asarray(output) for output in next(calls)()))
    print(1e3 * statistics.median(times))


if __name__ == "__main__":
    main()
