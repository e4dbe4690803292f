"""Functions, arithmetic with broadcasting, comparisons and casts."""

import numpy as np
from case import MAX_BYTES, Case, Step, Value, require
from graph_text import Array
from onnx import helper


def partner(case: Case, x: Value, positive: bool = False) -> Value:
    """A second operand: a scalar, one for each channel or row, or of the same shape."""
    axis = case.axis(x)
    channels = (x.shape[axis], *[1] * (x.rank - axis - 1))
    rows = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    shape = case.one_of((), channels, rows, x.shape)
    array: Array = case.random(x.array.dtype, shape)
    if positive:
        array = np.asarray(np.abs(array) // 2 + 1 if not x.is_float else np.abs(array) + 0.5)
    return (
        case.constant(array) if shape in ((), channels) and shape != x.shape else case.feed(array)
    )


def activation(case: Case, x: Value) -> None:
    require(x.is_float and (x.exact or np.abs(x.array).max() < 20))
    op = case.one_of(
        "Relu", "Sigmoid", "Tanh", "Gelu", "Erf", "Softplus", "Softsign", "Elu", "Selu",
        "LeakyRelu", "HardSigmoid", "HardSwish", "Mish", "Atan",
    )  # fmt: skip
    if op == "Gelu":
        case.add(op, x, rounds=True, approximate=case.one_of("none", "tanh"))
    else:
        case.add(op, x, rounds=op != "Relu")


def function(case: Case, x: Value) -> None:
    require(x.is_float and x.exact and np.abs(x.array).max() < 50)
    case.add(case.one_of("Exp", "Sin", "Cos", "Sinh", "Cosh", "Asinh"), x, rounds=True)


def function_of_positive(case: Case, x: Value) -> None:
    require(x.is_float and x.exact)
    if not case.nodes:
        x = Value(x.name, np.abs(x.array) + x.array.dtype.type(0.1))
        case.feeds[x.name] = x.array
    require(x.array.min() >= 0)
    op = case.one_of("Log", "Sqrt", "Reciprocal", "Pow")
    if op == "Pow":
        exponent = case.constant(case.one_of(0.5, 1.5, 2.2, -0.5), x.array.dtype)
        case.add(op, x, exponent if case.chance(0.7) else partner(case, x), rounds=True)
    else:
        case.add(op, x, rounds=True)


def sign_or_power(case: Case, x: Value) -> None:
    require(x.array.dtype.kind in "fi")
    op = case.one_of("Abs", "Neg", "Pow")
    if op == "Pow":
        require(x.is_float)
        case.add(op, x, case.constant(case.one_of(2, 3), x.array.dtype), rounds=True)
    else:
        case.add(op, x)


def rounding(case: Case, x: Value) -> None:
    require(x.is_float and x.exact)
    case.add(case.one_of("Floor", "Ceil", "Round", "Sign"), x)


def arithmetic(case: Case, x: Value) -> None:
    require(x.is_number)
    op = case.one_of("Add", "Add", "Sub", "Mul", "Mul", "Div", "Min", "Max")
    case.add(op, x, partner(case, x, positive=op == "Div"))


def remainder(case: Case, x: Value) -> None:
    require(x.is_number and x.exact)
    case.add("Mod", x, partner(case, x, positive=True), fmod=int(x.is_float))


def bitwise(case: Case, x: Value) -> None:
    require(not x.is_float)
    op = case.one_of("And", "Or", "Xor")
    case.add(f"Bitwise{op}" if x.is_number else op, x, partner(case, x))


def clip(case: Case, x: Value) -> None:
    require(x.is_number)
    bounds = (-1, 1) if x.is_float else (16, 235)
    case.add("Clip", x, *(case.constant(bound, x.array.dtype) for bound in bounds))


def compare(case: Case, x: Value) -> None:
    require(x.is_number and x.exact)
    case.add(case.one_of("Greater", "Less", "GreaterOrEqual", "Equal"), x, partner(case, x))


def where(case: Case, x: Value) -> None:
    if x.is_number:
        mask = case.random(bool, case.one_of(x.shape, x.shape[-1:], (*x.shape[:-1], 1)))
        case.add("Where", case.feed(mask), x, partner(case, x))
    else:
        case.add("Where", x, case.feed(case.random("f4", x.shape)), case.constant(0, "f4"))


def cast(case: Case, x: Value) -> None:
    to = np.dtype(case.one_of("f4", "f4", "f4", "f2", "f8", "i4", "i8", "u1", "?"))
    require(to != x.array.dtype and x.array.size * to.itemsize <= MAX_BYTES)
    require(x.exact or to.kind == "f")
    if to.kind in "iu":  # ONNX leaves the result undefined where it does not fit.
        require(
            np.iinfo(to).min <= x.array.min().item() <= x.array.max().item() <= np.iinfo(to).max
        )
    case.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(to))


def quantise(case: Case, x: Value) -> None:
    require(x.exact and x.array.dtype in ("f4", "u1"))
    op = "QuantizeLinear" if x.is_float else "DequantizeLinear"
    case.add(op, x, case.constant(0.05, "f4"), case.constant(128, "u1"))


# A step that is listed twice is drawn twice as often.
ELEMENTWISE_STEPS: list[Step] = [
    activation, activation, activation, function, function_of_positive, sign_or_power, rounding,
    arithmetic, arithmetic, arithmetic, arithmetic, remainder, bitwise, clip, compare, where,
    cast, cast, quantise,
]  # fmt: skip
