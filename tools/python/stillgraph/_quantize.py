"""Copies of graphs whose large weights are integers."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._graph import Graph, core_of, graph_of
from ._running import Executor


class Quantized(NamedTuple):
    """What quantize gives."""

    graph: Graph
    quantized: list[str]
    """The names of the results of the nodes that have changed."""
    bytes_before: int
    bytes_after: int
    errors: dict[str, float]
    """For each fetch, the root mean square of its error, as a part of that of its value."""


def _relative_error(actual: Any, exact: Any) -> float:
    x, y = (np.asarray(each).astype("f8") for each in (actual, exact))
    if x.shape != y.shape:
        return float("inf")
    differs = (x != y) & ~(np.isnan(x) & np.isnan(y))
    if not differs.any():
        return 0.0
    with np.errstate(all="ignore"):
        return float(np.linalg.norm(x[differs] - y[differs]) / np.linalg.norm(y[np.isfinite(y)]))


def quantize(
    graph: Graph,
    *,
    bits: int = 8,
    block_size: int = 32,
    keep: str | Iterable[str] = (),
    feeds: Mapping[str, Any] | None = None,
) -> Quantized:
    """Rounds the weights of products, convolutions and embeddings to 8 or 4 bits.

    block_size: With 4 bits, how many weights share a scale.
    keep: The names of weights, or of the results of nodes, that are to stay as they are.
    feeds: A sample, on which the error of each fetch is measured.
    """
    names = [keep] if isinstance(keep, str) else list(keep)
    core, quantized, before, after = _core.quantize(
        core_of(graph), operator.index(bits), operator.index(block_size), names
    )
    small, errors = graph_of(core), {}
    if feeds is not None:
        actual, exact = (Executor("cpu").run(each, feeds, seed=0) for each in (small, graph))
        errors = {name: _relative_error(actual[name], exact[name]) for name in exact}
    return Quantized(small, quantized, before, after, errors)
