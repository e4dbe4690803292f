"""Tables on which tree models go wrong, and our answers by way of a saved graph."""

import os
import subprocess

import numpy as np
import stillgraph as sg

EXECUTOR = sg.Executor("cpu")
FEATURES, CATEGORICAL = 6, [4, 5]


def training_table(rows=3000):
    """With gaps, zeros and categories, each of which bears on the target."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, FEATURES))
    x[:, CATEGORICAL] = rng.integers(0, [4, 70], (rows, 2))
    x[:, 1:4][rng.random((rows, 3)) < 0.2] = 0
    y = np.sin(2 * x[:, 0]) + (x[:, 1] == 0) + x[:, 2] * (x[:, 4] == 2) + (x[:, 5] % 3 == 0)
    gaps = rng.random(x.shape) < [0, 0.1, 0.1, 0, 0.1, 0]
    x[gaps] = np.nan
    return x, y + gaps[:, 2] + rng.normal(size=rows) / 4


def hard_rows(thresholds, dtype, rows=1_000_000):
    """Half of the numbers are at a threshold or next to it, and a tenth are odd in some way."""
    rng = np.random.default_rng(1)
    at = np.asarray(thresholds, "f8").clip(-1e38, 1e38).astype(dtype)
    near = np.concatenate([at, np.nextafter(at, dtype(9e37)), np.nextafter(at, dtype(-9e37))])
    x = rng.normal(size=(rows, FEATURES)).astype(dtype)
    x = np.where(rng.random(x.shape) < 0.5, rng.choice(near, x.shape), x)
    x[:, CATEGORICAL] = rng.integers(-1, [6, 80], (rows, 2))
    odd = np.array([np.nan, np.nan, 0, -0.0, 1e-36, -1e-36, 0.5, -0.5, 2.5, 3e9, -3e38], dtype)
    return np.where(rng.random(x.shape) < 0.1, rng.choice(odd, x.shape), x)


def loaded(contents):
    return sg.parse(sg.serialize(sg.parse(contents)))


def command(*arguments):
    words = [os.environ["STILLGRAPH"], *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=False)
