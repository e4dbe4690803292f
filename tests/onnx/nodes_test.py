"""Single nodes, at the corners that ONNX's own suite leaves out."""

import itertools
from decimal import Decimal

import numpy as np
import onnx
import pytest
import stillgraph as sg
from models import EXECUTOR, assert_as_onnx, floats, imported, model, run

F32, I32, I64, U64 = np.float32, np.int32, np.int64, np.uint64
POSINGS = ["fed", "symbols", "constants"]


def node(op, *inputs, posing="fed", opset=29, outputs=("y",), **attributes):
    """A model and its feeds. Unless `posing` is "fed", only the first input is fed."""
    helper = onnx.helper
    names = [f"x{i}" * (x is not None) for i, x in enumerate(inputs)]
    given = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    feeds = given if posing == "fed" else {"x0": given["x0"]}
    declared = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(x.dtype),
            [None] * x.ndim if posing == "symbols" else x.shape,
        )
        for name, x in feeds.items()
    ]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, **attributes)],
        "g",
        declared,
        [helper.make_empty_tensor_value_info(name) for name in outputs if name],
        [onnx.numpy_helper.from_array(x, name) for name, x in given.items() if name not in feeds],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), feeds


def result(*arguments, **options):
    made, feeds = node(*arguments, **options)
    return run(made, **feeds)


def case(expected, op, *inputs, **attributes):
    return pytest.param(expected, op, inputs, attributes, id=op)


RAMP = np.arange(5, dtype="f4")
IMAGE = RAMP.reshape(1, 1, 5)
FLAGS = np.array([False, True, False, True])
NEWS = I64([0, 0, 1, 1, 2]), np.array([True, False, True, False, False])
TAPS = F32([[[1, 2]]]), F32([[[1, 10]]])
HALVED = IMAGE, None, F32([1, 1, 0.5])
CORNERS = {"coordinate_transformation_mode": "align_corners"}
CROP = {"coordinate_transformation_mode": "tf_crop_and_resize", "mode": "linear"}
OVERHANG = {"ceil_mode": 1, "count_include_pad": 1}
GATE = 1 / (1 + np.exp(-1))

# The values follow from the specification's text or, where that is silent, are PyTorch's and ONNX
# Runtime's.
CASES = [
    case([0, 4], "BatchNormalization", F32([1, 5]), *F32([[2], [0], [1], [4]]), epsilon=0.0),
    case([[[1, 10, 0, 0, 2, 20, 0, 0]]], "ConvTranspose", *TAPS, strides=[4], output_shape=[8]),
    case(
        [[[1, 10, 0, 0, 2, 20, 0, 0]]], "ConvTranspose", *TAPS, strides=[4], auto_pad="SAME_UPPER"
    ),
    case([[[1, 10, 0, 2, 20, 0]]], "ConvTranspose", *TAPS, strides=[3], auto_pad="SAME_LOWER"),
    case([[[10, 0, 0, 2]]], "ConvTranspose", *TAPS, strides=[4], output_shape=[4]),
    case(
        [[[0, 7, 0], [8, 0, 0]]],
        "MaxUnpool",
        *(F32([[[7], [8]]]), I64([[[1], [3]]]), I64([1, 2, 3])),
        kernel_shape=[2],
        strides=[2],
    ),
    case(
        [[[[-1, 0], [1, 0]]]],
        "AffineGrid",
        np.eye(2, 3, dtype="f4")[None],
        I64([1, 1, 1, 2]),
        align_corners=1,
    ),
    case(np.ones((1, 1, 1, 1)), "CenterCropPad", np.ones((1, 3, 3, 4), "f4"), I64([1, 1, 1, 1])),
    case([[[0.5, 2.5, 4]]], "AveragePool", IMAGE, kernel_shape=[2], strides=[2], **OVERHANG),
    case(
        [[[1, 2]]], "AveragePool", IMAGE, kernel_shape=[2], strides=[4], dilations=[2], **OVERHANG
    ),
    case([[[]]], "MaxPool", IMAGE, kernel_shape=[6]),
    case([[[]]], "AveragePool", IMAGE, kernel_shape=[9], strides=[4]),
    case([[[]]], "LpPool", IMAGE, kernel_shape=[7], strides=[2]),
    case([2, 3, 4, 3, 2, 1], "Pad", RAMP, I64([-2, 3]), mode="reflect"),
    case([4, 3, 2, 1, 0], "Pad", RAMP, I64([4, -4]), mode="reflect"),
    case([4, 4], "Pad", RAMP, I64([-5, 2]), mode="edge"),
    case([2, 3, 4, 2, 3], "Pad", RAMP, I64([-2, 2]), mode="wrap"),
    case(
        [-1, 1, -1, -np.inf], "Pow", F32([-1, -1, -1, -2]), I64([2**24 + 1, 2**60, 2**60 + 1, 999])
    ),
    case([-1], "Pow", np.float64([-1]), U64([2**64 - 1])),
    case([-1], "Pow", np.float16([-1]), I32([2**24 + 1])),
    case([-1], "Pow", F32([-1]), np.float64([2**24 + 1])),
    case([1, -1, 1, 0, 0, 8], "Pow", I64([1, -1, -1, 2, -3, 2]), I64([-2, -3, -4, -1, -1, 3])),
    case([0, -1], "Pow", I32([0, -1]), I64([2**32, 2**32 + 1])),
    case([0, -1], "Pow", I32([0, -1]), U64([2**63, 2**64 - 1])),
    case([[[0, 4]]], "Resize", *HALVED, mode="linear", **CORNERS),
    case([[[0, 4]]], "Resize", *HALVED, mode="cubic", **CORNERS),
    case([[[0, 4]]], "Resize", *HALVED, **CORNERS),
    case([[[0]]], "Resize", IMAGE, None, F32([1, 1, 0.3]), mode="linear", **CORNERS),
    case([[[0, 4]]], "Resize", IMAGE, F32([0, 0, 0, 1, 1, 1]), F32([1, 1, 0.5]), **CROP),
    case([[[2]]], "Resize", IMAGE, F32([0, 0, 0, 1, 1, 1]), F32([1, 1, 0.3]), **CROP),
    case([1, 1, 0, 1], "ScatterElements", FLAGS, *NEWS, reduction="add"),
    case([0, 0, 0, 1], "ScatterElements", FLAGS, *NEWS, reduction="mul"),
    case([1, 1, 0, 1], "ScatterND", FLAGS, NEWS[0][:, None], NEWS[1], reduction="max"),
    case([0, 0, 0, 1], "ScatterND", FLAGS, NEWS[0][:, None], NEWS[1], reduction="min"),
    case([1, 1, 0, 1], "ScatterND", FLAGS, NEWS[0][:, None], NEWS[1], reduction="add"),
    case(
        [2**63 - 2, -2],
        "ScatterElements",
        *(I64([2**63 - 1, -1]), I64([0, 1]), I64([2**63 - 2, -2])),
        reduction="mean",
    ),
    case([-200, 0, 200, np.inf], "LogCumSumExp", F32([-200, 0, 200, np.inf])),
    case([[3, 3]], "Gemm", F32([[1, 2]]), np.ones((2, 2), "f4"), None, None),
    case([1, 2], "Concat", F32([1]), F32([2]), None, axis=0),
    case([0, 1, 2, 3, 4], "Split", RAMP, I64([5]), outputs=["y", ""]),
    case([0, 1, 2, 3, 4], "Relu", RAMP, None, outputs=["y", "", ""]),
]


@pytest.mark.parametrize("posing", POSINGS)
@pytest.mark.parametrize(("expected", "op", "inputs", "attributes"), CASES)
def test_value(expected, op, inputs, attributes, posing):
    actual = result(op, *inputs, posing=posing, **attributes)
    np.testing.assert_array_equal(actual, np.asarray(expected, inputs[0].dtype), strict=True)


@pytest.mark.parametrize(
    ("words", "op", "inputs", "attributes"),
    [
        case("cannot be negative", "NegativeLogLikelihoodLoss", floats(1, 3), I64([-1])),
        case("cannot be negative", "MaxUnpool", TAPS[0], I64([[[0, -1]]]), kernel_shape=[2]),
        case("cannot be negative", "GroupedMatMul", floats(1, 2), floats(2, 2, 2), I64([[-1]])),
        case("does not fit its axis", "MaxPool", IMAGE, kernel_shape=[7]),
        case("one shape", "SwiGLU", floats(2), floats(1)),
        case("too large", "Pack", np.uint8([8]), bits=3),
        case(r"below 2\^63", "Pack", np.uint8([1]), radix=2, group_size=63),
        case("as many words", "Unpack", np.uint8([1]), I64(3), bits=3),
        case("does not take bool", "ScatterElements", FLAGS, *NEWS, reduction="mean"),
        case("at most 1 input, not 3", "Relu", RAMP, None, RAMP, None),
    ],
)
def test_error(words, op, inputs, attributes):
    with pytest.raises((sg.BuildError, sg.RunError), match=words):
        result(op, *inputs, **attributes)


def test_zeros_are_quantised_with_a_scale_of_1():
    outputs = result("DynamicQuantizeLinear", np.zeros(2, "f4"), outputs=["y", "scale", "zero"])
    assert [each.tolist() for each in outputs] == [[0, 0], 1, 0]


def test_activations_are_named_in_any_case():
    x, ones = np.ones((1, 1, 1), "f4"), np.ones((1, 3, 1), "f4")
    y = result("GRU", x, ones, ones, hidden_size=1, activations=["sigmoid", "TANH"])
    np.testing.assert_allclose(y, (1 - GATE) * np.tanh(1), rtol=1e-6)


def test_a_sequence_of_no_steps_ends_in_zeros():
    one, ones = np.ones((1, 1, 1), "f4"), np.ones((1, 2, 1), "f4")
    y, last = result("RNN", ones, one, one, None, I32([0, 1]), ones, outputs=["y", "h"])
    np.testing.assert_allclose([y.ravel(), last.ravel()], [[0, np.tanh(2)]] * 2, rtol=1e-6)
    y, last = result("RNN", ones[:0], one, one, None, None, ones, outputs=["y", "h"])
    assert (y.shape, last.tolist()) == ((0, 1, 2, 1), [[[0], [0]]])


def test_a_probability_just_below_1_keeps_its_logarithm():
    y = result("LogSoftmax", F32([[0, -50], [7, 7]]))
    np.testing.assert_allclose(y, [[-np.exp(-50), -50], [-np.log(2)] * 2], rtol=1e-6)


def test_a_real_signal_needs_no_last_axis():
    x = floats(2, 9)
    terms = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(x, 4, axis=1)[:, ::3])
    y = result("STFT", x, I64(3), None, I64(4))
    np.testing.assert_allclose(y, np.stack([terms.real, terms.imag], -1), atol=1e-6)


def backward_slice(x, begin, end, step):
    """As the specification words it, which is not as NumPy does."""
    begin, end = (bound + len(x) * (bound < 0) for bound in (begin, end))
    return x[list(range(min(max(begin, 0), len(x) - 1), min(max(end, -1), len(x) - 1), step))]


@pytest.mark.parametrize("posing", POSINGS)
def test_a_backward_slice_clamps_its_start_to_the_first_element(posing):
    bounds = [-(2**63), -5, -4, -3, -1, 1, 2**63 - 1]
    for size, begin, end in itertools.product([0, 3], bounds, bounds):
        y = result("Slice", RAMP[:size], *I64([[begin], [end], [0], [-2]]), posing=posing)
        np.testing.assert_array_equal(y, backward_slice(RAMP[:size], begin, end, -2))


@pytest.mark.parametrize("step", [1, 2, -1, -2])
def test_slices_at_sizes_of_either_sign(step):
    made = model(
        """(float[n] x, float[a] p, float[b] q) => (float[] y) {
          a = Shape(p)  b = Shape(q)  begin = Sub(a, five)  end = Sub(b, five)
          y = Slice(x, begin, end, zero, step) }""",
        five=[5],
        zero=[0],
        step=[step],
    )
    graph, x = imported(made), floats(3)
    for a, b in itertools.product(range(11), repeat=2):
        fetched = EXECUTOR.run(graph, {"x": x, "p": floats(a), "q": floats(b)})
        expected = x[a - 5 : b - 5 : step] if step > 0 else backward_slice(x, a - 5, b - 5, step)
        np.testing.assert_array_equal(fetched["y"], expected)


@pytest.mark.parametrize(
    "size", ["Shape(other)", "Shape <start = 1> (found)"], ids=["of a feed", "of values"]
)
@pytest.mark.parametrize("rest", [-1, 6])
def test_a_computed_0_in_a_reshape_keeps_the_axis(size, rest):
    made = model(
        f"""(float[a,6] x, float[n] other) => (float[] y, int64[] rows) {{
          found = NonZero(other)  size = {size}  shape = Concat <axis = 0> (size, rest)
          y = Reshape(x, shape)  count = Size(y)  rows = Range(zero, count, six) }}""",
        rest=[rest],
        zero=0,
        six=6,
    )
    for length in 2, 0, 2:
        assert_as_onnx(made, x=floats(2, 6), other=np.ones(length, "f4"))


def test_but_an_empty_batch_stays_empty():
    made = model(
        """(float[b,n,3] x) => (float[] y) {
          lead = Shape <end = 2> (x)  count = ReduceProd(lead)
          shape = Concat <axis = 0> (count, three)  y = Reshape(x, shape) }""",
        three=[3],
    )
    assert sg.compile(imported(made))(floats(2, 0, 3))[0].shape == (0, 3)


@pytest.mark.parametrize("posing", ["symbols", "constants"])
def test_the_other_size_of_an_empty_batch_is_inferred(posing):
    assert result("Reshape", floats(0, 2, 3), I64([0, -1]), posing=posing).shape == (0, 6)


@pytest.mark.parametrize("scale", [2.0**70, 2.0**-90])
def test_a_norm_whose_powers_are_beyond_f32(scale):
    x = F32([[[3, -4]]]) * F32(scale)
    assert result("ReduceL2", x).item() == 5 * scale
    assert result("GlobalLpPool", x).item() == 5 * scale
    cubic = result("LpPool", x, kernel_shape=[2], p=3).item()
    np.testing.assert_allclose(cubic, 91 ** (1 / 3) * scale, rtol=1e-7)
    np.testing.assert_array_equal(result("LpNormalization", x), F32([[[0.6, -0.8]]]), strict=True)
    # Both channels are in each window, and the squares sum to 25 times the scale's.
    local = result("LRN", x.reshape(1, 2, 1, 1), size=3, alpha=3.0, beta=0.5, bias=0.0)
    np.testing.assert_array_equal(local.ravel(), F32([0.6, -0.8]), strict=True)


@pytest.mark.parametrize("scale", [2.0**700, 2.0**-700, 1.0])
def test_a_norm_whose_powers_are_beyond_f64(scale):
    x = np.array([[[3.0, -4.0]], [[0.0, 0.0]], [[np.inf, 1.0]]]) * scale
    lengths = result("ReduceL2", x, I64([2]), keepdims=0)
    np.testing.assert_array_equal(lengths, [[5 * scale], [0], [np.inf]], strict=True)
    np.testing.assert_array_equal(result("LpNormalization", x[:2]), [[[0.6, -0.8]], [[0, 0]]])


@pytest.mark.parametrize("scale", [2.0**1000, 2.0**700, 2.0**400, 2.0**-700, 1.0])
@pytest.mark.parametrize("beta", [0.75, 1.5])
@pytest.mark.parametrize("alpha, bias", [(0.25, 0), (0.25, 2), (0, 2), (2.0**100, 1)])
def test_lrn_of_f64_whose_squares_are_beyond_it(scale, beta, alpha, bias):
    # The last channel's window has only ordinary numbers.
    x = [3 * scale, 0.0, -4 * scale, 0.0, 1.0, 2.0]
    exact = [Decimal(element) for element in x]
    expected = []
    for i, element in enumerate(exact):
        squares = sum(near**2 for near in exact[max(i - 1, 0) : i + 2])
        expected.append(float(element / (bias + Decimal(alpha) / 3 * squares) ** Decimal(beta)))
    y = result(
        "LRN", np.reshape(x, (1, 6, 1, 1)), size=3, alpha=float(alpha), beta=beta, bias=float(bias)
    )
    np.testing.assert_allclose(y.ravel(), expected, rtol=1e-14, atol=2.0**-1070)


def test_lrn_of_f32_whose_power_is_beyond_f64():
    x = F32([2.0**-120, 0, 0, 1]).reshape(1, 4, 1, 1)
    y = result("LRN", x, size=3, alpha=3.0, beta=6.0, bias=0.0)
    np.testing.assert_allclose(y.ravel(), F32([np.inf, 0, 0, 1]), rtol=1e-7, strict=True)


def test_a_high_power_of_f32_is_beyond_f64_too():
    x = F32([[[2.0**100, 2.0**100]]])
    np.testing.assert_allclose(result("GlobalLpPool", x, p=20).item(), 2.0**100.05, rtol=1e-7)


def halves(*shape):
    return floats(*shape).astype("f2")


def node_case(op, *inputs, **attributes):
    return pytest.param(op, inputs, attributes, id=op)


LARGE = np.float16([[60000, 60000, -60000]])
WIDE_OPS = [
    node_case("Sum", *LARGE.T),
    node_case("Mean", *LARGE.T),
    node_case("ReduceL2", LARGE / 2),
    node_case("ReduceLogSum", abs(LARGE)),
    node_case("ReduceLogSumExp", halves(8, 9), I64([1])),
    node_case("LpNormalization", LARGE),
    node_case("Gemm", LARGE, np.ones((3, 1), "f2") * 2, LARGE[:, 2:]),
    node_case("Conv", LARGE[None], np.ones((1, 1, 3), "f2") * 2, LARGE[0, 2:]),
    node_case("STFT", halves(2, 16, 1), I64(2), halves(8)),
    node_case("LSTM", halves(3, 2, 4), halves(1, 8, 4), halves(1, 8, 2), hidden_size=2),
    node_case("SoftmaxCrossEntropyLoss", halves(4, 9), I64([0, 3, 8, 1]), reduction="none"),
    node_case("BatchNormalization", halves(4, 3, 5), *abs(halves(4, 3))),
    node_case("InstanceNormalization", halves(4, 3, 5), *halves(2, 3)),
    node_case("LayerNormalization", halves(4, 9), *halves(2, 9)),
    node_case("LRN", halves(1, 5, 2, 2) * 300, size=3),
    node_case("Mish", halves(40)),
    node_case("SwiGLU", *halves(2, 40)),
]


@pytest.mark.parametrize(("op", "inputs", "attributes"), WIDE_OPS)
def test_16_bit_floats_round_once(op, inputs, attributes):
    wide = [x.astype("f4") if x.dtype == "f2" else x for x in inputs]
    expected = result(op, *wide, **attributes).astype("f2")
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(result(op, *inputs, **attributes), expected, strict=True)
