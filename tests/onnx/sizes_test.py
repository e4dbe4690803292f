"""Sizes as exporters compute them. Each model must run on an Executable, which never recompiles."""

import numpy as np
import pytest
import stillgraph as sg
from models import floats, imported, model
from onnx.reference import ReferenceEvaluator


def assert_one_compilation_serves(made, *inputs):
    function = sg.compile(sg.parse(sg.serialize(imported(made))))
    for x in inputs:
        (expected,) = ReferenceEvaluator(made).run(None, {"x": x})
        np.testing.assert_array_equal(function(x)[0], expected, strict=True)


def lists(**numbers):
    return {name: np.int64(each) for name, each in numbers.items()}


@pytest.mark.parametrize("bound", [-(2**63), 1 - 2**63, 2**63 - 2, 2**63 - 1])
@pytest.mark.parametrize("op", ["Max", "Min"])
def test_an_extreme_of_a_size_and_an_end_of_the_range(op, bound):
    text = f"(float[n] x) => (int64[] y) {{ s = Shape(x) t = Add(s, five) y = {op}(t, bound) }}"
    assert_one_compilation_serves(model(text, **lists(five=5, bound=bound)), floats(0), floats(3))


def test_many_stages_of_padding_and_cropping_keep_the_size():
    stages = "".join(f"p{i} = Pad(h{i}, pads) h{i + 1} = Slice(p{i}, a, b) " for i in range(40))
    text = f"(float[n] x) => (float[] y) {{ h0 = Neg(x) {stages} y = Add(x, h40) }}"
    made = model(text, **lists(pads=[1, 1], a=[0], b=[-2]))
    assert imported(made).type_of("y").shape == (sg.Dim("n"),)
    assert_one_compilation_serves(made, floats(1), floats(50))


def test_stages_of_whole_windows_as_in_swin():
    stage = """
      sides# = Shape<start = 1>(h#)  over# = Mod(sides#, four)  lack# = Sub(four, over#)
      after# = Mod(lack#, four)  pads# = Concat<axis = 0>(zeros, after#)  padded# = Pad(h#, pads#)
      sizes# = Shape(padded#)  counts# = Div(sizes#, four)  batch# = Gather(sizes#, i0)
      rows# = Gather(counts#, i1)  columns# = Gather(counts#, i2)
      shape# = Concat<axis = 0>(batch#, rows#, four, columns#, four)
      grid# = Reshape(padded#, shape#)  moved# = Transpose<perm = [0, 1, 3, 2, 4]>(grid#)
      windows# = Reshape(moved#, flat)  count# = Shape<end = 1>(windows#)
      split# = Concat<axis = 0>(count#, four, rest)  heads# = Reshape(windows#, split#)
      back# = Reshape(heads#, sizes#)  next = Slice(back#, origin, sides#, image, twos)"""
    stages = "".join(stage.replace("#", f"{i}").replace("next", f"h{i + 1}") for i in range(5))
    made = model(
        f"(float[b,h,w] x) => (float[] y) {{ h0 = Neg(x) {stages} y = Neg(h5) }}",
        **lists(i0=[0], i1=[1], i2=[2], four=[4], rest=[-1], zeros=[0] * 4, flat=[-1, 16]),
        **lists(origin=[0, 0], image=[1, 2], twos=[2, 2]),
    )
    assert_one_compilation_serves(made, floats(1, 7, 8), floats(2, 70, 99))


def test_sizes_that_pass_through_i32_as_in_tensorflow():
    text = """(float[b,t,4] x) => (float[] y) {
      s = Shape(x)  narrow = Cast<to = 6>(s)  b = Slice(narrow, zero, one)  t = Gather(narrow, one)
      rows = Mul(b, t)  half = Div(rows, two)  cut = Max(half, one)
      joined = Concat<axis = 0>(rows, four)  wide = Cast<to = 7>(joined)  flat = Reshape(x, wide)
      y = Slice(flat, zero, cut) }"""
    made = model(text, zero=np.int32([0]), one=np.int32([1]), two=np.int32([2]), four=np.int32([4]))
    assert_one_compilation_serves(made, floats(1, 1, 4), floats(3, 5, 4))


@pytest.mark.parametrize("declared", ["n", 44100, 44101])
def test_a_second_of_sound_is_transformed_in_a_few_megabytes(declared):
    graph = imported(model(f"(double[1,{declared},1] x) => (double[] y) {{ y = DFT(x) }}"))
    function = sg.compile(graph, memory_limit=32 << 20)
    for length in [1, 2, 3, 97, 44100] if declared == "n" else [declared]:
        x = floats(1, length, 1).astype("f8")
        (y,) = function(x)
        np.testing.assert_allclose(y[..., :1] + 1j * y[..., 1:], np.fft.fft(x, axis=1), atol=1e-11)
        assert y[0, 0, 1] == 0 and (length % 2 or y[0, length // 2, 1] == 0)
