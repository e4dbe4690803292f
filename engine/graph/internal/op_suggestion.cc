#include "stillgraph/engine/graph/internal/op_suggestion.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {
namespace {

// Our name, and the others that Folded does not make the same. Some do only a part of our op's job,
// or need another op beside it, so none of them is accepted in place of ours.
constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
    {"Subtract", "sub"},
    {"Multiply", "mul times"},
    {"Divide", "div truedivide"},
    {"Remainder", "mod"},
    {"Pow", "power"},
    {"Negative", "neg"},
    {"Abs", "absolute fabs"},
    {"Round", "rint around"},
    {"Trunc", "fix"},
    {"Sigmoid", "expit logistic"},
    {"Equal", "eq"},
    {"NotEqual", "ne"},
    {"Less", "lt"},
    {"LessEqual", "le lessorequal"},
    {"Greater", "gt"},
    {"GreaterEqual", "ge greaterorequal"},
    {"Clip", "clamp"},
    {"Where", "select"},
    {"LogicalAnd", "and"},
    {"LogicalOr", "or"},
    {"LogicalXor", "xor"},
    {"LogicalNot", "not"},
    {"BitwiseInvert", "bitwisenot invert"},
    {"BitwiseLeftShift", "leftshift bitshift"},
    {"BitwiseRightShift", "rightshift"},
    {"Cast", "astype castlike to"},
    {"Mean", "average globalaveragepool"},
    {"Min", "amin"},
    {"Max", "amax globalmaxpool"},
    {"Var", "variance"},
    {"CumulativeSum", "cumsum"},
    {"CumulativeProd", "cumprod"},
    {"MatMul", "bmm dot gemm linear mm"},
    {"Attention", "scaleddotproductattention"},
    {"LayerNorm", "layernormalization"},
    {"RmsNorm", "rmsnormalization"},
    {"BatchNorm", "batchnormalization"},
    {"GroupNorm", "groupnormalization instancenorm instancenormalization"},
    {"Conv", "convolution"},
    {"IntegerConv", "convinteger"},
    {"IntegerMatMul", "matmulinteger"},
    {"QuantizedMatMul", "matmulnbits"},
    {"DynamicQuantize", "dynamicquantizelinear"},
    {"Windows", "slidingwindowview unfold"},
    {"AveragePool", "avgpool"},
    {"Fft", "dft ifft irfft rfft"},
    {"RandomUniform", "rand"},
    {"RandomNormal", "randn"},
    {"Resize", "upsample"},
    {"Remap", "gridsample"},
    {"NonMaxSuppression", "nms"},
    {"Shape", "size"},
    {"Reshape", "flatten ravel view"},
    {"BroadcastTo", "constantofshape expand full"},
    {"Transpose", "moveaxis permute permutedims swapaxes"},
    {"ExpandDims", "unsqueeze"},
    {"Arange", "range"},
    {"Slice", "narrow"},
    {"Split", "chunk"},
    {"Concat", "cat concatenate"},
    {"Tile", "repeat"},
    {"Gather", "embedding indexselect take"},
    {"TakeAlongAxis", "gatherelements takealongdim"},
    {"Scatter", "indexadd indexput scatterelements scatternd"},
    {"NonZero", "argwhere"},
    {"Bucketize", "digitize"},
    {"Grey", "gray grayscale"},
    {"Equalise", "equalize equalizehist"},
};

// Drops what libraries spell in their own ways: ReduceSum, log_softmax, conv2d and arcsin become
// sum, logsoftmax, conv and asin.
std::string Folded(std::string_view name) {
  std::string folded = absl::AsciiStrToLower(name);
  std::erase(folded, '_');
  if (folded.starts_with("arc")) folded.erase(1, 2);
  std::string_view stem = absl::StripPrefix(folded, "reduce");
  for (const std::string_view rank : {"1d", "2d", "3d"}) absl::ConsumeSuffix(&stem, rank);
  return std::string(stem);
}

}  // namespace

std::string OpSuggestion(std::string_view name, OpRegistry ops) {
  std::string wanted = Folded(name);
  for (const auto& [ours, theirs] : kOtherNames) {
    if (IsAmong(wanted, theirs)) wanted = Folded(ours);
  }
  std::vector<std::string_view> known;
  for (const OpDef* op : ops) {
    if (Folded(op->name) == wanted) return absl::StrCat("; did you mean ", Quoted(op->name), "?");
    known.push_back(op->name);
  }
  return Suggestion(name, known);
}

}  // namespace stillgraph::internal
