"""Times stillgraph beside its peers and prints a table. docs/performance.md has the method.

Exits with 1 if a workload misses its requirement or a peer gives other answers.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from peers import PEERS_BY_KIND, THREADS
from workloads import WORKLOADS, Workload

OURS = "stillgraph"
MEMORY = "memory"
# Reaching this share of memory speed meets any requirement.
ENOUGH_OF_MEMORY_SPEED = 0.9

Command = list[str | int | float | Path]


def milliseconds(command: Command) -> float:
    environment = {**os.environ, "OMP_NUM_THREADS": str(THREADS)}
    words = [str(word) for word in command]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return float(done.stdout)


def require_same_answers(peer: str, ours: Path, theirs: Path) -> None:
    for (name, expected), actual in zip(
        np.load(ours).items(), np.load(theirs).values(), strict=True
    ):
        if not np.array_equal(expected.ravel(), actual.ravel()):
            sys.exit(f"{peer} and stillgraph disagree about {name}")


def measure(workload: Workload, folder: Path, options: argparse.Namespace) -> dict[str, float]:
    """The best of each contender's rounds. Rounds alternate, so that all meet the same noise."""
    feeds = workload.make_feeds(np.random.default_rng(0))
    graph, inputs, ours, theirs = (folder / n for n in ("g.txtpb", "in.npz", "a.npz", "b.npz"))
    graph.write_text(workload.graph(feeds))
    np.savez(inputs, allow_pickle=False, **feeds)
    timing: Command = [workload.copies, options.seconds]
    rounds: dict[str, list[float]] = {}

    def time(contender: str, command: Command) -> None:
        rounds.setdefault(contender, []).append(milliseconds([*command, *timing]))

    for _ in range(options.rounds):
        time(OURS, [options.programs / "time_graph", graph, inputs, ours])
        if workload.streams_memory:
            read = sum(array.nbytes for array in feeds.values())
            written = sum(array.nbytes for array in np.load(ours).values())
            time(MEMORY, [options.programs / "time_memory", read, written])
        for peer in PEERS_BY_KIND[workload.kind]:
            script = Path(__file__).with_name("time_peer.py")
            time(peer, [sys.executable, script, peer, workload.kind, inputs, theirs])
            require_same_answers(peer, ours, theirs)
    return {contender: min(times) for contender, times in rounds.items()}


def report(workload: Workload, times: dict[str, float]) -> bool:
    """Prints the workload's row, and returns whether it meets its requirement."""
    peers = sorted(PEERS_BY_KIND[workload.kind], key=times.__getitem__)
    speedup = times[peers[0]] / times[OURS]
    share = times.get(MEMORY, 0) / times[OURS]
    required = workload.required_speedup
    met = share >= ENOUGH_OF_MEMORY_SPEED or (required is not None and speedup >= required)
    cells = [
        workload.name,
        f"{times[OURS]:.3g}",
        ", ".join(f"{peer} {times[peer]:.3g}" for peer in peers),
        f"{speedup:.1f}x",
        f"{share:.0%}" if share else "",
        f"{required:g}x" if required else f"{ENOUGH_OF_MEMORY_SPEED:.0%}",
        "yes" if met else "NO",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return met


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--only", default="", help="only workloads with this in their name")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each contender and round")
    options = parser.parse_args()
    chosen = [workload for workload in WORKLOADS if options.only.lower() in workload.name.lower()]
    if not chosen or options.rounds < 1:
        parser.error("nothing to time")

    print("| Workload | stillgraph, ms | Peers, ms | Speed-up | Of memory speed | Target | Met |")
    print("|---|--:|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        met = [report(workload, measure(workload, Path(folder), options)) for workload in chosen]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
