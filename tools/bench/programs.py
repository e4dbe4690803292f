"""Runs the processes of the benchmark, one at a time."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
from functools import cached_property
from pathlib import Path

from peers import THREADS, library_of

HERE = Path(__file__).parent
ENVIRONMENT = {
    **os.environ,
    "OMP_NUM_THREADS": str(THREADS),
    "PJRT_NPROC": str(THREADS),  # For XLA.
    "ORT_DISABLE_TELEMETRY": "1",
}

Word = str | float | Path


def output_of(*command: Word, given: bytes = b"") -> bytes:
    words = [str(word) for word in command]
    done = subprocess.run(words, input=given, env=ENVIRONMENT, capture_output=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def numbers_from(*command: Word) -> list[float]:
    return [float(word) for word in output_of(*command).split()]


def onnx_runtime_library() -> Path:
    """The wheel's, so that C++ and Python time one release."""
    return next(Path(sysconfig.get_path("platlib")).glob("onnxruntime/capi/libonnxruntime.so.*"))


class Programs:
    def __init__(self, built: Path, toolchain: Path, scratch: Path) -> None:
        self.built = built
        self.tools = toolchain / "bin"
        self.scratch = scratch
        self.peers: dict[str, subprocess.Popen[str]] = {}

    def binary_graph(self, text: str) -> bytes:
        proto = HERE.parents[1] / "proto"
        options = ["--encode=stillgraph.proto.Graph", f"--proto_path={proto}", "graph.proto"]
        return output_of(self.tools / "protoc", *options, given=text.encode())

    @cached_property
    def time_onnx(self) -> Path:
        program, library = self.scratch / "time_onnx", self.scratch / "libonnxruntime.so.1"
        library.symlink_to(onnx_runtime_library())
        headers = next(Path(sys.prefix, "include").glob("onnxruntime/**/onnxruntime_cxx_api.h"))
        options = ["-std=c++20", "-O2", "-pthread", f"-I{headers.parent}", "-Wl,-rpath,$ORIGIN"]
        output_of(
            self.tools / "clang++", *options, HERE / "timers/time_onnx.cc", library, "-o", program
        )
        return program

    def time_peer(self, peer: str, *request: Word) -> float:
        """Some libraries take seconds to import, so each keeps its process. That is stopped
        between turns, or its idle threads would spin in those of the others."""
        library = library_of(peer)
        log = self.scratch / f"{library}.log"
        if library not in self.peers:
            with log.open("w") as errors:
                self.peers[library] = subprocess.Popen(
                    [sys.executable, "-B", HERE / "time_peer.py"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    env=ENVIRONMENT,
                    text=True,
                )
        process = self.peers[library]
        assert process.stdin and process.stdout
        process.send_signal(signal.SIGCONT)
        print(json.dumps([peer, *request], default=str), file=process.stdin, flush=True)
        answer = process.stdout.readline()
        if not answer:
            sys.exit(f"{peer} failed:\n{log.read_text()}")
        process.send_signal(signal.SIGSTOP)
        return float(answer)

    def close(self) -> None:
        for process in self.peers.values():
            process.kill()
            process.wait()
