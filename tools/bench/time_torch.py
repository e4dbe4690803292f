"""Times PyTorch on workloads that device_workloads.py has written.

    time_torch.py PEER DEVICE SECONDS JOBS

PEER is eager or compiled, and JOBS is a JSON list of [KIND, FOLDER, COPIES]. Each Timing is saved
at once as FOLDER/PEER.json, so that the finished ones survive if the time runs out.
"""

import importlib
import inspect
import itertools
import json
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
from answers import agree
from device_figures import Timing
from device_workloads import outputs_in

BATCHES = 9
# Compiled kernels contract multiply-adds and divide approximately, which stillgraph may not.
TOLERANCE = 1e-4


def queued_milliseconds(
    queue: Callable[[], object], synchronize: Callable[[], object], seconds: float
) -> float:
    """As QueuedMilliseconds in time_device.cc."""
    calls = 1
    times: list[float] = []
    while len(times) < BATCHES:
        start = time.perf_counter()
        for _ in range(calls):
            queue()
        synchronize()
        elapsed = time.perf_counter() - start
        times.append(1e3 * elapsed / calls)
        if elapsed < seconds / BATCHES:
            calls, times = 2 * calls, []
    return statistics.median(times)


def timing(peer: str, device: str, seconds: float, kind: str, folder: Path, count: int) -> Timing:
    try:
        import torch
    except ModuleNotFoundError:
        return Timing(problem="no PyTorch")
    if device == "npu":
        try:
            # Importing it is what gives PyTorch the device.
            importlib.import_module("torch_npu")
        except ImportError:
            return Timing(problem="no torch_npu")
    from torch_workloads import FUNCTIONS

    backend = getattr(torch, device)
    if not backend.is_available():
        return Timing(problem=f"no {device} in this PyTorch")

    torch.backends.cudnn.allow_tf32 = False  # Its default for convolutions is not f32.
    function = FUNCTIONS[kind]
    # A network's inputs are numbered.
    files = sorted(folder.glob("input???.npy"))
    files = files or [folder / f"{name}.npy" for name in inspect.signature(function).parameters]
    arrays = [np.load(file) for file in files]
    copies = itertools.cycle(
        [[torch.tensor(array, device=device) for array in arrays] for _ in range(count)]
    )
    if peer == "compiled":
        torch.compiler.reset()
        function = torch.compile(function, fullgraph=True, dynamic=False)
    with torch.inference_mode():
        outputs = zip(outputs_in(folder / "cpu"), function(*next(copies)), strict=True)
        for i, (expected, actual) in enumerate(outputs):
            if not agree(expected, actual.cpu().numpy(), TOLERANCE):
                return Timing(problem="other answers", details=f"Output {i} is not stillgraph's.")
        best = queued_milliseconds(lambda: function(*next(copies)), backend.synchronize, seconds)
    return Timing(best, problem="")


def main() -> None:
    peer, device, seconds, jobs = sys.argv[1:]
    for kind, folder, count in json.loads(jobs):
        try:
            result = timing(peer, device, float(seconds), kind, Path(folder), count)
        except Exception:  # One workload that will not compile must not cost us the others.
            result = Timing(problem="failed", details=traceback.format_exc())
        draft = Path(folder, "draft.json")
        draft.write_text(json.dumps(asdict(result)))
        draft.replace(Path(folder, f"{peer}.json"))


if __name__ == "__main__":
    main()
