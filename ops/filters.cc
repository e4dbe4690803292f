#include "stillgraph/ops/filters.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/ops/internal/image_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/pool_rules.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

using enum DType;
using Weights = std::vector<double>;

// Adds up products in the order in which they come, in the dtype of the weights.
class WeightedSum {
 public:
  void Add(Expr pixels, Expr weight) {
    const Expr term = pixels.Cast(weight.dtype()) * weight;
    sum_ = sum_ ? *sum_ + term : term;
  }
  Expr sum() const { return *sum_; }

 private:
  std::optional<Expr> sum_;
};

// The elements that tap `i` of `taps` meets, as the window slides along an axis.
Expr Tap(Expr x, int axis, int64_t i, int64_t taps) {
  return x.Slice(axis, i, x.shape()[axis] - (taps - 1));
}

Expr Correlate(Expr x, int axis, const Weights& weights, DType dtype) {
  WeightedSum total;
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    if (weights[i] == 0) continue;
    total.Add(Tap(x, axis, i, std::ssize(weights)), x.emitter->Constant(weights[i], dtype));
  }
  return total.sum();
}

double Gain(const Weights& weights) {
  return std::transform_reduce(weights.begin(), weights.end(), 0.0, std::plus(),
                               [](double weight) { return std::abs(weight); });
}

double HighestPixel(DType dtype) { return dtype == kU8 ? UINT8_MAX : UINT16_MAX; }

DType UnsignedFor(double highest) {
  return highest <= UINT16_MAX ? kU16 : highest <= UINT32_MAX ? kU32 : kU64;
}

// Divides by 2^bits, and rounds halves up.
Expr WithoutFraction(Expr x, int bits) {
  if (bits == 0) return x;
  return Map(MapFn::kShiftRight, {x + x.Like(int64_t{1} << (bits - 1)), x.Like(bits)});
}

absl::StatusOr<DType> ResultDType(Lowering& op, DType usual) {
  const DType dtype = op.attr<DType>("dtype").value_or(usual);
  if (dtype == kBool) return Invalid("dtype cannot be bool; compare the result with a threshold");
  return dtype;
}

absl::StatusOr<Outputs> LowerGrey(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Expr image, ImageOf(op));
  if (image.rank() == 2) return image;
  const int axis = image.rank() - 1;
  Shape shape = image.shape();
  image.rank() == 3 ? shape.pop_back() : void(shape.back() = 1);
  if (image.shape()[axis].size() <= 2 && image.shape()[axis].size())
    return image.At(axis, 0).Reshape(shape);
  SG_RETURN_IF_ERROR(op.Require(3, Guard::kAtMost, image.shape()[axis],
                                "a number of channels that is a symbol must be 3 or 4"));
  // The weights of ITU-R BT.601. For integers OpenCV rounds them to 15 bits, so that they sum to 1.
  constexpr int kBits = 15;
  constexpr double kReal[] = {0.299, 0.587, 0.114}, kFixed[] = {9798, 19235, 3735};
  const bool is_fixed = IsUnsigned(image.dtype());
  WeightedSum total;
  for (int colour = 0; colour < 3; ++colour) {
    total.Add(image.At(axis, op.flag("bgr") ? 2 - colour : colour),
              is_fixed ? op.Constant(kFixed[colour], kU32) : op.Constant(kReal[colour], kF32));
  }
  return (is_fixed ? WithoutFraction(total.sum(), kBits).Cast(image.dtype())
                   : AsPixels(total.sum(), image.dtype()))
      .Reshape(shape);
}

// Where a kernel has rank 1, a matrix of one row or column will do, as OpenCV gives them.
absl::StatusOr<Expr> KernelOf(Lowering& op, int input, int rank) {
  const Expr kernel = op.input(input);
  SG_RETURN_IF_ERROR(RequireNumeric(kernel.dtype()));
  if (rank == 1 && kernel.rank() == 2 && std::ranges::count(kernel.shape(), 1) > 0)
    return kernel.Reshape({kernel.shape()[0] * kernel.shape()[1]});
  if (kernel.rank() != rank) return Invalid(op.input_name(input), " must have rank ", rank);
  return kernel;
}

// For an image that has its border.
Expr Correlate(Expr x, Expr kernel) {
  const int64_t height = *kernel.shape()[0].size(), width = *kernel.shape()[1].size();
  const int axis = HeightAxis(x);
  // Up to here shifted slices are as fast as a convolution, and they can join a chain of filters.
  constexpr int64_t kMaxSlices = 121;
  if (height * width > kMaxSlices) {
    const Expr planes = AsBatch(x).Cast(kF32).MoveAxis(3, 1);
    const Dim images = planes.shape()[0], channels = planes.shape()[1];
    const Expr sums =
        EmitConv(planes.Reshape({images * channels, 1, HeightOf(x), WidthOf(x)}),
                 kernel.Cast(kF32).Reshape({1, 1, height, width}), {{height}, {width}});
    const Dim rows = sums.shape()[2], columns = sums.shape()[3];
    return sums.Reshape({images, channels, rows, columns})
        .MoveAxis(1, 3)
        .Reshape(Resized(x, rows, columns));
  }
  // A view of a constant is folded, and so is the cast of one number.
  if (!kernel.is_known()) kernel = kernel.Cast(kF32);
  WeightedSum total;
  for (int64_t i = 0; i < height; ++i) {
    for (int64_t j = 0; j < width; ++j)
      total.Add(Tap(Tap(x, axis, i, height), axis + 1, j, width),
                kernel.At(0, i).At(0, j).Cast(kF32));
  }
  return total.sum();
}

absl::StatusOr<Outputs> LowerFilter2D(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Expr image, ImageOf(op));
  SG_ASSIGN_OR_RETURN(const Expr kernel, KernelOf(op, 1, 2));
  SG_ASSIGN_OR_RETURN(const Window window, WindowOf(op, kernel.shape()));
  SG_ASSIGN_OR_RETURN(const Border border, BorderOf(op));
  SG_ASSIGN_OR_RETURN(const DType dtype, ResultDType(op, image.dtype()));
  return AsPixels(Correlate(WithBorder(image, border, window), kernel), dtype);
}

absl::StatusOr<Outputs> LowerSeparableFilter(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Expr image, ImageOf(op));
  SG_ASSIGN_OR_RETURN(const Expr across, KernelOf(op, 1, 1));
  SG_ASSIGN_OR_RETURN(const Expr down, KernelOf(op, 2, 1));
  SG_ASSIGN_OR_RETURN(const Window window, WindowOf(op, {down.shape()[0], across.shape()[0]}));
  SG_ASSIGN_OR_RETURN(const Border border, BorderOf(op));
  SG_ASSIGN_OR_RETURN(const DType dtype, ResultDType(op, image.dtype()));
  const Expr columns =
      Correlate(WithBorder(image, border, window), down.Reshape({window.size[0], 1}));
  return AsPixels(Correlate(columns, across.Reshape({1, window.size[1]})), dtype);
}

// OpenCV's weights. Without a deviation it has a table for the small sizes, and a rule for the
// rest.
Weights GaussianWeights(int64_t size, double sigma) {
  const Weights tabled[] = {{1},
                            {1, 2, 1},
                            {1, 4, 6, 4, 1},
                            {2, 7, 14, 18, 14, 7, 2},
                            {4, 13, 30, 51, 60, 51, 30, 13, 4}};
  Weights weights;
  if (sigma == 0 && size / 2 < std::ssize(tabled)) weights = tabled[size / 2];
  if (sigma == 0) sigma = 0.15 * static_cast<double>(size) + 0.35;
  while (std::ssize(weights) < size) {
    const int64_t offset = std::ssize(weights) - size / 2;
    const double distance = static_cast<double>(offset) / sigma;
    weights.push_back(std::exp(-0.5 * distance * distance));
  }
  const double sum = Gain(weights);
  for (double& weight : weights) weight /= sum;
  return weights;
}

// Makes symmetric weights whole numbers that sum to 2^bits, as OpenCV does: from the ends inwards,
// each takes over the rounding error of the one before. Then cancels the factors of two that they
// share, since narrower sums are faster, and returns the bits that are left.
int ToFixedPoint(Weights& weights, int bits) {
  const double one = std::ldexp(1, bits);
  double error = 0, middle = one;
  auto common = static_cast<uint64_t>(one);
  for (size_t i = 0; i < weights.size() / 2; ++i) {
    const double exact = weights[i] * one + error;
    weights[i] = weights.rbegin()[i] = std::nearbyint(exact);
    error = exact - weights[i];
    middle -= 2 * weights[i];
    common |= static_cast<uint64_t>(weights[i]);
  }
  weights[weights.size() / 2] = middle;
  const int shared = std::countr_zero(common | static_cast<uint64_t>(middle));
  for (double& weight : weights) weight = std::ldexp(weight, -shared);
  return bits - shared;
}

absl::StatusOr<Outputs> LowerGaussianBlur(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Expr image, ImageOf(op));
  SG_ASSIGN_OR_RETURN(Shape size, SidesOf(op, "size"));
  Weights sigma = op.attr<Weights>("sigma").value_or(Weights());
  if (std::ranges::count(size, 0) > 0)
    return Invalid("leave size out, to have it follow from sigma");
  if (size.empty() && sigma.empty()) return Invalid("give a size, a sigma or both");
  const auto is_valid = [](double each) { return each >= 0 && each < 1e6; };
  if (sigma.size() > 2 || !std::ranges::all_of(sigma, is_valid))
    return Invalid("sigma must have one entry or two, each from 0 to a million");
  sigma.resize(2, sigma.empty() ? 0 : sigma[0]);
  const int reach = image.dtype() == kU8 ? 3 : 4;  // In deviations.
  while (size.size() < 2) {
    size.push_back(std::llrint(sigma[size.size()] * reach * 2 + 1) | 1);
    if (size.back().size() > kMaxWindowSide)
      return Invalid("sigma needs a window of ", size.back(), "; the limit is ", kMaxWindowSide);
  }
  SG_ASSIGN_OR_RETURN(const Window window, WindowOf(op, size));
  if (window.size[0] % 2 == 0 || window.size[1] % 2 == 0) return Invalid("size must be odd");
  SG_ASSIGN_OR_RETURN(const Border border, BorderOf(op));

  const bool is_fixed = IsUnsigned(image.dtype());
  Expr x = WithBorder(image, border, window);
  int bits = 0;
  for (const int side : {0, 1}) {
    Weights weights = GaussianWeights(window.size[side], sigma[side]);
    if (is_fixed) bits += ToFixedPoint(weights, 8 * ByteSize(image.dtype()));
    const double highest = std::ldexp(HighestPixel(image.dtype()) + 1, bits) - 1;
    x = Correlate(x, HeightAxis(image) + side, weights, is_fixed ? UnsignedFor(highest) : kF32);
  }
  return is_fixed ? WithoutFraction(x, bits).Cast(image.dtype()) : AsPixels(x, image.dtype());
}

absl::StatusOr<Outputs> LowerBoxBlur(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Expr image, ImageOf(op));
  SG_ASSIGN_OR_RETURN(const Shape size, SidesOf(op, "size"));
  SG_ASSIGN_OR_RETURN(const Window window, WindowOf(op, size));
  SG_ASSIGN_OR_RETURN(const Border border, BorderOf(op));
  SG_ASSIGN_OR_RETURN(const DType dtype, ResultDType(op, image.dtype()));
  const int64_t area = window.size[0] * window.size[1];
  const double highest = (HighestPixel(image.dtype()) + 0.5) * static_cast<double>(area);
  Expr sums = WithBorder(image, border, window)
                  .Cast(IsUnsigned(image.dtype()) ? UnsignedFor(highest) : kF32);
  for (const int side : {0, 1}) {
    const int axis = HeightAxis(image) + side;
    PooledAxis along{{window.size[side]}, axis, image.shape()[axis]};
    along.fuses = true;
    sums = PoolAxis(sums, along, MapFn::kAdd);
  }
  if (!IsFloat(sums.dtype()) && dtype == image.dtype())
    return ((sums + sums.Like(area / 2)) / sums.Like(area)).Cast(dtype);
  sums = sums.Cast(dtype == kF64 ? kF64 : kF32);
  return AsPixels(sums / sums.Like(area), dtype);
}

// A row of Pascal's triangle, in which `order` of the additions are subtractions.
Weights DerivativeWeights(int64_t size, int64_t order) {
  Weights weights = {1};
  for (int64_t step = 1; step < size; ++step) {
    weights.push_back(0);
    for (int64_t i = step; i >= 0; --i)
      weights[i] = (i > 0 ? weights[i - 1] : 0) + (step <= order ? -weights[i] : weights[i]);
  }
  return weights;
}

absl::StatusOr<Outputs> LowerSobel(Lowering& op) {
  constexpr int64_t kMaxSize = 31;
  SG_ASSIGN_OR_RETURN(const Expr image, ImageOf(op));
  const int64_t size = op.attr<int64_t>("size").value_or(SobelOptions().size);
  if (size < 1 || size > kMaxSize || size % 2 == 0)
    return Invalid("size must be odd, and from 1 to ", kMaxSize);
  std::vector<Weights> weights;
  for (const char* name : {"dy", "dx"}) {
    const int64_t order = op.attr<int64_t>(name).value_or(0);
    const int64_t taps = size == 1 && order > 0 ? 3 : size;
    if (order < 0 || order >= taps) return Invalid(name, " must be from 0 to ", taps - 1);
    weights.push_back(DerivativeWeights(taps, order));
  }
  if (op.attr<int64_t>("dx").value_or(0) + op.attr<int64_t>("dy").value_or(0) == 0)
    return Invalid("dx or dy must be at least 1");
  SG_ASSIGN_OR_RETURN(const Window window, WindowOf(op, {weights[0].size(), weights[1].size()}));
  SG_ASSIGN_OR_RETURN(const Border border, BorderOf(op));
  // The weights sum to 0, so no result is beyond half their gain times the range of the pixels.
  const double highest = HighestPixel(image.dtype()) * Gain(weights[0]) * Gain(weights[1]) / 2;
  const DType exact = IsFloat(image.dtype()) || highest > INT32_MAX ? kF32
                      : highest > INT16_MAX                         ? kI32
                                                                    : kI16;
  SG_ASSIGN_OR_RETURN(const DType dtype, ResultDType(op, exact == kI16 ? kI16 : kF32));
  Expr x = WithBorder(image, border, window);
  for (const int side : {0, 1}) x = Correlate(x, HeightAxis(image) + side, weights[side], exact);
  return AsPixels(x, dtype);
}

constexpr AttrDef kBorder = BorderAttr(PadMode::kReflect), kAnchor{"anchor", AttrKind::kInts},
                  kDType{"dtype", AttrKind::kDType};

constexpr OpDef kGrey{"Grey",
                      {"image"},
                      {"grey"},
                      {{"bgr", AttrKind::kBool}},
                      LowerGrey,
                      "0.299 R + 0.587 G + 0.114 B, as [H,W] or [N,H,W,1]. Alpha is ignored, and "
                      "grey stays as it is"};
constexpr OpDef kFilter2D{
    "Filter2D",
    {"image", "kernel", "value"},
    {"result"},
    {kAnchor, kBorder, kDType},
    LowerFilter2D,
    "The correlation of each channel with a kernel [height,width] of a fixed shape, in f32",
    1};
constexpr OpDef kSeparableFilter{"SeparableFilter",
                                 {"image", "horizontal", "vertical", "value"},
                                 {"result"},
                                 {kAnchor, kBorder, kDType},
                                 LowerSeparableFilter,
                                 "`Filter2D` by the outer product of two kernels of rank 1",
                                 1};
constexpr OpDef kGaussianBlur{
    "GaussianBlur",
    {"image", "value"},
    {"result"},
    {{"size", AttrKind::kInts}, {"sigma", AttrKind::kFloats}, kBorder},
    LowerGaussianBlur,
    "By an odd `size`, a deviation `sigma`, or both. Each follows from the other",
    1};
constexpr OpDef kBoxBlur{"BoxBlur",
                         {"image", "value"},
                         {"result"},
                         {{"size", AttrKind::kInts, true}, kAnchor, kBorder, kDType},
                         LowerBoxBlur,
                         "The mean of each window of `size`",
                         1};
constexpr OpDef kSobel{
    "Sobel",
    {"image", "value"},
    {"result"},
    {{"dx", AttrKind::kInt}, {"dy", AttrKind::kInt}, {"size", AttrKind::kInt}, kBorder, kDType},
    LowerSobel,
    "The derivative of order `dx` (0) across and `dy` (0) down, smoothed over `size` (3). It is "
    "i16 if that holds every result, and otherwise f32",
    1};

constexpr const OpDef* kOps[] = {&kGrey,         &kFilter2D, &kSeparableFilter,
                                 &kGaussianBlur, &kBoxBlur,  &kSobel};

std::vector<Attr> AttrsOf(const FilterOptions& options) {
  std::vector<Attr> attrs = {BorderChoice(options.border)};
  AddList("anchor", options.anchor, attrs);
  if (options.dtype) attrs.push_back({"dtype", *options.dtype});
  return attrs;
}

}  // namespace

OpRegistry FilterOps() { return kOps; }

}  // namespace internal

using internal::Apply;
using internal::Attr;

Value Grey(const Operand& image, const GreyOptions& options) {
  return Apply(internal::kGrey, {&image}, internal::Flags({{"bgr", options.bgr}}))[0];
}

Value Filter2D(const Operand& image, const Operand& kernel, const FilterOptions& options) {
  return Apply(internal::kFilter2D, {&image, &kernel, &options.value},
               internal::AttrsOf(options))[0];
}

Value SeparableFilter(const Operand& image, const Operand& horizontal, const Operand& vertical,
                      const FilterOptions& options) {
  return Apply(internal::kSeparableFilter, {&image, &horizontal, &vertical, &options.value},
               internal::AttrsOf(options))[0];
}

Value GaussianBlur(const Operand& image, const GaussianOptions& options) {
  std::vector<Attr> attrs = {internal::BorderChoice(options.border)};
  internal::AddList("size", options.size, attrs);
  if (!options.sigma.empty()) attrs.push_back({"sigma", options.sigma});
  return Apply(internal::kGaussianBlur, {&image, &options.value}, std::move(attrs))[0];
}

Value BoxBlur(const Operand& image, const std::vector<int64_t>& size,
              const FilterOptions& options) {
  std::vector<Attr> attrs = internal::AttrsOf(options);
  attrs.push_back({"size", size});
  return Apply(internal::kBoxBlur, {&image, &options.value}, std::move(attrs))[0];
}

Value Sobel(const Operand& image, const SobelOptions& options) {
  std::vector<Attr> attrs = {{"dx", options.dx},
                             {"dy", options.dy},
                             {"size", options.size},
                             internal::BorderChoice(options.border)};
  if (options.dtype) attrs.push_back({"dtype", *options.dtype});
  return Apply(internal::kSobel, {&image, &options.value}, std::move(attrs))[0];
}

}  // namespace stillgraph
