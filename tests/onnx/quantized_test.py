"""Quantized models: their answers against onnx's evaluator, and that they keep to integers."""

import ml_dtypes
import numpy as np
import pytest
import stillgraph as sg
from models import EXECUTOR, floats, imported, model, run
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(0)
F, U8 = np.float32, np.uint8


def whole(dtype, low, high, *shape):
    return RANDOM.integers(low, high, shape).astype(dtype)


def scales(*shape):
    return RANDOM.uniform(0.001, 0.002, shape).astype("f4")


def ops_of(made):
    return sg.serialize(imported(made), "text").decode()


def assert_close(made, op, step=0, **feeds):
    """With a `step`, a few results may have been rounded the other way."""
    assert f'op: "{op}"' in ops_of(made)
    (expected,), actual = ReferenceEvaluator(made).run(None, feeds), run(made, **feeds)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    errors = abs(actual.astype("f8") - expected)
    assert (errors <= step + 1e-5 * abs(expected).max()).all()
    assert np.mean(errors > 1e-5 * abs(expected).max()) < 0.01
    assert len(np.unique(expected)) > 9


def test_a_residual_block_with_a_pool_and_a_join():
    made = model(
        """(float[n, 8, 9, 9] x) => (uint8[n, 16, 4, 4] y) {
          q = QuantizeLinear(x, s, z)
          d = DequantizeLinear(q, s, z)
          weights = DequantizeLinear<axis = 0>(w, ws)
          c = Conv<pads = [1, 1, 1, 1]>(d, weights, bias)
          r = Relu(c)
          rq = QuantizeLinear(r, t, z)
          rd = DequantizeLinear(rq, t, z)
          sum = Add(rd, d)
          sq = QuantizeLinear(sum, t, z)
          sd = DequantizeLinear(sq, t, z)
          both = Concat<axis = 1>(sd, d)
          bq = QuantizeLinear(both, t, z)
          bd = DequantizeLinear(bq, t, z)
          p = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(bd)
          y = QuantizeLinear(p, t, z)
        }""",
        s=F(0.03),
        t=F(0.0413),
        z=U8(120),
        w=whole("i1", -128, 128, 8, 8, 3, 3),
        ws=scales(8),
        bias=floats(8),
    )
    assert_close(made, "IntegerConv", step=1, x=floats(2, 8, 9, 9))


@pytest.mark.parametrize(
    "product",
    [
        "y = Gemm<transB = 1, alpha = 2.0>(d, weights, bias)",
        "turned = Transpose(weights) y = MatMul(d, turned)",
    ],
)
@pytest.mark.parametrize("quantized", [True, False])
def test_weights_with_a_scale_for_each_column(product, quantized):
    first = "q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z)"
    made = model(
        f"""(float[n, 40] x) => (float[n, 7] y) {{
          {first if quantized else "d = Identity(x)"}
          weights = DequantizeLinear<axis = 0>(w, ws, wz) {product} }}""",
        s=F(0.03),
        z=np.int8(-7),
        w=whole("u1", 0, 256, 7, 40),
        ws=scales(7),
        wz=whole("u1", 0, 256, 7),
        bias=floats(7),
    )
    assert_close(made, "IntegerMatMul" if quantized else "QuantizedMatMul", x=floats(5, 40))


def test_a_scale_along_the_sum_cannot_be_taken_out_of_it():
    made = model(
        """(uint8[n, 6] x) => (float[n, 7] y) {
          d = DequantizeLinear<axis = 1>(x, s)
          weights = DequantizeLinear<axis = 0>(w, s)
          y = MatMul(d, weights) }""",
        s=scales(6),
        w=whole("i1", -128, 128, 6, 7),
    )
    assert_close(made, "MatMul", x=whole("u1", 0, 256, 5, 6))


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8])
@pytest.mark.parametrize("zero_points", ["", ", z"])
@pytest.mark.parametrize("columns", [20, 7])
def test_blocks(dtype, zero_points, columns):
    low = ml_dtypes.iinfo(dtype).min
    product = model(
        f"""(float[n, 40] x) => (float[n, {columns}] y) {{
          weights = DequantizeLinear<axis = 0, block_size = 16>(w, s{zero_points})
          y = MatMul(x, weights) }}""",
        w=whole(dtype, low, low + 16, 40, columns),
        s=scales(3, columns),
        z=whole(dtype, low, low + 16, 3, columns),
    )
    has_whole_bytes = columns % 2 == 0 or ml_dtypes.iinfo(dtype).bits == 8
    assert_close(product, "QuantizedMatMul" if has_whole_bytes else "MatMul", x=floats(5, 40))
    table = model(
        f"""(int64[n, 2] x) => (float[n, 2, {columns}] y) {{
          table = DequantizeLinear<axis = 1, block_size = 4>(w, s{zero_points})
          y = Gather(table, x) }}""",
        w=whole(dtype, low, low + 16, 40, columns),
        s=scales(40, -(-columns // 4)),
        z=whole(dtype, low, low + 16, 40, -(-columns // 4)),
    )
    assert_close(table, "Gather", x=whole("i8", -40, 40, 3, 2))


def test_nibbles_stay_packed_in_our_files():
    made = model(
        """(float[n, 512] x) => (float[n, 512] y) {
          weights = DequantizeLinear<axis = 0, block_size = 128>(w, s)
          y = MatMul(x, weights) }""",
        w=whole(ml_dtypes.int4, -8, 8, 512, 512),
        s=scales(4, 512),
    )
    assert len(sg.serialize(imported(made))) < 512 * 512 * 0.55


def test_nibbles_are_only_for_dequantizing():
    made = model(
        """(float[2] x) => (float[2] y) {
          q = QuantizeLinear(x, s, z)
          y = DequantizeLinear(q, s, z) }""",
        s=F(1),
        z=np.array(0, ml_dtypes.int4),
    )
    with pytest.raises(sg.BuildError, match=r"node 0 \(QuantizeLinear\): the dtype INT4"):
        imported(made)


@pytest.mark.parametrize(
    ("attributes", "weights", "message"),
    [
        ("block_size = 32", (5, 2, 8), r"weights must have the shape \[5,2,16\]"),
        ("block_size = 0", (5, 2, 16), "block_size must be from 1"),
        ("block_size = 16", (5, 4, 8), r"scales must have the shape \[5,4\]"),
        ("block_size = 32, bits = 3", (5, 2, 12), "bits=3 is not supported"),
        ("block_size = 32, accuracy_level = 5", (5, 2, 16), "accuracy_level must be"),
    ],
)
def test_malformed_blocks(attributes, weights, message):
    made = model(
        f"""(float[n, 64] x) => (float[n, 5] y) {{
          y = com.microsoft.MatMulNBits<K = 64, N = 5, {attributes}>(x, w, s) }}""",
        w=np.zeros(weights, "u1"),
        s=scales(10),
    )
    with pytest.raises(sg.BuildError, match=r"node 0 \(MatMulNBits\): .*" + message):
        imported(made)


@pytest.mark.parametrize(
    ("op", "shape", "weights"),
    [("MatMulInteger", (3, 4, 9), (9, 5)), ("ConvInteger", (3, 4, 9), (5, 4, 3))],
)
def test_row_scales_keep_an_answer_apart_from_its_batch(op, shape, weights):
    made = model(
        f"""(float[n, 4, 9] x) => (float[n, a, b] y) {{
          q, s, z = DynamicQuantizeLinear(x)
          sums = {op}(q, w, z)
          wide = Cast<to = 1>(sums)
          y = Mul(wide, s) }}""",
        w=whole("i1", -128, 128, *weights),
    )
    x = floats(*shape) * F([1, 50, 3])[:, None, None]
    for row_scales in (False, True):
        graph = imported(made, row_scales=row_scales)
        alone, among = (EXECUTOR.run(graph, {"x": each})["y"][0] for each in (x[:1], x))
        assert (alone == among).all() == row_scales
    (expected,) = ReferenceEvaluator(made).run(None, {"x": x[:1]})
    np.testing.assert_allclose(among, expected[0], atol=0.02 * abs(expected).max())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("m = MatMulInteger(q, q, z, z) c = Cast<to = 1>(m) y = Mul(c, s)", "where the integers"),
        (
            "m = MatMulInteger(q, w, z) c = Cast<to = 1>(m) t = Transpose(c) y = Mul(t, s)",
            "where the integers",
        ),
        (
            "m = MatMulInteger(q, w, z) c = Cast<to = 1>(m) t = Mul(c, s) y = Add(t, s)",
            "where the integers",
        ),
        ("m = MatMulInteger(q, v, z) c = Cast<to = 1>(m) y = Mul(c, s)", "in a product by a vec"),
        ("y = com.microsoft.MatMulIntegerToFloat(q, v, s, one, z)", "in a product by a vec"),
    ],
)
def test_row_scales_are_refused_where_they_would_not_hold(body, message):
    made = model(
        f"(float[4, 4] x) => (float[] y) {{ q, s, z = DynamicQuantizeLinear(x) {body} }}",
        w=whole("i1", -128, 128, 4, 4),
        v=whole("i1", -128, 128, 4),
        one=F(1),
    )
    imported(made)
    with pytest.raises(sg.BuildError, match=f"row_scales, {message}"):
        imported(made, row_scales=True)


@pytest.mark.parametrize("depth", ["50176", "k"])
@pytest.mark.parametrize(
    "product", ["t = Transpose<perm = [0, 2, 1]>(d) y = MatMul(d, t)", "y = Conv(d, d)"]
)
def test_floats_do_not_wrap_as_their_integers_would(depth, product):
    made = model(
        f"(uint8[1, 1, {depth}] x) => (float[] y) {{ d = DequantizeLinear(x, s) {product} }}",
        s=F(1 / 256),
    )
    assert run(made, x=np.full((1, 1, 50176), 224, "u1")).item() == 50176 * 0.875**2


def test_scales_for_other_columns():
    made = model(
        """(float[n, 64] x) => (float[n, 4] y) {
          y = com.microsoft.MatMulNBits<K = 64, N = 4, block_size = 32>(x, w, s) }""",
        w=np.zeros((4, 2, 16), "u1"),
        s=scales(2, 4),
    )
    with pytest.raises(sg.BuildError, match="scales must have as many elements for each of the N"):
        imported(made)
