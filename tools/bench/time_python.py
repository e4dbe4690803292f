"""Prints the time of one Add of 16 floats, by each of the Python module's ways to run it."""

import timeit
from collections.abc import Callable

import numpy as np
import stillgraph as sg

CALLS, ROUNDS = 5000, 100


def main() -> None:
    b = sg.Builder()
    b.fetch("z", b.placeholder("x", "f32", ["n"]) + b.placeholder("y", "f32", ["n"]))
    graph, executor = b.build(), sg.Executor()
    add = sg.compile(graph)
    x, y, z = (np.ones(16, np.float32) for _ in range(3))
    ways: dict[str, Callable[[], object]] = {
        "add(x, y)": lambda: add(x, y),
        "add(x, y, out=z)": lambda: add(x, y, out=z),
        "sg.add(x, y)": lambda: sg.add(x, y),
        "executor.run(graph, feeds)": lambda: executor.run(graph, {"x": x, "y": y}),
        "np.add(x, y)": lambda: np.add(x, y),
    }
    print("| Call | Microseconds |\n|---|--:|")
    for name, way in ways.items():
        seconds = np.median(timeit.repeat(way, number=CALLS, repeat=ROUNDS)) / CALLS
        print(f"| `{name}` | {seconds * 1e6:.2f} |")


if __name__ == "__main__":
    main()
