"""A small static-graph tensor engine.

>>> import numpy as np, stillgraph as sg
>>> b = sg.Builder()
>>> x = b.placeholder("x", "f32", ["rows"])
>>> _ = b.fetch("bin", sg.searchsorted([0.25, 0.5, 0.75], x / 255))
>>> sg.Executor("cpu").run(b.build(), {"x": np.float32([0, 100, 255])})
{'bin': array([0, 1, 3])}

Every op is a function. It adds a node if an operand is a Value, and otherwise runs at once.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._builder import Builder as Builder
from ._context import Context as Context
from ._core import VERSION as _VERSION
from ._core import Dim as Dim
from ._custom_op import CustomOp as CustomOp
from ._custom_op import NewSize as NewSize
from ._custom_op import load_op_library as load_op_library
from ._device import Device as Device
from ._dtype import DType as DType
from ._dtype import TensorType as TensorType
from ._errors import BuildError as BuildError
from ._errors import DeviceError as DeviceError
from ._errors import Error as Error
from ._errors import RunError as RunError
from ._files import load_tensor as load_tensor
from ._files import load_tensors as load_tensors
from ._files import parse_tensor as parse_tensor
from ._files import parse_tensors as parse_tensors
from ._files import save_tensor as save_tensor
from ._files import save_tensors as save_tensors
from ._graph import Graph as Graph
from ._graph import load as load
from ._graph import parse as parse
from ._graph import save as save
from ._graph import serialize as serialize
from ._labels import Labels as Labels
from ._loop import LoopResults as LoopResults
from ._loop import LoopStep as LoopStep
from ._loop import loop as loop
from ._ops import *  # noqa: F403
from ._profile import Profile as Profile
from ._quantize import Quantized as Quantized
from ._quantize import quantize as quantize
from ._running import Executable as Executable
from ._running import Executor as Executor
from ._running import compile as compile
from ._tensor import Tensor as Tensor
from ._value import Value as Value

__version__ = _VERSION

# For help(). Type checkers could not follow it, and go by the imports.
if not _TYPE_CHECKING:
    __all__ = [name for name in dir() if not name.startswith("_")]

    def __getattr__(name: str) -> object:
        """Leads from another library's name for an op to ours."""
        from ._core import op_suggestion

        _, found, op = op_suggestion(name).lower().partition('did you mean "')
        ours = [each for each in __all__ if f'{each.replace("_", "")}"?' == op]
        hint = f"; did you mean {ours[0]!r}?" if found and ours and name[:1] != "_" else ""
        raise AttributeError(f"module 'stillgraph' has no attribute {name!r}{hint}")
