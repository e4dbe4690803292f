#include "stillgraph/ops/morphology.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/engine/ir/median_network.h"
#include "stillgraph/ops/internal/image_rules.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/ops/internal/pool_rules.h"
#include "stillgraph/ops/internal/registry.h"

namespace stillgraph {
namespace internal {
namespace {

// Pixels of a structuring element that lie side by side.
struct Run {
  int64_t row, column, length;
};

std::vector<Run> RunsOf(ElementShape shape, const Window& window) {
  const int64_t height = window.size[0], width = window.size[1];
  std::vector<Run> runs;
  for (int64_t row = 0; row < height; ++row) {
    Run& run = runs.emplace_back(Run{row, 0, width});
    if (shape == ElementShape::kCross && row != window.anchor[0]) run = {row, window.anchor[1], 1};
    if (shape != ElementShape::kEllipse) continue;
    const int64_t down = height / 2, across = width / 2, rest = row * (2 * down - row);
    const double fraction =
        rest == 0 ? 0 : static_cast<double>(rest) * (1.0 / static_cast<double>(down * down));
    const int64_t reach = std::llrint(static_cast<double>(across) * std::sqrt(fraction));
    run = {row, across - reach, std::min(across + reach + 1, width) - (across - reach)};
  }
  return runs;
}

std::vector<Run> RunsOf(const Tensor& element) {
  std::vector<Run> runs;
  for (int64_t i = 0, width = element.sizes()[1]; i < element.element_count(); ++i) {
    if (!*TensorFrom(ScalarAt(element, i), DType::kBool).data<bool>()) continue;
    if (runs.empty() || runs.back().row != i / width ||
        runs.back().column + runs.back().length != i % width)
      runs.push_back({i / width, i % width, 0});
    ++runs.back().length;
  }
  return runs;
}

// Takes extremes from an image that has its border.
class Extremes {
 public:
  Extremes(Expr image, Expr bordered, MapFn fn) : image_(image), bordered_(bordered), fn_(fn) {}

  // Runs of one length share their extremes, which come from those of the next shorter length.
  Expr OfRuns(absl::Span<const Run> runs) const {
    // Up to this many taps cost less than storing what they would share.
    constexpr int64_t kMaxTaps = 8;
    std::map<int64_t, Expr> by_length = {{1, bordered_}};
    for (const Run& run : runs) {
      for (int64_t length = run.length; length > 1; length = DivideUp(length, kMaxTaps))
        by_length.try_emplace(length);
    }
    for (auto shorter = by_length.begin(), next = std::next(shorter); next != by_length.end();
         shorter = next++) {
      const int64_t length = next->first, part = shorter->first;
      std::vector<Expr> parts;
      for (int64_t start = 0; start < length; start += part) {
        parts.push_back(shorter->second.Slice(HeightAxis(image_) + 1,
                                              std::min(start, length - part),
                                              WidthOf(bordered_) - length + 1));
      }
      next->second = Of(parts);
    }
    std::vector<Expr> taps;
    for (const auto& [row, column, length] : runs)
      taps.push_back(At(by_length[length], row, column));
    return Of(taps);
  }

  Expr OfPixels(absl::Span<const Run> runs) const {
    std::vector<Expr> taps;
    for (const auto& [row, column, length] : runs) {
      for (int64_t j = 0; j < length; ++j) taps.push_back(At(bordered_, row, column + j));
    }
    return Of(taps);
  }

  // For an element that only a run knows.
  Expr Under(Expr element, Expr neutral) const {
    std::vector<Expr> taps;
    for (int64_t i = 0; i < element.shape()[0].size(); ++i) {
      for (int64_t j = 0; j < element.shape()[1].size(); ++j)
        taps.push_back(Select(element.At(0, i).At(0, j), At(bordered_, i, j), neutral));
    }
    return Of(taps);
  }

 private:
  Expr At(Expr x, int64_t row, int64_t column) const {
    const int axis = HeightAxis(x);
    return x.Slice(axis, row, HeightOf(image_)).Slice(axis + 1, column, WidthOf(image_));
  }
  Expr Of(absl::Span<const Expr> taps) const {
    Expr extreme = taps[0];
    for (const Expr tap : taps.subspan(1)) extreme = Map(fn_, {extreme, tap});
    return extreme;
  }

  const Expr image_, bordered_;
  const MapFn fn_;
};

// One axis at a time. A constant border is then added to each result as that is stored, which
// spares the first pass rows that are out of line with the vectors.
Expr ExtremeOfRectangle(Expr image, const Border& border, const Window& window, MapFn fn) {
  const bool is_constant = border.mode == PadMode::kConstant;
  Expr x = ForCompute(is_constant ? image : WithBorder(image, border, window));
  for (const int side : {0, 1}) {
    const int axis = HeightAxis(image) + side;
    const int64_t size = window.size[side], anchor = window.anchor[side];
    if (is_constant) x = WithPadding(x, axis, anchor, size - 1 - anchor, ForCompute(border.value));
    PooledAxis along{{size}, axis, image.shape()[axis]};
    along.fuses = true;
    x = PoolAxis(x, along, fn);
  }
  return x;
}

template <MapFn kFn>
absl::StatusOr<Outputs> LowerMorphology(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Expr image, ImageOf(op, /*may_be_mask=*/true));
  SG_ASSIGN_OR_RETURN(Shape size, SidesOf(op, "size"));
  const auto shape = op.choice<ElementShape>("shape");
  if (op.has_input(1)) {
    if (!size.empty() || shape != ElementShape::kRectangle)
      return Invalid("give either an element, or a size and a shape");
    size = op.input(1).shape();
  } else if (size.empty()) {
    size = {3, 3};
  }
  SG_ASSIGN_OR_RETURN(const Window window, WindowOf(op, size));
  const int64_t area = window.size[0] * window.size[1];
  constexpr int64_t kMaxElement = 64 * 64;
  if (op.has_input(1) && area > kMaxElement)
    return Invalid("element has ", area, " entries; the limit is ", kMaxElement);
  const Scalar neutral = VisitDType(ComputeDType(image.dtype()), []<class T>() -> Scalar {
    if constexpr (Half<T>)
      return 0;
    else
      return kFn == MapFn::kMinimum ? Highest<T>() : Lowest<T>();
  });
  SG_ASSIGN_OR_RETURN(const Border border, BorderOf(op, neutral));
  const Expr bordered = ForCompute(WithBorder(image, border, window));
  const Extremes extremes(image, bordered, kFn);

  std::vector<Run> runs = RunsOf(shape, window);
  if (op.has_input(1)) {
    const Expr element = op.input(1);
    if (element.primitive().known.is_null())
      return extremes.Under(element.Cast(DType::kBool), bordered.Like(neutral)).Cast(image.dtype());
    SG_ASSIGN_OR_RETURN(const Tensor known, InMemory(element.primitive().known));
    runs = RunsOf(known);
  }
  int64_t pixels = 0;
  for (const Run& run : runs) pixels += run.length;
  constexpr int64_t kMaxPixels = 13;  // So few cost less than a second pass does.
  const Expr result = pixels == 0            ? bordered.Like(neutral).BroadcastTo(image.shape())
                      : pixels == area       ? ExtremeOfRectangle(image, border, window, kFn)
                      : pixels <= kMaxPixels ? extremes.OfPixels(runs)
                                             : extremes.OfRuns(runs);
  return result.Cast(image.dtype());
}

absl::StatusOr<Outputs> LowerMedianBlur(Lowering& op) {
  SG_ASSIGN_OR_RETURN(const Expr image, ImageOf(op, /*may_be_mask=*/true));
  const int64_t size = *op.attr<int64_t>("size");
  if (size < 1 || size > MedianNetwork::kMaxSide || size % 2 == 0)
    return Invalid("size must be 1, 3, 5 or 7");
  SG_ASSIGN_OR_RETURN(const Border border, BorderOf(op));
  const Sizes reach = {size / 2, size / 2};
  const Expr x = ForCompute(WithBorder(image, border, reach, reach));
  const int axis = HeightAxis(image);
  std::vector<Expr> square;
  square.reserve(size * size);
  for (int64_t i = 0; i < size * size; ++i)
    square.push_back(
        x.Slice(axis, i / size, HeightOf(image)).Slice(axis + 1, i % size, WidthOf(image)));
  const auto decompose = [&](absl::Span<const Expr> in) {
    const MedianNetwork network(static_cast<int>(size));
    std::vector<Expr> places(in.begin(), in.end());
    for (const auto [low, high] : absl::MakeConstSpan(network.comparisons).first(network.count)) {
      const Expr smaller = Map(MapFn::kMinimum, {places[low], places[high]});
      places[high] = Map(MapFn::kMaximum, {places[low], places[high]});
      places[low] = smaller;
    }
    return places[network.median];
  };
  return EmitComposite({"median", prim::Composite::kElementWise, {{"side", size}}}, square,
                       decompose)
      .Cast(image.dtype());
}

constexpr AttrDef kShape{"shape", AttrKind::kString, false, {"rectangle", "cross", "ellipse"}};

constexpr OpDef MorphologyOp(std::string_view name, decltype(OpDef::lower) lower,
                             std::string_view doc) {
  return {name,
          {"image", "element", "value"},
          {"result"},
          {{"size", AttrKind::kInts},
           kShape,
           {"anchor", AttrKind::kInts},
           BorderAttr(PadMode::kConstant)},
          lower,
          doc,
          2};
}

constexpr OpDef kErode = MorphologyOp(
    "Erode", LowerMorphology<MapFn::kMinimum>,
    "The smallest pixel under a structuring element: `shape` at `size` (3), or where element "
    "[height,width] is not zero. Without a value, the border changes no result");
constexpr OpDef kDilate =
    MorphologyOp("Dilate", LowerMorphology<MapFn::kMaximum>, "Likewise the largest");
constexpr OpDef kMedianBlur{"MedianBlur",
                            {"image", "value"},
                            {"result"},
                            {{"size", AttrKind::kInt, true}, BorderAttr(PadMode::kEdge)},
                            LowerMedianBlur,
                            "The median of each square of `size`, which is 1, 3, 5 or 7",
                            1};

constexpr const OpDef* kOps[] = {&kErode, &kDilate, &kMedianBlur};

Value ApplyElement(const OpDef& op, const Operand& image, const MorphologyOptions& options) {
  std::vector<Attr> attrs = {ChoiceAttr(kShape, options.shape), BorderChoice(options.border)};
  AddList("size", options.size, attrs);
  AddList("anchor", options.anchor, attrs);
  return Apply(op, {&image, &options.element, &options.value}, std::move(attrs))[0];
}

}  // namespace

OpRegistry MorphologyOps() { return kOps; }

}  // namespace internal

Value Erode(const Operand& image, const MorphologyOptions& options) {
  return internal::ApplyElement(internal::kErode, image, options);
}

Value Dilate(const Operand& image, const MorphologyOptions& options) {
  return internal::ApplyElement(internal::kDilate, image, options);
}

Value MedianBlur(const Operand& image, int64_t size, const MedianOptions& options) {
  return Apply(internal::kMedianBlur, {&image, &options.value},
               {{"size", size}, internal::BorderChoice(options.border)})[0];
}

}  // namespace stillgraph
