"""Finished graphs, and their files."""

import copy
import operator
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _core
from ._dtype import TensorType, tensor_type
from ._labels import Edges, Labels
from ._picture import svg_of
from ._tensor import Array, wrap

if TYPE_CHECKING:
    from ._custom_op import CustomOp

_Ops: TypeAlias = "Iterable[CustomOp] | Mapping[str, CustomOp]"
Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
_WEIGHTS = ["auto", "inline", "side"]


class Graph:
    """A program, from Builder.build or load. It never changes, and it pickles."""

    __slots__ = ("__weakref__", "_core", "_edges")
    _core: _core.Graph
    _edges: Edges

    def __init__(self) -> None:
        raise TypeError("a Graph comes from Builder.build, load or parse")

    @property
    def placeholders(self) -> dict[str, TensorType]:
        return {name: self.type_of(name) for name in self._core.placeholders()}

    @property
    def defaults(self) -> dict[str, Array]:
        """A copy of the default of each placeholder that has one."""
        tensors = self._core.placeholders().items()
        return {name: _core.result_of(tensor.copy()) for name, tensor in tensors if tensor}

    @property
    def fetches(self) -> dict[str, TensorType]:
        """What a run gives when it is not asked for anything else."""
        return {name: self.type_of(name) for name in self._core.fetches()}

    @property
    def labels(self) -> dict[str, Labels]:
        """The names of columns and categories, for the values that have some."""
        return copy.deepcopy(self._edges.labels)

    def type_of(self, name: str) -> TensorType:
        """The inferred type of any named value."""
        return tensor_type(self._core.type_of(name))

    def to_dot(self) -> str:
        """In Graphviz's language, with a box around each step that the CPU fuses."""
        return self._core.to_dot()

    def __repr__(self) -> str:
        def listed(values: dict[str, TensorType]) -> str:
            return ", ".join(f"{name}: {type}" for name, type in values.items())

        return f"<Graph ({listed(self.placeholders)}) -> ({listed(self.fetches)})>"

    def _repr_svg_(self) -> str | None:
        return svg_of(self._core)

    def __getstate__(self) -> tuple[Any, ...]:
        kernels = _core.kernels_in(self._core)
        for name, definition in kernels.items():
            if definition is None:
                raise TypeError(f"cannot pickle a graph with {name}, which is from a library")
        file, side = self._core.take_apart()
        return file, {name: wrap(tensor) for name, tensor in side}, *kernels.values()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        file, side, *kernels = state
        tensors = [(name, each._core) for name, each in side.items()]
        self._core = _core.put_together(file, tensors, [each.new_op() for each in kernels])
        self._edges = Edges(self._core)


def graph_of(core: _core.Graph) -> Graph:
    graph = Graph.__new__(Graph)
    graph._core = core
    graph._edges = Edges(core)
    return graph


def core_of(graph: Graph) -> _core.Graph:
    if not isinstance(graph, Graph):
        raise TypeError(f"expected a Graph, from build or load, not {type(graph).__name__}")
    return graph._core


def _listed(sizes: Mapping[str, int] | None) -> list[tuple[str, int]]:
    pairs = [(name, operator.index(size)) for name, size in (sizes or {}).items()]
    if not all(isinstance(name, str) and 0 <= size < 2**63 for name, size in pairs):
        raise ValueError(f"sizes must map symbols to numbers from 0 to 2^63-1, not {sizes!r}")
    return pairs


def _cores_of(ops: _Ops) -> list[_core.Op]:
    listed = list(ops.values() if isinstance(ops, Mapping) else ops)
    if not all(hasattr(op, "_op") for op in listed):
        raise TypeError("custom_ops must be CustomOps; load_op_library gives those of a library")
    return [op._op for op in listed]


def load(
    path: Path,
    *,
    sizes: Mapping[str, int] | None = None,
    map_weights: bool = False,
    row_scales: bool = False,
    custom_ops: _Ops = (),
) -> Graph:
    """Reads a graph, or a model of ONNX, XGBoost or LightGBM. A malformed one raises BuildError.

    sizes: Turns symbols of the inputs into numbers.
    map_weights: Lets runs read the weights that need no packing from a mapping of the side file
        or external data, which processes share. That file must then not be changed in place.
    row_scales: Where an ONNX model quantizes dynamically, gives each row its own scale, so that no
        answer depends on the rest of its batch.
    custom_ops: Your own, which the graph or the ONNX model may use.
    """
    flags = bool(map_weights), bool(row_scales)
    return graph_of(_core.load(os.fsencode(path), _listed(sizes), *flags, _cores_of(custom_ops)))


def save(graph: Graph, path: Path, *, weights: Literal["auto", "inline", "side"] = "auto") -> None:
    """Writes text to .txtpb, and binary to .binpb. No file appears until it is whole.

    weights: Whether the tensors go in that file, or beside it in PATH.safetensors. With "auto"
        they go beside it if they pass 64 MiB.
    """
    if weights not in _WEIGHTS:
        raise ValueError(f'weights must be "auto", "inline" or "side", not {weights!r}')
    core_of(graph).save(os.fsencode(path), _WEIGHTS.index(weights))


def parse(
    contents: str | bytes,
    *,
    sizes: Mapping[str, int] | None = None,
    row_scales: bool = False,
    custom_ops: _Ops = (),
) -> Graph:
    """As load, from a file's contents."""
    file = contents.encode() if isinstance(contents, str) else bytes(memoryview(contents))
    return graph_of(_core.parse(file, _listed(sizes), bool(row_scales), _cores_of(custom_ops)))


def serialize(graph: Graph, format: Literal["binary", "text"] = "binary") -> bytes:
    """The contents of a file, with every tensor inline."""
    if format not in ("binary", "text"):
        raise ValueError(f'the format must be "binary" or "text", not {format!r}')
    return core_of(graph).serialize(format == "text")
