"""Running graphs: by name through an Executor, or by position through an Executable."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from . import _core
from ._device import Device, device_of
from ._errors import RunError
from ._frames import is_frame
from ._graph import Graph, core_of
from ._labels import Edges
from ._profile import Profile
from ._tensor import Array, Data

_Names: TypeAlias = Iterable[str] | str | None
# Seconds that nanoseconds in 64 bits can hold, and that no run will reach.
_FOREVER = 1e9
_CACHE_BYTES = 256 << 20
_USUAL = _core.CallOptions(None, None, None)


def _listed(names: _Names) -> list[str] | None:
    if names is None:
        return None
    listed = [names] if isinstance(names, str) else list(names)
    for name in listed:
        if not isinstance(name, str):
            raise TypeError(f"feeds and fetches go by their names, not by {name!r}")
    return listed


def _fetches(names: _Names) -> list[str] | None:
    listed = _listed(names)
    if listed == []:
        raise RunError("there is nothing to compute; for the graph's own fetches, give None")
    return listed


def _checked_bytes(name: str, count: int) -> int:
    if not 0 <= operator.index(count) < 2**63:
        raise ValueError(f"{name} must be a number of bytes, not {count}")
    return count


def _checked_limit(limit: int | None) -> int | None:
    return None if limit is None else _checked_bytes("memory_limit", limit)


def outputs_of(out: Any) -> tuple[Any, ...]:
    return () if out is None else tuple(out) if isinstance(out, list | tuple) else (out,)


def options_of(
    timeout: float | None, seed: int | None, profile: Profile | None
) -> _core.CallOptions:
    if timeout is None and seed is None and profile is None:
        return _USUAL
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"timeout must be a number of seconds, not {timeout}")
    if profile is not None and not isinstance(profile, Profile):
        raise TypeError(f"profile must be a stillgraph.Profile, not {type(profile).__name__}")
    return _core.CallOptions(
        None if timeout is None else min(timeout, _FOREVER),
        None if seed is None else operator.index(seed) % 2**64,
        None if profile is None else profile._core,
    )


class Stats(NamedTuple):
    """How often an Executor has compiled, how often it had no need to, and what its cache holds."""

    compilations: int
    hits: int
    bytes: int


class Executor:
    """Runs any graph. It compiles on demand, and forgets a graph that no one else refers to.

    Any number of threads may call it at once.

    memory_limit: In bytes, for each run. One that needs more raises MemoryError beforehand.
    keep_on_device: Leaves results on a GPU or NPU, as Tensors.
    cache_bytes: The most that it keeps between runs, in compilations and working memory. Those of
        the latest run always stay, and a graph's weights are not counted.
    """

    def __init__(
        self,
        device: Device | str = "cpu",
        *,
        memory_limit: int | None = None,
        keep_on_device: bool = False,
        cache_bytes: int = _CACHE_BYTES,
    ) -> None:
        options = _checked_limit(memory_limit), bool(keep_on_device)
        self.__setstate__((device_of(device), *options, _checked_bytes("cache_bytes", cache_bytes)))

    @property
    def device(self) -> Device:
        return self._device

    @property
    def stats(self) -> Stats:
        return Stats(*self._core.stats())

    def run(
        self,
        graph: Graph,
        feeds: Mapping[str, Data] | None = None,
        fetches: _Names = None,
        *,
        timeout: float | None = None,
        seed: int | None = None,
        profile: Profile | None = None,
    ) -> dict[str, Array]:
        """Computes any named values, by default the graph's fetches, and gives them by name.

        Only the placeholders that they need must be fed, and a feed may stand for any named value.
        An array must have that value's dtype, and numbers and lists are given it. After `timeout`
        seconds it raises TimeoutError. A `seed` makes the random ops that have none of their own
        repeatable. A `profile` is given the time of each step.

        Where the graph has labels, a feed may be strings or a data frame, and a result strings.
        `feeds` itself may be a data frame, whose columns are found by name.
        """
        core, edges = core_of(graph), graph._edges
        if feeds is None:
            feeds = {}
        elif type(feeds) is not dict and is_frame(feeds):
            feeds = edges.feeds_in(feeds)
        elif not hasattr(feeds, "keys"):
            raise TypeError(f"feeds must be a dict of arrays by name, not {type(feeds).__name__}")
        options = options_of(timeout, seed, profile)
        names = _listed(feeds.keys()) or []
        arrays = tuple(
            [edges.feed(name, feeds[name]) if edges.labels else feeds[name] for name in names]
        )
        results = self._core.run(core, names, arrays, _fetches(fetches), options)
        if not edges.has_text:
            return results
        return {name: edges.result(name, ids) for name, ids in results.items()}

    def clear_cache(self) -> None:
        """Frees all compilations and working memory, but for what other threads are running."""
        self._core.clear_cache()

    def __repr__(self) -> str:
        return f"Executor({self.device.name!r})"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._options

    def __setstate__(self, options: tuple[Any, ...]) -> None:
        self._options = options
        self._open(*options)

    # A pickle of format version 1 has no cache_bytes.
    def _open(
        self, device: Device, limit: int | None, keep: bool, cache: int = _CACHE_BYTES
    ) -> None:
        self._device = device
        self._core = _core.Executor(device._core, limit, keep, cache)


class Executable:
    """A graph compiled for one device and for any sizes, from stillgraph.compile.

    Any number of threads may call it at once. A pickled one is compiled again when it is loaded.
    """

    def __init__(self) -> None:
        raise TypeError("an Executable comes from stillgraph.compile")

    @property
    def feeds(self) -> tuple[str, ...]:
        return tuple(self._core.feeds())

    @property
    def fetches(self) -> tuple[str, ...]:
        return tuple(self._core.fetches())

    @property
    def plan(self) -> str:
        """Its fused steps, a line to each."""
        return self._core.plan()

    @property
    def bytes(self) -> int:
        """About how much memory it holds: weights, steps and idle working memory."""
        return self._core.bytes()

    def __call__(
        self,
        *feeds: Data | None,
        out: Any = (),
        timeout: float | None = None,
        seed: int | None = None,
        profile: Profile | None = None,
    ) -> tuple[Array, ...]:
        """Takes an argument for each of `feeds`, and gives a result for each of `fetches`.

        A feed that is None, or left out at the end, has its default. `out` has, for each fetch,
        None or a dense array of its type to write to; a lone array will do for one. Where a size
        depends on values, it is only room, and the result is a dense view of its start. The other
        options are those of Executor.run.
        """
        if self._edges is None and timeout is None and seed is None and profile is None:
            return self._core.call(feeds, out if type(out) is tuple else outputs_of(out))
        return self._call(self._core, feeds, out, options_of(timeout, seed, profile))

    def _call(
        self,
        core: _core.Compiled | _core.Context,
        feeds: tuple[Any, ...],
        out: Any,
        options: _core.CallOptions,
    ) -> tuple[Array, ...]:
        edges = self._edges
        if edges is not None and len(feeds) <= len(self._feeds):
            feeds = tuple(map(edges.feed, self._feeds, feeds))
        results = core.call_with(feeds, outputs_of(out), options)
        if edges is None or not edges.has_text:
            return results
        return tuple(map(edges.result, self.fetches, results))

    def __repr__(self) -> str:
        return f"<Executable ({', '.join(self.feeds)}) -> ({', '.join(self.fetches)})>"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._source

    def __setstate__(self, source: tuple[Any, ...]) -> None:
        # The pairs of the state come last, so that a pickle of format version 1 has none.
        graph, device, feeds, fetches, limit, keep, *state = self._source = source
        self._core = _core.Compiled(
            core_of(graph), device._core, feeds, fetches, limit, keep, state
        )
        self._edges: Edges | None = graph._edges if graph._edges.labels else None
        self._feeds = self.feeds


def compile(
    graph: Graph,
    device: Device | str = "cpu",
    *,
    feeds: _Names = None,
    fetches: _Names = None,
    memory_limit: int | None = None,
    keep_on_device: bool = False,
    state: Mapping[str, str] | None = None,
) -> Executable:
    """Binds names to positions once, for calls with the least overhead.

    feeds: The values that calls will give, in order. By default, all the placeholders that the
        fetches need.
    fetches: By default, the graph's own.
    state: For each of these feeds, the fetch that feeds it in the next call of a Context. Calls do
        not take these feeds, and give these fetches only if `fetches` lists them.

    The other options are those of Executor.
    """
    executable = Executable.__new__(Executable)
    options = _checked_limit(memory_limit), bool(keep_on_device)
    if state is not None and not isinstance(state, Mapping):
        raise TypeError(f"state must be a dict from feeds to fetches, not {type(state).__name__}")
    pairs = zip(_listed(state) or [], _listed(state.values() if state else ()) or [], strict=True)
    names = _listed(feeds), _fetches(fetches)
    executable.__setstate__((graph, device_of(device), *names, *options, *pairs))
    return executable
