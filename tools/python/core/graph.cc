// Graphs: their interface, their files, and what a picture of one needs.
#include <sstream>

#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/inspect/attr_text.h"
#include "stillgraph/engine/inspect/picture/dot.h"
#include "stillgraph/engine/serialize/graph_proto.h"
#include "stillgraph/ops/graph_file.h"
#include "stillgraph/ops/import/any_graph.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/quantize_graph.h"
#include "stillgraph/tools/python/core/bindings.h"

namespace stillgraph::python {
namespace {

nb::bytes BytesOf(std::string_view text) { return nb::bytes(text.data(), text.size()); }

// The graph's file, and beside it the large tensors, so that protobuf's 2 GiB do not limit a
// pickle.
nb::tuple TakeApart(const Graph& graph) {
  internal::SideFile side{.name = "pickle", .min_bytes = 1 << 16};
  const std::string bytes =
      CheckWithoutGil(Stage::kFile, [&] { return internal::WriteGraphBinary(graph, side); });
  std::vector<NamedTensors::Entry> tensors;
  for (const auto& [name, tensor] : side.tensors)
    tensors.emplace_back(name, Check(internal::InMemory(tensor), Stage::kFile));
  return nb::make_tuple(BytesOf(bytes), tensors);
}

Graph PutTogether(const nb::bytes& bytes, const std::vector<NamedTensors::Entry>& side,
                  const std::vector<Op>& kernels) {
  std::vector<const internal::OpDef*> ops(internal::StandardOps().begin(),
                                          internal::StandardOps().end());
  for (const Op& op : kernels) ops.push_back(op.def);
  const absl::flat_hash_map<std::string, Tensor> tensors(side.begin(), side.end());
  const auto find = [&](std::string_view, std::string_view name) -> absl::StatusOr<Tensor> {
    const auto found = tensors.find(name);
    return found == tensors.end() ? internal::Invalid("a tensor is missing") : found->second.Copy();
  };
  return CheckWithoutGil(Stage::kFile, [&, file = TextOf(bytes)] {
    return internal::ReadGraph(file, "pickle", ops, find);
  });
}

// For each value: its kind, a title, its type, the node that makes it or -1, and the
// values that that reads.
nb::list Outline(const Graph& graph) {
  const internal::GraphData& data = *internal::GraphAccess::Data(graph);
  nb::list outline;
  for (internal::ValueId id = 0; id < data.values.size(); ++id) {
    const internal::ValueData& value = data.values[id];
    const char* kind = value.placeholder >= 0 ? "placeholder" : "constant";
    std::string title = value.scalar ? value.scalar->ToString() : value.name;
    std::vector<internal::ValueId> inputs;
    if (value.node >= 0) {
      const internal::Node& node = data.nodes[value.node];
      kind = "node";
      title = node.op->name;
      for (const auto& attr : node.attrs) absl::StrAppend(&title, " ", inspect::FormatAttr(attr));
      inputs = node.inputs;
    }
    const std::string type = value.scalar ? "" : data.TypeOf(id).ToString();
    outline.append(nb::make_tuple(kind, title, type, value.node, inputs));
  }
  return outline;
}

}  // namespace

void BindGraph(nb::module_& module) {
  nb::class_<Graph>(module, "Graph")
      .def("placeholders",
           [](const Graph& graph) {
             nb::dict defaults;
             for (const auto& [name, type, value] : graph.placeholders()) {
               defaults[nb::cast(name)] = value.is_null() ? std::nullopt : std::optional(value);
             }
             return defaults;
           })
      .def("fetches", &Graph::fetches)
      .def("type_of",
           [](const Graph& graph, std::string_view name) {
             return TypeTuple(Check(graph.TypeOf(name), Stage::kBuild));
           })
      .def("labelled",
           [](const Graph& graph) {
             const internal::GraphData& data = *internal::GraphAccess::Data(graph);
             std::vector<std::pair<std::string, int>> names;
             for (const auto& [name, id] : data.by_name) {
               if (data.values[id].labels >= 0) names.emplace_back(name, data.values[id].labels);
             }
             std::ranges::sort(names);
             return names;
           })
      .def("labels",
           [](const Graph& graph, size_t index) {
             const Labels& labels = internal::GraphAccess::Data(graph)->labels.at(index);
             nb::list categories;
             for (const Categories& each : labels.categories) categories.append(each.names());
             return nb::make_tuple(labels.columns, categories, labels.closed);
           })
      .def(
          "category_id",
          [](const Graph& graph, std::string_view name, int64_t column,
             std::optional<std::string_view> text) {
            const Labels& labels = graph.LabelsOf(name);
            return Check(
                internal::Within("feed " + internal::Quoted(name),
                                 text ? labels.IdOf(*text, column) : labels.IdOfMissing(column)),
                Stage::kRun);
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("index_of",
           [](const Graph& graph, std::string_view name) {
             return Check(internal::GraphAccess::Data(graph)->Find(name, "value"), Stage::kBuild);
           })
      .def("outline", Outline)
      .def("to_dot",
           [](const Graph& graph) {
             std::ostringstream out;
             CheckWithoutGil(Stage::kBuild, [&] { return inspect::WriteDot(graph, {}, out); });
             return out.str();
           })
      .def("serialize",
           [](const Graph& graph, bool text) {
             const GraphFormat format = text ? GraphFormat::kText : GraphFormat::kBinary;
             return BytesOf(
                 CheckWithoutGil(Stage::kFile, [&] { return SerializeGraph(graph, format); }));
           })
      .def("save",
           [](const Graph& graph, const nb::bytes& path, int weights) {
             CheckWithoutGil(Stage::kFile, [&, file = TextOf(path)] {
               return SaveGraph(graph, file, {static_cast<SaveOptions::Weights>(weights)});
             });
           })
      .def("take_apart", TakeApart);
  module.def("put_together", PutTogether);
  using SizeList = std::vector<std::pair<std::string, int64_t>>;
  module.def("load", [](const nb::bytes& path, const SizeList& sizes, bool map_weights,
                        bool row_scales, const std::vector<Op>& ops) {
    return CheckWithoutGil(Stage::kFile, [&, file = TextOf(path)] {
      return internal::LoadGraphOrModel(file, {.sizes = {sizes.begin(), sizes.end()},
                                               .map_weights = map_weights,
                                               .row_scales = row_scales,
                                               .custom_ops = CustomOpsOf(ops)});
    });
  });
  module.def("parse", [](const nb::bytes& bytes, const SizeList& sizes, bool row_scales,
                         const std::vector<Op>& ops) {
    return CheckWithoutGil(Stage::kFile, [&, text = TextOf(bytes)] {
      return internal::ParseGraphOrModel(text, "graph",
                                         {.sizes = {sizes.begin(), sizes.end()},
                                          .row_scales = row_scales,
                                          .custom_ops = CustomOpsOf(ops)});
    });
  });
  module.def("quantize", [](const Graph& graph, int64_t bits, int64_t block_size,
                            const std::vector<std::string>& keep) {
    const QuantizedGraph made = CheckWithoutGil(
        Stage::kFile, [&] { return QuantizeGraph(graph, {bits, block_size, keep}); });
    return nb::make_tuple(made.graph, made.quantized, made.bytes_before, made.bytes_after);
  });
}

}  // namespace stillgraph::python
