// ONNX's ops that cut tensors and join them.
#include <algorithm>

#include "stillgraph/engine/core/internal/dim_algebra.h"
#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

// A list with an entry for each of `count` things.
Value ListFor(const NodeContext& n, std::string_view name, int input, int64_t count) {
  const std::optional<Value> list = n.List(name, input);
  if (!list) Malformed("the ", name, " are required");
  if (SizeOf(*list, 0).size().value_or(count) != count) {
    Fail("the ", name, " must be ", count, " numbers, not ", SizeOf(*list, 0));
  }
  return Reshaped(*list, {count});
}

Results ConvertConcat(const NodeContext& n) {
  return Concat(n.AllInputs(), {.axis = n.Int("axis")});
}

// Reshape would take a count of -1 for "whatever is left".
Value RequireCount(Builder& builder, const Value& x, int64_t axis, const Dim& count) {
  if (count.size() || internal::IsNonNegative(count)) return x;
  return Assert(Number(builder, count) >= 0, x,
                absl::StrCat("more is cut from axis ", axis, " than it has"));
}

Results ConvertSplit(const NodeContext& n) {
  Value x = n.Input(0);
  const int axis = n.Axis(x, 0);
  // Outputs beyond the stated number of parts may be listed, if they have no names.
  const std::optional<Value> listed = n.List("split", 1);
  const bool has_lengths = listed && SizeOf(*listed, 0) != 0;
  const int64_t outputs = std::ssize(n.wanted);
  const int64_t count =
      n.Int("num_outputs", has_lengths ? SizeOf(*listed, 0).size().value_or(outputs) : outputs);
  if (count < 1 || count > outputs ||
      std::count(n.wanted.begin() + count, n.wanted.end(), true) > 0)
    Malformed("it must have an output for each of its ", count, " parts, and no more");
  const Dim size = SizeOf(x, axis);
  Shape lengths(count, (size + count - 1) / count);
  if (has_lengths) {
    lengths = SizesIn(n.builder, ListFor(n, "split", 1, count));
  } else if (n.Has("num_outputs")) {
    lengths.back() = size - lengths.back() * (count - 1);
  } else {
    return Split(x, count, {.axis = axis});
  }
  Dim total = 0;
  for (const Dim& length : lengths) {
    if (length.size().value_or(0) < 0) Fail("a part cannot have the length ", length);
    total = total + length;
  }
  x = RequireEqual(n.builder, total, size, x, "the parts must add up to the axis");
  Results parts;
  for (Dim begin = 0; const Dim& length : lengths) {
    parts.push_back(Part(RequireCount(n.builder, x, axis, length), axis, begin, length));
    begin = begin + length;
  }
  return parts;
}

// -1 where `x` is negative, and otherwise 0. Unlike a comparison, it folds on sizes.
Value SignMask(const Value& x) { return Clip(x, -1, 0); }

std::optional<Dim> KnownBound(const Value& bound) {
  const std::optional<Shape> known = KnownDims(bound);
  return known ? std::optional(known->front()) : std::nullopt;
}

Value SliceAxis(Builder& builder, const Value& x, int64_t axis, const Value& begin,
                const Value& end, const Value& step) {
  const Dim size = SizeOf(x, axis);
  const std::optional<Ints> known_step = KnownInts(step);
  SliceOptions plain{axis, KnownBound(begin), KnownBound(end),
                     known_step ? known_step->front() : 0};
  plain.inside = plain.begin && plain.end && !(plain.begin->size() && plain.end->size());
  if (known_step && plain.begin && plain.end && (plain.step >= 0 || !plain.inside)) {
    // Exporters write "to the end" as the extreme of 32 or 64 bits. Without it the size stays
    // simple.
    for (auto [bound, high] :
         {std::pair(&plain.begin, plain.step < 0), {&plain.end, plain.step > 0}}) {
      const int64_t number = (*bound)->size().value_or(0);
      if (!size.size() && (high ? number >= INT32_MAX : number <= -INT32_MAX)) bound->reset();
    }
    // Unlike in NumPy, a backward slice from before the start begins at the first element.
    if (const int64_t from = plain.begin.value_or(0).size().value_or(0);
        plain.step < 0 && from < -1)
      plain.begin = size - internal::MinOf(-std::max(from, -INT64_MAX), size);
    return Slice(x, plain);
  }
  const Value length = Number(builder, size), down = SignMask(step);
  const auto position = [&](const Value& bound, const Operand& lowest) {
    return Minimum(Maximum(bound - SignMask(bound) * length, lowest), length + down);
  };
  const Value first = position(begin, 0), last = position(end, down);
  if (known_step && known_step->front() > 0) {
    return Slice(
        x, {axis, SizesIn(builder, first)[0], SizesIn(builder, last)[0], known_step->front()});
  }
  const Value divisor = known_step ? step : Assert(step != 0, step, "a step cannot be 0");
  const Dim count = SizesIn(builder, Maximum(-FloorDivide(first - last, divisor), 0))[0];
  return Gather(x, first + Iota(builder, count) * step, {.axis = axis});
}

Results ConvertSlice(const NodeContext& n) {
  Value x = n.Input(0);
  const std::optional<Value> starts = n.List("starts", 1);
  if (!starts) Malformed("the starts are required");
  const int64_t count = FixedSize(*starts, 0, "a list of starts");
  const Value ends = ListFor(n, "ends", 2, count);
  const Value steps = n.Has(4) ? ListFor(n, "steps", 4, count) : ListOf(n.builder, Ints(count, 1));
  const Value axes =
      n.Has("axes") || n.Has(3) ? ListFor(n, "axes", 3, count) : Iota(n.builder, count);
  for (int i = 0; const int64_t axis : n.Axes(axes, Rank(x), /*ordered=*/true)) {
    const auto entry = [&](const Value& list) { return Part(list, 0, i, 1); };
    x = SliceAxis(n.builder, x, axis, entry(*starts), entry(ends), entry(steps));
    ++i;
  }
  return x;
}

// Negative padding crops. As in PyTorch, a reflection may show elements that are cropped, but only
// what is left wraps around.
Value PadOrCut(Builder& builder, Value x, const Ints& axes, const Value& margins,
               PadOptions options) {
  const Value added = Maximum(margins, 0), cut = added - margins;
  const int64_t count = std::ssize(axes);
  // One axis is finished at a time, since a product of unfinished sizes can be too complex.
  for (int64_t i = count - 1; i >= 0; --i) {
    const int64_t axis = axes[i];
    const auto both_sides = [&](const Value& list) {
      return SizesIn(builder, Slice(list, {.begin = i, .step = count}));
    };
    const Shape more = both_sides(added), less = both_sides(cut);
    const auto padded = [&](const Value& whole) {
      options.before = options.after = Shape(Rank(whole));
      options.before[axis] = more[0];
      options.after[axis] = more[1];
      return more == Shape(2) ? whole : Pad(whole, options);
    };
    const auto without_cuts = [&](Value whole) {
      if (less == Shape(2)) return whole;
      const Dim left = SizeOf(whole, axis) - less[0] - less[1];
      whole = RequireCount(builder, whole, axis, left);
      return left.size() ? Part(whole, axis, less[0], left)
                         : Slice(whole, {axis, less[0], less[0] + left, 1, /*inside=*/true});
    };
    x = options.mode == PadMode::kWrap ? padded(without_cuts(x)) : without_cuts(padded(x));
  }
  return x;
}

Results ConvertPad(const NodeContext& n) {
  const Value x = n.Input(0);
  const Ints axes =
      n.Has(3) ? n.Axes(*n.List("axes", 3), Rank(x), /*ordered=*/true) : AxisRange(0, Rank(x));
  const std::string_view mode = n.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  PadOptions options{.mode = mode == "reflect" ? PadMode::kReflect
                             : mode == "edge"  ? PadMode::kEdge
                             : mode == "wrap"  ? PadMode::kWrap
                                               : PadMode::kConstant};
  if (mode == "constant" && n.Has("value"))
    options.value = Filled(n.builder, n.Real("value"), x.dtype());
  if (mode == "constant" && n.Has(2) && Count(n.Input(2).shape()) != 0) options.value = n.Single(2);
  return PadOrCut(n.builder, x, axes, ListFor(n, "pads", 1, 2 * std::ssize(axes)), options);
}

Results ConvertCenterCropPad(const NodeContext& n) {
  const Value x = n.Input(0);
  const Value listed =
      n.Has("axes") ? ListOf(n.builder, n.IntList("axes")) : Iota(n.builder, Rank(x));
  const Ints axes = n.Axes(listed, Rank(x), /*ordered=*/true);
  const Value change = ListFor(n, "sizes", 1, std::ssize(axes)) - Gather(ShapeOf(x), listed);
  const Value before = Divide(change, 2, {.mode = DivideMode::kTrunc});
  return PadOrCut(n.builder, x, axes, Concat({before, change - before}), {});
}

Results ConvertTile(const NodeContext& n) {
  const Value x = n.Input(0);
  return Tile(x, SizesIn(n.builder, ListFor(n, "repeats", 1, Rank(x))));
}

constexpr Converter kConverters[] = {
    {"CenterCropPad", 18, 2, "axes", ConvertCenterCropPad},
    {"Concat", 4, Converter::kAny, "axis", ConvertConcat},
    {"Pad", 2, 1, "mode pads value", ConvertPad},
    {"Pad", 11, 4, "mode", ConvertPad},
    {"Slice", 1, 1, "starts ends axes", ConvertSlice},
    {"Slice", 10, 5, "", ConvertSlice},
    {"Split", 2, 1, "axis split", ConvertSplit},
    {"Split", 13, 2, "axis num_outputs", ConvertSplit},
    {"Tile", 6, 2, "", ConvertTile},
};

}  // namespace

Converters PieceConverters() { return kConverters; }

}  // namespace stillgraph::importer
