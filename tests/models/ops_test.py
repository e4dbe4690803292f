"""Single nodes that ONNX's own suite leaves out, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from models import run

RANDOM = np.random.default_rng(0)


def f(*shape):
    return RANDOM.normal(size=shape).astype("f4")


def whole(dtype, low, high, *shape):
    return RANDOM.integers(low, high, shape).astype(dtype)


def node(op, *inputs, outputs="y", opset=21, **attributes):
    """`outputs` has a letter for each, and a space for one that is left out."""
    attributes = {name.removeprefix("own_"): value for name, value in attributes.items()}
    return pytest.param(op, inputs, outputs, opset, attributes, id=op)


def u8(*shape):
    return whole("u1", 0, 256, *shape)


def recurrent(op, gates, ways, *more, **attributes):
    weights = f(ways, gates * 3, 2), f(ways, gates * 3, 3), f(ways, gates * 6)
    inputs = f(4, 2, 2), *weights, np.int32([4, 2]), f(ways, 2, 3), *more
    return node(op, *inputs, outputs="yhc"[: 2 + (op == "LSTM")], hidden_size=3, **attributes)


def attention(*more, op="ms.Attention", **attributes):
    return node(op, f(2, 3, 4), f(4, 12), f(12), *more, num_heads=2, **attributes)


def group_query(length, past, lasts, *more, packed=True, **attributes):
    """Four heads of 16 share two. `lasts` is the position of each item's last key."""
    batch = len(lasts)
    new = (
        (f(batch, length, 128), None, None)
        if packed
        else [f(batch, length, n) for n in (64, 32, 32)]
    )
    lengths = I32(lasts), I32(past + length)
    # What a shorter item's cache holds beyond its keys is not specified, so that is 0 here.
    used = np.arange(past) <= I32(lasts)[:, None] - length
    inputs = *new, *f(2, batch, 2, past, 16) * used[:, None, :, None], *lengths, *more
    return node(
        "ms.GroupQueryAttention", *inputs, outputs="ykv", num_heads=4, kv_num_heads=2, **attributes
    )


def n_bits(bits, block, zero_points=None, *more, **attributes):
    blocks = -(-40 // block)
    zeros = {"packed": u8(7, -(-blocks * bits // 8)), "floats": f(7, blocks) + 8, None: None}
    inputs = f(2, 3, 40), u8(7, blocks, block * bits // 8), f(7, blocks) / 99, zeros[zero_points]
    return node(
        "ms.MatMulNBits", *inputs, *more, K=40, N=7, bits=bits, block_size=block, **attributes
    )


def q(*shape):
    """A quantized operand. Its scale puts no result near a tie."""
    return u8(*shape), F(RANDOM.uniform(0.02, 0.03)), U8(RANDOM.integers(100, 150))


F, I32, U8 = np.float32, np.int32, np.uint8
ROIS = F([[0, 1, 0.5, 6, 4], [1, 2.5, 2, 3, 20]])
MASK = I32([[1, 1, 1], [1, 1, 0]])
ANGLES = f(2, 20, 8)
OUT = F(0.0371), U8(99)
TABLES = f(9, 4), f(5, 4), f(2, 4), f(4), f(4)
NODES = [
    attention(),
    attention(I32([3, 1]), scale=0.3),
    attention(I32([3, 2, 0, 1]), mask_filter_value=-2.0),
    attention(MASK, None, f(2, 2, 3, 3)),
    attention(I32(np.tri(3)[None].repeat(2, 0))),
    attention(None, f(2, 2, 2, 5, 2), unidirectional=1, outputs="yp"),
    attention(qkv_hidden_sizes=[2, 2, 8]),
    node("ms.MultiHeadAttention", f(2, 5, 4), f(2, 3, 4), f(2, 3, 6), f(14), MASK, num_heads=2),
    node(
        "ms.MultiHeadAttention",
        *f(3, 2, 1, 4),
        None,
        None,
        None,
        *f(2, 2, 2, 3, 2),
        num_heads=2,
        outputs="ykv",
    ),
    node("ms.EmbedLayerNormalization", MASK * 7, MASK, *TABLES, MASK, outputs="yms"),
    node("ms.EmbedLayerNormalization", MASK, MASK, *TABLES, MASK, MASK + 2, outputs="ym"),
    node(
        "ms.SkipLayerNormalization", f(2, 3, 4), f(2, 3, 4), *f(3, 4), outputs="y  s", epsilon=0.1
    ),
    node("ms.SkipSimplifiedLayerNormalization", f(2, 3, 4), f(2, 3, 4), f(4), epsilon=0.1),
    node("SimplifiedLayerNormalization", f(2, 4), f(4), opset=11),
    node("ms.BiasGelu", f(2, 4), f(4)),
    node("ms.FastGelu", f(2, 4), f(4)),
    node("ms.Gelu", f(5)),
    node("ms.QuickGelu", f(5)),
    node("ms.FusedMatMul", f(4, 2, 3), f(2, 5, 4), transBatchA=1, transA=1, transB=1, alpha=0.5),
    node("ms.DynamicQuantizeMatMul", f(3, 4), u8(4, 2), abs(f(2)), u8(2), f(2)),
    node("ms.MatMulIntegerToFloat", u8(3, 4), u8(4, 2), F([0.1]), abs(f(2)), u8(1), u8(2), f(2)),
    node(
        "ms.QAttention",
        u8(2, 3, 4),
        u8(4, 12),
        f(12),
        F(0.01),
        F(0.02),
        MASK,
        U8(128),
        U8(120),
        num_heads=2,
    ),
    node(
        "QLinearConv",
        u8(2, 2, 4),
        F(0.1),
        U8(100),
        u8(3, 2, 2),
        F([0.1, 0.2, 0.3]),
        U8([128] * 3),
        F(3),
        U8(128),
        I32([-99, 0, 999]),
        pads=[1, 0],
    ),
    group_query(5, 0, [4, 4]),
    group_query(1, 6, [6, 3], *ANGLES, do_rotary=1, scale=0.3),
    group_query(3, 4, [6], *ANGLES, packed=False, do_rotary=1, rotary_interleaved=1),
    group_query(3, 4, [6], local_window_size=2),
    group_query(1, 4, [4], *ANGLES, np.array([[9]]), f(1, 4, 1, 5), do_rotary=1),
    group_query(3, 0, [2, 2], *ANGLES, np.array([[5, 1, 9], [2, 2, 7]]), do_rotary=1),
    group_query(3, 4, [6], *ANGLES, np.array([[5, 1, 9]]), do_rotary=1),
    node("ms.RotaryEmbedding", f(2, 3, 32), whole("i8", 0, 20, 2, 3), *ANGLES),
    node("ms.RotaryEmbedding", f(2, 2, 3, 16), np.array([4]), *ANGLES, interleaved=1),
    node(
        "ms.RotaryEmbedding",
        f(1, 3, 48),
        np.array([4]),
        *ANGLES,
        num_heads=2,
        rotary_embedding_dim=16,
    ),
    n_bits(4, 16),
    n_bits(4, 16, "packed", None, f(7)),
    n_bits(4, 32, "floats"),
    n_bits(4, 32, accuracy_level=4),
    n_bits(8, 32, "packed", accuracy_level=4),
    node("ms.GatherBlockQuantized", u8(5, 24), np.array([[4, -1], [0, 7]]), f(5, 3), block_size=16),
    node("ms.GatherBlockQuantized", u8(5, 24), I32([3, 1]), f(5, 3), u8(5, 2), block_size=16),
    node("ms.GatherBlockQuantized", u8(5, 32), I32([3]), f(5, 2), u8(5, 2), block_size=16, bits=8),
    node(
        "ms.QGemm", *q(4, 3), *q(5, 4), I32([9, -999, 0, 1, 2]), *OUT, transA=1, transB=1, alpha=0.5
    ),
    node("ms.QGemm", *q(3, 4), u8(4, 2), abs(f(2)), u8(2)),
    node("ms.QLinearAdd", *q(3, 4), *q(4), *OUT),
    node("ms.QLinearMul", *q(3, 4), *q(3, 1), *OUT),
    node("ms.QLinearConcat", *OUT, *q(3, 4), *q(3, 1), axis=1),
    node("ms.QLinearWhere", MASK > 0, *q(2, 3), *q(2, 3), *OUT),
    node("ms.QLinearLeakyRelu", *q(9), *OUT, alpha=0.3),
    node("ms.QLinearSigmoid", *q(9), *OUT),
    node("ms.QLinearSoftmax", *q(2, 3, 4), F(1 / 256), U8(0), axis=1, own_opset=13),
    node("ms.QLinearSoftmax", *q(2, 3, 4), F(1 / 256), U8(0), own_opset=11),
    node("ms.QLinearAveragePool", *q(1, 2, 5, 5), *OUT, kernel_shape=[3, 3], pads=[1] * 4),
    node("ms.QLinearAveragePool", *q(1, 5, 5, 2), *OUT, kernel_shape=[2, 2], channels_last=1),
    node("ms.QLinearGlobalAveragePool", *q(2, 3, 4, 4), *OUT),
    node("ms.QLinearConv", *q(1, 5, 5, 2), *q(3, 2, 2, 2), F(0.5), U8(9), channels_last=1),
    node("MaxRoiPool", f(2, 3, 6, 7), ROIS, pooled_shape=[2, 3], spatial_scale=0.9),
    node("RoiAlign", f(2, 3, 6, 7), ROIS[:, 1:], np.array([1, 0]), output_height=2, output_width=3),
    node("RoiAlign", f(2, 3, 6, 7), ROIS[:, 1:], np.array([1, 0]), mode="max", opset=10),
    node("GlobalLpPool", f(2, 3, 4, 5), p=3),
    node("MaxPool", f(2, 3, 5, 6), outputs="yi", kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    node("MaxPool", f(2, 3, 5, 6), outputs="yi", kernel_shape=[2, 2], storage_order=1),
    node(
        "Conv", f(2, 4, 7, 6), f(6, 2, 3, 2), f(6), group=2, strides=[2, 3], auto_pad="SAME_LOWER"
    ),
    node("ConvTranspose", f(1, 2, 3, 4), f(2, 3, 3, 4), strides=[2, 3], auto_pad="SAME_LOWER"),
    node("Resize", f(1, 2, 5, 4), F([1, 1, 0.6, 1.5]), opset=10),
    node("Resize", f(1, 2, 5, 4), F([1, 1, 2, 1.5]), mode="linear", opset=10),
    node("Upsample", f(1, 2, 5, 4), F([1, 1, 2, 3]), mode="linear", opset=9),
    node(
        "Resize",
        f(1, 1, 5, 4),
        None,
        None,
        np.array([1, 1, 1, 6]),
        mode="cubic",
        coordinate_transformation_mode="pytorch_half_pixel",
    ),
    node("Pad", f(4, 5), np.array([-1, 2, 1, -1]), mode="reflect"),
    node("LRN", f(2, 5, 2, 2), size=3, alpha=0.5),
    node("BatchNormalization", f(2, 3, 4), *abs(f(4, 3, 4)), spatial=0, opset=7),
    node("Hardmax", f(2, 3, 4), opset=11),
    node("Det", f(3, 5, 5)),
    node("Mod", f(9), f(9), fmod=1),
    recurrent(
        "RNN",
        1,
        2,
        direction="bidirectional",
        activations=["LeakyRelu", "ScaledTanh"],
        activation_alpha=[0.3, 2.0],
        activation_beta=[0.5],
    ),
    recurrent("GRU", 3, 1, direction="reverse", linear_before_reset=1),
    recurrent("GRU", 3, 2, direction="bidirectional", clip=0.8),
    recurrent("LSTM", 4, 2, f(2, 2, 3), f(2, 9), direction="bidirectional"),
    recurrent("LSTM", 4, 1, input_forget=1, clip=0.8),
]


@pytest.mark.parametrize(("op", "inputs", "outputs", "opset", "attributes"), NODES)
def test_node(op, inputs, outputs, opset, attributes):
    helper = onnx.helper
    feeds = {f"x{i}": np.array(x) for i, x in enumerate(inputs) if x is not None}
    names = [f"x{i}" * (x is not None) for i, x in enumerate(inputs)]
    domain = "com.microsoft" * op.startswith("ms.")
    only = helper.make_node(
        op.removeprefix("ms."),
        names,
        [name.strip() for name in outputs],
        domain=domain,
        **attributes,
    )
    # ONNX Runtime follows accuracy_level only if the weights are constant.
    stored = list(feeds)[1:] if "accuracy_level" in attributes else []
    constants = [onnx.numpy_helper.from_array(feeds.pop(name), name) for name in stored]
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs.replace(" ", "")]
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    made = helper.make_model(
        helper.make_graph([only], "g", declared, results, constants),
        opset_imports=opsets,
        ir_version=10,
    )
    expected = onnxruntime.InferenceSession(made.SerializeToString()).run(None, feeds)
    actual = run(made, **feeds)
    for ours, theirs in zip(actual if len(expected) > 1 else [actual], expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)
