#include "stillgraph/ops/onnx/ml/scores.h"

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/ops/internal/forest_rules.h"

namespace stillgraph::importer {

Value FeaturesOf(const NodeContext& n) {
  const Value x = n.Input(0);
  if (Rank(x) != 1 && Rank(x) != 2) Fail("input 0 must have rank 1 or 2, but is ", x.type());
  return CastTo(Rank(x) == 1 ? ExpandDims(x, 0) : x, x.dtype() == kF64 ? kF64 : kF32);
}

std::vector<double> NumbersOf(const NodeContext& n, std::string_view name) {
  return OrThrow(internal::RealsIn(n.tensors.Read(n.TensorMessage(name))));
}

std::vector<double> RealsOf(const NodeContext& n, std::string_view name) {
  const std::string other = absl::StrCat(name, "_as_tensor");
  const std::vector<float> listed = n.RealList(name);
  if (!listed.empty() || !n.Has(other)) return {listed.begin(), listed.end()};
  return NumbersOf(n, other);
}

Value TableOf(const NodeContext& n, const std::vector<double>& numbers, DType dtype,
              const Sizes& sizes, std::string_view name) {
  if (!internal::CheckSizes(kF64, sizes).ok() || internal::CountOf(sizes) != std::ssize(numbers)) {
    Malformed(name, " has ", internal::Counted(std::ssize(numbers), "number"), ", not ",
              internal::FormatList(sizes));
  }
  return n.builder.Constant(
      internal::TensorFrom([&](int64_t i) { return numbers[i]; }, dtype, sizes));
}

Outcome ClassesOf(const NodeContext& n, std::string_view ints) {
  const Ints texts = n.tensors.IdsOf(n.TextList("classlabels_strings")), numbers = n.IntList(ints);
  if (texts.empty() == numbers.empty())
    Malformed("it must have either classlabels_strings or ", ints);
  return {.value = ListOf(n.builder, texts.empty() ? numbers : texts),
          .text = texts.empty() ? Outcome::kNoText : Outcome::kOwnText};
}

Outcome ClassAt(const Outcome& classes, const Value& positions) {
  return {.value = Gather(classes.value, positions), .text = classes.text};
}

Value Transformed(const Value& scores, std::string_view transform) {
  if (transform == "NONE") return scores;
  if (transform == "LOGISTIC") return Sigmoid(scores);
  if (transform == "SOFTMAX") return Softmax(scores);
  if (transform != "SOFTMAX_ZERO") Refuse("the post_transform ", internal::Quoted(transform));
  return Softmax(Where(Abs(scores) <= 1e-7, -INFINITY, scores));
}

Value Transformed(const NodeContext& n, const Value& scores) {
  return Transformed(CastTo(scores, kF32), n.Text("post_transform", "NONE"));
}

Value BothSigns(const Value& score) { return Concat({-score, score}, {1}); }

}  // namespace stillgraph::importer
