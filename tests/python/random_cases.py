"""Cases for the random ops, from the published definition of their generator."""

import ml_dtypes
import numpy as np
from arrays import FLOATS, INTEGERS
from cases import Near, case


def threefry(key, count):
    """The two words of Threefry-2x32-20 for each counter from 0 on."""
    keys = [key >> 32, key % 2**32, (key >> 32) ^ (key % 2**32) ^ 0x1BD11BDA]
    x, y = np.zeros(count, "u4"), np.arange(count, dtype="u4")
    for group in range(6):
        x, y = x + keys[group % 3], y + (keys[(group + 1) % 3] + group) % 2**32
        for bits in [[13, 15, 26, 6], [17, 29, 16, 24]][group % 2] * (group < 5):
            x = x + y
            y = (y << bits | y >> 32 - bits) ^ x
    return x, y


@case("random_uniform random_normal", FLOATS)
def random(draw, op):
    shape, seed = draw.shape(), np.asarray(draw.wild((), draw.one_of(INTEGERS)))
    op(shape=shape, seed=seed if draw.flag() else int(seed), dtype=draw.dtype)
    x, y = (word.reshape(shape) for word in threefry(int(seed) % 2**64, int(np.prod(shape))))
    if op.name == "random_normal":
        radius = np.sqrt(-2 * np.log((x + 0.5) / 2**32))
        return Near(
            radius * np.cos(2 * np.pi * ((y + 0.5) / 2**32)),
            draw.dtype,
            ulps=8 if draw.dtype == "f8" else 1,
        )
    digits = ml_dtypes.finfo(draw.dtype).nmant + 1
    return (((x.astype("u8") << 32 | y) >> 64 - digits) / 2**digits).astype(draw.dtype)
