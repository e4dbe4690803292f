"""The photograph example, written by hand and built in C++, against NumPy on real photographs."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import skimage
from cli import DEVICE, EMULATOR, ENVIRONMENT, ROOT, assert_same, stillgraph
from PIL import Image

PHOTOS = Path(skimage.__file__).parent / "data"
BY_HAND = ROOT / "examples/photo_stats.txtpb"


def with_numpy(path):
    photo = np.asarray(Image.open(path))
    grey = (photo.astype(np.int64) @ [77, 150, 29] // 256).astype(np.uint8)
    buckets = np.searchsorted(np.float32([0.25, 0.5, 0.75]), grey.astype(np.float32) / 255)
    return {
        "channel_sums": photo.sum(axis=(0, 1), dtype=np.uint64),
        "darkest": [grey.min()],
        "darkest_at": np.uint32(np.unravel_index(grey.argmin(), grey.shape)),
        "brightest": [grey.max()],
        "brightest_at": np.uint32(np.unravel_index(grey.argmax(), grey.shape)),
        "bucket_counts": np.bincount(buckets.ravel(), minlength=4),
        "grey": grey,
        "buckets": buckets,
    }


@pytest.mark.parametrize("name", ["astronaut.png", "chelsea.png", "rocket.jpg", "retina.jpg"])
@pytest.mark.parametrize("saved_as", ["built.txtpb", "built.binpb"])
def test_photo_stats(tmp_path, name, saved_as):
    photo, saved, out = PHOTOS / name, tmp_path / saved_as, tmp_path / "out.npz"
    example = [*EMULATOR, ROOT / "examples/photo_stats", photo, saved]
    printed = subprocess.check_output(example, text=True, env=ENVIRONMENT)
    assert printed == stillgraph("run", BY_HAND, "-i", f"photo={photo}")

    expected = with_numpy(photo)
    for graph in [BY_HAND, saved]:
        fetches = (f"-f{name}" for name in expected)
        stillgraph("run", graph, "-i", f"photo={photo}", *fetches, "-o", out, "--device", DEVICE)
        for fetch, array in expected.items():
            assert_same(np.load(out)[fetch], array)
