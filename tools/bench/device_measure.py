"""Takes an accelerator's figures, one process at a time, for as long as a deadline allows."""

import contextlib
import json
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import device_workloads
from answers import agree
from deadline import Deadline, ending, text_of
from device_figures import PEERS, REFUSED, Benchmark, Figures, Timing
from workloads import Workload

HERE = Path(__file__).parent
# So that one kernel that hangs leaves time for the others.
MOST_SECONDS_A_PROCESS = 60
# Of time_device.
EXIT_REFUSED = 3

Job = tuple[Workload, Figures, Path]


@dataclass(frozen=True)
class Bench:
    time_device: Path
    device: str
    torch_device: str
    quick: bool
    environment: Mapping[str, str]
    scratch: Path
    deadline: Deadline

    @property
    def seconds(self) -> float:
        return 0.001 if self.quick else 0.2

    def time(self, device: str, seconds: float, *work: object) -> Timing:
        log = self.scratch / "time_device.log"
        command = [self.time_device, device, seconds, *work]
        status = self.deadline.within(MOST_SECONDS_A_PROCESS).run(command, self.environment, log)
        if status is None:
            return Timing()
        if status == EXIT_REFUSED:
            return Timing(problem=REFUSED, details=text_of(log))
        if status != 0:
            details = f"On {device}, {ending(status)}:\n{text_of(log)}"
            return Timing(problem="FAILED", failed=True, details=details)
        return Timing(float(text_of(log).split()[-1]), problem="")

    def time_ours(self, workload: Workload, figures: Figures, folder: Path) -> Timing:
        """The CPU back end's answers stay in the folder, for the peers."""
        for name in ("cpu", "device"):
            (folder / name).mkdir(parents=True)
        if not self.deadline.seconds_left():
            return Timing()
        print(f"Row {workload.row}: {workload.name}", flush=True)
        figures.read_bytes = device_workloads.write(workload, folder)
        run = "run", folder / "graph.txtpb", folder
        timing = self.time("cpu", 0, *run, folder / "cpu", 1)
        if not timing.problem:
            timing = self.time(self.device, self.seconds, *run, folder / "device", workload.copies)
        if timing.problem:
            return timing
        expected, actual = (device_workloads.outputs_in(folder / x) for x in ("cpu", "device"))
        figures.written_bytes = sum(array.nbytes for array in actual)
        for i, pair in enumerate(zip(expected, actual, strict=True)):
            if not agree(*pair, workload.tolerance):
                details = f"Output {i} on the CPU:\n{pair[0]}\nOn {self.device}:\n{pair[1]}"
                return Timing(problem="WRONG ANSWERS", failed=True, details=details)
        return timing

    def time_peer(self, peer: str, jobs: list[Job]) -> None:
        print(PEERS[peer], flush=True)
        ready = [[w.kind, str(f), w.copies] for w, _, f in jobs if any(f.glob("cpu/*.npy"))]
        script = [sys.executable, "-B", HERE / "time_torch.py"]
        log = self.scratch / f"{peer}.log"
        arguments = [peer, self.torch_device, self.seconds, json.dumps(ready)]
        status = self.deadline.run([*script, *arguments], self.environment, log)
        for _, figures, folder in jobs:
            if (saved := folder / f"{peer}.json").exists():
                timing = Timing(**json.loads(saved.read_text()))
            elif status:
                timing = Timing(problem="failed", details=f"{ending(status)}:\n{text_of(log)}")
            else:
                timing = Timing() if status is None else Timing(problem="not run")
            figures.peers[peer] = timing

    def measure(self, benchmark: Benchmark) -> None:
        """Fills in `benchmark`, which so keeps what was found before any exception."""

        def plan(workloads: list[Workload], large: bool) -> list[Job]:
            jobs = []
            for workload in workloads:
                benchmark.workloads.append(Figures(workload.row, workload.name, large))
                folder = self.scratch / f"workload{len(benchmark.workloads)}"
                jobs.append((workload, benchmark.workloads[-1], folder))
            return jobs

        small = plan(device_workloads.against_peers(self.quick), large=False)
        large = plan(device_workloads.against_copy(self.quick), large=True)
        with contextlib.suppress(metadata.PackageNotFoundError):
            benchmark.pytorch = metadata.version("torch")

        for workload, figures, folder in small:
            figures.ours = self.time_ours(workload, figures, folder)
        self.time_peer("eager", small)
        benchmark.copy_bytes = device_workloads.large_bytes(self.quick)
        benchmark.copy = self.time(self.device, self.seconds, "copy", benchmark.copy_bytes)
        for workload, figures, folder in large:
            figures.ours = self.time_ours(workload, figures, folder)
            shutil.rmtree(folder)
        # Last, since nobody can say how long it will compile.
        if "compiled" in benchmark.peers:
            self.time_peer("compiled", small)
