"""Times image steps, and a pipeline of them, beside OpenCV. docs/performance.md has the method."""

import argparse
import itertools
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import stillgraph as sg
from cells import duration, line
from peers import THREADS
from time_peer import best_median_seconds

KERNEL = np.random.default_rng(0).random((5, 5), np.float32) / 12
TABLE = np.random.default_rng(0).permutation(256).astype(np.uint8)
TURN = cv2.getRotationMatrix2D((900, 500), 7, 1.05)
GREY_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
EDGE = 120


@dataclass(frozen=True)
class Row:
    name: str
    image: str
    ours: Callable[[Any], Any]
    # Takes the image, and what it gave last time to write into again.
    theirs: Callable[[Any, Any], Any]
    tolerance: float = 0


def square(side: int) -> Any:
    return np.ones((side, side), np.uint8)


def our_pipeline(photo: Any) -> Any:
    smooth = sg.gaussian_blur(sg.equalise(sg.grey(photo)), 5)
    edges = sg.abs(sg.sobel(smooth, 1, 0)) + sg.abs(sg.sobel(smooth, 0, 1)) > EDGE
    return sg.erode(sg.dilate(edges))


class TheirPipeline:
    """Each step writes into what it gave the time before."""

    def __init__(self) -> None:
        self.kept: dict[int, Any] = {}

    def __call__(self, photo: Any, _: Any) -> Any:
        numbers = itertools.count()

        def step(function: Any, *arguments: Any) -> Any:
            number = next(numbers)
            result = function(*arguments, dst=self.kept.get(number))
            self.kept[number] = result[1] if isinstance(result, tuple) else result
            return self.kept[number]

        grey = step(cv2.equalizeHist, step(cv2.cvtColor, photo, cv2.COLOR_RGB2GRAY))
        smooth = step(cv2.GaussianBlur, grey, (5, 5), 0)
        across, down = (
            step(cv2.convertScaleAbs, step(cv2.Sobel, smooth, cv2.CV_16S, dx, 1 - dx))
            for dx in (1, 0)
        )
        edges = step(cv2.threshold, step(cv2.add, across, down), EDGE, 1, cv2.THRESH_BINARY)
        return step(cv2.morphologyEx, edges, cv2.MORPH_CLOSE, square(3))


def by_conv(x: Any, kernel: Any) -> Any:
    reach = len(kernel) // 2
    return sg.conv(x[None, None], kernel[None, None], before=reach, after=reach)[0, 0]


def by_max_pool(x: Any, side: int) -> Any:
    return sg.max_pool(x, [side, side], stride=1, before=side // 2, after=side // 2)


def box_by_pool(x: Any) -> Any:
    means = sg.average_pool(
        x.astype("f32"), [15, 15], stride=1, before=7, after=7, count_margins=True
    )
    return sg.cast(means, "u8", rounding="nearest_even")


def grey_by_sum(x: Any) -> Any:
    return sg.cast(sg.sum(x.astype("f32") * GREY_WEIGHTS, axis=2), "u8", rounding="nearest_even")


def their_grey(x: Any, out: Any) -> Any:
    return cv2.cvtColor(x, cv2.COLOR_RGB2GRAY, out)


def their_histogram(x: Any, _: Any) -> Any:
    return cv2.calcHist([x], [0], None, [256], [0, 256])


def their_dilation(element: Any) -> Callable[[Any, Any], Any]:
    return lambda x, out: cv2.dilate(x, element, out)


ROWS = [
    Row("Grey, equalise, Gaussian, Sobel, threshold, close", "rgb", our_pipeline, TheirPipeline()),
    Row(
        "Filter2D 5x5",
        "f32",
        lambda x: sg.filter2d(x, KERNEL),
        lambda x, out: cv2.filter2D(x, -1, KERNEL, out),
        1e-3,
    ),
    Row(
        "The same by Conv",
        "f32",
        lambda x: by_conv(x, KERNEL),
        lambda x, out: cv2.filter2D(x, -1, KERNEL, out, borderType=cv2.BORDER_CONSTANT),
        1e-3,
    ),
    Row("Dilate 3x3", "u8", sg.dilate, their_dilation(square(3))),
    Row("The same by MaxPool", "u8", lambda x: by_max_pool(x, 3), their_dilation(square(3))),
    Row("Dilate 15x15", "u8", lambda x: sg.dilate(x, size=15), their_dilation(square(15))),
    Row("The same by MaxPool", "u8", lambda x: by_max_pool(x, 15), their_dilation(square(15))),
    Row(
        "Dilate by an ellipse of 15",
        "u8",
        lambda x: sg.dilate(x, size=15, shape="ellipse"),
        their_dilation(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15))),
    ),
    Row(
        "BoxBlur 15x15",
        "u8",
        lambda x: sg.box_blur(x, 15),
        lambda x, out: cv2.blur(x, (15, 15), out),
        1,
    ),
    Row(
        "The same by AveragePool",
        "u8",
        box_by_pool,
        lambda x, out: cv2.blur(x, (15, 15), out, borderType=cv2.BORDER_CONSTANT),
        1,
    ),
    Row(
        "MedianBlur 3x3",
        "u8",
        lambda x: sg.median_blur(x, 3),
        lambda x, out: cv2.medianBlur(x, 3, out),
    ),
    Row(
        "MedianBlur 5x5",
        "u8",
        lambda x: sg.median_blur(x, 5),
        lambda x, out: cv2.medianBlur(x, 5, out),
    ),
    Row(
        "GaussianBlur 5x5",
        "u8",
        lambda x: sg.gaussian_blur(x, 5),
        lambda x, out: cv2.GaussianBlur(x, (5, 5), 0, out),
    ),
    Row(
        "GaussianBlur, sigma 3",
        "rgb",
        lambda x: sg.gaussian_blur(x, sigma=3),
        lambda x, out: cv2.GaussianBlur(x, (0, 0), 3, out),
    ),
    Row(
        "Sobel 3x3",
        "u8",
        lambda x: sg.sobel(x, 1, 0),
        lambda x, out: cv2.Sobel(x, cv2.CV_16S, 1, 0, out),
    ),
    Row("Grey", "rgb", sg.grey, their_grey),
    Row("The same by Sum", "rgb", grey_by_sum, their_grey, 1),
    Row(
        "A look-up table, by Gather",
        "u8",
        lambda x: sg.gather(TABLE, x),
        lambda x, out: cv2.LUT(x, TABLE, out),
    ),
    Row("Histogram", "u8", sg.histogram, their_histogram),
    Row("The same by Bincount", "u8", lambda x: sg.bincount(x, 256), their_histogram),
    Row("Equalise", "u8", sg.equalise, cv2.equalizeHist),
    Row("Integral, as i32", "u8", lambda x: sg.integral(x, dtype="i32"), cv2.integral),
    Row(
        "Resize to 640x360",
        "rgb",
        lambda x: sg.resize(x, [360, 640, 3]),
        lambda x, out: cv2.resize(x, (640, 360), out),
        1,
    ),
    Row(
        "Resize to 1280x720",
        "rgb",
        lambda x: sg.resize(x, [720, 1280, 3]),
        lambda x, out: cv2.resize(x, (1280, 720), out),
        1,
    ),
    Row("Transpose", "u8", sg.transpose, cv2.transpose),
    Row(
        "WarpAffine",
        "u8",
        lambda x: sg.warp_affine(x, TURN),
        lambda x, out: cv2.warpAffine(x, TURN, x.shape[::-1], out),
        1,
    ),
    Row(
        "The stats of ConnectedComponents",
        "mask",
        lambda x: sg.connected_components(x).stats,
        lambda x, _: cv2.connectedComponentsWithStats(x)[2][1:],
    ),
]


def images_of(height: int, width: int) -> dict[str, Any]:
    """Smooth shapes under a little noise, as a camera sees them."""
    rng = np.random.default_rng(0)
    shapes = cv2.resize(
        rng.random((27, 48, 3), np.float32), (width, height), interpolation=cv2.INTER_CUBIC
    )
    rgb = np.clip(255 * shapes + rng.normal(0, 3, shapes.shape), 0, 255).astype(np.uint8)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    mask = (cv2.blur(grey, (5, 5)) > 180).astype(np.uint8)
    return {"rgb": rgb, "u8": grey, "f32": grey.astype(np.float32), "mask": mask}


def milliseconds_of(row: Row, image: Any, threads: int, seconds: float) -> tuple[float, float]:
    b = sg.Builder()
    b.fetch("y", row.ours(b.placeholder("x", image.dtype, ["h", "w", *image.shape[2:]])))
    executable = sg.compile(b.build(), sg.Device("cpu", threads=threads))
    cv2.setNumThreads(threads)
    (ours,), theirs = executable(image), row.theirs(image, None)
    # OpenCV's fastest labelling numbers the components in another order.
    results = [np.sort(y, axis=0) if row.image == "mask" else y for y in (ours, theirs)]
    if np.abs(results[0].astype(float) - results[1].reshape(ours.shape)).max() > row.tolerance:
        sys.exit(f"{row.name}: OpenCV and stillgraph disagree")
    out = None if row.image == "mask" else (ours,)
    calls = [lambda: executable(image, out=out), lambda: row.theirs(image, theirs)]
    best = [math.inf, math.inf]
    for _, (i, call) in itertools.product(range(3), enumerate(calls)):
        best[i] = min(best[i], best_median_seconds(itertools.repeat(call), seconds))
    return 1e3 * best[0], 1e3 * best[1]


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/images", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the rows whose names have one of these")
    parser.add_argument("--size", type=int, nargs=2, default=[1080, 1920], metavar=("H", "W"))
    parser.add_argument("--seconds", type=float, default=0.1, help="of each of three rounds")
    options = parser.parse_args()
    images = images_of(*options.size)
    print("| Step | Image | stillgraph | OpenCV | Speed-up | On one thread |")
    print("|---|---|--:|--:|--:|--:|")
    for row in ROWS:
        if options.words and not any(word in row.name for word in options.words):
            continue
        shared, alone = (
            milliseconds_of(row, images[row.image], threads, options.seconds)
            for threads in (THREADS, 1)
        )
        ratios = (f"{theirs / ours:.2f}x" for ours, theirs in (shared, alone))
        print(line(row.name, row.image, *map(duration, shared), *ratios), flush=True)


if __name__ == "__main__":
    main()
