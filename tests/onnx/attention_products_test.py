"""Attention as exporters write it, out of MatMuls, transposes and copies of heads."""

import numpy as np
import pytest
import stillgraph as sg
from models import assert_as_onnx, floats, imported, model


def attention(heads, groups, depth):
    def repeated(name):
        return f"""{name}1 = Unsqueeze({name}, two)  {name}2 = Expand({name}1, copies)
                   {name}3 = Reshape({name}2, merged)"""

    keys = f"float[1,{groups},m,{depth}]"
    return model(
        f"""(float[1,{heads},n,{depth}] q, {keys} k, {keys} v) => (float[] y) {{
          {repeated("k")}  {repeated("v")}  kt = Transpose <perm = [0, 1, 3, 2]> (k3)
          qs = Mul(q, scale)  ks = Mul(kt, scale)  scores = MatMul(qs, ks)
          weights = Softmax(scores)  y = MatMul(weights, v3) }}""",
        two=np.int64([2]),
        copies=np.int64([1, 1, heads // groups, 1, 1]),
        merged=np.int64([1, heads, -1, depth]),
        scale=np.float32(depth**-0.25),
    )


@pytest.mark.parametrize(("heads", "groups"), [(6, 2), (4, 1), (3, 3)])
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (1, 70), (33, 50)])
def test_grouped_heads(heads, groups, queries, keys):
    k, v = np.split(floats(1, groups, keys, 32), 2, -1)
    assert_as_onnx(attention(heads, groups, 16), q=floats(1, heads, queries, 16) / 2, k=k, v=v)


def test_one_query_copies_no_keys():
    executable = sg.compile(imported(attention(6, 2, 64)), memory_limit=3 << 20)
    k = np.ones((1, 2, 20_000, 64), "f4")
    assert k.nbytes > 3 * (3 << 20)
    np.testing.assert_allclose(executable(floats(1, 6, 1, 64), k, k)[0], 1, rtol=1e-3)


@pytest.mark.parametrize("length", [4000, 12_000])
def test_memory_is_linear_in_the_length(length):
    graph, device = imported(attention(2, 2, 16)), sg.Device("cpu", threads=2)
    # That is room for 2,000 scores of each query, in one head.
    executable = sg.compile(graph, device, memory_limit=8000 * length)
    x = floats(1, 2, length, 16)
    np.testing.assert_allclose(executable(x, x, np.ones_like(x))[0], 1, rtol=1e-4)
