import numpy as np
import scipy.special
from arrays import BOOL, DTYPES, FLOATS, INTEGERS, NUMBERS, limits, real, wide
from cases import Near, case

RENAMED = {"pow": np.power, "round": np.rint, "bitwise_invert": np.invert}


def of_numpy(op):
    return RENAMED.get(op.name) or getattr(np, op.name)


def pair(draw):
    return [draw.wild(shape) for shape in draw.broadcasting(2)]


@case("add subtract multiply", NUMBERS)
@case("logical_and logical_or logical_xor", BOOL)
@case("bitwise_and bitwise_or bitwise_xor", BOOL + INTEGERS)
@case("bitwise_left_shift bitwise_right_shift", INTEGERS)
def binary(draw, op):
    x, y = op(*pair(draw))
    return of_numpy(op)(wide(x), wide(y)).astype(draw.dtype)


@case("negative abs square", NUMBERS)
@case("logical_not", BOOL)
@case("bitwise_invert", BOOL + INTEGERS)
def unary(draw, op):
    (x,) = op(draw.wild())
    return of_numpy(op)(wide(x)).astype(draw.dtype)


@case("floor ceil trunc round", NUMBERS)
def rounding(draw, op):
    (x,) = op(draw.wild())
    return of_numpy(op)(wide(x)).astype(x.dtype) if x.dtype in FLOATS else x


@case("sign", NUMBERS)
def sign(draw, op):
    (x,) = op(draw.wild())
    return Near(np.sign(wide(x)), x.dtype, ulps=0)


@case("relu", NUMBERS)
def relu(draw, op):
    (x,) = op(draw.wild())
    return np.where(wide(x) <= 0, np.zeros_like(x), x)


@case("reciprocal sqrt", NUMBERS)
def exact_real(draw, op):
    (x,) = op(draw.wild())
    return of_numpy(op)(wide(x.astype(real(x.dtype)))).astype(real(x.dtype))


@case("copysign", NUMBERS)
def copysign(draw, op):
    x, y = (wide(each.astype(real(draw.dtype))) for each in op(*pair(draw)))
    return np.copysign(x, y).astype(real(draw.dtype))


@case("divide floor_divide remainder", NUMBERS)
def division(draw, op):
    x, y = pair(draw)
    mode = draw.one_of(["true", "trunc", "floor"]) if op.name == "divide" else "floor"
    if draw.dtype in INTEGERS and mode != "true":
        y = draw.laid_out(np.where(y == 0, np.ones_like(y), y))
    op(x, y, **({"mode": mode} if op.name == "divide" else {}))
    if op.name == "remainder":
        return np.remainder(wide(x), wide(y)).astype(draw.dtype)
    if draw.dtype in INTEGERS and mode != "true":
        return (x - np.fmod(x, y) if mode == "trunc" else x) // y
    quotient = wide(x.astype(real(x.dtype))) / wide(y.astype(real(x.dtype)))
    return (quotient if mode == "true" else getattr(np, mode)(quotient)).astype(real(x.dtype))


def precise(x):
    return wide(x.astype(real(x.dtype))).astype(np.longdouble)


@case("exp expm1 log log1p log2 log10 sin cos tan asin acos atan", NUMBERS)
@case("sinh cosh tanh asinh acosh atanh", NUMBERS)
def bounded(draw, op):
    (x,) = op(draw.wild())
    return Near(of_numpy(op)(precise(x)), real(x.dtype), ulps=4)


@case("atan2 hypot", NUMBERS)
def bounded_binary(draw, op):
    x, y = op(*pair(draw))
    return Near(of_numpy(op)(precise(x), precise(y)), real(x.dtype), ulps=2)


@case("pow", NUMBERS)
def power(draw, op):
    x, y = pair(draw)
    if x.dtype in INTEGERS:
        return np.power(*op(x, draw.laid_out(np.where(y < 0, ~y, y))))
    op(x, y)
    return Near(np.power(precise(x), precise(y)), x.dtype, ulps=2)


@case("sigmoid", NUMBERS)
def sigmoid(draw, op):
    (x,) = op(draw.wild())
    return Near(1 / (1 + np.exp(-precise(x))), real(x.dtype), ulps=3)


@case("erf", NUMBERS)
def erf(draw, op):
    (x,) = op(draw.wild())
    # SciPy's own error is in f64's last places.
    return Near(scipy.special.erf(precise(x).astype("f8")), real(x.dtype), ulps=2, error=4e-16)


@case("gelu", NUMBERS)
def gelu(draw, op):
    tanh = draw.flag()
    x = precise(*op(draw.wild(), tanh=tanh))
    inner = np.sqrt(8 / np.longdouble(np.pi)) * (x + np.longdouble("0.044715") * x**3)
    share = 1 / (1 + np.exp(-inner)) if tanh else scipy.special.ndtr(x.astype("f8"))
    exact = np.where(x == -np.inf, 0, x * share)
    return Near(exact, real(draw.dtype), ulps=2 if tanh else 4, error=1e-12 * abs(exact) + 1e-300)


@case("equal not_equal less less_equal greater greater_equal")
def comparison(draw, op):
    return of_numpy(op)(*map(wide, op(*pair(draw))))


@case("isnan isinf isfinite signbit")
def question(draw, op):
    (x,) = op(draw.wild())
    return of_numpy(op)(wide(x) if x.dtype in FLOATS else x.astype("f8"))


def extreme(name, x, y):
    """NumPy's, but that -0 is below +0."""
    result = getattr(np, name)(wide(x), wide(y))
    if x.dtype in FLOATS:
        negative_first = np.signbit(wide(x)) == (name == "minimum")
        result = np.where(wide(x) == wide(y), np.where(negative_first, wide(x), wide(y)), result)
    return result.astype(x.dtype)


@case("minimum maximum")
def extremes(draw, op):
    return extreme(op.name, *op(*pair(draw)))


@case("clip")
def clip(draw, op):
    x, least, most = (draw.wild(shape) for shape in draw.broadcasting(3))
    x, least, most = op(x, *draw.one_of([(least, most), (least, None), (None, most)]))
    x = x if least is None else extreme("maximum", x, least)
    return x if most is None else extreme("minimum", x, most)


@case("where")
def where(draw, op):
    shapes = draw.broadcasting(3)
    return np.where(*op(draw.wild(shapes[0], BOOL[0]), *map(draw.wild, shapes[1:])))


@case("cast")
def cast(draw, op):
    to, saturate, nearest = draw.one_of(DTYPES), draw.flag(), draw.flag()
    rounding = "nearest_even" if nearest else "trunc"
    (x,) = op(draw.wild(), dtype=to, saturate=saturate, rounding=rounding)
    if to in FLOATS:
        return Near(wide(x).astype(np.longdouble), to, ulps=0.5)
    if to in BOOL or (x.dtype not in FLOATS and not saturate):
        return wide(x).astype(to)
    whole = np.nan_to_num((np.rint if nearest else np.trunc)(wide(x).astype(np.longdouble)))
    return np.clip(whole, *map(np.longdouble, limits(to))).astype(to)
