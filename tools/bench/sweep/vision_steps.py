"""Convolutions, pools, resizing and the ops of detection models, on channels-first tensors."""

import math
from typing import Any

import numpy as np
from case import Case, Step, Value, require
from product_steps import MAX_MULTIPLICATIONS, weights


def axes_of(x: Value) -> int:
    """How many axes a window slides along."""
    require(3 <= x.rank <= 5 and x.shape[1] <= 2048 and min(x.shape[2:]) >= 5)
    return x.rank - 2


def sliding(case: Case, x: Value, side: int, dilates: bool) -> dict[str, Any]:
    axes = axes_of(x)
    stride = case.one_of(1, 1, 2, side)
    dilation = case.one_of(1, 1, 1, case.between(2, 6)) if dilates and stride == 1 else 1
    span = (side - 1) * dilation + 1
    require(span <= min(x.shape[2:]))
    pad = span // 2 if stride < side and case.chance(0.8) else 0
    usual = {"strides": [1] * axes, "dilations": [1] * axes, "pads": [0] * 2 * axes}
    drawn = {"strides": [stride] * axes, "dilations": [dilation] * axes, "pads": [pad] * 2 * axes}
    return {name: value for name, value in drawn.items() if value != usual[name]}


def grouping(case: Case, x: Value) -> tuple[int, int]:
    """The number of groups, and of the filters in each."""
    channels = x.shape[1]
    groups = case.one_of(1, 1, 1, channels, math.gcd(channels, case.one_of(2, 4, 8, 32)))
    if groups > 1:
        return groups, channels // groups * case.one_of(1, 1, 1, 2)
    return 1, case.one_of(case.between(1, 8), 8 * case.between(1, 64), 8 * case.between(1, 64))


def conv(case: Case, x: Value) -> None:
    axes = axes_of(x)
    require(x.array.dtype == np.float32)
    side = case.one_of(1, 3, 3, 3, 5, 7, case.between(2, 31) if axes == 1 else 2)
    attrs, (groups, filters) = sliding(case, x, side, dilates=True), grouping(case, x)
    steps = math.prod(attrs.get("strides", [1]))
    require(x.array.size * filters * side**axes <= MAX_MULTIPLICATIONS * steps)
    window = [x.shape[1] // groups, *[side] * axes]
    kernel = case.constant(weights(case, x, math.prod(window), groups * filters, *window))
    bias = case.constant(weights(case, x, 1, groups * filters))
    case.add("Conv", x, kernel, bias, rounds=True, group=groups, **attrs)


def conv_transpose(case: Case, x: Value) -> None:
    axes = axes_of(x)
    require(x.array.dtype == np.float32)
    stride = case.one_of(1, 2, 2, 2, case.between(2, 16) if axes == 1 else 2)
    side = case.one_of(stride, stride + 1, 2 * stride)
    groups, filters = grouping(case, x)
    require(x.array.size * filters * side**axes <= MAX_MULTIPLICATIONS)
    require(x.array.size // x.shape[1] * groups * filters * stride**axes <= 16 << 20)
    kernel = weights(case, x, x.shape[1] // groups, x.shape[1], filters, *[side] * axes)
    pads = [(side - stride) // 2] * 2 * axes
    case.add(
        "ConvTranspose",
        x,
        case.constant(kernel),
        rounds=True,
        group=groups,
        strides=[stride] * axes,
        pads=pads,
    )


def pool(case: Case, x: Value) -> None:
    side = case.one_of(2, 2, 3, 3, 5, case.between(2, 15))
    attrs = {"kernel_shape": [side] * axes_of(x), **sliding(case, x, side, dilates=False)}
    require(x.array.size * side ** axes_of(x) <= MAX_MULTIPLICATIONS // 8)
    if case.chance(0.4):
        require(x.is_float)
        case.add("AveragePool", x, rounds=True, **attrs)
    else:
        require(x.is_float or x.array.dtype == np.uint8)
        case.add("MaxPool", x, outputs=2 if x.exact and case.chance(0.15) else 1, **attrs)


def resize(case: Case, x: Value) -> None:
    require(x.rank == 4 and axes_of(x) and x.array.dtype in (np.float32, np.uint8))
    # Engines round bytes differently, so those are only picked.
    mode = case.one_of("nearest", "linear", "linear", "cubic") if x.is_float else "nearest"
    # On a longer side, rounding the places to f32 costs ONNX Runtime more than the tolerance.
    require(mode == "nearest" or max(x.shape[2:]) <= 4096)
    scale = case.one_of(2, 2, 4, 0.5, *[case.rng.uniform(0.2, 3)] * 2 * (mode != "nearest"))
    require(x.array.size * scale**2 <= 16 << 20)
    sizes = case.ints(*(max(1, int(size * scale)) for size in x.shape[2:]))
    absent = case.constant([], np.float32)
    case.add("Resize", x, absent, absent, sizes, rounds=mode != "nearest", mode=mode, axes=[2, 3])


def grid_sample(case: Case, x: Value) -> None:
    require(x.rank == 4 and axes_of(x) and x.array.dtype == np.float32)
    # As in optical flow, each sample lies near its own pixel.
    ys, xs = np.meshgrid(*(np.linspace(-1, 1, size) for size in x.shape[2:]), indexing="ij")
    noise = case.random("f4", (x.shape[0], *x.shape[2:], 2)) * 0.05
    grid = case.feed((np.stack([xs, ys], -1) + noise).astype("f4"))
    case.add("GridSample", x, grid, rounds=True, padding_mode=case.one_of("zeros", "border"))


def boxes(case: Case, count: int, side: float) -> np.typing.NDArray[np.float32]:
    corners = case.rng.uniform(0, 0.7 * side, (count, 2))
    far = corners + case.rng.uniform(0.02, 0.3, (count, 2)) * side
    return np.concatenate([corners, far], 1).astype("f4")


def roi_align(case: Case, x: Value) -> None:
    require(x.rank == 4 and axes_of(x) and x.array.dtype == np.float32)
    count, side = case.between(5, 1000), case.one_of(7, 7, 14)
    require(count * x.shape[1] * side**2 <= 16 << 20)
    regions = case.feed(boxes(case, count, min(x.shape[2:])))
    images = case.feed(case.rng.integers(0, x.shape[0], count))
    attrs = {"output_height": side, "output_width": side, "sampling_ratio": 2}
    case.opset = 21  # ONNX Runtime has no kernel for the later version.
    case.add("RoiAlign", x, regions, images, rounds=True, **attrs)


def suppress(case: Case, x: Value) -> None:
    """x has the scores, of which a few in a hundred pass."""
    require(x.rank == 3 and x.exact and x.array.dtype == np.float32 and x.shape[1] <= 100)
    require(100 <= x.shape[2] <= 30000)
    found = case.feed(np.stack([boxes(case, x.shape[2], 640) for _ in range(x.shape[0])]))
    above = case.constant([case.one_of(1.3, 2.3)], "f4")
    most, overlap = case.ints(case.one_of(100, 300, 1 << 30)), case.constant([0.5], "f4")
    case.add("NonMaxSuppression", found, x, most, overlap, above)


CONVOLUTION_STEPS: list[Step] = [conv, conv, conv, conv_transpose]
SAMPLING_STEPS: list[Step] = [pool, pool, pool, resize, resize, grid_sample]
# These are never part of a chain.
DETECTION_STEPS: list[Step] = [roi_align, suppress]
