"""The image ops against OpenCV, on photographs that scikit-image ships.

Where OpenCV defines its result exactly, the bytes must be equal. Other integers may differ by 1.
"""

import itertools

import cv2
import numpy as np
import pytest
import skimage
import stillgraph as sg

CAT, COINS = skimage.data.chelsea(), skimage.data.coins()
BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "edge": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT_101,
    "symmetric": cv2.BORDER_REFLECT,
}
DEPTHS = {"u8": cv2.CV_8U, "u16": cv2.CV_16U, "i16": cv2.CV_16S, "f32": cv2.CV_32F}
RNG = np.random.default_rng(0)


def deep(photo):
    """With other values in the low bytes."""
    return photo.astype(np.uint16) << 8 | photo[::-1]


PHOTOS = {
    "grey": COINS,
    "rgb": CAT,
    "rgba": np.dstack([CAT, CAT[::-1, :, 0]])[:140, :90].copy(),
    "grey u16": deep(COINS),
    "rgb u16": deep(CAT),
    "grey f32": COINS / np.float32(255),
    "rgb f32": CAT / np.float32(255),
    "region": CAT[17:260, 33:301],
    "narrower than the windows": COINS[100:290, 50:52],
    "one row": COINS[100:101],
}
photos = pytest.mark.parametrize("photo", PHOTOS.values(), ids=PHOTOS)


def check(op, photo, expected, within=0):
    """With fixed sizes, and with symbols on three threads."""
    b = sg.Builder()
    b.fetch("y", op(b.placeholder("x", photo.dtype, ["h", "w", *photo.shape[2:]])))
    (actual,) = sg.compile(b.build(), sg.Device("cpu", threads=3))(photo)
    np.testing.assert_array_equal(op(photo), actual, strict=True)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f" and within:
        within = 2e-5 * within * max(1, np.abs(expected).max())
    assert np.abs(actual.astype(float) - expected).max() <= within


@pytest.mark.parametrize("name", ["rgb", "rgba", "rgb u16", "rgb f32", "region"])
def test_grey(name):
    photo = PHOTOS[name]
    within = photo.dtype.kind == "f"
    check(sg.grey, photo, cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), within)
    check(lambda x: sg.grey(x, bgr=True), photo, cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY), within)


@photos
@pytest.mark.parametrize("border", BORDERS)
def test_linear_filters(photo, border):
    theirs = {"borderType": BORDERS[border]}
    for shape, anchor in [((3, 3), (1, 1)), ((2, 5), (0, 3)), ((13, 12), (6, 6))]:
        kernel = RNG.normal(1, 1, shape).astype(np.float32) / np.prod(shape, dtype=np.float32)
        expected = cv2.filter2D(photo, -1, kernel, anchor=anchor[::-1], **theirs)
        check(
            lambda x, k=kernel, a=anchor: sg.filter2d(x, k, anchor=a, border=border),
            photo,
            expected,
            1,
        )
    across, down = np.float32([0.1, 0.5, 0.3, 0.2]), np.float32([-0.2, 1, 0.1])
    expected = cv2.sepFilter2D(photo, cv2.CV_32F, across, down, **theirs)
    check(
        lambda x: sg.separable_filter(x, across, down, border=border, dtype="f32"),
        photo,
        expected,
        1,
    )


@photos
@pytest.mark.parametrize("border", BORDERS)
def test_gaussian_blur(photo, border):
    if min(photo.shape[:2]) == 1 and border == "constant":
        pytest.skip("OpenCV treats the border of a single row in two ways")
    for size, sigma in [
        ((3, 3), 0),
        ((5, 7), 0),
        ((9, 11), 0),
        ((1, 5), 0.9),
        (None, 1.7),
        (None, 6),
    ]:
        expected = cv2.GaussianBlur(
            photo.copy(), (size or (0, 0))[::-1], sigma, borderType=BORDERS[border]
        )
        check(
            lambda x, size=size, sigma=sigma: sg.gaussian_blur(x, size, sigma, border=border),
            photo,
            expected,
            photo.dtype.kind == "f",
        )


@photos
@pytest.mark.parametrize("border", BORDERS)
def test_box_blur(photo, border):
    for size in [(3, 3), (15, 15), (4, 9), (41, 37)]:
        expected = cv2.blur(photo, size[::-1], borderType=BORDERS[border])
        check(lambda x, size=size: sg.box_blur(x, size, border=border), photo, expected, 1)


@photos
@pytest.mark.parametrize("border", BORDERS)
def test_sobel(photo, border):
    for dx, dy, size in [(1, 0, 3), (0, 1, 3), (1, 1, 5), (2, 0, 1), (0, 3, 7)]:
        dtype = "i16" if photo.dtype == np.uint8 and size < 7 else "f32"
        expected = cv2.Sobel(photo, DEPTHS[dtype], dx, dy, ksize=size, borderType=BORDERS[border])
        dtype_given = None if size < 7 else dtype
        check(
            lambda x, dx=dx, dy=dy, size=size, dtype=dtype_given: sg.sobel(
                x, dx, dy, size=size, border=border, dtype=dtype
            ),
            photo,
            expected,
            photo.dtype.kind == "f",
        )


def test_sobel_saturates_as_bytes():
    check(lambda x: sg.sobel(x, 1, 0, dtype="u8"), COINS, cv2.Sobel(COINS, cv2.CV_8U, 1, 0))


@photos
@pytest.mark.parametrize("name", ["erode", "dilate"])
def test_morphology(photo, name):
    ours, theirs = getattr(sg, name), getattr(cv2, name)
    shapes = {"rectangle": cv2.MORPH_RECT, "cross": cv2.MORPH_CROSS, "ellipse": cv2.MORPH_ELLIPSE}
    for shape, size in itertools.product(shapes, [(3, 3), (1, 6), (4, 7), (15, 15), (21, 80)]):
        expected = theirs(photo, cv2.getStructuringElement(shapes[shape], size[::-1]))
        check(lambda x, shape=shape, size=size: ours(x, size=size, shape=shape), photo, expected)
    element = (RNG.random((6, 9)) < 0.7).astype(np.uint8)
    element[1, 7] = 1
    for border, mode in BORDERS.items():
        expected = theirs(photo, element, anchor=(7, 1), borderType=mode)
        check(
            lambda x, border=border: ours(x, element, anchor=(1, 7), border=border), photo, expected
        )


@photos
def test_median(photo):
    for size in (3, 5, 7) if photo.dtype == np.uint8 else (3, 5):
        check(lambda x, size=size: sg.median_blur(x, size), photo, cv2.medianBlur(photo, size))


@photos
def test_histogram(photo):
    high = 1 if photo.dtype.kind == "f" else np.iinfo(photo.dtype).max + 1
    mask = (RNG.random(photo.shape[:2]) < 0.5).astype(np.uint8)
    for bins, span, within in [(256, [0, high], None), (10, [high / 8, high * 0.75], mask)]:
        channels = range(np.atleast_3d(photo).shape[2])
        counts = np.int64(
            [cv2.calcHist([photo], [c], within, [bins], span).ravel() for c in channels]
        )
        check(
            lambda x, bins=bins, span=span, within=within: sg.histogram(
                x, within, bins=bins, range=span
            ),
            photo,
            counts if photo.ndim == 3 else counts[0],
        )


@pytest.mark.parametrize("photo", [COINS, CAT, COINS // 9 + 70, np.full((5, 4), 7, np.uint8)])
def test_equalise(photo):
    planes = [cv2.equalizeHist(plane) for plane in cv2.split(photo)]
    check(sg.equalise, photo, cv2.merge(planes))


@photos
def test_integral(photo):
    expected = cv2.integral(photo, sdepth=cv2.CV_64F)
    is_float = photo.dtype.kind == "f"
    check(sg.integral, photo, expected if is_float else expected.astype(np.int64), is_float * 1e-6)
    if photo.dtype == np.uint8:
        check(lambda x: sg.integral(x, dtype="i32"), photo, cv2.integral(photo))


FILTERS = {"linear": cv2.INTER_LINEAR, "nearest": cv2.INTER_NEAREST, "cubic": cv2.INTER_CUBIC}
WARP_BORDERS = BORDERS | {"wrap": cv2.BORDER_WRAP}


@photos
@pytest.mark.parametrize("border", WARP_BORDERS)
def test_remap(photo, border):
    y, x = (
        RNG.uniform(-0.7 * n - 3, 2.2 * n + 3, (150, 70)).astype(np.float32)
        for n in photo.shape[:2]
    )
    # OpenCV's cubic filter stops repeating the image at about its own width from the edge.
    near = np.clip(x, -1, photo.shape[1]), np.clip(y, -1, photo.shape[0])
    for kind, flag in FILTERS.items():
        places = near if kind == "cubic" else (x, y)
        expected = cv2.remap(photo, *places, flag, borderMode=WARP_BORDERS[border])
        check(
            lambda image, kind=kind, places=places: sg.remap(
                image, *places, filter=kind, border=border
            ),
            photo,
            expected,
            kind != "nearest",
        )


@pytest.mark.parametrize("name", ["grey", "rgb", "region", "grey f32", "grey u16"])
@pytest.mark.parametrize("border", WARP_BORDERS)
def test_warp_affine(name, border):
    photo, matrix = PHOTOS[name], cv2.getRotationMatrix2D((170, 120), 23, 0.8)
    # Places are f32, and differ from OpenCV's by up to 2^-15 here. At an edge, so does the result.
    within = {"grey f32": 4, "grey u16": 2}.get(name, 1)
    for inverse in (False, True):
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP * inverse
        expected = cv2.warpAffine(
            photo, matrix, (333, 222), flags=flags, borderMode=WARP_BORDERS[border]
        )
        check(
            lambda x, inverse=inverse: sg.warp_affine(
                x, matrix, size=(222, 333), inverse=inverse, border=border
            ),
            photo,
            expected,
            within,
        )


@pytest.mark.parametrize(
    "matrix", [[[1, 0, 0.5], [0, 1, -1.5]], [[2, 0, 0], [0, 2, 0]], [[0, 1, -25.5], [-1, 0, 174.5]]]
)
def test_a_warp_takes_the_later_of_two_nearest_pixels(matrix):
    expected = cv2.warpAffine(
        COINS,
        np.float64(matrix),
        (200, 150),
        flags=cv2.INTER_NEAREST,
        borderMode=cv2.BORDER_REPLICATE,
    )
    check(
        lambda x: sg.warp_affine(x, matrix, size=(150, 200), filter="nearest", border="edge"),
        COINS,
        expected,
    )


def test_opencvs_kernels_and_lists_keep_their_precision():
    kernel, photo = cv2.getGaussianKernel(5, 1.1), COINS.astype("f2")
    expected = cv2.sepFilter2D(COINS, cv2.CV_32F, kernel, kernel)
    for given in kernel, kernel.ravel().tolist():
        check(lambda x, k=given: sg.separable_filter(x, k, k, dtype="f32"), photo, expected, 0.1)


def test_a_border_has_a_value_for_each_channel():
    matrix, colour = np.float32([[1, 0, 40.5], [0, 1, -30]]), (10, 200, 90)
    expected = cv2.warpAffine(CAT, matrix, CAT.shape[1::-1], borderValue=colour)
    check(lambda x: sg.warp_affine(x, matrix, value=np.uint8(colour)), CAT, expected, 1)


MASKS = {
    "coins": COINS > 120,
    "text": skimage.data.page() < 100,
    "noise": RNG.random((200, 301)) < 0.45,
    "nothing": np.zeros((9, 9), bool),
    "everything": np.ones((140, 3), bool),
}


@pytest.mark.parametrize("mask", MASKS.values(), ids=MASKS)
@pytest.mark.parametrize("connectivity", [4, 8])
def test_connected_components(mask, connectivity):
    _, labels, stats, centroids = cv2.connectedComponentsWithStatsWithAlgorithm(
        mask.view(np.uint8), connectivity, cv2.CV_32S, cv2.CCL_WU
    )
    found = sg.connected_components(mask, connectivity=connectivity)
    for actual, expected in zip(found, [labels, stats[1:], centroids[1:]], strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)
