"""Where the time of a run goes."""

from typing import Any, NamedTuple

from . import _core


class Step(NamedTuple):
    """What a device runs at a time: fused ops, one kernel, or a loop over blocks of rows."""

    text: str
    node: str  # The node that does most of its work, and that node's op. "" for a loop or a copy.
    op: str
    microseconds: float
    bytes: int  # What it must read and write.
    steps: "tuple[Step, ...]"  # Those of a loop, which share its time.


def _steps_of(listed: list[Any]) -> tuple[Step, ...]:
    return tuple(Step._make((*fields, _steps_of(inner))) for *fields, inner in listed)


class Profile:
    """Give it to a run as `profile`, and it has that run's steps. It prints as tables."""

    def __init__(self) -> None:
        self._core = _core.Profile()

    @property
    def steps(self) -> tuple[Step, ...]:
        """Those that ran, in order."""
        return _steps_of(self._core.steps())

    @property
    def by_op(self) -> dict[str, float]:
        """The microseconds of each op, the longest first. Copies count as "(copy)"."""
        return dict(self._core.by_op())

    def __str__(self) -> str:
        return self._core.text()
