"""Repeating a part of a graph."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _core
from ._apply import apply
from ._builder import Builder, caller
from ._errors import BuildError
from ._value import Operand, Value

_BEGIN, _END = _core.Op.loop_begin(), _core.Op.loop_end()


class LoopStep(NamedTuple):
    """What the body of a loop gives.

    state: What the next iteration begins with.
    stacked: Each is stacked along a new first axis.
    joined: Each is joined along its own first axis, whose size may change.
    condition: One bool: whether there is a next iteration.
    """

    state: Sequence[Operand] = ()
    stacked: Sequence[Operand] = ()
    joined: Sequence[Operand] = ()
    condition: Operand | None = None


class LoopResults(NamedTuple):
    """What loop gives: the last state, and the wholes."""

    state: list[Value]
    stacked: list[Value]
    joined: list[Value]


def _values(name: str, operands: Sequence[Operand], builder: Builder) -> list[Value]:
    if not isinstance(operands, list | tuple):
        raise TypeError(f"{name} must be a list, not a {type(operands).__name__}")
    return [each if isinstance(each, Value) else builder.constant(each) for each in operands]


def loop(
    body: Callable[..., LoopStep],
    *,
    count: Operand | None = None,
    condition: Operand | None = None,
    state: Sequence[Operand] = (),
    sliced: Sequence[Operand] = (),
    varying: Sequence[tuple[int, int]] = (),
    builder: Builder | None = None,
) -> LoopResults:
    """Adds a loop to a graph. It ends as soon as the count, the slices or the condition does.

    body: Called once, with the number of the iteration, each state and each slice. All the nodes
        that it adds run in each iteration, and their Values cannot be used after it.
    condition: One bool: whether there is a first iteration.
    sliced: Each iteration gets the next row of each.
    varying: Pairs of a state's position and an axis whose size may change.
    builder: Needed only if no operand is a Value.
    """
    lists = [each for each in (state, sliced) if isinstance(each, list | tuple)]
    operands: list[Any] = [count, condition, *(each for group in lists for each in group)]
    builder = next((each.builder for each in operands if isinstance(each, Value)), builder)
    if builder is None:
        raise BuildError(f"{caller()}: Loop: no operand is a Value, so give it builder=")
    first, rows = _values("state", state, builder), _values("sliced", sliced, builder)
    if isinstance(count, _core.Dim):
        count = builder.constant(count)
    pairs = [number for which, axis in varying for number in (which, axis)]
    attrs = len(first), pairs or None, None
    given = apply(_BEGIN, (count, condition, *first, *rows), attrs, builder)

    outer = builder._assembler.enter_loop(given[0]._id)
    try:
        step = body(*given)
    finally:
        builder._assembler.enter_loop(outer)
    if not isinstance(step, LoopStep):
        raise TypeError(f"the body must return a LoopStep, not a {type(step).__name__}")
    last, stacked, joined = (
        _values(name, getattr(step, name), builder) for name in LoopResults._fields
    )
    if len(last) != len(first):
        raise BuildError(
            f"{caller()}: Loop: the state is {len(first)} long, but the body gives {len(last)}"
        )
    inputs = given[0], step.condition, *last, *stacked, *joined
    results = apply(_END, inputs, (len(joined) or None,), builder)
    end = len(last) + len(stacked)
    return LoopResults(results[: len(last)], results[len(last) : end], results[end:])
