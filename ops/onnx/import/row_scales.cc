#include "stillgraph/ops/onnx/import/row_scales.h"

#include "absl/container/flat_hash_set.h"

namespace stillgraph::importer {
namespace {

void Require(bool holds) {
  if (!holds)
    Refuse(
        "row_scales, where the integers are not just the first factor of products whose sums are "
        "next multiplied by the scale,");
}

}  // namespace

void RowScales::NoteUses(const pb::GraphProto& graph) {
  for (const auto& output : graph.output()) uses_[output.name()].push_back({nullptr, 0});
  for (const pb::NodeProto& node : graph.node()) {
    for (int i = 0; i < node.input_size(); ++i) uses_[node.input(i)].push_back({&node, i});
    for (const pb::AttributeProto& attribute : node.attribute()) NoteUses(attribute.g());
  }
}

absl::Span<const RowScales::Use> RowScales::UsesOf(const pb::NodeProto& node, int output) const {
  if (output >= node.output_size() || node.output(output).empty()) return {};
  const auto found = uses_.find(node.output(output));
  return found == uses_.end() ? absl::Span<const Use>() : found->second;
}

OwnScales RowScales::For(const pb::NodeProto& node) const {
  if (node.op_type() != "DynamicQuantizeLinear") return OwnScales::kRows;
  const absl::Span<const Use> factors = UsesOf(node);
  Require(!factors.empty());
  const bool convolves = factors[0].Is("ConvInteger");

  // The nodes that apply a scale to the sums, and those that apply this one to something.
  absl::flat_hash_set<const pb::NodeProto*> products, scaling_sums, taking_scale;
  for (const Use& product : factors) {
    const bool is_fused = product.Is("MatMulIntegerToFloat") || product.Is("QAttention");
    Require(product.input == 0 &&
            (convolves ? product.Is("ConvInteger") : is_fused || product.Is("MatMulInteger")));
    products.insert(product.node);
    if (is_fused) {
      scaling_sums.insert(product.node);
      continue;
    }
    for (const Use& cast : UsesOf(*product.node)) {
      Require(cast.Is("Cast"));
      for (const Use& use : UsesOf(*cast.node)) {
        Require(use.Is("Mul"));
        scaling_sums.insert(use.node);
      }
    }
  }
  for (const Use& use : UsesOf(node, 1)) {
    if (scaling_sums.contains(use.node)) {
      taking_scale.insert(use.node);
      continue;
    }
    // It may first be multiplied by the scale of the weights.
    Require(use.Is("Mul"));
    for (const Use& next : UsesOf(*use.node)) taking_scale.insert(next.node);
  }
  Require(taking_scale == scaling_sums);
  for (const Use& use : UsesOf(node, 2)) Require(products.contains(use.node));
  return convolves ? OwnScales::kItems : OwnScales::kRows;
}

}  // namespace stillgraph::importer
