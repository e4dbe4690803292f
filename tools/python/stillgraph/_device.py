"""Where a graph runs."""

import operator
from typing import Any
from weakref import WeakValueDictionary

from . import _core


class Device:
    """A device with options. Where one is wanted, its name will do for the default options.

    name: "cpu", "reference", "cuda:N" or "ascend:N". DeviceError says why one is not there.
    threads: The most that a run on the CPU uses; by default, one for each processor.
    tf32: Lets an f32 MatMul or Conv on a GPU round its operands to 10 bits of mantissa.
    cudnn: Turn it off for last bits that do not depend on whether cuDNN is installed.
    replay: Turn it off if another thread may synchronise the whole GPU, which CUDA refuses while
        a run is being captured as a CUDA graph.
    pool_bytes: How much freed memory a GPU or NPU keeps for later tensors; by default 1 GiB.
    f32_matmul_in_f16: Lets an Ascend 310P compute an f32 MatMul in f16, and not refuse it.
    """

    def __init__(
        self,
        name: str = "cpu",
        *,
        threads: int | None = None,
        tf32: bool = False,
        cudnn: bool = True,
        replay: bool = True,
        pool_bytes: int | None = None,
        f32_matmul_in_f16: bool = False,
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f'a device is a Device or a name such as "cpu", not {name!r}')
        if threads is not None and not 1 <= operator.index(threads) <= 1024:
            raise ValueError(f"threads must be from 1 to 1024, not {threads}")
        if pool_bytes is not None and not 0 <= operator.index(pool_bytes) < 2**63:
            raise ValueError(f"pool_bytes must be from 0 to 2^63 - 1, not {pool_bytes}")
        flags = map(bool, (tf32, f32_matmul_in_f16, cudnn, replay))
        self.__setstate__((name, int(threads or 0), *flags, pool_bytes))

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
