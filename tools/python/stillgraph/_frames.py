"""Data frames, which like CSV files take the dtype of their placeholder."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import RunError


def is_frame(data: object) -> bool:
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def converted(table: Any, dtype: np.dtype[Any], place: str) -> NDArray[Any]:
    """Floats may round, and integers may not change."""
    given = np.asarray(table)
    if given.dtype == object and hasattr(table, "isna"):
        given = np.where(table.isna(), np.nan, given)
    try:
        with np.errstate(invalid="ignore"):
            numbers = given.astype(dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise RunError(f"{place}: {error}") from None
    if dtype.kind in "biu" and not np.array_equal(numbers, given):
        raise RunError(f"{place}: its values would change as {dtype}")
    return numbers
