#include "stillgraph/tools/reference/op_samples.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/graph/internal/apply.h"

namespace stillgraph::reference {
namespace {

using internal::Attr;
using internal::AttrDef;
using internal::AttrKind;
using internal::AttrValue;
using internal::OpDef;
using Attrs = std::vector<Attr>;

struct Input {
  Shape shape = {8, 8};
  std::optional<DType> dtype;  // If it is not the one in question.
  Tensor constant;             // If it is no placeholder.
};

struct Recipe {
  std::vector<std::string_view> ops;
  std::vector<Input> inputs;
  Attrs attrs;
};

// Only for the ops that do not take a square matrix for each input and no attribute.
std::vector<Recipe> SpecialRecipes() {
  const auto number = [](const char* name, int64_t value) { return Attr{name, value}; };
  const auto list = [](const char* name, std::vector<int64_t> values) {
    return Attr{name, std::move(values)};
  };
  const auto table = [](const Tensor& constant) { return Input{.constant = constant}; };
  const Input matrix, row{{8}}, pair{{2}}, image{{8, 8, 3}}, cube{{8, 8, 8}};
  const Input indices{{8}, DType::kI64}, index_matrix{{8, 8}, DType::kI64};
  return {
      {{"Where"}, {{.dtype = DType::kBool}, matrix, matrix}},
      {{"LayerNorm"}, {matrix, row, row}},
      {{"RmsNorm"}, {matrix, row}},
      {{"BatchNorm"}, {matrix, row, row, row, row}},
      {{"GroupNorm"}, {matrix, row, row}, {number("groups", 2)}},
      {{"Einsum"}, {matrix, matrix}, {{"equation", std::string("ij,kj")}}},
      {{"Conv", "ConvTranspose"}, {cube, cube, row}, {list("stride", {2})}},
      {{"IntegerConv"}, {cube, cube, row, row}},
      {{"IntegerMatMul"}, {matrix, matrix, {Shape()}, row}},
      {{"QuantizeLinear"}, {matrix, row, {{8}, DType::kU8}}},
      {{"DequantizeLinear"}, {matrix, {{8}, DType::kF32}, row}},
      {{"UnpackNibbles"}, {row}, {list("shape", {15})}},
      {{"QuantizedMatMul"}, {matrix, {{8, 1, 16}, DType::kU8}, {{8, 1}}, {{8, 1}, DType::kU8}}},
      {{"Windows"}, {matrix}, {number("size", 3)}},
      {{"MaxPool", "AveragePool"}, {matrix}, {list("size", {3})}},
      {{"Fft"}, {{{2, 64, 2}}}},
      {{"Resize"}, {matrix}, {list("shape", {3, 12})}},
      {{"Interpolate"}, {matrix, {{8}, DType::kF32}}},
      {{"WeightedGather"}, {matrix, index_matrix, {{8}, DType::kF32}}},
      {{"NonMaxSuppression"}, {{{8, 4}}, row, {Shape()}}},
      {{"If"}, {{Shape(), DType::kBool}, matrix, matrix}},
      {{"Assert"}, {{.dtype = DType::kBool}, matrix}},
      {{"Reshape", "BroadcastTo"}, {matrix}, {list("shape", {1, 8, 8})}},
      {{"ExpandDims", "Squeeze"}, {{{1, 8}}}, {number("axis", 0)}},
      {{"Arange"}, {}, {number("stop", 100)}},
      {{"RandomUniform", "RandomNormal"}, {}, {list("shape", {100})}},
      {{"Slice"}, {matrix}, {number("step", 2)}},
      {{"Split"}, {matrix}, {number("count", 2)}},
      {{"Concat", "Stack"}, {matrix, matrix}},
      {{"Pad"}, {matrix}, {list("before", {2, 2}), list("after", {2, 2})}},
      {{"Tile"}, {matrix}, {list("repeats", {2, 2})}},
      {{"Gather"}, {matrix, indices}},
      {{"TakeAlongAxis"}, {matrix, index_matrix}},
      {{"Scatter"}, {matrix, indices, matrix}},
      {{"SegmentSum"}, {matrix, indices}, {number("count", 4)}},
      {{"Bincount"}, {row, {{8}, DType::kF32}}, {number("count", 4)}},
      {{"OneHot"}, {row}, {number("count", 4)}},
      {{"TopK"}, {matrix}, {number("k", 2)}},
      {{"Lookup"}, {matrix, row, row}},
      {{"SegmentIds"}, {row}, {number("count", 4)}},
      {{"EmbeddingBag"}, {matrix, indices, indices, row}},
      {{"SegmentTopK"}, {row, indices}, {number("k", 2)}},
      {{"TreeEnsemble"},
       {matrix, table(Tensor::Of<int32_t>({0})),
        table(*Tensor::Of<int32_t>({1, 4}, {0, -1, -2, 0})), table(Tensor::Of<float>({0})),
        table(Tensor::Of<float>({1, 2})), table(*Tensor::Of<int32_t>({1, 2}, {0, 3}))}},
      {{"Bucketize"}, {matrix, row}},
      {{"SparseReshape"}, {{{8, 2}}, pair, pair}},
      {{"SparseToDense"}, {{{8, 2}, DType::kI64}, row}, {list("shape", {8, 8})}},
      {{"ChannelSum", "ChannelAbsSum", "ChannelSqrSum", "ImageReduce", "Grey"}, {image}},
      {{"Filter2D"}, {image, {{3, 3}, DType::kF32}}},
      {{"SeparableFilter"}, {image, {{3}, DType::kF32}, {{3}, DType::kF32}}},
      {{"GaussianBlur", "BoxBlur", "Erode", "Dilate"}, {image}, {list("size", {3})}},
      {{"Sobel"}, {image}, {number("dx", 1)}},
      {{"MedianBlur"}, {image}, {number("size", 3)}},
      {{"Remap"}, {image, {.dtype = DType::kF32}, {.dtype = DType::kF32}}},
      {{"WarpAffine"}, {image, {{2, 3}, DType::kF32}}},
      {{"Crop"}, {image, indices, indices}, {list("size", {3})}},
      {{"Histogram"}, {image}, {{"range", std::vector<double>{0, 256}}}},
  };
}

Recipe RecipeFor(const OpDef& op) {
  for (Recipe& recipe : SpecialRecipes()) {
    if (std::ranges::count(recipe.ops, op.name) > 0) return std::move(recipe);
  }
  return {.inputs = std::vector<Input>(op.inputs.size())};
}

// The values to try; none if the attribute keeps that of the recipe, or its default.
std::vector<AttrValue> ValuesOf(const AttrDef& attr) {
  if (attr.kind == AttrKind::kBool) return {false, true};
  std::vector<AttrValue> values;
  for (const std::string_view choice : attr.choices) values.emplace_back(std::string(choice));
  if (attr.kind == AttrKind::kDType && attr.required) {
    for (const DType dtype : internal::kAllDTypes) {
      // A chip that lacks bf16 would otherwise seem to cast nothing.
      if (dtype != DType::kBF16) values.emplace_back(dtype);
    }
  }
  return values;
}

std::vector<Attrs> Combinations(const OpDef& op, const Recipe& recipe) {
  std::vector<Attrs> combinations = {recipe.attrs};
  for (const AttrDef& attr : op.attrs) {
    std::vector<Attrs> longer;
    for (const AttrValue& value : ValuesOf(attr)) {
      for (const Attrs& attrs : combinations)
        longer.emplace_back(attrs).push_back({std::string(attr.name), value});
    }
    if (!longer.empty()) combinations = std::move(longer);
  }
  return combinations;
}

absl::StatusOr<Graph> Build(const OpDef& op, const Recipe& recipe, Attrs attrs, DType dtype) {
  Builder builder;
  std::vector<Value> inputs;
  inputs.reserve(recipe.inputs.size());
  for (const Input& input : recipe.inputs) {
    inputs.push_back(input.constant.is_null()
                         ? builder.Placeholder("input" + std::to_string(inputs.size()),
                                               input.dtype.value_or(dtype), input.shape)
                         : builder.Constant(input.constant));
  }
  if (inputs.empty()) {
    attrs.push_back({"dtype", dtype});
    internal::ApplyIn(builder, Builder::Where::current(), op, std::move(attrs));
  } else {
    internal::ApplyToAll(op, inputs, std::move(attrs));
  }
  return builder.Build();
}

}  // namespace

std::vector<Graph> SamplesOf(const OpDef& op, DType dtype) {
  const Recipe recipe = RecipeFor(op);
  std::vector<Graph> samples;
  for (Attrs& attrs : Combinations(op, recipe)) {
    const absl::StatusOr<Graph> graph = Build(op, recipe, std::move(attrs), dtype);
    if (graph.ok()) samples.push_back(*graph);
  }
  return samples;
}

}  // namespace stillgraph::reference
