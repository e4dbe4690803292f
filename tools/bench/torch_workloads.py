"""Each workload as a PyTorch function that runs on any device, eagerly or compiled.

The parameters are named after the feeds and constants, and the results are in stillgraph's order.
Nothing waits for the device, and no input is validated.
"""

from collections.abc import Callable
from typing import Any

import networks
import torch
from graphs import CHAIN
from torch.nn import functional

Tensor = Any

CHAIN_OPS = {
    "Multiply": torch.mul,
    "Subtract": torch.sub,
    "Abs": torch.abs,
    "Minimum": torch.clamp_max,
    "Add": torch.add,
    "Maximum": torch.clamp_min,
}


def by_channel(image: Tensor) -> Tensor:
    # Down the columns first, so that the whole image is never widened to 64 bits.
    return image.sum(0, dtype=torch.int32).sum(0)


def min_max_loc(image: Tensor) -> list[Tensor]:
    flat, width = image.view(-1), image.shape[1]
    (low, at_low), (high, at_high) = flat.min(0), flat.max(0)
    return [low, high, *[torch.stack([at // width, at % width]) for at in (at_low, at_high)]]


def sparse_reshape(indices: Tensor, shape: Tensor, new_shape: Tensor) -> list[Tensor]:
    resolved = torch.where(new_shape == -1, shape.prod() // -new_shape.prod(), new_shape)
    flat = (indices[:, 0] * shape[1] + indices[:, 1]) * shape[2] + indices[:, 2]
    return [torch.stack([flat // resolved[1], flat % resolved[1]], 1), resolved]


def clean_and_scale(x: Tensor) -> list[Tensor]:
    y = torch.nan_to_num(x, 0, 0, 0).sub_(0.5).div_(1.7).clamp_(-3, 3)
    return [functional.silu(y, inplace=True)]


def inspection(a: Tensor, b: Tensor) -> list[Tensor]:
    d = torch.maximum(a, b) - torch.minimum(a, b)
    wide, pixels = d.int(), d.shape[0] * d.shape[1]
    means = by_channel(wide).double() / pixels
    deviations = (by_channel(wide * wide).double() / pixels - means * means).sqrt()
    worst, place = d.view(-1).max(0)
    return [means, deviations, worst, place, torch.count_nonzero(d > 40)]


def chain(x: Tensor) -> list[Tensor]:
    for op, numbers in CHAIN:
        x = CHAIN_OPS[op](x, *numbers)
    return [x]


def ranking(
    x: Tensor,
    edges: Tensor,
    offsets: Tensor,
    table: Tensor,
    weights0: Tensor,
    bias0: Tensor,
    weights1: Tensor,
    bias1: Tensor,
    weights2: Tensor,
    bias2: Tensor,
) -> list[Tensor]:
    buckets = torch.searchsorted(edges, torch.nan_to_num(x, 0, 0, 0).T.contiguous())
    y = table.index_select(0, (buckets.T + offsets).reshape(-1)).view(-1, 512)
    y = torch.addmm(bias1, torch.addmm(bias0, y, weights0).relu_(), weights1).relu_()
    return [torch.addmm(bias2, y, weights2).sigmoid_()]


LAYERS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Attention": functional.scaled_dot_product_attention,
    "Concat": lambda *pieces, axis: torch.cat(pieces, axis),
    "Conv": lambda x, w, b, stride, before, after: functional.conv2d(x, w, b, stride[0], before[0]),
    "Gather": lambda table, ids: functional.embedding(ids, table),
    "Gelu": functional.gelu,
    "LayerNorm": lambda x, scale, bias: functional.layer_norm(x, scale.shape, scale, bias),
    "MatMul": torch.matmul,
    "MaxPool": lambda x, size, stride, before, after: functional.max_pool2d(
        x, size, stride[0], before[0]
    ),
    "Mean": lambda x, axes: x.mean(axes),
    "Relu": torch.relu,
    "Reshape": lambda x, shape: x.reshape(shape),
    "Transpose": lambda x, axes: x.permute(axes),
}


def layers_of(network: networks.Network) -> Callable[..., list[Tensor]]:
    def apply(op: str, *operands: Tensor, **attrs: Any) -> Tensor:
        return LAYERS[op](*operands, **attrs)

    return lambda *inputs: networks.on(network, apply, list(inputs))


FUNCTIONS: dict[str, Callable[..., list[Tensor]]] = {
    "search": lambda table, values: [torch.searchsorted(table, values)],
    "channel_sum": lambda image: [by_channel(image)],
    "min_max_loc": min_max_loc,
    "is_inf": lambda x: [torch.isinf(x)],
    "divide": lambda x, y: [x / y],
    "sparse_reshape": sparse_reshape,
    "clean_and_scale": clean_and_scale,
    "inspection": inspection,
    "add": lambda x, y: [x + y],
    "chain": chain,
    "ranking": ranking,
    **{kind: layers_of(network) for kind, network in networks.KINDS.items()},
}
