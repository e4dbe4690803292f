"""ONNX's attentions and the fused ops of com.microsoft, where the node tests do not reach."""

import itertools

import numpy as np
import onnx
import pytest
import stillgraph as sg
from models import run
from onnx import helper
from onnx.reference import ReferenceEvaluator

INF, I32 = np.inf, np.int32


def node(op, *inputs, outputs="y", opset=25, symbols=False, **attributes):
    """A model of one node, and its feeds. `outputs` has a letter for each, or else a space."""
    feeds = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    only = helper.make_node(
        op.removeprefix("ms."),
        [f"x{i}" * (x is not None) for i, x in enumerate(inputs)],
        [name.strip() for name in outputs],
        domain="com.microsoft" * op.startswith("ms."),
        **attributes,
    )
    declared = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(x.dtype),
            [f"n{size}" for size in x.shape] if symbols else x.shape,
        )
        for name, x in feeds.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs.replace(" ", "")]
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([only], "g", declared, results)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def ours(*arguments, **options):
    made, feeds = node(*arguments, **options)
    return run(made, **feeds)


def normal(*shapes):
    random = np.random.default_rng(0)
    return [random.normal(size=shape).astype("f4") for shape in shapes]


def zeros(*shape):
    return np.zeros(shape, "f4")


def shares(queries, keys, *more, **options):
    """Each query's weights. The scores are equal, and the values are the rows of an identity."""
    inputs = zeros(1, 1, queries, 1), zeros(1, 1, keys, 1), np.eye(keys, dtype="f4")[None, None]
    return ours("Attention", *inputs, *more, **options)[0, 0]


def evenly(seen):
    return np.divide(seen, np.maximum(np.sum(seen, -1, keepdims=True), 1))


# The op itself serves the first, and the importer writes out the others step by step.
WAYS = [{}, {"softcap": 2.0}, {"softmax_precision": onnx.TensorProto.DOUBLE}]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("mask", "used", "attributes", "seen"),
    [
        ([[False] * 3, [True] * 3], None, {}, [[0, 0, 0], [1, 1, 1]]),
        (np.float32([[0, -INF, 0], [-INF] * 3]), None, {}, [[1, 0, 1], [0, 0, 0]]),
        (np.float32([[-1e30] * 3]), None, {}, [[1, 1, 1]]),
        (False, None, {}, [[0, 0, 0]]),
        ([False, True, True], None, {"is_causal": 1}, [[0, 0, 0], [0, 1, 0]]),
        ([[False, False], [True, True]], None, {}, [[0, 0, 0], [1, 1, 0]]),
        ([[False], [True]], None, {"opset": 24}, [[0, 0, 0], [1, 0, 0]]),
        ([[False], [True]], None, {"opset": 23}, [[0, 0, 0], [1, 1, 1]]),
        (None, None, {"is_causal": 1}, [[1, 0], [1, 1], [1, 1]]),
        (None, [3], {"is_causal": 1}, [[1, 1, 1, 0]]),
        (None, [2], {"is_causal": 1}, [[0, 0, 0], [1, 0, 0], [1, 1, 0]]),
        (None, [0], {}, [[0, 0]]),
        (None, None, {"left_window_size": 0}, [[1, 1], [0, 1], [0, 0]]),
        (None, [3], {"left_window_size": 0, "right_window_size": 2**63 - 1}, [[0, 0, 1, 0]]),
    ],
)
def test_a_query_shares_among_the_keys_that_it_sees(mask, used, attributes, seen, way):
    actual = shares(*np.shape(seen), mask, None, None, used, **attributes, **way)
    np.testing.assert_allclose(actual, evenly(seen), rtol=1e-6)


@pytest.mark.parametrize("mode", [None, 0, 1, 2, 3])
@pytest.mark.parametrize("cache", ["none", "past", "static"])
def test_masks_combine_as_in_onnx(cache, mode):
    q, k, v, past_k, past_v, noise = normal(
        (2, 4, 5, 3), (2, 2, 6, 3), (2, 2, 6, 7), (2, 2, 2, 3), (2, 2, 2, 7), (2, 4, 5, 6)
    )
    rest = {"none": [], "past": [past_k, past_v], "static": [None, None, [3, 6]]}[cache]
    masks = [noise > 0.5, np.where(noise[0] > 0.5, noise[0], -INF), noise[:, :1, :, :4] > 0]
    rules = [{}, {"is_causal": 1}, {"left_window_size": 1, "right_window_size": 1}]
    shown = {} if mode is None else {"outputs": "ykvs", "qk_matmul_output_mode": mode}
    # onnx's evaluator caps the scores of mode 0 too, though the specification calls them raw.
    cap = {"softcap": 1.5} if mode else {}
    for i, (mask, rule) in enumerate(itertools.product(masks, rules)):
        made, feeds = node("Attention", q, k, v, mask, *rest, symbols=i % 2, **rule, **shown, **cap)
        expected, actual = ReferenceEvaluator(made).run(None, feeds), run(made, **feeds)
        for mine, theirs in zip(actual if shown else [actual], expected, strict=True):
            np.testing.assert_allclose(mine, theirs, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("mask", [(1, 1, 3, 3), (2, 1, 1, 3), (1, 1, 1, 3)])
@pytest.mark.parametrize("attributes", [{}, {"softcap": 2.0}, {"is_causal": 1}])
def test_a_symbol_of_the_mask_may_be_1(mask, attributes):
    x, term = normal((2, 3, 4), mask)
    made, feeds = node(
        "Attention", x, x, x, term, symbols=True, q_num_heads=2, kv_num_heads=2, **attributes
    )
    whole = {**feeds, "x3": np.broadcast_to(term, (2, 2, 3, 3))}
    expected = ReferenceEvaluator(made).run(None, whole)[0]
    for axis in (0, 1, 2):
        made.graph.input[3].type.tensor_type.shape.dim[axis].dim_param = f"mask{axis}"
    actual = sg.Executor().run(sg.parse(made.SerializeToString()), feeds)["y"]
    np.testing.assert_allclose(actual, expected, atol=1e-6, strict=True)


def test_mode_0_shows_the_scores_before_their_cap():
    x = np.full((1, 1, 1, 1), 3, "f4")
    assert ours("Attention", x, x, x, outputs="y  s", softcap=1.0)[1] == 9


@pytest.mark.parametrize("way", WAYS)
def test_a_nan_stays_unless_its_query_sees_nothing(way):
    query, ones = np.float32([np.nan, np.nan, 0]).reshape(1, 1, 3, 1), zeros(1, 1, 2, 1) + 1
    mask = [[True, False], [False, False], [True, True]]
    y = ours("Attention", query, ones, ones, mask, **way)
    np.testing.assert_array_equal(y.ravel(), [np.nan, 0, 1])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("symbols", [False, True])
@pytest.mark.parametrize(("batch", "queries", "keys"), [(0, 2, 3), (2, 0, 3), (2, 3, 0), (2, 0, 0)])
def test_empty_inputs(batch, queries, keys, symbols, way):
    q, k = normal((batch, queries, 8), (batch, keys, 4))
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    for mask in None, np.ones((queries, keys), bool):
        y = ours("Attention", q, k, k, mask, is_causal=1, symbols=symbols, **heads, **way)
        np.testing.assert_array_equal(y, zeros(*q.shape), strict=True)
    y = ours(
        "ms.MultiHeadAttention", q[..., :4], k, k, symbols=symbols, num_heads=2, unidirectional=1
    )
    np.testing.assert_array_equal(y, zeros(batch, queries, 4), strict=True)


# ONNX Runtime 1.32 gives these weights on the CPU, but for NaN in place of the rows of zeros.
@pytest.mark.parametrize(
    ("mask", "bias", "attributes", "seen"),
    [
        (I32([[0, 0]]), None, {}, [[1, 1]]),
        (I32([0]), None, {"mask_filter_value": -3e38}, [[1, 1]]),
        (I32([[0, 0]]), None, {"mask_filter_value": -INF}, [[0, 0]]),
        (None, np.float32([[[[-INF, -INF], [0, 0]]]]), {}, [[0, 0], [1, 1]]),
        (I32([2, 0, 1, 0, 2]), None, {}, [[1, 1, 0]]),
        (I32([[0, 0, 1]]), None, {"unidirectional": 1}, [[1, 0, 0], [1, 1, 0], [0, 0, 1]]),
        (None, None, {"unidirectional": 1}, [[1, 1, 1]]),
        (None, None, {"unidirectional": 1}, [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 1]]),
        (None, None, {"unidirectional": 1}, [[1, 0], [1, 1], [1, 1], [1, 1]]),
    ],
)
def test_the_masks_of_a_fused_attention(mask, bias, attributes, seen):
    queries, keys = np.shape(seen)
    inputs = zeros(1, queries, keys), zeros(1, keys, keys), np.eye(keys, dtype="f4")[None]
    y = ours("ms.MultiHeadAttention", *inputs, None, mask, bias, num_heads=1, **attributes)
    np.testing.assert_allclose(y[0], evenly(seen), rtol=1e-6)


def test_inputs_that_are_listed_but_empty_are_absent():
    (x,) = normal((1, 1, 4))
    y = ours("ms.MultiHeadAttention", x, x, x, *[None] * 7, num_heads=2)
    np.testing.assert_array_equal(y, x)


X, ROW, IDS = zeros(1, 1, 2, 2), zeros(1, 2, 2), I32([[0, 1]])
TABLES = [zeros(2, 2)] * 3 + [zeros(2)] * 2
LINEAR = {"opset": 29, "update_rule": "linear", "q_num_heads": 2, "kv_num_heads": 1}


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "words"),
    [
        ("Attention", [X, X, X, None, X], {}, "past_key and past_value go together"),
        ("Attention", [X, X, X, None, X, X, [1]], {}, "nonpad_kv_seqlen does not go with"),
        ("Attention", [X, X, X, None, None, None, [3]], {}, "from 0 to the number of keys"),
        ("Attention", [X, X, X, None, None, None, [-1]], {}, "from 0 to the number of keys"),
        ("Attention", [X, X, X, zeros(3)], {}, "attn_mask is longer than the 2 keys"),
        ("Attention", [X, X, X], {"left_window_size": -2}, "cannot be below -1"),
        ("LinearAttention", [ROW] * 3, {**LINEAR, "v_num_heads": 2}, "must equal kv_num_heads"),
        ("LinearAttention", [ROW] * 3, {**LINEAR, "v_num_heads": -1}, "positive multiples"),
        ("LinearAttention", [ROW, *[zeros(1, 3, 1)] * 2], LINEAR, "must have one length"),
        ("RotaryEmbedding", [X, *[zeros(2, 1)] * 2, [[0, -1]]], {}, "position_ids cannot be neg"),
        ("ms.EmbedLayerNormalization", [-IDS, IDS, *TABLES], {}, "input_ids cannot be negative"),
        ("ms.EmbedLayerNormalization", [IDS, -IDS, *TABLES], {}, "segment_ids cannot be negative"),
        ("ms.EmbedLayerNormalization", [IDS, IDS, *TABLES, None, -IDS], {}, "position_ids cannot"),
    ],
)
def test_errors(op, inputs, attributes, words):
    with pytest.raises(sg.Error, match=words):
        ours(op, *inputs, **attributes)


def halves(*shapes):
    return [x.astype("f2") for x in normal(*shapes)]


H = np.float16
BYTES = np.arange(48, dtype="u1").reshape(4, 12) * 5
TOKENS, MASK = (2, 3, 4), I32([[1, 1, 1], [0, 1, 1]])


@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        ("Attention", halves(*[(2, 2, 3, 4)] * 3, (3, 3)), {"is_causal": 1}),
        ("Attention", halves(*[(2, 2, 3, 4)] * 3), {"softcap": 2.0, "outputs": "ykvs"}),
        ("RotaryEmbedding", halves(TOKENS, *[(2, 3, 1)] * 2), {"num_heads": 2}),
        ("LinearAttention", halves(TOKENS, *[(2, 3, 2)] * 2), {**LINEAR, "outputs": "yps"}),
        (
            "ms.Attention",
            [*halves(TOKENS, (4, 12), 12), None, *halves((2, 2, 2, 1, 2), (2, 2, 3, 4))],
            {"num_heads": 2, "unidirectional": 1, "outputs": "yp"},
        ),
        (
            "ms.MultiHeadAttention",
            [*halves(TOKENS, TOKENS, TOKENS, 12), MASK * 0],
            {"num_heads": 2, "mask_filter_value": -1e5, "outputs": "ykv"},
        ),
        (
            "ms.QAttention",
            [BYTES[:2].reshape(TOKENS), BYTES, *halves(12), H(0.003), H(0.007), MASK],
            {"num_heads": 2},
        ),
        ("ms.MatMulIntegerToFloat", [BYTES.T, BYTES, H(0.003), H(0.007)], {}),
        ("ms.DynamicQuantizeMatMul", [*halves(TOKENS), BYTES, H(0.007), None, *halves(12)], {}),
        (
            "ms.EmbedLayerNormalization",
            [MASK * 4, MASK, *halves((5, 8), (3, 8), (2, 8), 8, 8)],
            {"outputs": "y s"},
        ),
        ("ms.SkipLayerNormalization", halves(TOKENS, TOKENS, 4, 4, 4), {"outputs": "y  s"}),
        ("ms.SkipSimplifiedLayerNormalization", halves(TOKENS, TOKENS, 4, 4), {"outputs": "y  s"}),
        ("ms.FusedMatMul", halves(TOKENS, (4, 5)), {"alpha": 0.3}),
        ("ms.BiasGelu", halves(TOKENS, 4), {}),
        ("ms.FastGelu", halves(TOKENS, 4), {}),
        ("ms.QuickGelu", halves(TOKENS), {}),
    ],
)
def test_f16_is_f32_rounded_once(op, inputs, options):
    widened = [x.astype("f4") if x is not None and x.dtype == H else x for x in inputs]
    actual, wide = ours(op, *inputs, **options), ours(op, *widened, **options)
    for mine, exact in zip(actual, wide, strict=True) if "outputs" in options else [(actual, wide)]:
        assert np.isfinite(mine).all()
        np.testing.assert_array_equal(mine, exact.astype(H), strict=True)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "expected"),
    [
        ("ms.SkipLayerNormalization", [[[[5e4, 0]]], [[[3e4, 0]]], [1, 2]], {}, [1, -2]),
        ("ms.SkipSimplifiedLayerNormalization", [[[[5e4]]], [[[3e4]]], [3]], {}, [3]),
        ("ms.FusedMatMul", [[[512]], [[512]]], {"alpha": 1 / 64}, [4096]),
        ("ms.Attention", [[[[512]]], [[512, 512, 1]], [0, 0, 0]], {"num_heads": 1}, [512]),
    ],
)
def test_steps_may_pass_the_range_of_f16(op, inputs, attributes, expected):
    assert ours(op, *map(H, inputs), **attributes).ravel().tolist() == expected
