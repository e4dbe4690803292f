"""Element types, and the many ways in which Python names them."""

import builtins
import enum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _core
from ._core import Dim

# A DType, a name such as "f32" or "float32", or a dtype of NumPy's or PyTorch's.
DTypeLike: TypeAlias = Any
Size: TypeAlias = int | np.integer[Any] | str | Dim


class DType(enum.Enum):
    """An element type, which equals each of its names, and NumPy's and PyTorch's dtype for it.

    Its number counts bits: "i8" is int8 here, though int64 to NumPy.
    """

    bool = "bool"
    i8 = "int8"
    i16 = "int16"
    i32 = "int32"
    i64 = "int64"
    u8 = "uint8"
    u16 = "uint16"
    u32 = "uint32"
    u64 = "uint64"
    f16 = "float16"
    bf16 = "bfloat16"
    f32 = "float32"
    f64 = "float64"

    @classmethod
    def _missing_(cls, value: object) -> "DType | None":
        try:
            return dtype_of(value)
        except TypeError:
            return None

    def __eq__(self, other: object) -> builtins.bool:
        return self is self._missing_(other)

    def __hash__(self) -> int:
        return hash(self._name_)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"DType.{self.name}"

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's, which lets NumPy take a DType in its place. For bf16 it needs ml_dtypes."""
        # Importing it teaches NumPy the name.
        if self is DType.bf16:
            try:
                import ml_dtypes  # noqa: F401
            except ImportError:
                raise TypeError("NumPy has no bf16: install ml_dtypes, or use float32") from None
        return np.dtype(str(self.value))


# In the engine's order.
DTYPES = list(DType)
FLOATS = {DType.f16, DType.bf16, DType.f32, DType.f64}
_BY_NAME = {name: dtype for dtype in DType for name in (dtype.name, dtype.value)}
_NUMBERS = {dtype: number for number, dtype in enumerate(DType)}


def dtype_of(given: DTypeLike) -> DType:
    if isinstance(given, DType):
        return given
    if isinstance(given, np.dtype | type):
        name = np.dtype(given).name
    else:
        name = str(given).removeprefix("torch.")
    if name not in _BY_NAME:
        raise TypeError(f"there is no dtype {name!r}; the dtypes are {', '.join(map(str, DType))}")
    return _BY_NAME[name]


def number_of(given: DTypeLike) -> int:
    return _NUMBERS[dtype_of(given)]


class TensorType(NamedTuple):
    """A dtype and a shape. It prints as f32[rows,3]."""

    dtype: DType
    shape: tuple[int | Dim, ...]

    def __repr__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"


def tensor_type(parts: tuple[int, tuple[int | Dim, ...]]) -> TensorType:
    return TensorType(DTYPES[parts[0]], parts[1])


def smaller(x: int | Dim, y: int | Dim) -> int | Dim:
    """Pickles of sizes name it."""
    return _core.smaller(x, y)


def broadcast(x: int | Dim, y: int | Dim) -> int | Dim:
    """Pickles of sizes name it."""
    return _core.broadcast(x, y)
