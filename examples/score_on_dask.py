"""Scores a table that is in many .npy files with the ranking graph, on a Dask cluster."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import stillgraph as sg
from distributed import Client
from numpy.typing import NDArray


def score(model: sg.Executable, part: Path) -> tuple[NDArray[Any], int]:
    (scores,) = model(np.load(part, mmap_mode="r"))
    return scores, os.getpid()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path)
    parser.add_argument("folder", type=Path, help="of the parts; every worker must see it")
    parser.add_argument("scores", type=Path, help="an .npy file to write")
    parser.add_argument("--scheduler", help="its address; by default, two local processes")
    options = parser.parse_args(arguments)
    parts = sorted(options.folder.resolve().glob("*.npy"))
    if not parts:
        parser.error(f"{options.folder} has no .npy file")

    # Dask spreads the parts over the processors, so each run keeps to one.
    model = sg.compile(sg.load(options.graph), sg.Device("cpu", threads=1), fetches="scores")
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(options.scheduler) if options.scheduler else Client(**local) as client:
        # Sent once to each worker, which compiles it as it arrives.
        shared = client.scatter(model, broadcast=True)
        results = client.gather([client.submit(score, shared, part) for part in parts])

    scores, processes = zip(*results, strict=True)
    np.save(options.scores, np.concatenate(scores))
    rows = sum(map(len, scores))
    print(f"scored {rows} rows in {len(parts)} parts on {len(set(processes))} processes")


if __name__ == "__main__":
    main()
