"""Text at the edges of a graph: data frames and strings in, and categories out."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._dtype import tensor_type
from ._errors import RunError
from ._frames import converted, is_frame


@dataclass(frozen=True)
class Labels:
    """What the numbers of a placeholder or a result stand for.

    columns: A name for each position of the last axis.
    categories: The texts that go by their positions: one list for all the elements, or one for each
        column, which is empty where that has numbers.
    closed: Whether an unknown text is an error. Otherwise it is -1, or in floats NaN.
    """

    columns: Sequence[str] = ()
    categories: Sequence[Sequence[str]] = ()
    closed: bool = False


def _spellings(name: str) -> set[str]:
    """As exporters may have rewritten it."""
    name = name.lower()
    return {name, name.replace(" ", "_"), re.sub(r"\W", "_", name)}


def _columns_named(frame: Any, names: Sequence[str]) -> list[Any]:
    """Matches names as for a CSV file, and warns of the columns that are left over."""
    exact: dict[str, list[Any]] = {}
    folded: dict[str, list[Any]] = {}
    for column in frame.columns:
        exact.setdefault(str(column), []).append(column)
        for spelling in _spellings(str(column)):
            folded.setdefault(spelling, []).append(column)
    found = [
        exact.get(name)
        or folded.get(name.lower())
        or folded.get(name.lower().removeprefix("_"), [])
        for name in names
    ]
    if missing := [name for name, matches in zip(names, found, strict=True) if not matches]:
        raise RunError(f"the data frame has no column {', '.join(map(repr, missing))}")
    if twice := next((matches for matches in found if len(matches) > 1), None):
        raise RunError(f"the data frame has two columns named {twice[0]!r}")
    used = {matches[0] for matches in found}
    if unused := [column for column in frame.columns if column not in used]:
        warnings.warn(f"the model does not use the columns {unused}", stacklevel=5)
    return [frame[matches[0]] for matches in found]


class Edges:
    """Converts the feeds and the results of one graph."""

    def __init__(self, graph: _core.Graph) -> None:
        self._graph = graph
        indices = dict(graph.labelled())
        shared = {index: Labels(*graph.labels(index)) for index in set(indices.values())}
        self.labels = {name: shared[index] for name, index in indices.items()}
        self.has_text = any(labels.categories for labels in self.labels.values())

    def feed(self, name: str, data: Any) -> Any:
        labels = self.labels.get(name)
        if labels is None or data is None:
            return data
        if is_frame(data):
            names = labels.columns or [str(column) for column in data.columns]
            return self._stacked(name, _columns_named(data, names))
        is_series = hasattr(data, "to_numpy")
        holds_text = isinstance(data, np.ndarray) and data.dtype.kind in "OUT"
        if not labels.categories or not (
            is_series or holds_text or type(data) in (str, list, tuple)
        ):
            return data
        cells, width = np.array(data, dtype=object), len(labels.categories)
        if width > 1 and cells.shape[-1:] != (width,):
            raise RunError(f"feed {name!r}: expected {width} columns, got the shape {cells.shape}")
        columns = list(cells.reshape(-1, width).T)
        return self._stacked(name, columns, takes_ids=not is_series).reshape(cells.shape)

    def feeds_in(self, frame: Any) -> dict[str, Any]:
        """Each placeholder that has no default gets the column of its name, or of its labels."""
        names = [name for name, default in self._graph.placeholders().items() if not default]
        if len(names) == 1 and names[0] not in frame.columns:
            return {names[0]: frame}
        wanted = [self.labels.get(name, Labels()).columns or [name] for name in names]
        columns = iter(_columns_named(frame, [column for each in wanted for column in each]))
        feeds = {}
        for name, each in zip(names, wanted, strict=True):
            table = self._stacked(name, [next(columns) for _ in each])
            is_list = len(tensor_type(self._graph.type_of(name)).shape) == 1
            feeds[name] = table.reshape(-1) if is_list else table
        return feeds

    def result(self, name: str, ids: Any) -> Any:
        """Strings, if all its elements have one list of categories."""
        categories = self.labels[name].categories if name in self.labels else ()
        if len(categories) != 1 or not isinstance(ids, np.ndarray):
            return ids
        known = (ids >= 0) & (ids < len(categories[0]))
        used, places = np.unique(np.where(known, ids, -1).astype(np.int64), return_inverse=True)
        texts = np.array([categories[0][id] if id >= 0 else "" for id in used], dtype=str)
        return texts[places].reshape(ids.shape)

    def _stacked(self, name: str, columns: Iterable[Any], takes_ids: bool = False) -> NDArray[Any]:
        """With `takes_ids`, a number among categories is an id. In a table it is a category."""
        dtype = tensor_type(self._graph.type_of(name)).dtype.dtype
        labels, numbers = self.labels.get(name, Labels()), []
        for at, column in enumerate(columns):
            place = f"feed {name!r}, column {getattr(column, 'name', at)!r}"
            if labels.categories and labels.categories[at % len(labels.categories)]:
                cells = np.asarray(column, dtype=object)
                ids = {cell: self._id(name, at, cell, dtype, takes_ids) for cell in set(cells)}
                numbers.append(np.fromiter(map(ids.__getitem__, cells), dtype, len(cells)))
            elif labels.columns and str(column.dtype) == "category":
                raise RunError(f"{place}: the model does not list its categories; feed their codes")
            else:
                numbers.append(converted(column, dtype, place))
        return np.stack(numbers, axis=-1)

    def _id(self, name: str, at: int, cell: Any, dtype: np.dtype[Any], takes_ids: bool) -> float:
        lists, text = self.labels[name].categories, str(cell)
        categories = lists[at % len(lists)]
        if not isinstance(cell, str) and text in ("None", "nan", "<NA>"):
            if dtype.kind == "f":
                return np.nan
            # An encoder that has learnt NaN or None lists its name.
            return self._graph.category_id(name, at, text if text in categories else None)
        if takes_ids and not isinstance(cell, str | bool):
            if not isinstance(cell, int | float | np.number) or cell not in range(
                -1, len(categories)
            ):
                raise RunError(f"feed {name!r}: {cell!r} is no id; give a category as a string")
            return int(cell)
        id = self._graph.category_id(name, at, text)
        return np.nan if id < 0 and dtype.kind == "f" else id
