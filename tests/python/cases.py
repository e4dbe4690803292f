"""The table of cases: for each op, how to draw its arguments and what NumPy makes of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from arrays import DTYPES

CASES = {}


def case(names, dtypes=DTYPES):
    """Registers `function(draw, op)`, which calls `op` and returns what that should have given."""

    def register(function):
        CASES.update(dict.fromkeys(names.split(), (function, dtypes)))
        return function

    return register


@dataclass
class Near:
    """Within so many steps of the dtype, plus an absolute error. The two zeros are alike."""

    exact: Any
    dtype: np.dtype
    ulps: float = 1
    error: Any = 0
