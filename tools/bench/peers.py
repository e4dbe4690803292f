"""Each workload as other libraries do it, by the fastest way that we know in each.

A peer takes the feeds and any constants, and returns the call to time, which gives the outputs in
stillgraph's order. Conversions and output buffers are prepared outside that call wherever the
library allows. The workloads of one op are here, and the others in graph_peers.py and
compiler_peers.py.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from compiler_peers import COMPILER_PEERS
from graph_peers import GRAPH_PEERS, Call
from graph_text import Arrays

THREADS = 2


def numpy(kind: str, feeds: Arrays) -> Call:
    x, *rest = feeds.values()
    if kind == "search":
        return lambda: [np.searchsorted(x, rest[0])]
    if kind == "channel_sum":
        # Down the columns first is many times faster than over both axes at once.
        return lambda: [x.sum(axis=0, dtype=np.uint32).sum(axis=0, dtype=np.uint64)]
    if kind == "min_max_loc":

        def extremes() -> list[Any]:
            places = [np.unravel_index(i, x.shape) for i in (x.argmin(), x.argmax())]
            return [x[places[0]], x[places[1]], *places]

        return extremes
    if kind == "sparse_reshape":
        shape, new_shape = tuple(rest[0]), rest[1].copy()
        new_shape[new_shape == -1] = -np.prod(shape) // np.prod(new_shape)

        def reshape() -> list[Any]:
            flat = np.ravel_multi_index(tuple(x.T), shape)
            # The columns are left unstacked, which is to NumPy's advantage.
            return [Columns(np.unravel_index(flat, tuple(new_shape))), new_shape]

        return reshape
    out = np.empty(x.shape, bool if kind == "is_inf" else x.dtype)
    if kind == "is_inf":
        return lambda: [np.isinf(x, out=out)]
    return lambda: [np.divide(x, rest[0], out=out)]


class Columns:
    """A matrix that is put together only when it is compared."""

    def __init__(self, columns: Sequence[Any]) -> None:
        self.columns = columns

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.stack(self.columns, axis=1)


def pytorch(kind: str, feeds: Arrays) -> Call:
    import torch

    x, *rest = (torch.from_numpy(array) for array in feeds.values())
    if kind == "search":
        indices = torch.from_numpy(np.empty(rest[0].shape, np.int64))
        return lambda: [torch.searchsorted(x, rest[0], out=indices)]
    if kind == "is_inf":
        return lambda: [torch.isinf(x)]
    out = torch.from_numpy(np.empty(x.shape, np.float32))
    return lambda: [torch.div(x, rest[0], out=out)]


def opencv(kind: str, feeds: Arrays) -> Call:
    import cv2

    image = feeds["image"]
    if kind == "channel_sum":
        return lambda: [cv2.sumElems(image)[:3]]

    def extremes() -> list[Any]:
        low, high, low_xy, high_xy = cv2.minMaxLoc(image)
        return [low, high, low_xy[::-1], high_xy[::-1]]

    return extremes


def onnx_runtime(kind: str, feeds: Arrays) -> Call:
    import onnxruntime
    from onnx import helper

    op = "IsInf" if kind == "is_inf" else "Div"
    out = np.empty(feeds["x"].shape, bool if kind == "is_inf" else np.float32)
    *inputs, output = (
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in {**feeds, "out": out}.items()
    )
    graph = helper.make_graph([helper.make_node(op, list(feeds), ["out"])], op, inputs, [output])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("out", "cpu", 0, out.dtype, out.shape, out.ctypes.data)

    def run() -> list[Any]:
        session.run_with_iobinding(binding)
        return [out]

    return run


def tensorflow(kind: str, feeds: Arrays) -> Call:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    if kind == "search":
        table, values = (tf.constant(array[None]) for array in feeds.values())
        return lambda: [tf.raw_ops.LowerBound(sorted_inputs=table, values=values)]
    indices, shape, new_shape = (tf.constant(array) for array in feeds.values())
    return lambda: list(
        tf.raw_ops.SparseReshape(input_indices=indices, input_shape=shape, new_shape=new_shape)
    )


PEERS: dict[str, Callable[[str, Arrays], Call]] = {
    "NumPy": numpy,
    "PyTorch": pytorch,
    "OpenCV": opencv,
    "ONNX Runtime": onnx_runtime,
    "TensorFlow": tensorflow,
}

PEERS_BY_KIND = {
    "search": ["NumPy", "PyTorch", "TensorFlow"],
    "channel_sum": ["NumPy", "OpenCV"],
    "min_max_loc": ["NumPy", "OpenCV"],
    "is_inf": ["NumPy", "PyTorch", "ONNX Runtime"],
    "divide": ["NumPy", "PyTorch", "ONNX Runtime"],
    "sparse_reshape": ["NumPy", "TensorFlow"],
}


def graph_peers_of(kind: str) -> dict[str, Callable[[Arrays], Call]]:
    return GRAPH_PEERS.get(kind, {}) | COMPILER_PEERS.get(kind, {})


def peers_of(kind: str) -> list[str]:
    return [*PEERS_BY_KIND.get(kind, []), *graph_peers_of(kind)]


def library_of(peer: str) -> str:
    return peer.partition(" (")[0]


def prepare(peer: str, kind: str, arrays: Arrays) -> Call:
    if library_of(peer) in ("PyTorch", "torch.compile"):
        import torch

        torch.set_num_threads(THREADS)
    if library_of(peer) == "OpenCV":
        import cv2

        cv2.setNumThreads(THREADS)
    return graph_peers_of(kind)[peer](arrays) if kind in GRAPH_PEERS else PEERS[peer](kind, arrays)
