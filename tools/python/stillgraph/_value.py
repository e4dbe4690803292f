"""A tensor in a graph under construction, and its operators."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import stillgraph as sg

from . import _core
from ._dtype import DType, DTypeLike, TensorType, tensor_type
from ._subscripts import subscript
from ._tensor import Data

if TYPE_CHECKING:
    from ._builder import Builder


def _operator(op: str, *, reflected: bool = False) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Any:
        # So that `value == None` and `value in names` are simply false.
        if other is None or isinstance(other, str):
            return NotImplemented
        return getattr(sg, op)(*((other, self) if reflected else (self, other)))

    method.__doc__ = f"stillgraph.{op}"
    return method


def _operators(op: str) -> tuple[Callable[[Value, Operand], Value], ...]:
    return _operator(op), _operator(op, reflected=True)


class Value:
    """A tensor in a graph under construction, made by a Builder or an op.

    It has Python's operators, and takes ints, slices, None, ... and one array as subscripts.
    """

    __slots__ = ("_builder", "_id")

    # NumPy then leaves `array + value` to us.
    __array_ufunc__ = None

    def __init__(self, builder: Builder, id: _core.Id) -> None:
        self._builder, self._id = builder, id

    @property
    def builder(self) -> Builder:
        return self._builder

    @property
    def type(self) -> TensorType:
        return tensor_type(self._builder._assembler.type_of(self._id))

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> tuple[int | _core.Dim, ...]:
        return self.type.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> Value:  # noqa: N802
        return sg.transpose(self)

    def astype(self, dtype: DTypeLike) -> Value:
        return sg.cast(self, dtype)

    def reshape(self, *shape: Any) -> Value:
        """Takes sizes, or a list of them."""
        return sg.reshape(self, shape[0] if len(shape) == 1 else shape)

    # Hidden from type checkers, which would take a Value for an array.
    if not TYPE_CHECKING:

        def __array__(self, dtype=None, copy=None):
            raise TypeError("a Value has no elements until it is run; use stillgraph's functions")

    def __repr__(self) -> str:
        return f"<Value {self.type}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a Value has no truth until it is run; use stillgraph.where, &, | or ~")

    def __getitem__(self, key: Any) -> Value:
        return subscript(self, key)

    def __iter__(self) -> Iterator[Value]:
        if not self.shape or not isinstance(self.shape[0], int):
            raise TypeError(f"cannot iterate over {self.type}: it needs a first axis of known size")
        return (self[i] for i in range(self.shape[0]))

    def __neg__(self) -> Value:
        return sg.negative(self)

    def __pos__(self) -> Value:
        return self

    def __abs__(self) -> Value:
        return sg.abs(self)

    def __invert__(self) -> Value:
        return sg.bitwise_invert(self)

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("remainder")
    __pow__, __rpow__ = _operators("pow")
    __matmul__, __rmatmul__ = _operators("matmul")
    __and__, __rand__ = _operators("bitwise_and")
    __or__, __ror__ = _operators("bitwise_or")
    __xor__, __rxor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__ = _operators("bitwise_right_shift")
    __lt__ = _operator("less")
    __le__ = _operator("less_equal")
    __gt__ = _operator("greater")
    __ge__ = _operator("greater_equal")
    __eq__ = _operator("equal")  # type: ignore[assignment]
    __ne__ = _operator("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__


Operand: TypeAlias = Value | _core.Dim | Data
