"""Feeds for values within a model."""

import pytest
import stillgraph as sg
from models import EXECUTOR, imported, model

MODEL = """(float[n, 2] x) => (float[n] y) <int8[2, 2] w = {1, 0, 0, 1}, float scale = {2}> {
    hidden = Neg(x)
    same = Identity(hidden)
    weights = DequantizeLinear(w, scale)
    product = MatMul(same, weights)
    axes = Constant<value_ints = [1]>()
    y = ReduceSum<keepdims = 0>(product, axes) }"""


def test_a_value_that_a_node_computes_can_be_fed():
    assert EXECUTOR.run(imported(model(MODEL)), {"hidden": [[1, 2]]})["y"].tolist() == [6]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("axes", [0], "it is a constant"),
        ("same", [[1, 2]], 'it is another name for "hidden"'),
    ],
)
def test_a_feed_that_the_import_would_ignore_is_refused(name, value, words):
    with pytest.raises(sg.Error, match=words):
        EXECUTOR.run(imported(model(MODEL)), {"x": [[1, 2]], name: value})


def test_a_dequantized_value_that_a_product_reads_past_cannot_be_fed():
    graph = imported(
        model("""(int8[2, 2] x) => (float[2, 2] y) <float scale = {2}> {
            floats = DequantizeLinear(x, scale)
            square = MatMul(floats, floats)
            y = Add(square, floats) }""")
    )
    with pytest.raises(sg.Error, match="the importer has merged it"):
        EXECUTOR.run(graph, {"x": [[1, 0], [0, 1]], "floats": [[1, 2], [3, 4]]})
