// ONNX's Pack and Unpack, which store small codes in a stream of bits. Both regroup digits twice:
// codes are the digits of a group, and bits are the digits of groups and of words.
#include <bit>

#include "stillgraph/ops/onnx/import/node_context.h"

namespace stillgraph::importer {
namespace {

// So many digits in one radix, the least significant first, make one number.
struct Digits {
  // Those of each place, as i64[count].
  Value Weights(Builder& builder) const {
    Ints weights = {1};
    while (std::ssize(weights) < count) weights.push_back(weights.back() * radix);
    return ListOf(builder, weights);
  }
  Dim NumbersFor(const Dim& digits) const { return (digits + count - 1) / count; }

  int64_t radix, count;
};

// The digits on the last axis as numbers. The last number is completed with zeros.
Value Composed(Builder& builder, const Value& x, const Digits& digits) {
  const Dim size = SizeOf(x, -1), numbers = digits.NumbersFor(size);
  const Value rows = Reshaped(PadAxis(x, -1, 0, numbers * digits.count - size),
                              Joined({ShapePart(x, 0, Rank(x) - 1), {numbers, digits.count}}));
  return Sum(rows * digits.Weights(builder), {.axes = {-1}});
}

// The first `count` digits of the numbers on the last axis.
Value Decomposed(Builder& builder, const Value& x, const Digits& digits, const Dim& count) {
  const Value rows = FloorDivide(Trailing(x, 1), digits.Weights(builder)) % digits.radix;
  return Part(
      Reshaped(rows, Joined({ShapePart(x, 0, Rank(x) - 1), {SizeOf(x, -1) * digits.count}})), -1, 0,
      count);
}

struct Format {
  Digits codes_of_group, bits_of_group, bits_of_word;
};

Format FormatOf(const NodeContext& n, DType word) {
  if (word != kU8 && word != kU32) Malformed("the words must be u8 or u32, not ", word);
  if (n.Has("bits") == (n.Has("radix") || n.Has("group_size")))
    Malformed("it takes either bits, or radix and group_size");
  const int64_t bits = n.Int("bits", 1);
  if (bits < 1 || bits > 8) Malformed("bits must be from 1 to 8, not ", bits);
  const Digits codes =
      n.Has("bits") ? Digits{int64_t{1} << bits, 1} : Digits{n.Int("radix"), n.Int("group_size")};
  if (codes.radix < 2 || codes.radix > 256 || codes.count < 1)
    Malformed("radix must be from 2 to 256, and group_size at least 1");
  int64_t groups = 1;
  for (int64_t i = 0; i < codes.count; ++i) {
    if (groups > INT64_MAX / codes.radix) Malformed("radix ^ group_size must be below 2^63");
    groups *= codes.radix;
  }
  const auto width = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(groups - 1)));
  return {codes, {2, width}, {2, word == kU8 ? 8 : 32}};
}

Results ConvertPack(const NodeContext& n) {
  const DType word = n.Type("output_type", kU8);
  const Format format = FormatOf(n, word);
  if (n.Input(0).dtype() != kU8) Fail("the codes must be u8, not ", n.Input(0).dtype());
  const int axis = n.Axis(n.Input(0), -1);
  Value x = Cast(MoveAxis(n.Input(0), axis, -1), kI64);
  x = Assert(x < format.codes_of_group.radix, x, "a code is too large for its bits or radix");
  x = Composed(n.builder, x, format.codes_of_group);
  x = Decomposed(n.builder, x, format.bits_of_group, SizeOf(x, -1) * format.bits_of_group.count);
  return MoveAxis(Cast(Composed(n.builder, x, format.bits_of_word), word), -1, axis);
}

Results ConvertUnpack(const NodeContext& n) {
  const Format format = FormatOf(n, n.Input(0).dtype());
  const int axis = n.Axis(n.Input(0), -1);
  const Dim count = SizesIn(n.builder, n.Single(1))[0];
  const Dim bits = format.codes_of_group.NumbersFor(count) * format.bits_of_group.count;
  Value x = Cast(MoveAxis(n.Input(0), axis, -1), kI64);
  x = RequireEqual(n.builder, SizeOf(x, -1), format.bits_of_word.NumbersFor(bits), x,
                   "the axis must have as many words as the codes take");
  x = Decomposed(n.builder, x, format.bits_of_word, bits);
  x = Composed(n.builder, x, format.bits_of_group);
  return MoveAxis(Cast(Decomposed(n.builder, x, format.codes_of_group, count), kU8), -1, axis);
}

constexpr Converter kConverters[] = {
    {"Pack", 29, 1, "axis bits group_size output_type radix", ConvertPack},
    {"Unpack", 29, 2, "axis bits group_size radix", ConvertUnpack},
};

}  // namespace

Converters PackingConverters() { return kConverters; }

}  // namespace stillgraph::importer
