#include "stillgraph/engine/compiler/specialise.h"

#include <vector>

#include "stillgraph/engine/compiler/program.h"
#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/graph/assembler.h"

namespace stillgraph::internal {
namespace {

PlaceholderInfo Specialised(PlaceholderInfo placeholder, const Bindings& sizes) {
  placeholder.type.shape = Substitute(placeholder.type.shape, sizes);
  // A default of another size is not in use, or the sizes would not have been bound.
  if (Bindings ignored; !MatchType(placeholder.type, placeholder.default_value, ignored).ok()) {
    placeholder.default_value = {};
  }
  return placeholder;
}

Node Specialised(const Node& node, absl::Span<const ValueId> copies, const Bindings& sizes) {
  Node copy{node.op, node.inputs, node.attrs, node.place};
  for (ValueId& input : copy.inputs) input = input == kOmitted ? kOmitted : copies[input];
  for (Attr& attr : copy.attrs) {
    if (auto* dims = std::get_if<std::vector<Dim>>(&attr.value)) {
      for (Dim& dim : *dims) dim = Substitute(dim, sizes);
    }
  }
  return copy;
}

}  // namespace

absl::StatusOr<Graph> Specialise(const Graph& graph, absl::Span<const std::string> fetches,
                                 const Bindings& sizes) {
  const GraphData& source = *GraphAccess::Data(graph);
  std::vector<ValueId> fetched;
  for (const std::string& name : fetches) {
    SG_ASSIGN_OR_RETURN(fetched.emplace_back(), source.Find(name, "fetch"));
  }
  const Needed needed = FindNeeded(source, fetched);

  Assembler assembler;
  std::vector<ValueId> copies(source.values.size(), kPoisoned);
  for (ValueId id = 0; id < copies.size(); ++id) {
    const ValueData& value = source.values[id];
    if (value.placeholder >= 0) {
      copies[id] =
          assembler.AddPlaceholder(Specialised(source.placeholders[value.placeholder], sizes), "");
    } else if (value.scalar) {
      copies[id] = assembler.AddScalar(*value.scalar);
    } else if (value.node < 0) {
      copies[id] = assembler.AddConstant(source.primitives[value.primitive].known, "");
    } else if (const Node& node = source.nodes[value.node];
               needed.nodes[value.node] && node.outputs[0] == id) {
      const auto outputs = assembler.AddNode(Specialised(node, copies, sizes), value.name);
      for (size_t i = 0; i < outputs.size(); ++i) copies[node.outputs[i]] = outputs[i];
    }
    assembler.AddName(value.name, copies[id], "");
  }
  for (const std::string& alias : source.aliases) {
    assembler.AddName(alias, copies[source.by_name.at(alias)], "");
  }
  SG_RETURN_IF_ERROR(assembler.status());
  return assembler.Snapshot();
}

}  // namespace stillgraph::internal
