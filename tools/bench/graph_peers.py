"""The workloads of many ops as other libraries do them. peers.py has the rules."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from graph_text import Arrays

Call = Callable[[], Sequence[Any]]


def numpy_clean_and_scale(arrays: Arrays) -> Call:
    x = arrays["x"]
    y, scratch, mask = np.empty_like(x), np.empty_like(x), np.empty(x.shape, bool)

    def run() -> list[Any]:
        np.subtract(x, 0.5, out=y)
        np.copyto(y, -0.5, where=np.logical_not(np.isfinite(x, out=mask), out=mask))
        np.clip(np.divide(y, 1.7, out=y), -3, 3, out=y)
        np.add(np.exp(np.negative(y, out=scratch), out=scratch), 1, out=scratch)
        return [np.divide(y, scratch, out=y)]

    return run


def pytorch_clean_and_scale(arrays: Arrays) -> Call:
    import torch

    x, y = torch.from_numpy(arrays["x"]), torch.from_numpy(np.empty_like(arrays["x"]))

    def run() -> list[Any]:
        torch.nan_to_num(x, 0, 0, 0, out=y).sub_(0.5).div_(1.7).clamp_(-3, 3)
        return [torch.nn.functional.silu(y, inplace=True)]

    return run


def numpy_inspection(arrays: Arrays) -> Call:
    a, b = arrays.values()
    d, scratch, squares = np.empty_like(a), np.empty_like(a), np.empty(a.shape, np.uint16)

    def mean(image: Any) -> Any:
        # Down the columns first is many times faster than over both axes at once.
        return image.sum(axis=0, dtype=np.uint32).sum(axis=0, dtype=np.uint64) / a[..., 0].size

    def run() -> list[Any]:
        np.subtract(np.maximum(a, b, out=d), np.minimum(a, b, out=scratch), out=d)
        means, place = mean(d), d.argmax()
        deviations = np.sqrt(mean(np.square(d, out=squares, dtype=np.uint16)) - means**2)
        count = np.count_nonzero(np.greater(d, 40, out=scratch.view(bool)))
        return [means, deviations, d.flat[place], place, count]

    return run


def opencv_inspection(arrays: Arrays) -> Call:
    import cv2

    a, b = arrays.values()
    d = np.empty_like(a)
    # minMaxLoc and countNonZero take one channel.
    flat = d.reshape(len(d), -1)

    def run() -> list[Any]:
        cv2.absdiff(a, b, d)
        means, deviations = cv2.meanStdDev(d)
        _, worst, _, (x, y) = cv2.minMaxLoc(flat)
        cv2.threshold(flat, 40, 1, cv2.THRESH_BINARY, flat)
        return [means, deviations, worst, y * flat.shape[1] + x, cv2.countNonZero(flat)]

    return run


def pytorch_ranking(arrays: Arrays) -> Call:
    import torch

    x, edges, offsets, table, w0, b0, w1, b1, w2, b2 = map(torch.tensor, arrays.values())

    def run() -> list[Any]:
        buckets = torch.searchsorted(edges, torch.nan_to_num(x, 0, 0, 0).T.contiguous())
        y = table.index_select(0, (buckets.T + offsets).reshape(-1)).view(-1, 512)
        y = torch.addmm(b1, torch.addmm(b0, y, w0).relu_(), w1).relu_()
        return [torch.addmm(b2, y, w2).sigmoid_()]

    return run


def pytorch_matmul(arrays: Arrays) -> Call:
    import torch

    x, weights = map(torch.tensor, arrays.values())
    out = torch.empty(len(x), weights.shape[1])
    return lambda: [torch.mm(x, weights, out=out)]


def pytorch_packed_matmul(arrays: Arrays) -> Call:
    """What torch.compile makes of a product with frozen weights."""
    import torch

    x, weights = torch.tensor(arrays["x"]), torch.tensor(arrays["weights"]).T.contiguous()
    packed = torch.ops.mkl._mkl_reorder_linear_weight(weights, len(x))
    return lambda: [torch.ops.mkl._mkl_linear(x, packed, weights, None, len(x))]


# For each kind of workload, its peers by name: the library, and then in brackets any variant.
GRAPH_PEERS: dict[str, dict[str, Callable[[Arrays], Call]]] = {
    "clean_and_scale": {"NumPy": numpy_clean_and_scale, "PyTorch": pytorch_clean_and_scale},
    "inspection": {"NumPy": numpy_inspection, "OpenCV": opencv_inspection},
    "ranking": {"PyTorch": pytorch_ranking},
    "matmul": {"PyTorch": pytorch_matmul, "PyTorch (packed)": pytorch_packed_matmul},
}
