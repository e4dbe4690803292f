"""Loop, Scan, sequences and recurrent layers at any length, against onnx's own evaluator."""

import numpy as np
import pytest
import stillgraph as sg
from models import assert_as_onnx, floats, imported, model, run


@pytest.mark.parametrize("count", [0, 1, 4])
def test_a_state_that_grows(count):
    made = model("""(int64 n, float[k] x) => (float[] y) {
      y = Loop(n, , x) <body = b (int64 i, bool c, float[] s) => (bool d, float[] t) {
        d = Identity(c)  e = Neg(s)  t = Concat <axis = 0> (s, e) }> }""")
    expected = x = floats(2)
    for _ in range(count):
        expected = np.concatenate([expected, -expected])
    np.testing.assert_array_equal(sg.compile(imported(made))(np.int64(count), x)[0], expected)


def test_a_list_that_is_appended_to_and_joined():
    made = model(
        """(int64 n, float[a,b] x) => (float[] y, float[] z, int64 length) {
      none = SequenceEmpty <dtype = 1> ()
      all = Loop(n, yes, none) <body = b (int64 i, bool c, seq(float[]) s)
                                         => (bool d, seq(float[]) t) {
        d = Identity(c)  f = Cast <to = 1> (i)  e = Mul(x, f)  t = SequenceInsert(s, e) }>
      y = ConcatFromSequence <axis = 1> (all)
      z = ConcatFromSequence <axis = 0, new_axis = 1> (all)
      length = SequenceLength(all) }""",
        yes=True,
    )
    x = floats(2, 3)
    y, z, length = run(made, n=np.int64(3), x=x)
    np.testing.assert_array_equal(y, np.concatenate([x * 0, x, x * 2], 1))
    np.testing.assert_array_equal(z, np.stack([x * 0, x, x * 2]))
    assert length == 3


def test_a_scan_backwards_along_another_axis():
    made = model("""(float[2] s, float[2,n] x) => (float[] last, float[] y) {
      last, y = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                            scan_output_axes = [1], scan_output_directions = [1],
        body = b (float[2] a, float[2] row) => (float[2] c, float[2] d) {
          c = Add(a, row)  d = Identity(c) }> }""")
    last, y = run(made, s=np.float32([0, 100]), x=np.float32([[1, 2, 3], [4, 5, 6]]))
    assert (last.tolist(), y.tolist()) == ([6, 115], [[6, 5, 3], [115, 111, 106]])


def test_an_error_in_a_body_names_its_node_and_the_iteration():
    made = model("""(int64 n, float[k] x) => (float[] y) {
      y = Loop(n, ) <body = b (int64 i, bool c) => (bool d, float picked) {
        d = Identity(c)  picked = Gather(x, i) }> }""")
    with pytest.raises(sg.Error, match=r"index 2 is out of range(?s:.*)iteration 2") as raised:
        sg.compile(imported(made))(np.int64(5), floats(2))
    assert "(Gather)" in str(raised.value)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize("length", [1, 2, 300])
def test_a_recurrent_layer_takes_any_length(op, gates, length):
    made = model(
        f"(float[n,b,2] x) => (float[] y, float[] h) {{ y, h = {op} <hidden_size = 3> (x, w, r) }}",
        w=floats(1, 3 * gates, 2) / 4,
        r=floats(1, 3 * gates, 3) / 4,
    )
    assert_as_onnx(made, x=floats(length, 2, 2))


@pytest.mark.parametrize("lengths", [[4, 3], [-1, 3]])
def test_the_lengths_of_sequences_are_checked(lengths):
    made = model(
        "(float[n,b,2] x, int32[b] k) => (float[] y) { y = RNN <hidden_size = 3> (x, w, r, , k) }",
        w=floats(1, 3, 2),
        r=floats(1, 3, 3),
    )
    with pytest.raises(sg.Error, match="sequence_lens must be from 0"):
        run(made, x=floats(3, 2, 2), k=np.int32(lengths))


@pytest.mark.parametrize(("keeps", "shape"), [(0, (4, 3)), (1, (4, 3, 1))])
def test_unbind_as_pytorch_writes_it(keeps, shape):
    made = model(
        f"""(float[a,b] x) => (float[] y) {{
      parts = SplitToSequence <axis = 1, keepdims = {keeps}> (x, one)
      y = ConcatFromSequence <axis = 0, new_axis = 1> (parts) }}""",
        one=np.int64(1),
    )
    np.testing.assert_array_equal(
        run(made, x=floats(3, 4)), floats(3, 4).T.reshape(shape), strict=True
    )


def test_a_sequence_is_no_input():
    made = model("(seq(float[2]) s) => (int64 n) { n = SequenceLength(s) }")
    with pytest.raises(sg.BuildError, match='"s"'):
        imported(made)
