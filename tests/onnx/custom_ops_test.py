"""Nodes that stand for a user's own ops."""

import numpy as np
import pytest
import stillgraph as sg
from models import EXECUTOR, imported, model

USUAL = {"flag": False, "i": 0, "f": 0.5, "s": "", "ints": [0], "floats": [0.5]}


def test_a_node_gives_its_attributes_and_takes_each_output():
    seen = []

    def kernel(x, **attributes):
        seen.append(attributes)
        return x + 1, x * 2

    both = sg.CustomOp("own.Both", "x", ["more", "twice"], attributes=USUAL, kernel=kernel)
    made = model("""(float[n] x) => (float[n] y) {
        a, b = own.Both<flag = 1, i = 7, s = "text", ints = [1, 2], floats = [0.25]>(x)
        y = Sub(b, a) }""")
    with pytest.raises(sg.BuildError, match=r"not supported: own\.Both"):
        imported(made)
    assert EXECUTOR.run(imported(made, custom_ops=[both]), {"x": [3, 5]})["y"].tolist() == [2, 4]
    assert seen == [USUAL | {"flag": True, "i": 7, "s": "text", "ints": [1, 2], "floats": [0.25]}]

    for node, words in [
        ("own.Both<j = 1>(x)", 'unknown attribute "j"'),
        ("own.Both<s = 1>(x)", 'attribute "s" must be a string'),
        ("own.Both(x, x)", r"takes 1 input \(x\), not 2"),
    ]:
        with pytest.raises(sg.BuildError, match=words):
            imported(model(f"(float[n] x) => (float[n] y) {{ y = {node} }}"), custom_ops=[both])


def test_an_op_may_replace_a_standard_one_also_in_a_branch():
    negative = sg.CustomOp("ai.onnx.Relu", "x", "y", kernel=np.negative)
    made = model("""(float[n] x, bool c) => (float[n] y) {
        y = If<then_branch = a () => (float[n] t) { t = Relu(x) },
               else_branch = b () => (float[n] e) { e = Identity(x) }>(c) }""")
    graph = imported(made, custom_ops=[negative])
    assert [EXECUTOR.run(graph, {"x": [2], "c": c})["y"][0] for c in (True, False)] == [-2, 2]
