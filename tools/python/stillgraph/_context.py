"""Runs that follow one another, with a state between them."""

import operator
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from . import _core
from ._profile import Profile
from ._running import Executable, options_of
from ._tensor import Array, Data


class Context:
    """One caller's state for an Executable that was compiled with `state`.

    Each begins as its placeholder's default, or else as zeros, with a size of 0 for each symbol
    that no other feed has. A call that fails changes no state. Threads take turns.
    """

    def __init__(self, executable: Executable) -> None:
        if not isinstance(executable, Executable):
            raise TypeError(f"expected an Executable, not {type(executable).__name__}")
        self._core = _core.Context(executable._core)
        self._executable = executable
        self._lock = threading.Lock()
        self._caller: int | None = None  # The thread whose call is under way.

    def _turn(self) -> AbstractContextManager[bool]:
        if self._caller == threading.get_ident():
            raise RuntimeError("a kernel cannot use the Context that runs it")
        return self._lock

    def __call__(
        self,
        *feeds: Data | None,
        out: Any = (),
        timeout: float | None = None,
        seed: int | None = None,
        profile: Profile | None = None,
    ) -> tuple[Array, ...]:
        """As a call of an Executable."""
        with self._turn():
            try:
                self._caller = threading.get_ident()
                options = options_of(timeout, seed, profile)
                return self._executable._call(self._core, feeds, out, options)
            finally:
                self._caller = None

    @property
    def bytes(self) -> int:
        """About how much memory it holds between calls, with its states."""
        with self._turn():
            return self._core.bytes()

    def reserve(self, sizes: Mapping[str, int]) -> None:
        """Gets the memory for calls in which each symbol of the feeds is at most as given."""
        with self._turn():
            self._core.reserve([(name, operator.index(size)) for name, size in sizes.items()])

    def get_state(self, feed: str) -> Array | None:
        """A copy. Before the first call, one that has no default is None."""
        with self._turn():
            state: Array | None = self._core.get_state(feed)
        return state

    def set_state(self, feed: str, value: Data) -> None:
        with self._turn():
            self._core.set_state(feed, value)

    def reset_state(self) -> None:
        """Takes every state back to its beginning."""
        with self._turn():
            self._core.reset_state()

    def truncate_state(self, length: int) -> None:
        """Keeps the first `length` positions of every state that calls make longer."""
        with self._turn():
            self._core.truncate_state(operator.index(length))
