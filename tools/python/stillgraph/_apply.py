"""What an op's function does: add a node, or run at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._builder import Builder, caller
from ._dtype import FLOATS, DType
from ._errors import BuildError
from ._tensor import EAGER, Tensor, array_of, from_numbers, is_plain
from ._tensor import wrap as wrap_tensor
from ._value import Value

# Operands that go to the engine as they are.
_READY = {np.ndarray, Tensor, bool, int, float, type(None)}
_POSITIONS = {"indices", "ids", "shape", "new_shape"}
_run = EAGER.run


def apply(
    op: _core.Op, inputs: tuple[Any, ...], attrs: tuple[Any, ...], builder: Builder | None = None
) -> list[Any]:
    """Takes the op's inputs and attributes in order, and gives its outputs."""
    for operand in inputs:
        if type(operand) not in _READY:
            builder = next((each.builder for each in inputs if isinstance(each, Value)), builder)
            inputs = _with_dtypes(op, inputs, builder)
            break
    if builder is None:
        if not inputs and any(isinstance(each, _core.Dim) for each in attrs):
            raise BuildError("a symbol is known only in a graph: give the op builder=")
        return _run(op, inputs, attrs)
    ids = [builder._id_of(each) if isinstance(each, Value) else each for each in inputs]
    return [Value(builder, id) for id in builder._assembler.node(op, tuple(ids), attrs, caller())]


def _with_dtypes(op: _core.Op, inputs: tuple[Any, ...], builder: Builder | None) -> tuple[Any, ...]:
    """Gives each list and Dim the dtype of an operand that plays the same part, if it fits."""
    second = op.input_name(1) if len(inputs) > 1 else ""

    def part_of(index: int) -> str:
        name = op.input_name(index)
        if op.input_name(0) == "image" and name not in ("image", "value"):
            return name  # A kernel or a matrix must not be rounded to the pixels' dtype.
        if second == "roots" or name == "offsets":
            return name  # Each table has a dtype of its own.
        if second == "keys":
            return "keys" if index < 2 else "values"
        return "positions" if name in _POSITIONS else name if name == "condition" else "values"

    def dtype_beside(index: int) -> DType | None:
        others = [each for i, each in enumerate(inputs) if part_of(i) == part_of(index)]
        if dtype := next(filter(None, map(_dtype_of, others)), None):
            return dtype
        if part_of(index) in ("positions", "offsets"):
            return DType.i64
        return DType.f64 if any(_kind_of(each) == "f" for each in others) else None

    typed = list(inputs)
    for index, operand in enumerate(inputs):
        if isinstance(operand, _core.Dim):
            typed[index] = _value_of(operand, dtype_beside(index), builder)
        elif isinstance(operand, list | tuple | range) and (dtype := dtype_beside(index)):
            # A mask is no list of positions, and the op is left to say so.
            is_mask = part_of(index) == "positions" and _kind_of(operand) == "b"
            tensor = None if is_mask else from_numbers(operand, dtype, round_ints=False)
            typed[index] = operand if tensor is None else wrap_tensor(tensor)
    return tuple(typed)


def _kind_of(operand: Any) -> str | None:
    return array_of(operand).dtype.kind if is_plain(operand) else None


def _dtype_of(operand: Any) -> DType | None:
    if isinstance(operand, Value):
        return None if operand.builder._assembler.is_untyped(operand._id) else operand.dtype
    if operand is None or is_plain(operand) or isinstance(operand, _core.Dim):
        return None
    return Tensor(operand).dtype


def _value_of(size: _core.Dim, dtype: DType | None, builder: Builder | None) -> Value:
    if builder is None:
        raise BuildError(f"the size {size} is known only in a graph, but no operand is a Value")
    return builder.constant(size, dtype if dtype in FLOATS else None)


def pieces_of(pieces: Sequence[Any]) -> tuple[Any, ...]:
    if not isinstance(pieces, list | tuple):
        raise TypeError(f"the pieces must be in a list, not a {type(pieces).__name__}")
    return tuple(pieces)


def either(axes: Any, axis: Any) -> Any:
    if axes is not None and axis is not None:
        raise TypeError("axis is another name for axes; give only one")
    return axis if axes is None else axes


def input_or_attr(sizes: Any) -> tuple[Any, Any]:
    """A shape is an input if it is a Value, and otherwise an attribute."""
    return (sizes, None) if isinstance(sizes, Value) else (None, sizes)


def decided(condition: Any) -> Any:
    """One bool that is not a Value is known now, and so need not be fed."""
    if isinstance(condition, Value):
        return condition
    array = np.asarray(condition)
    return array.item() if array.dtype == bool and array.size == 1 else condition


def one_axis(axis: Any) -> Any:
    if axis is None:
        raise TypeError("axis must be an int; to take all elements, first reshape to [-1]")
    return axis
