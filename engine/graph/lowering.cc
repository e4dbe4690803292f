#include "stillgraph/engine/graph/lowering.h"

#include <utility>

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/graph/evaluate.h"

namespace stillgraph::internal {

int Lowering::ChoiceIndex(std::string_view name) const {
  const auto& choices = std::ranges::find(node_.op->attrs, name, &AttrDef::name)->choices;
  const std::optional<std::string> chosen = attr<std::string>(name);
  return chosen ? static_cast<int>(std::ranges::find(choices, *chosen) - choices.begin()) : 0;
}

absl::Status Lowering::Require(const Dim& left, Guard::Relation relation, const Dim& right,
                               std::string rule) {
  const std::optional<int64_t> slack = (right - left).size();
  // Even n and n+1 broadcast if one of them is 1.
  const bool may_be_one = relation == Guard::kBroadcast && !(left.size() && right.size());
  if (slack == 0 || (slack > 0 && relation == Guard::kAtMost)) return absl::OkStatus();
  if (slack && !may_be_one) return Invalid(rule);
  node_.guards.push_back({left, relation, right, std::move(rule)});
  return absl::OkStatus();
}

absl::Status Lowering::RequireBroadcast() {
  for (int second = 1; second < node_.inputs.size(); ++second) {
    for (int first = 0; first < second; ++first) {
      const Shape& a = input(first).shape();
      const Shape& b = input(second).shape();
      for (auto x = a.rbegin(), y = b.rbegin(); x != a.rend() && y != b.rend(); ++x, ++y) {
        if (*x == 1 || *y == 1 || *x == *y) continue;
        SG_RETURN_IF_ERROR(Require(*x, Guard::kBroadcast, *y,
                                   "shapes do not broadcast: counted from the last axis, sizes "
                                   "must be equal or 1"));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Lowering::Check(Expr failed, absl::Span<const Expr> details, Describe describe) {
  if (const Tensor& condition = failed.primitive().known; !condition.is_null()) {
    const std::optional<int64_t> element = FirstTrue(condition);
    if (!element) return absl::OkStatus();
    std::vector<Tensor> values;
    for (const Expr& detail : details) values.push_back(detail.primitive().known);
    if (std::ranges::none_of(values, &Tensor::is_null)) return Invalid(describe(*element, values));
  }
  Primitive check{prim::Check{std::move(describe)}, failed.type(), {failed.id}};
  for (const Expr& detail : details) check.inputs.push_back(detail.id);
  node_.checks.push_back(Emit(std::move(check)).id);
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
