"""`value[...]`, as slices and gathers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import stillgraph as sg

if TYPE_CHECKING:
    from ._value import Value


def _is_lookup(part: Any) -> bool:
    return part is not None and part is not Ellipsis and not isinstance(part, slice)


def _check(parts: tuple[Any, ...]) -> None:
    """Refuses the cases in which NumPy would not take the axes one by one."""
    lookups = {i: part for i, part in enumerate(parts) if _is_lookup(part)}
    types = [p if hasattr(p, "dtype") else np.asarray(p) for p in lookups.values()]
    if any(str(each.dtype).removeprefix("torch.") == "bool" for each in types):
        raise IndexError("a mask cannot be a subscript; use stillgraph.nonzero or where")
    arrays = sum(each.ndim > 0 for each in types)
    if arrays > 1 or (arrays == 1 and max(lookups) - min(lookups) >= len(lookups)):
        raise IndexError("a subscript takes one array, with any ints next to it")
    if sum(part is Ellipsis for part in parts) > 1:
        raise IndexError("a subscript takes one ...")


def subscript(value: Value, key: Any) -> Value:
    parts = key if isinstance(key, tuple) else (key,)
    _check(parts)
    spare = value.ndim - sum(part is not None and part is not Ellipsis for part in parts)
    if spare < 0:
        raise IndexError(f"too many subscripts for {value.type}")
    axis = 0
    for part in parts:
        if part is Ellipsis:
            axis += spare
            continue
        after = value.ndim - axis - (part is not None)
        if part is None:
            value = sg.expand_dims(value, axis)
        elif not isinstance(part, slice):
            value = sg.gather(value, part, axis)
        elif part != slice(None):
            value = sg.slice(value, axis=axis, begin=part.start, end=part.stop, step=part.step)
        axis = value.ndim - after
    return value
