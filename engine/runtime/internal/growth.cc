#include "stillgraph/engine/runtime/internal/growth.h"

#include <algorithm>
#include <cstdlib>

#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {
namespace {

absl::StatusOr<int> IndexOf(const std::string& name, const std::vector<std::string>& names,
                            std::string_view role) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<int>(found - names.begin());
  const std::vector<std::string_view> known(names.begin(), names.end());
  return absl::NotFoundError(absl::StrCat("in_place: ", Quoted(name), " is not among the ", role,
                                          Suggestion(name, known)));
}

// Whether each axis steps over all those with shorter strides, so that no two elements are one.
bool AreApart(const Sizes& sizes, const Sizes& strides) {
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    int64_t reach = 0;
    for (size_t other = 0; other < sizes.size() && sizes[axis] > 1; ++other) {
      if (other == axis || sizes[other] < 2 || std::abs(strides[other]) > std::abs(strides[axis]))
        continue;
      reach = CappedSum(reach, CappedProduct(sizes[other] - 1, std::abs(strides[other])));
    }
    if (sizes[axis] > 1 && reach >= std::abs(strides[axis])) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<int> GrowthAxis(const GraphData& graph, const Device& device, const Growth& growth) {
  if (device.accelerator() != nullptr && !device.backend().target().grows_outputs)
    return absl::UnimplementedError(absl::StrCat("nothing grows in place on ", device.name()));
  const auto primitive_of = [&](const std::string& name) {
    return graph.values[graph.by_name.at(name)].primitive;
  };
  const Primitive& whole = graph.primitives[primitive_of(growth.fetch)];
  if (!whole.As<prim::Concat>() || whole.inputs[0] != primitive_of(growth.feed))
    return Invalid(Quoted(growth.fetch), " is not a Concat that begins with ", Quoted(growth.feed));
  if (std::ranges::any_of(whole.type.shape,
                          [&](const Dim& size) { return graph.DependsOnValues(size); }))
    return Invalid("no size of ", Quoted(growth.fetch), " may depend on values");
  return whole.As<prim::Concat>()->axis;
}

absl::Status PlanGrowth(absl::Span<const Growth> asked, Compilation& compilation) {
  if (asked.empty()) return absl::OkStatus();
  std::vector<int>& grown_from = compilation.grown_from;
  grown_from.resize(compilation.fetches.size(), -1);
  for (const Growth& growth : asked) {
    SG_ASSIGN_OR_RETURN(const int input, IndexOf(growth.feed, compilation.feeds, "feeds"));
    SG_ASSIGN_OR_RETURN(const int output, IndexOf(growth.fetch, compilation.fetches, "fetches"));
    SG_RETURN_IF_ERROR(
        Within("in_place", GrowthAxis(*compilation.graph, compilation.device, growth).status()));
    if (std::ranges::count(grown_from, input) > 0)
      return Invalid("in_place: ", Quoted(growth.feed), " is listed twice");
    grown_from[output] = input;
  }
  for (Phase& phase : compilation.phases) {
    for (const int fetch : phase.fetches) {
      const bool is_fetch = fetch != Phase::kNotFetched && fetch < std::ssize(grown_from);
      phase.program.grown_from.push_back(is_fetch ? grown_from[fetch] : -1);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckGrown(const Tensor& feed, const Tensor& output) {
  bool same = !output.is_null() && TensorAccess::Address(output) == TensorAccess::Address(feed);
  // A stride that is never taken means nothing.
  for (int axis = 0; same && axis < feed.rank() && feed.element_count() > 0; ++axis)
    same = feed.sizes()[axis] == 1 || feed.strides()[axis] == output.strides()[axis];
  if (!same) {
    return Invalid("it grows in place, so it must have the address and the strides of its feed");
  }
  if (output.element_count() == 0 || AreApart(output.sizes(), output.strides()))
    return absl::OkStatus();
  return Invalid("with the strides ", FormatList(output.strides()), ", its elements overlap");
}

}  // namespace stillgraph::internal
