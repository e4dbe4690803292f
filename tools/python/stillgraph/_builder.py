"""Writing a graph."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from types import FrameType

import stillgraph as sg

from . import _core
from ._dtype import DTypeLike, Size, dtype_of, number_of
from ._errors import BuildError, RunError
from ._graph import Graph, core_of, graph_of
from ._labels import Labels
from ._tensor import Data, exactly, tensor_of, wrap
from ._value import Value


def caller() -> str:
    """The place of the nearest line outside this package: "model.py:41"."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    if frame is None:
        return ""
    file = os.fsencode(frame.f_code.co_filename).decode(errors="replace")
    return f"{file}:{frame.f_lineno}"


def _checked_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")
    return name


class Builder:
    """Makes a Graph. A call that fails raises BuildError, and leaves the builder as it was."""

    def __init__(self) -> None:
        self._assembler = _core.Assembler()

    def placeholder(
        self, name: str, dtype: DTypeLike, shape: Sequence[Size] = (), default: Data | None = None
    ) -> Value:
        """An input, which need not be fed if it has a default.

        Each size is an int or the name of a symbol, which has one size throughout a run.
        """
        dtype = dtype_of(dtype)
        if isinstance(shape, str) or not hasattr(shape, "__iter__"):
            raise TypeError(f"a shape is a list of sizes, such as [{shape!r}]")
        try:
            tensor = None if default is None else wrap(tensor_of(default, dtype))
        except RunError as error:
            raise BuildError(f"{caller()}: the default of {name!r}: {error}") from None
        arguments = _checked_name(name), number_of(dtype), tuple(shape), tensor, caller()
        return Value(self, self._assembler.placeholder(*arguments))

    def constant(self, value: Data | _core.Dim, dtype: DTypeLike | None = None) -> Value:
        """A copy of an array or list. A lone number with no `dtype` takes that of what it meets.

        A size from a shape is cast to `dtype`, by default i64.
        """
        if isinstance(value, _core.Dim):
            return sg.reshape(sg.arange(value + 1, start=value, dtype=dtype, builder=self), [])
        try:
            is_untyped = dtype is None and type(value) in (bool, int, float)
            data = value if is_untyped else wrap(exactly(value, dtype))
        except RunError as error:
            raise BuildError(f"{caller()}: {error}") from None
        return Value(self, self._assembler.constant(data, caller()))

    def name(self, name: str, value: Value) -> Value:
        """Names a value, so that a run can ask for it, and returns it."""
        self._assembler.name(_checked_name(name), self._id_of(value), False, caller())
        return value

    def fetch(self, name: str, value: Value) -> Value:
        """Names a value, adds it to what a run gives by default, and returns it."""
        self._assembler.name(_checked_name(name), self._id_of(value), True, caller())
        return value

    def label(self, value: Value, labels: Labels) -> Value:
        """Names the columns or categories of a placeholder or a result, and returns it."""
        if any(isinstance(names, str) for names in (labels.columns, *labels.categories)):
            raise TypeError("columns must be a list of names, and categories a list of such lists")
        lists = list(labels.columns), [list(names) for names in labels.categories]
        self._assembler.label(self._id_of(value), *lists, bool(labels.closed), caller())
        return value

    def call(
        self, graph: Graph, feeds: Mapping[str, Value], fetches: Iterable[str] | str | None = None
    ) -> dict[str, Value]:
        """Adds the nodes of another graph that `fetches` need, by default its own, by name.

        A feed is for any named value of that graph. A placeholder that is left out has its default.
        """
        core = core_of(graph)
        asked = [fetches] if isinstance(fetches, str) else fetches or core.fetches()
        names = [_checked_name(name) for name in asked]
        pairs = [(_checked_name(name), self._id_of(value)) for name, value in feeds.items()]
        ids = self._assembler.call(core, pairs, names, caller())
        return {name: Value(self, id) for name, id in zip(names, ids, strict=True)}

    def build(self) -> Graph:
        """The graph so far. Building may go on afterwards."""
        return graph_of(self._assembler.snapshot())

    def _id_of(self, value: Value) -> _core.Id:
        if not isinstance(value, Value):
            kind = type(value).__name__
            raise TypeError(f"expected a Value, not {kind}; Builder.constant makes one")
        if value.builder is not self:
            raise BuildError(f"{caller()}: the Value belongs to another Builder")
        return value._id

    def _repr_svg_(self) -> str | None:
        return self.build()._repr_svg_()
