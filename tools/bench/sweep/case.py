"""A small ONNX model that is drawn one step at a time, with its feeds and expected results."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import onnxruntime
from graph_text import Array, Arrays, dtype_of
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel
from peers import THREADS

MAX_BYTES = 64 << 20
# How far a rounded result may be from ONNX Runtime's, as a share of its largest magnitude.
TOLERANCES = {"float16": 4e-3, "float32": 1e-3, "float64": 1e-6}


class UnsuitableError(Exception):
    """The step cannot follow this value, so something else is drawn."""


def require(condition: object) -> None:
    if not condition:
        raise UnsuitableError


@dataclass(frozen=True)
class Value:
    name: str
    array: Array
    tolerance: float = 0  # Zero until some step rounds, and then one of TOLERANCES.

    @property
    def exact(self) -> bool:
        """A step that would magnify a rounding error, as Floor and ArgMax do, needs this."""
        return not self.tolerance

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def rank(self) -> int:
        return self.array.ndim

    @property
    def is_float(self) -> bool:
        return self.array.dtype.kind == "f"

    @property
    def is_number(self) -> bool:
        return self.array.dtype.kind != "b"


def session_of(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options)


@dataclass
class Case:
    rng: np.random.Generator
    feeds: Arrays = field(default_factory=dict)
    constants: Arrays = field(default_factory=dict)
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # Each node in words.
    results: list[Value] = field(default_factory=list)  # Those of the last node.
    symbols: dict[int, str] = field(default_factory=dict)  # Sizes that the model leaves open.
    opset: int = 23

    def copy(self) -> "Case":
        arrays = dict(self.feeds), dict(self.constants)
        return Case(self.rng, *arrays, [*self.nodes], [*self.texts], self.results, self.symbols)

    def one_of[T](self, *choices: T) -> T:
        return choices[int(self.rng.integers(len(choices)))]

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: int, high: int) -> int:
        """Both ends included, and each order of magnitude as likely as another."""
        return min(high, int(math.exp(self.rng.uniform(math.log(low), math.log(high + 1)))))

    def axis(self, x: Value) -> int:
        """Half the time the last, as in real graphs."""
        require(x.rank)
        return x.rank - 1 if self.chance(0.5) else int(self.rng.integers(x.rank))

    def random(self, dtype: DTypeLike, shape: Sequence[int]) -> Array:
        kind = np.dtype(dtype).kind
        require(math.prod(shape) * np.dtype(dtype).itemsize <= MAX_BYTES)
        if kind == "f":
            return self.rng.standard_normal(tuple(shape), np.float32).astype(dtype)
        if kind == "b":
            return np.asarray(self.rng.random(tuple(shape)) < self.one_of(0.02, 0.5))
        return self.rng.integers(0, 256 if kind == "u" else 1000, tuple(shape)).astype(dtype)

    def feed(self, array: Array) -> Value:
        name = f"feed{len(self.feeds)}"
        self.feeds[name] = array
        return Value(name, array)

    def constant(self, values: object, dtype: DTypeLike | None = None) -> Value:
        name = f"constant{len(self.constants)}"
        self.constants[name] = np.asarray(values, dtype)
        return Value(name, self.constants[name])

    def ints(self, *values: int) -> Value:
        return self.constant(values, np.int64)

    def feed_or_constant(self, array: Array) -> Value:
        return self.feed(array) if self.chance(0.5) else self.constant(array)

    def add(
        self, op: str, *inputs: Value, rounds: bool = False, outputs: int = 1, **attrs: Any
    ) -> None:
        """Adds a node, and has ONNX Runtime compute it, so that the next step can see its value.

        `rounds` says that correct engines may round a float result differently."""
        names = [f"{op}{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, [x.name for x in inputs], names, **attrs))
        words = [
            *map(self._text_of, inputs),
            *(f"{k}={v}".replace(" ", "") for k, v in attrs.items()),
        ]
        self.texts.append(f"{op}({', '.join(words)})")
        try:
            arrays = session_of(self.model()).run(None, self.feeds)
        except NoKernel:
            raise UnsuitableError from None
        require(0 < arrays[0].nbytes <= MAX_BYTES and np.isfinite(arrays[0]).all())
        # A result of one number throughout would prove little.
        require(arrays[0].size == 1 or arrays[0].min() != arrays[0].max())
        # ONNX Runtime does not round to f16 between two ops that it computes in f32.
        rounds |= arrays[0].dtype == np.float16 and op in ("Cast", "Add", "Sub", "Mul", "Div")
        own = TOLERANCES.get(arrays[0].dtype.name, 0) if rounds else 0
        tolerance = max(own, *(x.tolerance for x in inputs))
        self.results = [Value(*pair, tolerance) for pair in zip(names, arrays, strict=True)]

    def model(self) -> bytes:
        inputs = [
            helper.make_tensor_value_info(
                name,
                helper.np_dtype_to_tensor_dtype(array.dtype),
                [self.symbols.get(size, size) for size in array.shape],
            )
            for name, array in self.feeds.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.nodes[-1].output]
        constants = [numpy_helper.from_array(array, name) for name, array in self.constants.items()]
        graph = helper.make_graph(self.nodes, "case", inputs, outputs, constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        model: bytes = helper.make_model(
            graph, ir_version=11, opset_imports=opsets
        ).SerializeToString()
        return model

    def __str__(self) -> str:
        open_sizes = ", ".join(f"{name}={size}" for size, name in self.symbols.items())
        return " then ".join(self.texts) + (f" at {open_sizes}" if open_sizes else "")

    def _text_of(self, x: Value) -> str:
        dtype = dtype_of(x.array).lower() if x.is_number else "bool"
        if x.name in self.feeds:
            return f"{dtype}[{','.join(str(self.symbols.get(size, size)) for size in x.shape)}]"
        if x.name not in self.constants:
            return "_"
        if x.rank == 0:
            return f"{x.array.item():.4g}"
        is_list = x.rank == 1 and x.array.size <= 10 and dtype == "i64"
        numbers = ",".join(map(str, x.array if is_list else x.shape))
        return f"[{numbers}]" if is_list else f"constant {dtype}[{numbers}]"


# Adds one node that takes the value, with whatever other operands that needs.
Step = Callable[[Case, Value], None]
