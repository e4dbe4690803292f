"""Cases for image processing, each against NumPy's windows or SciPy."""

import numpy as np
from arrays import BOOL, DTYPES
from cases import Near, case
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

PIXELS = [np.dtype(name) for name in ("u1", "u2", "i2", "f2", "f4")]
UNSIGNED = PIXELS[:2]
BORDERS = ["constant", "edge", "reflect", "symmetric", "wrap"]


def image_of(draw, channels=(1, 2, 3, 4)):
    """Its floats are finite, and their sums exact."""
    size, last = draw.shape(2, 2, least=1), draw.one_of(channels)
    x = draw.tame(draw.one_of([size, (*size, last), (2, *size, last)]))
    return np.where(np.isfinite(x), x, x.dtype.type(1)) if x.dtype.kind == "f" else x


def batched(x):
    return x if x.ndim == 4 else np.atleast_3d(x)[None]


def windows(x, size, border, anchor=None, value=0):
    """As f64 [N,H,W,C,height,width]."""
    anchor = anchor or [side // 2 for side in size]
    widths = [(0, 0), *((at, side - 1 - at) for at, side in zip(anchor, size, strict=True)), (0, 0)]
    fill = {"constant_values": value} if border == "constant" else {}
    return sliding_window_view(
        np.pad(batched(x).astype("f8"), widths, border, **fill), size, (1, 2)
    )


def correlated(x, kernel, border, anchor=None):
    return (windows(x, kernel.shape, border, anchor) * kernel).sum((-2, -1)).reshape(x.shape)


def pixels(exact, dtype, error=0):
    if dtype.kind == "f":
        return Near(exact, dtype, error=error)
    return np.rint(exact).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def eighths(draw, *shape):
    return (draw.rng().integers(-4, 5, shape) / 8).astype("f4")


def window_of(draw, most):
    size = [draw.integer(1, most), draw.integer(1, most)]
    return size, [draw.integer(0, side - 1) for side in size]


@case("grey", PIXELS[3:])
def grey(draw, op):
    (x,) = op(image_of(draw, [3, 4]), bgr=(bgr := draw.flag()))
    weights = [0.299, 0.587, 0.114][:: -1 if bgr else 1]
    exact = x if x.ndim == 2 else x[..., :3].astype("f8") @ weights
    return Near(exact[..., None] if x.ndim == 4 else exact, x.dtype, error=1e-6)


@case("filter2d separable_filter", PIXELS)
def linear_filter(draw, op):
    (size, anchor), border = window_of(draw, draw.one_of([4, 13])), draw.one_of(BORDERS)
    across, down = eighths(draw, size[1]), eighths(draw, size[0])
    kernel = eighths(draw, *size) if op.name == "filter2d" else np.outer(down, across)
    given = [kernel] if op.name == "filter2d" else [across, down]
    x = image_of(draw)
    x = x // 16 if x.dtype.kind != "f" else x
    op(x, *given, anchor=anchor, border=border)
    return pixels(correlated(x, kernel, border, anchor), x.dtype)


@case("gaussian_blur", PIXELS)
def gaussian_blur(draw, op):
    tables = {1: [16], 3: [4, 8, 4], 5: [1, 4, 6, 4, 1]}
    size, border = [draw.one_of(tables), draw.one_of(tables)], draw.one_of(BORDERS)
    (x,) = op(image_of(draw), size=size, border=border)
    exact = correlated(x, np.outer(*(tables[side] for side in size)) / 256, border)
    return pixels(np.floor(exact + 0.5) if x.dtype in UNSIGNED else exact, x.dtype)


@case("box_blur", PIXELS)
def box_blur(draw, op):
    (size, anchor), border = window_of(draw, 14), draw.one_of(BORDERS)
    (x,) = op(image_of(draw), size=size, anchor=anchor, border=border)
    exact = correlated(x, np.ones(size), border, anchor) / np.prod(size)
    return pixels(np.floor(exact + 0.5) if x.dtype in UNSIGNED else exact.astype("f4"), x.dtype)


@case("sobel", PIXELS)
def sobel(draw, op):
    rows, border = [[1, 2, 1], [-1, 0, 1], [1, -2, 1]], draw.one_of(BORDERS)
    dx, dy = draw.one_of([(1, 0), (0, 1), (1, 1), (2, 0), (1, 2)])
    (x,) = op(image_of(draw), dx=dx, dy=dy, border=border)
    exact = correlated(x, np.outer(rows[dy], rows[dx]), border)
    return pixels(exact, np.dtype("i2" if x.dtype == "u1" else "f4"))


def same_values(expected, x):
    return Near(expected.reshape(x.shape), x.dtype, ulps=0)


@case("erode dilate", BOOL + PIXELS)
def morphology(draw, op):
    (size, anchor), border = window_of(draw, 10), draw.one_of(BORDERS)
    element = draw.rng().random(size) < draw.one_of([0.5, 1])
    element[*anchor] = True
    how = {"size": size} if element.all() else {"element": element}
    (x,) = op(image_of(draw), **how, anchor=anchor, border=border)
    pick, neutral = (np.min, np.inf) if op.name == "erode" else (np.max, -np.inf)
    return same_values(pick(windows(x, size, border, anchor, neutral)[..., element], axis=-1), x)


@case("median_blur", BOOL + PIXELS)
def median_blur(draw, op):
    size, border = draw.one_of([1, 3, 5, 7]), draw.one_of(BORDERS)
    (x,) = op(image_of(draw), size=size, border=border)
    return same_values(np.median(windows(x, (size, size), border), axis=(-2, -1)), x)


@case("remap warp_affine", PIXELS)
def warp(draw, op):
    x, border = image_of(draw), draw.one_of(BORDERS)
    matrix, size = eighths(draw, 2, 3) * np.float32([8, 4, 20]), (3, 18)
    rows, columns = np.indices(size)
    across, down = np.tensordot(matrix, [columns, rows, np.ones(size)], 1).astype("f4")
    if op.name == "remap":
        op(x, across, down, border=border)
    else:
        op(x, matrix, size=size, inverse=True, border=border)
    modes = ["grid-constant", "nearest", "mirror", "reflect", "grid-wrap"]
    planes = np.moveaxis(batched(x).astype("f8"), 3, 1)
    mode = modes[BORDERS.index(border)]
    exact = [
        [ndimage.map_coordinates(p, [down, across], order=1, mode=mode) for p in image]
        for image in planes
    ]
    shape = (2, *size, -1) if x.ndim == 4 else (*size, *x.shape[2:])
    return pixels(np.moveaxis(exact, 1, 3).reshape(shape), x.dtype)


@case("crop", DTYPES)
def crop(draw, op):
    x = image_of(draw)
    sides = batched(x).shape[1:3]
    size = [draw.integer(1, side) for side in sides]
    top, left = (draw.indices((3,), a - b + 1, False) for a, b in zip(sides, size, strict=True))
    op(x, top, left, size=size)
    parts = [
        batched(x)[:, i : i + size[0], j : j + size[1]]
        for i, j in zip(top.tolist(), left.tolist(), strict=True)
    ]
    return np.stack(parts, 1).reshape(*x.shape[: x.ndim == 4], 3, *size, *x.shape[2:][-1:])


@case("histogram", PIXELS)
def histogram(draw, op):
    bins, low = draw.one_of([1, 8, 64]), draw.one_of([-2, 0, 1])
    high = low + draw.one_of([4, 256, 2**15])
    (x,) = op(image_of(draw), bins=bins, range=[low, high])
    planes = np.moveaxis(batched(x).astype("f8"), 3, 1)
    counts = np.array(
        [[np.histogram(p[p < high], bins, (low, high))[0] for p in image] for image in planes]
    )
    return counts.reshape(counts.shape[1 - x.ndim :])


@case("equalise", UNSIGNED)
def equalise(draw, op):
    (x,) = op(image_of(draw))
    result, real = batched(x).copy(), np.float32 if x.dtype == "u1" else np.float64
    for image, channel in np.ndindex(len(result), result.shape[3]):
        plane = result[image, :, :, channel]
        ranks = np.searchsorted(np.sort(plane, axis=None), plane, side="right")
        above = real(ranks - ranks.min())
        if above.any():
            plane[:] = np.rint(above * (real(np.iinfo(x.dtype).max) / above.max()))
    return result.reshape(x.shape)


@case("integral", PIXELS)
def integral(draw, op):
    (x,) = op(image_of(draw))
    axes = (1, 2) if x.ndim == 4 else (0, 1)
    sums = x.astype("f8" if x.dtype.kind == "f" else "i8").cumsum(axes[0]).cumsum(axes[1])
    return Near(
        np.pad(sums, [(int(axis in axes), 0) for axis in range(x.ndim)]), sums.dtype, ulps=0
    )


@case("connected_components", DTYPES)
def connected_components(draw, op):
    connectivity = draw.one_of([4, 8])
    mask = draw.rng().random(draw.shape(2, 2, least=1)) < 0.5
    op(draw.laid_out(mask.astype(draw.dtype)), connectivity=connectivity)
    labels, count = ndimage.label(mask, ndimage.generate_binary_structure(2, connectivity // 4))
    places = [np.argwhere(labels == label + 1)[:, ::-1] for label in range(count)]
    stats = [[*each.min(0), *np.ptp(each, 0) + 1, len(each)] for each in places]
    centroids = [each.mean(0) for each in places]
    return [labels, np.int32(stats).reshape(-1, 5), np.float64(centroids).reshape(-1, 2)]
