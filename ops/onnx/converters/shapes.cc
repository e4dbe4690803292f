// ONNX's ops that make tensors from sizes, and that change only a shape.
#include <algorithm>

#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

Value NumbersIn(const NodeContext& n, std::string_view name) {
  if (name == "sparse_value") return n.TensorAttribute(name);
  if (name == "value_int") return Filled(n.builder, n.Int(name), kI64);
  if (name == "value_ints") return ListOf(n.builder, n.IntList(name));
  if (name == "value_float") return Filled(n.builder, n.Real(name), kF32);
  const std::vector<float> numbers = n.RealList(name);
  return n.builder.Constant(Tensor::Of<float>({std::ssize(numbers)}, numbers));
}

Outcomes ConvertConstant(const NodeContext& n, const Outcomes&) {
  if (n.attributes.size() != 1) Malformed("it takes exactly one attribute");
  const std::string_view name = n.attributes.begin()->first;
  if (name == "value") return {n.tensors.ReadAny(n.builder, n.TensorMessage(name))};
  if (!name.starts_with("value_string")) return {{NumbersIn(n, name)}};
  const Value ids = name == "value_string"
                        ? Filled(n.builder, n.tensors.IdsOf({n.Text(name)})[0], kI64)
                        : ListOf(n.builder, n.tensors.IdsOf(n.TextList(name)));
  return {{.value = ids, .text = Outcome::kOwnText}};
}

Results ConvertConstantOfShape(const NodeContext& n) {
  const Value one =
      n.Has("value") ? Reshaped(n.TensorAttribute("value"), {}) : Filled(n.builder, 0, kF32);
  return BroadcastToSizes(one, n.Input(0, 1));
}

Results ConvertShape(const NodeContext& n) {
  const Value sizes = ShapeOf(n.Input(0));
  if (!n.Has("start") && !n.Has("end")) return sizes;
  return Slice(sizes, {.begin = n.Int("start", 0), .end = n.Int("end", kMaxRank)});
}

Results ConvertRange(const NodeContext& n) {
  const Value start = n.Single(0), limit = n.Single(1), delta = n.Single(2);
  const DType dtype = start.dtype();
  if (IsInteger(dtype)) {
    const auto first = KnownDims(start), stop = KnownDims(limit);
    if (const auto step = KnownInts(delta); first && stop && step) {
      return Arange(n.builder, {first->front(), stop->front(), step->front(), dtype});
    }
  }
  const DType exact = IsFloat(dtype) ? kF64 : kI64;
  const Value divisor = Assert(delta != 0, CastTo(delta, exact), "delta cannot be 0");
  const Value fewer = FloorDivide(CastTo(start, exact) - CastTo(limit, exact), divisor);
  const Dim count = SizesIn(n.builder, Maximum(CastTo(-fewer, kI64), 0))[0];
  const DType computed =
      n.Type("stash_type", kF32) == kF64 && IsFloat(dtype) ? kF64 : Wide(start).dtype();
  return CastTo(
      CastTo(start, computed) + Iota(n.builder, count, computed) * CastTo(delta, computed), dtype);
}

// For the last two axes of `x`: how far each element lies to the right of the diagonal.
Value Diagonals(const NodeContext& n, const Value& x) {
  return Iota(n.builder, SizeOf(x, -1)) - Trailing(Iota(n.builder, SizeOf(x, -2)), 1);
}

Results ConvertEyeLike(const NodeContext& n) {
  const Value x = n.Input(0, 2);
  return CastTo(Diagonals(n, x) == n.Int("k", 0), n.Type("dtype", x.dtype()));
}

Results ConvertTrilu(const NodeContext& n) {
  const Value x = n.Input(0), diagonals = Diagonals(n, x);
  const Operand k = n.Has(1) ? Operand(n.Single(1)) : 0;
  return Where(n.Flag("upper", true) ? diagonals >= k : diagonals <= k, x,
               Filled(n.builder, 0, x.dtype()));
}

// The shape with its -1 worked out from the sizes that are not 0, so that an empty batch can be
// reshaped too, as in ONNX Runtime. Symbols cancel before any run gives them the value 0.
Shape Completed(Shape shape, const Value& x) {
  const auto product = [](Shape sizes) {
    sizes.erase(std::remove_if(sizes.begin(), sizes.end(),
                               [](const Dim& size) { return size == 0 || size == -1; }),
                sizes.end());
    return Count(sizes);
  };
  if (std::ranges::count(shape, Dim(-1)) != 1 || (Count(x.shape()) == 0) != (Count(shape) == 0))
    return shape;
  const Dim all = product(x.shape()), others = product(shape);
  if (all / others * others == all) *std::ranges::find(shape, Dim(-1)) = all / others;
  return shape;
}

Results ConvertReshape(const NodeContext& n) {
  const Value x = n.Input(0), sizes = n.Input(1, 1);
  std::optional<Shape> shape = KnownDims(sizes);
  if (n.Flag("allowzero")) return shape ? Reshaped(x, Completed(*shape, x)) : ReshapeTo(x, sizes);
  // A 0 stands for the size that the axis had.
  if (shape) {
    const Dim count = Count(x.shape());
    bool may_differ = false;
    for (int axis = 0; axis < std::ssize(*shape); ++axis) {
      if ((*shape)[axis] == 0) (*shape)[axis] = SizeOf(x, axis);
    }
    for (int axis = 0; axis < std::min<int64_t>(std::ssize(*shape), Rank(x)); ++axis) {
      const Dim& size = (*shape)[axis];
      if (size.size() || size == SizeOf(x, axis)) continue;
      // A factor of the count, such as batch * length, is 0 only if x is empty. It then means 0,
      // which also keeps the sizes of ordinary models simple.
      if (count.size() || (count / size * size != count && !internal::ZeroImplies(size, count)))
        return Reshape(x, *shape, {.zero_keeps = true});
      may_differ = true;
    }
    return Reshaped(x, may_differ ? *shape : Completed(*shape, x));
  }
  FixedSize(sizes, 0, "a shape");
  return ReshapeTo(x, sizes, {.zero_keeps = true});
}

Results ConvertFlatten(const NodeContext& n) {
  const Value x = n.Input(0);
  const int axis = n.Int("axis", 1) == Rank(x) ? Rank(x) : n.Axis(x, 1);
  return Reshaped(x, {Count(ShapePart(x, 0, axis)), Count(ShapeFrom(x, axis))});
}

Results ConvertSqueeze(const NodeContext& n) {
  Value x = n.Input(0);
  Ints axes;
  if (const std::optional<Value> listed = n.List("axes", 1); listed && SizeOf(*listed, 0) != 0) {
    axes = n.Axes(*listed, Rank(x), /*ordered=*/false);
  } else {
    for (int axis = 0; axis < Rank(x); ++axis) {
      const Dim size = SizeOf(x, axis);
      if (size.size() ? size == 1 : n.decide(Number(n.builder, size) == 1)) axes.push_back(axis);
    }
  }
  std::ranges::sort(axes, std::greater());
  for (const int64_t axis : axes) x = Squeeze(x, axis);
  return x;
}

Results ConvertUnsqueeze(const NodeContext& n) {
  const Value x = n.Input(0);
  const std::optional<Value> listed = n.List("axes", 1);
  if (!listed) Malformed("the axes are required");
  const int64_t rank = Rank(x) + FixedSize(*listed, 0, "a list of axes");
  if (rank > kMaxRank) Refuse("a rank above ", kMaxRank);
  Ints axes = n.Axes(*listed, static_cast<int>(rank), /*ordered=*/false);
  std::ranges::sort(axes);
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return Reshaped(x, shape);
}

Results ConvertTranspose(const NodeContext& n) {
  return n.Has("perm") ? Transpose(n.Input(0), n.IntList("perm")) : Transpose(n.Input(0));
}

// Unlike BroadcastTo, it also lets a 1 in the shape give way to `x`.
Results ConvertExpand(const NodeContext& n) {
  const Value x = n.Input(0), sizes = n.Input(1, 1);
  const std::optional<Shape> known = KnownDims(sizes);
  Shape shape = known.value_or(Shape());
  if (shape.size() < Rank(x)) shape.insert(shape.begin(), Rank(x) - shape.size(), 1);
  bool is_plain = known.has_value();
  for (int axis = -Rank(x); axis < 0; ++axis) {
    Dim& size = shape.end()[axis];
    if (size == 1) size = SizeOf(x, axis);
    is_plain = is_plain && (size.size() || size == SizeOf(x, axis) || SizeOf(x, axis) == 1);
  }
  if (is_plain) return shape == x.shape() ? x : BroadcastTo(x, shape);
  return Where(BroadcastToSizes(Filled(n.builder, true, kBool), sizes), x, x);
}

int64_t BlockSize(const NodeContext& n) {
  const int64_t block = n.Int("blocksize");
  if (block < 1) Malformed("blocksize must be at least 1");
  return block;
}

Results ConvertDepthToSpace(const NodeContext& n) {
  const Value x = n.Input(0, 4);
  const Dim block = BlockSize(n), batch = SizeOf(x, 0), height = SizeOf(x, 2), width = SizeOf(x, 3);
  const Dim channels = SizeOf(x, 1) / (block * block);
  const Value moved = n.Choice("mode", {"DCR", "CRD"}) == "DCR"
                          ? Transpose(Reshape(x, {batch, block, block, channels, height, width}),
                                      {0, 3, 4, 1, 5, 2})
                          : Transpose(Reshape(x, {batch, channels, block, block, height, width}),
                                      {0, 1, 4, 2, 5, 3});
  return Reshape(moved, {batch, channels, height * block, width * block});
}

Results ConvertSpaceToDepth(const NodeContext& n) {
  const Value x = n.Input(0, 4);
  const Dim block = BlockSize(n), batch = SizeOf(x, 0), channels = SizeOf(x, 1);
  const Dim height = SizeOf(x, 2) / block, width = SizeOf(x, 3) / block;
  const Value blocks = Reshape(x, {batch, channels, height, block, width, block});
  const bool channels_last = n.Choice("mode", {"DCR", "CRD"}) == "DCR";
  return Reshape(Transpose(blocks, channels_last ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4}),
                 {batch, channels * block * block, height, width});
}

constexpr Converter kConverters[] = {
    {"Constant", 1, 0,
     "value sparse_value value_int value_ints value_float value_floats value_string value_strings",
     nullptr, ConvertConstant},
    {"ConstantOfShape", 9, 1, "value", ConvertConstantOfShape},
    {"DepthToSpace", 1, 1, "blocksize mode", ConvertDepthToSpace},
    {"Expand", 8, 2, "", ConvertExpand},
    {"EyeLike", 9, 1, "dtype k", ConvertEyeLike},
    {"Flatten", 1, 1, "axis", ConvertFlatten},
    {"Range", 11, 3, "stash_type", ConvertRange},
    {"Reshape", 5, 2, "allowzero", ConvertReshape},
    {"Shape", 1, 1, "start end", ConvertShape},
    {"Size", 1, 1, "", [](const NodeContext& n) -> Results { return Prod(ShapeOf(n.Input(0))); }},
    {"SpaceToDepth", 1, 1, "blocksize", ConvertSpaceToDepth},
    {"SpaceToDepth", 28, 1, "blocksize mode", ConvertSpaceToDepth},
    {"Squeeze", 1, 1, "axes", ConvertSqueeze},
    {"Squeeze", 13, 2, "", ConvertSqueeze},
    {"Transpose", 1, 1, "perm", ConvertTranspose},
    {"Trilu", 14, 2, "upper", ConvertTrilu},
    {"Unsqueeze", 1, 1, "axes", ConvertUnsqueeze},
    {"Unsqueeze", 13, 2, "", ConvertUnsqueeze},
};

}  // namespace

Converters ShapeConverters() { return kConverters; }

}  // namespace stillgraph::importer
