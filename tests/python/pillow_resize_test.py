"""Antialiased resizing of bytes gives exactly what Pillow does."""

import numpy as np
import pytest
import skimage
import stillgraph as sg
from PIL import Image

FILTERS = {"linear": Image.Resampling.BILINEAR, "cubic": Image.Resampling.BICUBIC}
NOISE = np.random.default_rng(0).choice(np.uint8([0, 255, 7]), (61, 40, 3))


@pytest.mark.parametrize("kind", FILTERS)
@pytest.mark.parametrize("photo", [skimage.data.chelsea(), NOISE], ids=["photograph", "noise"])
def test_the_same_bytes(photo, kind):
    b = sg.Builder()
    x = b.placeholder("x", "u8", ["h", "w", 3])
    like = b.placeholder("like", "u8", ["new_h", "new_w", 3])
    b.fetch("y", sg.resize(x, like.shape, filter=kind, antialias=True))
    resize = sg.compile(b.build(), feeds=["x", "like"])
    for size in [(256, 384), (224, 224), (30, 20), (1, 1), (500, 17), (61, 13), (122, 80)]:
        expected = np.asarray(Image.fromarray(photo).resize(size[::-1], FILTERS[kind]))
        np.testing.assert_array_equal(resize(photo, expected)[0], expected)


def test_the_height_first_takes_two_steps():
    lower = sg.resize(NOISE, [17, 40, 3], filter="cubic", antialias=True)
    wider = sg.resize(lower, [17, 500, 3], filter="cubic", antialias=True)
    np.testing.assert_array_equal(wider, Image.fromarray(NOISE).resize((500, 17), FILTERS["cubic"]))
