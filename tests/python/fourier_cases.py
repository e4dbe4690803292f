"""The case for the Fourier transform. The expected terms are NumPy's, in long double."""

import numpy as np
from arrays import FLOATS
from cases import Near, case


def numpy_fft(x, length, axis, inverse, one_sided):
    """Takes and gives the parts on a last axis."""
    axis, x = axis % x.ndim, x.astype("f8").astype(np.longdouble)
    signal = x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]
    if inverse and one_sided:
        return np.fft.irfft(signal, length, axis)[..., None]
    terms = (np.fft.ifft if inverse else np.fft.fft)(signal, length, axis)
    if one_sided:
        terms = terms.take(range(terms.shape[axis] // 2 + 1), axis)
    return np.stack([terms.real, terms.imag], -1)


@case("fft", FLOATS)
def fft(draw, op):
    def size():
        # One stage, two and three, and primes on either side of the largest radix.
        return draw.one_of([draw.integer(2, 70), 400, 251, 257, 1331])

    shape = list(draw.shape(most_rank=2))[: draw.integer(0, 2)]
    shape.insert(axis := draw.integer(0, len(shape)), size())
    x = draw.laid_out(draw.rng().normal(size=[*shape, draw.integer(1, 2)]).astype(draw.dtype))
    options = {"length": draw.one_of([None, None, 1, size()]), "axis": axis}
    options |= {"inverse": draw.flag(), "one_sided": draw.flag()}
    op(x, **options)
    exact = numpy_fft(x, **options)
    return Near(exact, x.dtype, error=2**-46 * abs(exact).max(initial=1))
