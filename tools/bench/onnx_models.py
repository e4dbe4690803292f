"""The models that time_onnx runs, by the fastest way that we know in ONNX Runtime.

All sizes are fixed, the batch too, which is to its advantage.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from graph_text import Array, Arrays
from graphs import CHAIN
from onnx import TensorProto, helper, numpy_helper


class Model:
    """Values are their names. An array or a number becomes an initialiser."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.initialisers: list[Any] = []

    def __call__(self, op: str, *operands: str | float | Array, **attrs: Any) -> str:
        inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
        output = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], **attrs))
        return output

    def constant(self, value: float | Array) -> str:
        name = f"constant_{len(self.initialisers)}"
        array = value if isinstance(value, np.ndarray) else np.array(value, np.float32)
        self.initialisers.append(numpy_helper.from_array(array, name))
        return name

    def serialise(self, feeds: Arrays, result: str) -> bytes:
        """ONNX Runtime infers the result's shape."""
        f32 = TensorProto.FLOAT
        inputs = [helper.make_tensor_value_info(name, f32, a.shape) for name, a in feeds.items()]
        outputs = [helper.make_tensor_value_info(result, f32, None)]
        graph = helper.make_graph(self.nodes, "graph", inputs, outputs, self.initialisers)
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])
        return bytes(model.SerializeToString())


def finite_or_zero(m: Model, x: str) -> str:
    return m("Where", m("Less", m("Abs", x), np.inf), x, 0)


def clean_and_scale(m: Model, constants: Arrays) -> str:
    y = m("Clip", m("Div", m("Sub", finite_or_zero(m, "x"), 0.5), 1.7), -3, 3)
    return m("Mul", y, m("Sigmoid", y))


def chain(m: Model, constants: Arrays) -> str:
    x = "x"
    for op, numbers in CHAIN:
        x = m(op[:3], x, *numbers)  # ONNX's names are the first three letters of ours.
    return x


def compare_and_sum(m: Model, x: str, constants: Arrays) -> str:
    last = np.array([2])
    # Its sum of floats is several times faster than that of integers.
    below = m("Cast", m("Less", constants["edges"], m("Unsqueeze", x, last)), to=TensorProto.FLOAT)
    return m("Cast", m("ReduceSum", below, last, keepdims=0), to=TensorProto.INT32)


def binary_search(m: Model, x: str, constants: Arrays) -> str:
    """Each level of the search tree is a table, in which a node's children are 2i and 2i + 1."""
    edges = constants["edges"].T
    node = m("Cast", m("Less", edges[127], x), to=TensorProto.INT32)
    for step in (64, 32, 16, 8, 4, 2, 1):
        edge = m("GatherElements", edges[step - 1 :: 2 * step], node, axis=0)
        node = m("Add", m("Add", node, node), m("Cast", m("Less", edge, x), to=TensorProto.INT32))
    return node


def ranking(search: Callable[[Model, str, Arrays], str]) -> Callable[[Model, Arrays], str]:
    def model(m: Model, constants: Arrays) -> str:
        buckets = search(m, finite_or_zero(m, "x"), constants)
        rows = m("Add", buckets, constants["offsets"].astype(np.int32))
        x = m("Reshape", m("Gather", constants["table"], rows), np.array([-1, 512]))
        for i, activation in enumerate(["Relu", "Relu", "Sigmoid"]):
            x = m(activation, m("Gemm", x, constants[f"weights{i}"], constants[f"bias{i}"]))
        return x

    return model


# For each kind of workload, its models by the name of the contender.
MODELS: dict[str, dict[str, Callable[[Model, Arrays], str]]] = {
    "clean_and_scale": {"ONNX Runtime": clean_and_scale},
    "add": {"ONNX Runtime": lambda m, constants: m("Add", "x", "y")},
    "chain": {"ONNX Runtime": chain},
    "ranking": {
        "ONNX Runtime (binary search)": ranking(binary_search),
        "ONNX Runtime (compare and sum)": ranking(compare_and_sum),
    },
    "matmul": {"ONNX Runtime": lambda m, constants: m("MatMul", "x", constants["weights"])},
}


def models(kind: str, feeds: Arrays, constants: Arrays) -> dict[str, bytes]:
    serialised = {}
    for name, write in MODELS.get(kind, {}).items():
        model = Model()
        serialised[name] = model.serialise(feeds, write(model, constants))
    return serialised
