// The generator is Threefry-2x32 with 20 rounds, of Salmon, Moraes, Dror and Shaw, "Parallel random
// numbers: as easy as 1, 2, 3". It only adds, rotates and xors, which every back end does exactly.
#include "stillgraph/ops/random.h"

#include <array>
#include <cmath>
#include <numbers>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/engine/graph/internal/lowering.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

// Two u32, of which the first is the high half of a 64-bit number.
using Words = std::array<Expr, 2>;

Expr Left(Expr x, int bits) { return Map(MapFn::kShiftLeft, {x, x.Like(bits)}); }
Expr Right(Expr x, int bits) { return Map(MapFn::kShiftRight, {x, x.Like(bits)}); }

Words WordsOf(Expr number) {
  number = number.Cast(DType::kU64);
  return {Right(number, 32).Cast(DType::kU32), number.Cast(DType::kU32)};
}

Words Threefry(const Words& key, const Words& counter) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const Expr keys[] = {key[0], key[1], key[0] ^ key[1] ^ key[0].Like(0x1BD11BDA)};
  Expr x = counter[0] + keys[0], y = counter[1] + keys[1];
  for (int round = 1; round <= 20; ++round) {
    const int bits = kRotations[(round - 1) % 8];
    x = x + y;
    y = (Left(y, bits) | Right(y, 32 - bits)) ^ x;
    if (round % 4 != 0) continue;
    const int turn = round / 4;
    x = x + keys[turn % 3];
    y = y + (keys[(turn + 1) % 3] + y.Like(turn));
  }
  return {x, y};
}

// As many of the first bits as the dtype holds exactly, so that nothing rounds up to 1.
Expr Uniform(const Words& words, DType dtype) {
  const int digits = dtype == DType::kF64   ? 53
                     : dtype == DType::kF32 ? 24
                     : dtype == DType::kF16 ? 11
                                            : 8;
  const Expr whole =
      dtype == DType::kF64
          ? (Left(words[0].Cast(DType::kI64), 21) | Right(words[1], 11).Cast(DType::kI64))
                .Cast(dtype)
          : Right(words[0], 32 - digits).Cast(DType::kI32).Cast(DType::kF32);
  return whole * whole.Like(std::ldexp(1.0, -digits));
}

// Box and Muller's method. In f64, the devices' own Log and Cos all but never show in an f32.
Expr Normal(const Words& words, DType /*dtype*/) {
  const auto fraction = [](Expr word) {
    const Expr whole = word.Cast(DType::kF64);
    return (whole + whole.Like(0.5)) * whole.Like(0x1p-32);
  };
  const Expr logarithm = Map(MapFn::kLog, {fraction(words[0])});
  const Expr angle = fraction(words[1]) * logarithm.Like(2 * std::numbers::pi);
  return Map(MapFn::kSqrt, {logarithm * logarithm.Like(-2)}) * Map(MapFn::kCos, {angle});
}

template <Expr (*kDistribution)(const Words&, DType)>
absl::StatusOr<Outputs> LowerRandom(Lowering& op) {
  const TensorType type{op.attr<DType>("dtype").value_or(DType::kF32), *op.sizes("shape")};
  SG_RETURN_IF_ERROR(CheckType(type));
  if (!IsFloat(type.dtype)) return Invalid("dtype must be a float");
  if (op.has_input(0) && (!IsInteger(op.input(0).dtype()) || op.input(0).rank() != 0))
    return Invalid("seed must be one integer, of rank 0");
  Words key = WordsOf(op.has_input(0) ? op.input(0) : op.NewSeed());
  // Each iteration of a loop draws values of its own.
  for (const Expr& iteration : op.Iterations()) key = Threefry(key, WordsOf(iteration));
  const Words words = Threefry(key, WordsOf(op.Iota(ElementCount(type.shape))));
  return kDistribution(words, type.dtype).Cast(type.dtype).Reshape(type.shape);
}

constexpr OpDef RandomOp(std::string_view name, decltype(OpDef::lower) lower,
                         std::string_view doc) {
  return {
      name,  {"seed"}, {"result"}, {{"shape", AttrKind::kDims, true}, {"dtype", AttrKind::kDType}},
      lower, doc,      1};
}

constexpr OpDef kRandomUniform =
    RandomOp("RandomUniform", LowerRandom<Uniform>, "From 0 up to but not including 1");
constexpr OpDef kRandomNormal =
    RandomOp("RandomNormal", LowerRandom<Normal>, "With a mean of 0 and a deviation of 1");

constexpr const OpDef* kOps[] = {&kRandomUniform, &kRandomNormal};

Value Draw(const OpDef& op, Builder& builder, const Shape& shape, const RandomOptions& options,
           const std::source_location& where) {
  return ApplyIn(builder, where, op, {SizesAttr("shape", shape), {"dtype", options.dtype}},
                 {&options.seed});
}

}  // namespace

OpRegistry RandomOps() { return kOps; }

}  // namespace internal

Value RandomUniform(Builder& builder, const Shape& shape, const RandomOptions& options,
                    std::source_location where) {
  return internal::Draw(internal::kRandomUniform, builder, shape, options, where);
}

Value RandomNormal(Builder& builder, const Shape& shape, const RandomOptions& options,
                   std::source_location where) {
  return internal::Draw(internal::kRandomNormal, builder, shape, options, where);
}

}  // namespace stillgraph
