"""Ops along axes: reductions, positions, Softmax, normalisations, running sums and TopK."""

import numpy as np
from case import Case, Step, Value, require


def long_axis(case: Case, x: Value) -> int:
    axis = case.axis(x)
    require(x.shape[axis] > 1)
    return axis


def reduce(case: Case, x: Value) -> None:
    require(x.is_number)
    op = case.one_of(
        "Sum", "Sum", "Mean", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"
    )
    is_extreme = op in ("Max", "Min")
    require(is_extreme or x.is_float or (op == "Sum" and x.array.dtype == "i8"))
    axis = long_axis(case, x)
    axes = case.one_of({axis}, {axis}, {axis, case.axis(x)}, set(range(axis, x.rank)))
    keep = case.one_of(0, 1)
    case.add(f"Reduce{op}", x, case.ints(*sorted(axes)), rounds=not is_extreme, keepdims=keep)
    # If the terms cancel, little but their rounding errors is left to compare.
    require(x.exact or np.abs(case.results[0].array).max() > 1e-3 * np.abs(x.array).max())


def position(case: Case, x: Value) -> None:
    require(x.is_number and x.exact)
    case.add(case.one_of("ArgMax", "ArgMax", "ArgMin"), x, axis=long_axis(case, x), keepdims=0)


def softmax(case: Case, x: Value) -> None:
    require(x.is_float and np.abs(x.array).max() < 50)
    op = case.one_of("Softmax", "Softmax", "LogSoftmax")
    case.add(op, x, rounds=True, axis=long_axis(case, x))


def normalise(case: Case, x: Value) -> None:
    require(x.is_float and x.rank > 1)
    op = case.one_of("Layer", "Layer", "RMS", "Instance", "Batch", "Lp")
    size = x.shape[1 if op in ("Instance", "Batch") else -1]
    # To divide by the spread of a few close numbers would magnify their rounding errors, and
    # ONNX Runtime's sums over longer rows stray beyond the tolerance.
    require(op == "Batch" or 8 <= x.shape[-1] <= 1 << 17)
    require(op != "Instance" or x.rank > 2)
    count = {"Layer": 2, "RMS": 1, "Instance": 2, "Batch": 4, "Lp": 0}[op]
    parameters = (
        case.constant(case.rng.uniform(0.5, 1.5, size), x.array.dtype) for _ in range(count)
    )
    case.add(f"{op}Normalization", x, *parameters, rounds=True)


def running_sum(case: Case, x: Value) -> None:
    require(x.array.dtype in ("f4", "f8", "i4", "i8"))
    case.add("CumSum", x, case.constant(long_axis(case, x), "i8"), rounds=True)


def top_k(case: Case, x: Value) -> None:
    require(x.array.dtype in ("f4", "f8", "i4", "i8") and x.exact)
    axis = long_axis(case, x)
    size = x.shape[axis]
    k = size if case.chance(0.15) else case.between(1, min(size, 1000))
    case.add("TopK", x, case.ints(k), outputs=2, axis=axis, largest=case.one_of(1, 1, 0))


REDUCTION_STEPS: list[Step] = [
    reduce, reduce, reduce, reduce, position, position, softmax, softmax, normalise, normalise,
    running_sum, top_k,
]  # fmt: skip
