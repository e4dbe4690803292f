"""Whether two contenders gave the same answer."""

import numpy as np
from graph_text import Array


def agree(expected: Array, actual: Array, tolerance: float) -> bool:
    if expected.size != actual.size:
        return False
    if expected.dtype.kind != "f" or not tolerance:
        return np.array_equal(expected.ravel(), actual.ravel())
    scale = np.abs(actual[np.isfinite(actual)]).max(initial=0)
    return np.allclose(expected.ravel(), actual.ravel(), rtol=0, atol=tolerance * float(scale))
