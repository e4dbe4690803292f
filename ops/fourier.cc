// A mixed-radix FFT whose butterflies are matrix products, so that every back end runs it with its
// MatMul. Signals are f64 [rows, parts, length], with a real part and perhaps an imaginary one.
#include "stillgraph/ops/fourier.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/axis_rules.h"
#include "stillgraph/ops/internal/matmul_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

// A stage costs a pass over memory, and as many multiplications for each term as its radix. The two
// are about even at this radix.
constexpr int64_t kUsualRadix = 32;
// A larger prime factor costs more than Bluestein's three transforms do.
constexpr int64_t kMaxRadix = 256;
// The square of a position must fit i64.
constexpr int64_t kMaxLength = int64_t{1} << 31;

struct Complex {
  Expr real, imaginary;
};

Expr Negated(Expr x) { return Map(MapFn::kNegate, {x}); }

// exp(2 pi i * steps / period). Whole turns come off in integers, where that is exact.
Complex Roots(Expr steps, const Dim& period) {
  const Expr whole = NumberLike(steps, period);
  const Expr part = (steps - steps / whole * whole).Cast(DType::kF64);
  const Expr angles = part * (part.Like(2 * std::numbers::pi) / whole.Cast(DType::kF64));
  return {Map(MapFn::kCos, {angles}), Map(MapFn::kSin, {angles})};
}

// The root of `sign` * row * column steps, as [rows, 1, columns].
Complex RootTable(Emitter& emitter, const Dim& rows, const Dim& columns, const Dim& period,
                  int sign) {
  const Expr row = emitter.Iota(rows).Reshape({rows, 1, 1});
  return Roots(row * row.Like(sign) * emitter.Iota(columns), period);
}

// For signals whose last axis but one has their parts.
Complex PartsOf(Expr x) { return {x.Slice(x.rank() - 2, 0, 1), x.Slice(x.rank() - 2, 1, 1)}; }

Expr Times(Expr x, const Complex& factor) {
  const auto [c, d] = factor;
  const int axis = x.rank() - 2;
  if (x.shape()[axis] == 1) return Concat({x * c, x * d}, axis);
  const auto [a, b] = PartsOf(x);
  return Concat({a * c - b * d, a * d + b * c}, axis);
}

// Cuts or fills up the signals.
Expr WithLength(Expr x, const Dim& length) {
  const Dim kept = MinOf(length, x.shape()[2]);
  x = x.Slice(2, 0, kept);
  if (kept == length) return x;
  return Concat({x, x.Like(0).BroadcastTo({x.shape()[0], x.shape()[1], length - kept})}, 2);
}

// Cooley and Tukey's transform of a length that is the product of `radices`. Each stage turns a
// signal into `radix` shorter ones, whose terms are every radix-th of its own.
Expr InStages(Expr x, const Shape& radices, int sign) {
  const Dim rows = x.shape()[0];
  Dim signals = rows;
  for (size_t stage = 0; stage < radices.size(); ++stage) {
    const Dim& radix = radices[stage];
    const Dim rest = ElementCount(absl::MakeConstSpan(radices).subspan(stage + 1));
    const Dim depth = x.shape()[1] * radix;
    const auto [cos, sin] = RootTable(*x.emitter, radix, radix, radix, sign);
    const Expr butterfly =
        (x.shape()[1] == 1 ? Concat({cos, sin}, 1) : Concat({cos, Negated(sin), sin, cos}, 1))
            .Reshape({radix * 2, depth});
    if (stage + 1 == radices.size()) {
      x = EmitMatMul(x.Reshape({signals, depth}), butterfly.MoveAxis(0, 1));
    } else {
      x = EmitMatMul(butterfly, x.Reshape({signals, depth, rest}));
      x = Times(x.Reshape({signals, radix, 2, rest}),
                RootTable(*x.emitter, radix, rest, radix * rest, sign));
      signals = signals * radix;
      x = x.Reshape({signals, 2, rest});
    }
  }
  // The digits of each term's position have come out in reverse.
  Shape digits = {rows};
  digits.insert(digits.end(), radices.begin(), radices.end());
  digits.push_back(2);
  x = x.Reshape(digits);
  for (int axis = 1; axis < x.rank() - 1; ++axis) x = x.MoveAxis(x.rank() - 1, axis);
  return x.Reshape({rows, 2, ElementCount(radices)});
}

// Radices of about one size whose product is `length`. Nothing if a prime factor is too large.
std::optional<Shape> RadicesOf(int64_t length) {
  Sizes radices(1, 1), primes;
  for (int64_t reach = kUsualRadix; reach < length; reach *= kUsualRadix) radices.push_back(1);
  for (int64_t prime = 2; prime <= kMaxRadix; ++prime) {
    for (; length % prime == 0; length /= prime) primes.push_back(prime);
  }
  if (length > 1) return std::nullopt;
  radices.resize(std::clamp<size_t>(primes.size(), 1, radices.size()));
  for (auto prime = primes.rbegin(); prime != primes.rend(); ++prime)
    *std::ranges::min_element(radices) *= *prime;
  std::ranges::sort(radices);
  return Shape(radices.begin(), radices.end());
}

// Four radices of about one size whose product is at least `length`. A Dim has no roots, but the
// fourth root is concave, and so close to the least of a few of its tangents.
Shape RadicesAbove(const Dim& length) {
  Dim radix = INT64_MAX;
  for (const int64_t root : {3, 8, 24, 64, 192})
    radix = MinOf(radix, (length / (root * root * root) + 3 * root) / 4);
  const Dim cube = radix * radix * radix;
  return {(length - 1) / cube + 1, radix, radix, radix};
}

// Bluestein's transform of any length. Since 2jk = j^2 + k^2 - (k - j)^2, it is a convolution with
// a chirp, which transforms of a longer and more convenient length compute.
Expr ByConvolution(Expr x, const Dim& length, int sign) {
  const Shape radices = RadicesAbove(length * 2);
  const Dim longer = ElementCount(radices);
  const auto chirp = [&](Expr positions, int turn) {
    return Roots(positions * positions * positions.Like(turn), length * 2);
  };
  const Complex factors = chirp(x.emitter->Iota(length), sign);
  x = Times(x, factors);
  x = Concat({x, x.Like(0).BroadcastTo({x.shape()[0], 2, longer - length})}, 2);

  const Expr positions = x.emitter->Iota(longer).Reshape({1, 1, longer});
  const auto [cos, sin] =
      chirp(Map(MapFn::kMinimum, {positions, NumberLike(positions, longer) - positions}), -sign);
  const Expr filter = InStages(Concat({cos, sin}, 1), radices, -1) / NumberLike(x, longer);
  x = InStages(Times(InStages(x, radices, -1), PartsOf(filter)), radices, 1);
  return Times(x.Slice(2, 0, length), factors);
}

Expr Transformed(Expr x, const Dim& length, int sign) {
  x = WithLength(x, length);
  const std::optional<Shape> radices = length.size() ? RadicesOf(*length.size()) : std::nullopt;
  return radices ? InStages(x, *radices, sign) : ByConvolution(x, length, sign);
}

// For each term, whether it is its own mirror image: the first, and the middle one of an even
// length.
Expr IsOwnMirror(Expr terms, const Dim& length) {
  const Expr positions = terms.emitter->Iota(terms.shape()[2]);
  return (positions == positions.Like(0)) |
         (positions + positions == NumberLike(positions, length));
}

absl::StatusOr<Outputs> LowerFft(Lowering& op) {
  SG_RETURN_IF_ERROR(RequireFloat(op, 0));
  const Expr given = op.input(0);
  if (given.rank() < 2 || (given.shape().back() != 1 && given.shape().back() != 2)) {
    return Invalid("x must have a further, last axis of size 1, or of size 2 if it is complex");
  }
  SG_ASSIGN_OR_RETURN(const int axis, AxisAttr(op, given.rank(), -2));
  if (axis == given.rank() - 1)
    return Invalid("axis cannot be the last, which has the real and imaginary parts");
  const bool inverse = op.flag("inverse"), one_sided = op.flag("one_sided");
  const bool gives_real = inverse && one_sided, is_real = given.shape().back() == 1;
  const Dim size = given.shape()[axis];
  const Dim length = op.size("length").value_or(gives_real ? (size - 1) * 2 : size);
  constexpr char kRule[] = "the length must be from 1 to 2^31";
  SG_RETURN_IF_ERROR(op.Require(1, Guard::kAtMost, length, kRule));
  SG_RETURN_IF_ERROR(op.Require(length, Guard::kAtMost, kMaxLength, kRule));

  Expr x = given.MoveAxis(axis, given.rank() - 1).Cast(DType::kF64);
  Shape shape(x.shape().begin(), x.shape().end() - 2);
  x = x.Reshape({ElementCount(shape), given.shape().back(), size});
  if (gives_real) {
    // Any other term also stands for its mirror image, which adds as much to the real parts.
    x = x.Slice(2, 0, MinOf(size, length / 2 + 1));
    x = Select(IsOwnMirror(x, length), x, x + x);
  }
  x = Transformed(x, length, inverse ? 1 : -1);
  if (inverse) x = x / NumberLike(x, length);
  if (gives_real) {
    x = PartsOf(x).real;
  } else {
    if (one_sided) x = x.Slice(2, 0, length / 2 + 1);
    // Such a term of a real signal is real. Rounding noise would flip its phase between pi and -pi.
    const auto [real, imaginary] = PartsOf(x);
    if (is_real) x = Concat({real, Select(IsOwnMirror(x, length), x.Like(0), imaginary)}, 1);
  }
  shape.insert(shape.end(), x.shape().begin() + 1, x.shape().end());
  return x.Cast(given.dtype()).Reshape(shape).MoveAxis(given.rank() - 1, axis);
}

constexpr OpDef kFft{"Fft",
                     {"x"},
                     {"result"},
                     {{"length", AttrKind::kSize},
                      kAxisAttr,
                      {"inverse", AttrKind::kBool},
                      {"one_sided", AttrKind::kBool}},
                     LowerFft,
                     "The [discrete Fourier transform](op-rules.md#fft) along `axis` (-2), of any "
                     "length"};

constexpr const OpDef* kOps[] = {&kFft};

}  // namespace

OpRegistry FourierOps() { return kOps; }

}  // namespace internal

Value Fft(const Operand& x, const FftOptions& options) {
  std::vector<internal::Attr> attrs = {{"axis", options.axis}};
  if (options.length) attrs.push_back(internal::SizeAttr("length", *options.length));
  return Apply(internal::kFft, {&x},
               internal::Flags({{"inverse", options.inverse}, {"one_sided", options.one_sided}},
                               std::move(attrs)))[0];
}

}  // namespace stillgraph
