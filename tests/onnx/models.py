"""Small ONNX models from text, and the answers of onnx's own evaluator."""

import numpy as np
import onnx
import stillgraph as sg
from onnx.reference import ReferenceEvaluator

EXECUTOR = sg.Executor("cpu")


def model(graph, opset=21, ir=10, functions="", **initializers):
    imports = f'["": {opset}, "own": 1, "com.microsoft": 1]'
    made = onnx.parser.parse_model(
        f"<ir_version: {ir}, opset_import: {imports}> g {graph} {functions}"
    )
    for name, value in initializers.items():
        made.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return made


def imported(made, **options):
    return sg.parse(made.SerializeToString(), **options)


def run(made, **feeds):
    """By way of our own format."""
    results = list(EXECUTOR.run(sg.parse(sg.serialize(imported(made))), feeds).values())
    return results[0] if len(results) == 1 else results


def assert_as_onnx(made, **feeds):
    expected, actual = ReferenceEvaluator(made).run(None, feeds), run(made, **feeds)
    for ours, theirs in zip(actual if len(expected) > 1 else [actual], expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6, strict=True)


def floats(*shape):
    return np.random.default_rng(len(shape)).normal(size=shape).astype("f4")
