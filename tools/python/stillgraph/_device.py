"""Where a graph runs."""

import operator
from typing import Any
from weakref import WeakValueDictionary

from . import _core


class Device:
    """A device with options. Where one is wanted, its name will do for the default options.

    name: "cpu", "reference", "cuda:N" or "ascend:N". DeviceError says why one is not there.
    threads: The most that a run on the CPU uses; by default, one for each processor.
    tf32: Lets an f32 MatMul on a GPU round its operands to 10 bits of mantissa.
    f32_matmul_in_f16: Lets an Ascend 310P compute an f32 MatMul in f16, and not refuse it.
    """

    def __init__(
        self,
        name: str = "cpu",
        *,
        threads: int | None = None,
        tf32: bool = False,
        f32_matmul_in_f16: bool = False,
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f'a device is a Device or a name such as "cpu", not {name!r}')
        if threads is not None and not 1 <= operator.index(threads) <= 1024:
            raise ValueError(f"threads must be from 1 to 1024, not {threads}")
        self.__setstate__((name, int(threads or 0), bool(tf32), bool(f32_matmul_in_f16)))

    @property
    def name(self) -> str:
        """With the number of a GPU or NPU: "cuda:0"."""
        return self._core.name()

    def __repr__(self) -> str:
        return f"Device({self.name!r})"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._options

    def __setstate__(self, options: tuple[Any, ...]) -> None:
        self._options = options
        self._core = _core.open_device(*options)


# A name stands for one Device while that is in use, so that all its users share their weights.
_by_name: WeakValueDictionary[str, Device] = WeakValueDictionary()


def device_of(given: Device | str) -> Device:
    if isinstance(given, Device):
        return given
    known = _by_name.get(given) if isinstance(given, str) else None
    return known or _by_name.setdefault(given, Device(given))
