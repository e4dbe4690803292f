"""Hypothesis strategies for arrays, and NumPy's arithmetic as the numeric contract bends it."""

import ml_dtypes
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

BF16 = np.dtype(ml_dtypes.bfloat16)
BOOL = [np.dtype(bool)]
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype("f2"), BF16, np.dtype("f4"), np.dtype("f8")]
NUMBERS = INTEGERS + FLOATS
DTYPES = BOOL + NUMBERS

SPECIALS = [np.nan, np.inf, -np.inf, -0.0, 0.0]


def wide(x):
    """16-bit floats compute in f32."""
    return x.astype("f4") if x.dtype in FLOATS[:2] else x


def real(dtype):
    """The dtype of a true division."""
    return dtype if dtype in FLOATS else np.dtype("f4" if dtype.itemsize <= 2 else "f8")


def summed(dtype):
    return dtype if dtype in FLOATS else np.dtype("u8" if dtype.kind == "u" else "i8")


def exact(x):
    return x.astype("f8") if x.dtype in FLOATS else x.astype(summed(x.dtype))


def limits(dtype):
    if dtype in FLOATS:
        return -np.inf, np.inf
    return (False, True) if dtype in BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _reversed(x):
    return np.flip(np.flip(x).copy())


def _spaced(x):
    return np.stack([x, np.zeros_like(x)], axis=-1)[..., 0]


def _read_only(x):
    x.flags.writeable = False
    return x


def _repeated(x):
    return np.broadcast_to(x[:1], x.shape)


LAYOUTS = [np.asarray, np.asfortranarray, _reversed, _spaced, _read_only]


class Draw:
    """The draws of one example. Its arrays have one dtype, unless they ask for another."""

    def __init__(self, data, dtypes):
        self.draw = data.draw
        self.dtype = self.one_of(dtypes)

    def one_of(self, choices):
        return self.draw(st.sampled_from(list(choices)))

    def integer(self, least, most):
        return self.draw(st.integers(least, most))

    def flag(self):
        return self.draw(st.booleans())

    def shape(self, least_rank=0, most_rank=3, least=0):
        sizes = st.one_of(st.integers(least, 4), st.sampled_from([2, 3, 17, 65]))
        shapes = st.lists(sizes, min_size=least_rank, max_size=most_rank).map(tuple)
        return self.draw(shapes.filter(lambda shape: np.prod(shape) <= 600))

    def axis(self, x):
        return self.integer(-x.ndim, x.ndim - 1)

    def axes(self, x):
        return None if self.flag() else self.draw(hnp.valid_tuple_axes(x.ndim))

    def rng(self):
        return np.random.default_rng(self.integer(0, 2**32))

    def laid_out(self, x, may_repeat=False):
        x = np.asarray(x)
        return self.one_of(LAYOUTS + [_repeated] * may_repeat)(x) if x.ndim else x

    def wild(self, shape=None, dtype=None):
        """Any bits, small numbers that tie, and the values at which arithmetic goes wrong."""
        shape, dtype = self.shape() if shape is None else shape, dtype or self.dtype
        rng = self.rng()
        if dtype in BOOL:
            return self.laid_out(rng.random(shape) < 0.5, may_repeat=True)
        bits = np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
        edges = [*SPECIALS, 0.5, -2.5] if dtype in FLOATS else limits(dtype)
        kinds = [bits, rng.integers(-3, 4, shape), rng.choice(np.array(edges, dtype), shape)]
        kinds += [rng.normal(0, 3, shape)] * (dtype in FLOATS)
        choice = rng.integers(0, len(kinds), shape)
        kinds = np.stack([kind.astype(dtype) for kind in kinds])
        return self.laid_out(np.take_along_axis(kinds, choice[None], 0)[0], may_repeat=True)

    def tame(self, shape=None, dtype=None):
        """Floats whose sums are exact in any order, at times with a few special values."""
        shape, dtype = self.shape() if shape is None else shape, dtype or self.dtype
        if dtype not in FLOATS:
            return self.wild(shape, dtype)
        rng = self.rng()
        special = rng.random(shape) < self.one_of([0, 0, 0.1])
        x = np.where(special, rng.choice(SPECIALS, shape), rng.integers(-16, 17, shape) / 8)
        return self.laid_out(x.astype(dtype), may_repeat=True)

    def broadcasting(self, count):
        """Shapes."""
        whole = self.shape()
        parts = [whole[self.integer(0, len(whole)) * self.flag() :] for _ in range(count)]
        return [tuple(size if self.integer(0, 3) else 1 for size in part) for part in parts]

    def indices(self, shape, size, negative=True):
        dtype = self.one_of(INTEGERS)
        least = -size if negative and dtype.kind == "i" else 0
        return self.laid_out(self.rng().integers(least, size, shape).astype(dtype))
