"""Python's arrays as the engine's tensors, and a holder for the tensors that NumPy cannot hold."""

import reprlib
from collections.abc import Sequence
from typing import Any, NoReturn, Protocol, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._device import Device, device_of
from ._dtype import DTYPES, FLOATS, DType, DTypeLike, dtype_of, tensor_type
from ._errors import RunError
from ._frames import converted, is_frame


class _HasDlpack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class _HasArray(Protocol):
    def __array__(self) -> Any: ...


Data: TypeAlias = _HasDlpack | _HasArray | float | Sequence[Any] | memoryview
# A NumPy array; but a Tensor if it is bf16 or on a device.
Array: TypeAlias = NDArray[Any] | Any

_HOST, _CUDA = 1, 2  # DLPack's device types.
_CAST = _core.Op("Cast")
EAGER = _core.Eager()


class Tensor:
    """What NumPy cannot hold: bf16, or memory on a GPU or NPU.

    Made from an array, it shares that array's memory, unless it must be copied to `device`.
    `dtype` is for numbers and lists. np.asarray and any from_dlpack take a Tensor back.
    """

    __slots__ = ("_core",)

    def __init__(
        self, data: Data, dtype: DTypeLike | None = None, *, device: Device | str | None = None
    ) -> None:
        self._core = exactly(data, dtype)
        if device is not None:
            self._core = self._core.to_device(device_of(device)._core)

    @property
    def dtype(self) -> DType:
        return DTYPES[self._core.type()[0]]

    @property
    def shape(self) -> tuple[int, ...]:
        return cast(tuple[int, ...], self._core.type()[1])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def device(self) -> str:
        """Where its memory is: "cpu", "cuda:N" or "ascend:N"."""
        return self._core.place().replace("host", "cpu")

    def __repr__(self) -> str:
        return f"<Tensor {self._core.text()}>"

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("a Tensor has no operators; use stillgraph.equal, or np.asarray")

    def __bool__(self) -> bool:
        return bool(np.asarray(self, np.float64))

    def __float__(self) -> float:
        return float(np.asarray(self, np.float64).item())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        wanted = self.dtype.dtype if dtype is None else np.dtype(dtype)
        if copy is False and (self.device != "cpu" or wanted.name != self.dtype.value):
            raise ValueError(f"{wanted} cannot be had from this Tensor without a copy")
        array = self._core.to_numpy()
        if self.dtype is DType.bf16 and wanted.name == "bfloat16":
            array = array.view(wanted)
        elif self.dtype is DType.bf16:
            array = np.asarray(array.astype(np.uint32) << np.uint32(16)).view(np.float32)
        return array.astype(wanted, copy=bool(copy))

    def __dlpack_device__(self) -> tuple[int, int]:
        return _core.dlpack_device(self._core)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        # No work on a Tensor is ever pending, so the consumer's stream has nothing to wait for.
        tensor = self._core
        if dl_device == (_HOST, 0) and self.device != "cpu" and copy is not False:
            tensor, copy = tensor.to_device(Device()._core), True
        elif dl_device is not None and dl_device != self.__dlpack_device__():
            raise BufferError(f"the Tensor is on {self.device}, not on DLPack's {dl_device}")
        elif copy:
            tensor = tensor.copy()
        return _core.to_dlpack(tensor, max_version is not None and max_version[0] >= 1, bool(copy))

    def __getstate__(self) -> tuple[NDArray[Any], str, str]:
        return self._core.to_numpy(), self.dtype.name, self.device

    def __setstate__(self, state: tuple[NDArray[Any], str, str]) -> None:
        bits, dtype, device = state
        tensor = _from_array(bits)
        tensor = tensor.as_bf16() if dtype == "bf16" else tensor
        self._core = tensor.to_device(Device(device)._core)


def wrap(tensor: _core.Tensor) -> Tensor:
    wrapped = Tensor.__new__(Tensor)
    wrapped._core = tensor
    return wrapped


def is_plain(data: object) -> bool:
    """Whether it is numbers that have no dtype of their own."""
    return isinstance(data, list | tuple | range | int | float) and not isinstance(data, np.generic)


def _from_dlpack(data: Any) -> _core.Tensor:
    # PyTorch may hold a negation as a flag, which its DLPack export drops.
    if hasattr(data, "is_neg") and data.is_neg():
        data = data.resolve_neg()
    # 1 is CUDA's default stream, for which the engine then waits.
    options = {"stream": 1} if data.__dlpack_device__()[0] == _CUDA else {}
    try:
        capsule = data.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        capsule = data.__dlpack__(**options)
    return _core.from_dlpack(capsule)


def _view(array: NDArray[Any]) -> _core.Tensor | None:
    if array.dtype.name != "bfloat16":
        return _core.view(array)
    bits = _core.view(array.view(np.uint16)) if array.dtype.isnative else None
    return bits and bits.as_bf16()


def _from_array(array: NDArray[Any]) -> _core.Tensor:
    dtype = dtype_of(array.dtype)
    # Swapped bytes and misaligned elements take a copy.
    return cast(_core.Tensor, _view(array) or _view(array.astype(dtype.dtype)))


def _shared(data: object) -> _core.Tensor | None:
    """Of an object that has memory of its own, other than an array."""
    if isinstance(data, Tensor):
        return data._core
    if isinstance(data, np.ndarray):
        if hasattr(data, "mask"):
            raise TypeError("a masked array would lose its mask; use its filled()")
        return None
    return _from_dlpack(data) if hasattr(data, "__dlpack__") else None


def array_of(data: object) -> NDArray[Any]:
    array = np.asarray(data)
    if array.dtype.kind in "OSU":
        raise TypeError(f"expected an array or numbers, not {reprlib.repr(data)}")
    # NumPy makes floats of ints that are on both sides of 2**63.
    if is_plain(data) and array.dtype == np.float64 and (array >= 2**63).any():
        numbers = np.array(data, dtype=object)
        if all(isinstance(number, int) for number in numbers.flat):
            if numbers.min() < 0:
                raise TypeError(f"no integer dtype holds all of {reprlib.repr(data)}")
            return numbers.astype(np.uint64)
    return array


def _cast(data: Data, dtype: DType) -> Any:
    return EAGER.run(_CAST, (data,), (dtype, None, False))[0]


def from_numbers(numbers: Any, dtype: DType, *, round_ints: bool = True) -> _core.Tensor | None:
    """None if they would have to change by more than the rounding of a float."""
    array = array_of(numbers)
    if dtype in FLOATS or array.size == 0:
        result = _cast(array, dtype)
        rounded = np.asarray(result, np.float64)
        overflows = (np.isinf(rounded) != np.isinf(array)).any()
        must_be_exact = not round_ints and array.dtype.kind in "iu"
        if overflows or (must_be_exact and rounded.tolist() != array.tolist()):
            return None
        return tensor_of(result)
    least, most = (0, 1) if dtype is DType.bool else _limits(dtype)
    if array.dtype.kind in "fc" or not least <= int(array.min()) <= int(array.max()) <= most:
        return None
    return _from_array(array.astype(dtype.dtype))


def _limits(dtype: DType) -> tuple[int, int]:
    limits = np.iinfo(dtype.dtype)
    return limits.min, limits.max


def tensor_of(data: object, dtype: DType | None = None) -> _core.Tensor:
    """Without a copy where that can be. Only plain numbers and data frames heed `dtype`."""
    if dtype is not None and is_frame(data):
        data = converted(data, dtype.dtype, "the data frame")
    if dtype is None or not is_plain(data):
        return _shared(data) or _from_array(array_of(data))
    tensor = from_numbers(data, dtype)
    if tensor is None:
        raise RunError(f"{dtype} cannot hold {reprlib.repr(data)}")
    return tensor


def exactly(data: object, dtype: DTypeLike | None) -> _core.Tensor:
    """As tensor_of, but an array of another dtype is an error."""
    wanted = None if dtype is None else dtype_of(dtype)
    tensor = tensor_of(data, wanted)
    if wanted not in (None, (given := tensor_type(tensor.type())).dtype):
        raise TypeError(
            f"expected {wanted}, got {given}; leave out dtype to keep its values, "
            f"or use stillgraph.cast if {wanted} holds them"
        )
    return tensor


def input_of(data: object, dtype: int | None) -> _core.Tensor:
    return tensor_of(data, None if dtype is None else DTYPES[dtype])


def output_of(data: object) -> _core.Tensor:
    tensor = _shared(data) or (_view(np.asarray(data)) if isinstance(data, np.ndarray) else None)
    if tensor is None:
        raise TypeError(f"an output must be an aligned, native array, not {reprlib.repr(data)}")
    return tensor
