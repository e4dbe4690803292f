"""What models mean beyond single nodes: opsets, sizes, branches and functions."""

import itertools

import numpy as np
import pytest
import stillgraph as sg
from models import assert_as_onnx, floats, imported, model, run


@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 12), (13, 1 / 4)])
def test_softmax_has_the_meaning_of_its_opset(opset, share):
    made = model("(float[2,3,4] x) => (float[] y) { y = Softmax(x) }", opset)
    np.testing.assert_allclose(run(made, x=np.zeros((2, 3, 4), "f4")), np.full((2, 3, 4), share))


@pytest.mark.parametrize(
    ("opset", "node", "expected"),
    [
        (7, "Clip <min = 2.0> (x)", [[2, 2, 3], [4, 5, 6]]),
        (7, "Slice <starts = [1], ends = [9], axes = [1]> (x)", [[2, 3], [5, 6]]),
        (7, "Pad <pads = [0, 1, -1, 0], value = 9.0> (x)", [[9, 1, 2, 3]]),
        (7, "Upsample <scales = [1.0, 1.5]> (x)", [[1, 1, 2, 3], [4, 4, 5, 6]]),
        (9, "TopK <k = 1> (x)", [[3], [6]]),
        (11, "Unsqueeze <axes = [-1, 0]> (x)", [[[[1], [2], [3]], [[4], [5], [6]]]]),
        (11, "Split <split = [2], axis = 0> (x)", [[1, 2, 3], [4, 5, 6]]),
        (12, "ReduceSum <axes = [0], keepdims = 0> (x)", [5, 7, 9]),
        (17, "ReduceMax <axes = [-1]> (x)", [[3], [6]]),
    ],
)
def test_attributes_that_later_became_inputs(opset, node, expected):
    text = f"(float[n,3] x) => (float[] y) {{ y = {node} }}"
    x = np.float32([[1, 2, 3], [4, 5, 6]])
    assert run(model(text, opset), x=x).tolist() == expected
    with pytest.raises(sg.BuildError, match="unknown attribute"):
        imported(model(text, 21))


def test_integer_products_are_exact():
    made = model("(uint8[1,2] a, int8[2,1] b) => (int32[] y) { y = MatMulInteger(a, b) }")
    assert run(made, a=np.uint8([[255, 255]]), b=np.int8([[127], [127]])) == 64770
    made = model("(uint8[1,1,2] a, int8[1,1,2] b) => (int32[] y) { y = ConvInteger(a, b) }")
    assert run(made, a=np.uint8([[[255, 255]]]), b=np.int8([[[127, 127]]])) == 64770


def test_shape_arithmetic_folds_into_symbols():
    made = model(
        """(float[b,n,12] x) => (float[] y, float[] z) {
          shape = Shape(x)  lead = Slice(shape, zero, two)  depth = Gather(shape, two)
          each = Div(depth, three)  split = Concat <axis = 0> (lead, three, each)
          heads = Reshape(x, split)
          wanted = Concat <axis = 0> (lead, less, less)  keeps = Equal(wanted, less)
          target = Where(keeps, one, wanted)  y = Expand(heads, target)
          count = ReduceProd(lead)  flat = Concat <axis = 0> (count, less)  z = Reshape(y, flat)
        }""",
        **{name: [n] for n, name in enumerate(["less", "zero", "one", "two", "three"], -1)},
    )
    graph = imported(made)
    assert (str(graph.type_of("y")), str(graph.type_of("z"))) == ("f32[b,n,3,4]", "f32[b*n,12]")
    compiled = sg.compile(graph)
    for shape in (1, 1, 12), (2, 5, 12):
        np.testing.assert_array_equal(compiled(floats(*shape))[1], floats(*shape).reshape(-1, 12))


def test_a_size_stays_true_where_either_of_two_symbols_may_be_1():
    made = model(
        """(float[?] a, float[?] b) => (int64[] y) {
          sum = Add(a, b)  size = Size(sum)  y = Range(zero, size, one) }""",
        zero=0,
        one=1,
    )
    for a, b in (1, 3), (3, 1), (3, 3), (1, 1):
        assert_as_onnx(made, a=floats(a), b=floats(b))
    assert sg.compile(imported(made))(floats(2), floats(2))[0].tolist() == [0, 1]


def test_so_does_a_branch_on_that_size():
    made = model(
        """(float[?] a, float[?] b) => (float[] y) {
          sum = Add(a, b)  size = Size(sum)  own = Size(a)  same = Equal(size, own)
          y = If(same) <then_branch = t () => (float[] c) { c = Neg(a) },
                        else_branch = e () => (float[] c) { c = Abs(a) }> }"""
    )
    for a, b in (1, 3), (3, 1), (3, 3):
        assert_as_onnx(made, a=floats(a), b=floats(b))


def test_fed_axes():
    made = model(
        """(float[a,b,c] x, int64[2] axes) => (float[] y) {
          s = ReduceSum <keepdims = 0> (x, axes)  y = Unsqueeze(s, axes) }"""
    )
    for axes in itertools.permutations([0, 1, -1], 2):
        assert_as_onnx(made, x=floats(2, 3, 4), axes=np.array(axes))
    for axes in [0, 3], [2, -1], [-4, 0]:
        with pytest.raises(sg.RunError, match="listed twice, or is out of range for rank 3"):
            run(made, x=floats(2, 3, 4), axes=np.array(axes))


SQUEEZE_IF_ONE = """
  size = Shape <end = 1> (x)  is_one = Equal(size, one)
  s = If(is_one) <then_branch = t () => (float[] a) { a = Squeeze(x, zero) },
                  else_branch = e () => (float[] b) { b = Identity(x) }>
"""


def test_a_branch_on_sizes_that_changes_the_rank():
    rest = "e = Exp(s)  y = Add(e, s)  z = ReduceMax <keepdims = 0> (y)"
    made = model(
        f"(float[n,3] x) => (float[] y, float[] z) {{ {SQUEEZE_IF_ONE} {rest} }}", one=[1], zero=[0]
    )
    for rows in 1, 2, 1:
        assert_as_onnx(made, x=floats(rows, 3))
    assert str(imported(made, sizes={"n": 1}).type_of("y")) == "f32[3]"


def test_the_shape_of_either_rank_serves_as_a_shape():
    rest = (
        "sizes = Shape(s)  zeros = ConstantOfShape(sizes)  e = Reshape(x, sizes)  y = Sub(zeros, e)"
    )
    made = model(f"(float[n,3] x) => (float[] y) {{ {SQUEEZE_IF_ONE} {rest} }}", one=[1], zero=[0])
    for rows in 1, 2:
        assert_as_onnx(made, x=floats(rows, 3))


def test_what_is_wrong_on_one_side_fails_only_the_runs_that_take_it():
    text = f"(float[n,3] x) => (float[] y) {{ {SQUEEZE_IF_ONE} y = Transpose <perm = [1, 0]> (s) }}"
    made = model(text, one=[1], zero=[0])
    assert_as_onnx(made, x=floats(2, 3))
    with pytest.raises(sg.RunError, match=r"node 3 \(Transpose\).*axis 1 is out of range"):
        sg.Executor().run(imported(made), {"x": floats(1, 3)})


def test_squeeze_without_axes_goes_by_the_sizes_of_the_run():
    made = model("(float[a,1,b] x) => (float[] y) { y = Squeeze(x) }")
    for a, b in itertools.product([1, 2], repeat=2):
        assert_as_onnx(made, x=floats(a, 1, b))


def test_nested_branches_on_feeds():
    made = model(
        """(bool p, bool q, float[n] x) => (float[] y, float[] z) {
          y, z = If(p) <
            then_branch = t () => (float[] a, float[] b) {
              a = Concat <axis = 0> (x, x)
              b = If(q) <then_branch = u () => (float[] c) { c = Neg(a) },
                         else_branch = v () => (float[] c) <float[1] k = {7}> { c = Abs(k) }> },
            else_branch = e () => (float[] a, float[] b) { a = Abs(x)  b = Exp(a) }> }"""
    )
    for p, q in itertools.product([False, True], repeat=2):
        assert_as_onnx(made, p=np.array(p), q=np.array(q), x=floats(3))
    assert b"branch {" in sg.serialize(imported(made), "text")


def test_a_constant_condition_imports_one_side():
    made = model(
        """(float[2] x) => (float[] y) {
          y = If(c) <then_branch = t () => (float[] a) { a = MatMul(x, c) },
                     else_branch = e () => (float[] b) { b = Neg(x) }> }""",
        c=False,
    )
    assert sg.compile(imported(made))(np.float32([1, 2]))[0].tolist() == [-1, -2]


def test_local_functions():
    functions = """
      <domain: "own", opset_import: ["": 11]>
      Leaky <slope: float = 0.5> (x, top) => (y) {
        a = LeakyRelu <alpha: float = @slope> (x)  b = Clip(a, , top)
        y = ReduceSum <axes = [0], keepdims = 0> (b) }
      <domain: "own", opset_import: ["own": 1]>
      Outer <s> (x) => (y) { y = own.Leaky <slope: float = @s> (x) }"""
    made = model(
        """(float[1,2] x) => (float[] a, float[] b, float[] c) {
          a = own.Leaky(x, top)  b = own.Outer <s = 0.25> (x)  c = own.Outer(x) }""",
        functions=functions,
        top=np.float32(3),
    )
    assert np.stack(run(made, x=np.float32([[-4, 8]]))).tolist() == [[-2, 3], [-1, 8], [-2, 8]]


def test_a_size_can_be_fixed_on_import():
    made = model(
        "(float[steps,b,2] x) => (float[] y) { y = GRU <hidden_size = 3> (x, w, r) }",
        w=floats(1, 9, 2),
        r=floats(1, 9, 3),
    )
    assert str(imported(made).type_of("y")) == "f32[steps,1,b,3]"
    assert str(imported(made, sizes={"steps": 4}).type_of("y")) == "f32[4,1,b,3]"
    with pytest.raises(sg.BuildError, match='no input has the symbol "step"; did you mean "steps"'):
        imported(made, sizes={"step": 4})


def test_values_within_the_model_can_be_fetched():
    made = model("(float[2] x) => (float[] y) { inner = Neg(x)  y = Abs(inner) }")
    assert sg.Executor().run(imported(made), {"x": np.float32([1, 2])}, ["inner"])["inner"][1] == -2


@pytest.mark.parametrize(
    "layer",
    [
        "e# = Sub(n#, one)  y# = Slice(x#, one, e#, zero)",
        "k# = Sub(two, n#)  y# = Slice(x#, k#, end, zero)",
        "h# = Sub(n#, two)  b# = Div(two, two)  e# = Add(b#, h#)  y# = Slice(x#, b#, e#, zero)",
        "m# = Mod(n#, two)  p# = Concat <axis = 0> (zero, m#)  q# = Pad(x#, p#)"
        "  y# = Slice(q#, zero, n#, zero)",
    ],
    ids=["trim", "tail", "crop", "pad and cut"],
)
def test_many_layers_that_slice_at_their_own_sizes(layer):
    layers = [f"n# = Shape(x#) {layer} x{i + 1} = Neg(y#)".replace("#", str(i)) for i in range(12)]
    last = "size = Size(x12)  y = Range(nought, size, unit)"
    text = f"(float[n] x0) => (float[] x12, int64[] y) {{ {' '.join(layers)} {last} }}"
    made = model(text, zero=[0], one=[1], two=[2], end=[2**63 - 1], nought=0, unit=1)
    # The short ones leave nothing at some layer.
    for length in 40, 33, 24, 5, 2, 1, 0:
        assert_as_onnx(made, x0=floats(length))
    compiled = sg.compile(imported(made))
    for length in 40, 33:
        np.testing.assert_array_equal(compiled(floats(length))[0], run(made, x0=floats(length))[0])


def test_a_slice_of_a_size_that_depends_on_values():
    made = model(
        """(float[n] x) => (int64[] y) {
          p = NonZero(x)  count = Shape <start = 1> (p)  e = Sub(count, two)
          y = Slice(p, zero, e, one) }""",
        zero=[0],
        one=[1],
        two=[2],
    )
    for count in range(5):
        assert_as_onnx(made, x=np.float32([0] + [1] * count))


@pytest.mark.parametrize(
    ("old", "given", "new"),
    [(10, 0.7, 7), (10, 0.8, 8), (100, 1.3, 130), (9, 1 / 3, 3), (14, 18, 18)],
)
def test_nearest_samples_fall_where_whole_numbers_put_them(old, given, new):
    inputs, k = (", , k", [given]) if given == new else (", k", np.float32([given]))
    options = 'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'
    node = f"y = Resize <{options}> (x, {inputs})"
    x, expected = np.arange(old, dtype="f4"), (np.arange(new) * old // new).tolist()
    assert run(model(f"(float[n] x) => (float[] y) {{ {node} }}", k=k), x=x).tolist() == expected
    kind = "int64" if given == new else "float"
    fed = model(f"(float[n] x, {kind}[1] k) => (float[] y) {{ {node} }}")
    assert run(fed, x=x, k=np.asarray(k)).tolist() == expected


def test_a_pad_that_cuts_more_than_there_is():
    made = model("(float[n] x, int64[2] p) => (float[] y) { y = Pad(x, p) }")
    assert run(made, x=floats(1), p=np.array([-2, 3])).tolist() == [0, 0]
    with pytest.raises(sg.RunError, match="more is cut from axis 0 than it has"):
        run(made, x=floats(1), p=np.array([-2, 0]))


def test_nodes_out_of_order():
    made = model(
        """(float[2] x, bool c) => (float[] y) {
          y = If(c) <then_branch = t () => (float[] r) { r = Neg(s)  s = Exp(b) },
                     else_branch = e () => (float[] r) { r = Abs(x) }>
          b = Add(a, a)  a = Neg(x) }"""
    )
    assert run(made, x=np.zeros(2, "f4"), c=np.array(True)).tolist() == [-1, -1]
    with pytest.raises(sg.BuildError, match='earlier node has the name "y"'):
        imported(model("(float x) => (float y) { y = Add(x, a)  a = Neg(y) }"))
