"""Ops of your own. The engine calls the functions at the end."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from . import _core
from ._apply import apply
from ._builder import Builder
from ._dtype import DTYPES, Size, TensorType, number_of, tensor_type
from ._errors import Error, RunError
from ._graph import Path
from ._tensor import Tensor, is_plain, tensor_of
from ._value import Value

Attribute: TypeAlias = bool | int | float | str | Sequence[int] | Sequence[float]


@dataclass(frozen=True, eq=False)
class NewSize:
    """In a rule for types, an axis whose size the kernel decides. One object is one size.

    Without `most`, each run calls the kernel twice.
    """

    most: Size | None = None


@dataclass(frozen=True)
class _Definition:
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Attribute]
    body: Callable[..., Any] | None = None
    kernel: Callable[..., Any] | None = None
    types: Callable[..., Any] | None = None

    def new_op(self) -> _core.Op:
        lists = self.inputs, self.outputs, self.attributes
        return _core.custom_op(self, self.name, *lists, self.body is not None)

    def each_output(self, given: Any, what: str) -> list[Any]:
        """A function gives a lone output by itself, and several in a tuple or a list."""
        if len(self.outputs) == 1:
            return [given]
        if not isinstance(given, tuple | list) or len(given) != len(self.outputs):
            raise TypeError(f"the {what} must give one for each of {', '.join(self.outputs)}")
        return list(given)


def _names(names: Iterable[str] | str) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


class CustomOp:
    """An op of your own, which is called as the others are. Its name has a dot in it.

    Each function takes the inputs by position and the attributes by name, and gives the output, or
    a tuple if there are several.

    attributes: With their defaults, which also give their kinds.
    body: From Values to Values, with the other ops. It runs on every device, and is saved with a
        graph.
    kernel: In place of a body, from arrays to arrays. It runs on the CPU, with the GIL.
    types: For a kernel, from TensorTypes to pairs of a dtype and a shape, which may have a NewSize.
        By default each output has the first input's type.
    """

    def __init__(
        self,
        name: str,
        inputs: Iterable[str] | str,
        outputs: Iterable[str] | str,
        *,
        attributes: Mapping[str, Attribute] | None = None,
        body: Callable[..., Any] | None = None,
        kernel: Callable[..., Any] | None = None,
        types: Callable[..., Any] | None = None,
    ) -> None:
        if not callable(body or kernel) or (body and (kernel or types)):
            raise TypeError("a CustomOp takes a body, or else a kernel and perhaps its types")
        for key, usual in (attributes or {}).items():
            items = usual if isinstance(usual, list | tuple) else [usual]
            if not isinstance(usual, str) and not all(isinstance(x, int | float) for x in items):
                raise TypeError(f"attribute {key!r} must be a number, a list of them, or a str")
        lists = _names(inputs), _names(outputs), dict(attributes or {})
        self.__setstate__(_Definition(name, *lists, body, kernel, types))

    def __call__(self, *inputs: Any, **attributes: Attribute) -> Any:
        """Adds a node if an input is a Value, and otherwise runs at once."""
        own = self._definition
        if len(inputs) != len(own.inputs):
            raise TypeError(f"{own.name} takes ({', '.join(own.inputs)}), not {len(inputs)} inputs")
        if unknown := attributes.keys() - own.attributes:
            raise TypeError(f"{own.name} has no attribute {min(unknown)!r}")
        # The engine lists them in the order of their bytes, and then has one of its own.
        values = (*map(attributes.get, sorted(own.attributes, key=str.encode)), None)
        results = apply(self._op, inputs, values)
        return results[0] if len(results) == 1 else tuple(results)

    def __repr__(self) -> str:
        own = self._definition
        return f"<CustomOp {own.name}({', '.join(own.inputs)}) -> ({', '.join(own.outputs)})>"

    def __getstate__(self) -> _Definition:
        if not (self._definition.body or self._definition.kernel):
            raise TypeError(f"cannot pickle {self._definition.name}, which is from a library")
        return self._definition

    def __setstate__(self, definition: _Definition) -> None:
        self._definition, self._op = definition, definition.new_op()


def load_op_library(path: Path) -> dict[str, CustomOp]:
    """The ops of a shared library, by name. This runs its code, so name only one that you trust."""
    ops = {}
    for core, name, inputs, outputs, attributes in _core.load_op_library(os.fsencode(path)):
        op = ops[name] = CustomOp.__new__(CustomOp)
        op._op, op._definition = core, _Definition(name, tuple(inputs), tuple(outputs), attributes)
    return ops


def call_body(
    own: _Definition, assembler: _core.Assembler, ids: list[_core.Id], attributes: dict[str, Any]
) -> list[_core.Id]:
    assert own.body is not None
    builder = Builder.__new__(Builder)
    builder._assembler = assembler
    results = own.body(*(Value(builder, id) for id in ids), **attributes)
    return [builder._id_of(value) for value in own.each_output(results, "body")]


def call_types(
    own: _Definition, inputs: list[Any], attributes: dict[str, Any]
) -> tuple[list[tuple[int, list[Any]]], list[Size | None]]:
    """Gives the types, in which a NewSize is a tuple of its position, and the bounds of those."""
    given = [tensor_type(parts) for parts in inputs]
    made = own.each_output(own.types(*given, **attributes), "rule") if own.types else None
    new_sizes: dict[NewSize, int] = {}

    def size_of(size: Any) -> Any:
        return (new_sizes.setdefault(size, len(new_sizes)),) if isinstance(size, NewSize) else size

    pairs = made or given[:1] * len(own.outputs)
    types = [(number_of(dtype), [size_of(size) for size in shape]) for dtype, shape in pairs]
    return types, [size.most for size in new_sizes]


def call_kernel(
    own: _Definition, inputs: list[Any], attributes: dict[str, Any]
) -> tuple[list[_core.Tensor], list[int]]:
    """Gives the results, which fit the rule, and the new sizes that they have."""
    assert own.kernel is not None
    types, bounds = call_types(own, [Tensor(each)._core.type() for each in inputs], attributes)
    results = own.each_output(own.kernel(*inputs, **attributes), "kernel")
    tensors = []
    sizes: dict[int, int] = {}
    for name, result, (dtype, shape) in zip(own.outputs, results, types, strict=True):
        if result is None:
            raise TypeError(f"{own.name}: the kernel gave None for {name}; it must return it")
        tensors.append(tensor_of(result, DTYPES[dtype] if is_plain(result) else None))
        given = tensor_type(tensors[-1].type())
        padded: list[Any] = [*given.shape, *[0] * len(shape)]
        wanted = [
            sizes.setdefault(size[0], found) if isinstance(size, tuple) else size
            for size, found in zip(shape, padded, strict=False)
        ]
        if given != (expected := TensorType(DTYPES[dtype], tuple(wanted))):
            raise RunError(f"{own.name}: the kernel gave {given} for {name}, not {expected}")
    return tensors, [sizes[i] for i in range(len(bounds))]


def describe(error: BaseException) -> str:
    text = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    return text.encode(errors="backslashreplace").decode()
