"""stillgraph's graph for each workload, as a user would write it. Each returns its fetches."""

from collections.abc import Callable

from graph_text import GraphText

Graph = Callable[[GraphText], list[str]]

# Each op and its number, if it has one. A round stretches and folds, so the result stays finite and
# goes on depending on the feed, and no two neighbours can be merged into one op.
ROUND = [
    ("Multiply", [1.25]),
    ("Subtract", [0.9]),
    ("Abs", []),
    ("Minimum", [2.5]),
    ("Add", [-0.3]),
    ("Maximum", [-0.29]),
]
CHAIN = [
    (op, [number + i / 4096 for number in numbers])
    for i, (op, numbers) in enumerate((ROUND * 17)[:100])
]


def one_op(op: str, *outputs: str) -> Graph:
    def graph(g: GraphText) -> list[str]:
        g.node(op, g.feeds, outputs)
        return list(outputs)

    return graph


def finite_or_zero(g: GraphText, x: str) -> str:
    return g("Where", g("IsFinite", x), x, 0)


def clean_and_scale(g: GraphText) -> list[str]:
    y = g("Clip", g("Divide", g("Subtract", finite_or_zero(g, "x"), 0.5), 1.7), -3, 3)
    return [g("Multiply", y, g("Sigmoid", y))]


def inspection(g: GraphText) -> list[str]:
    d = g("Subtract", g("Maximum", "a", "b"), g("Minimum", "a", "b"))
    by_channel = [g("Mean", d, axes=[0, 1]), g("Std", d, axes=[0, 1])]
    return [*by_channel, g("Max", d), g("ArgMax", d), g("Sum", g("Greater", d, 40))]


def chain(g: GraphText) -> list[str]:
    x = "x"
    for op, numbers in CHAIN:
        x = g(op, x, *numbers)
    return [x]


def ranking(g: GraphText) -> list[str]:
    columns = g("Transpose", finite_or_zero(g, "x"))
    buckets = g("Transpose", g("SearchSorted", "edges", columns))
    x = g("Reshape", g("Gather", "table", g("Add", buckets, "offsets")), shape=[-1, 512])
    for i, activation in enumerate(["Relu", "Relu", "Sigmoid"]):
        x = g(activation, g("Add", g("MatMul", x, f"weights{i}"), f"bias{i}"))
    return [x]


def matmul(g: GraphText) -> list[str]:
    return [g("MatMul", "x", "weights")]
