#include "stillgraph/engine/inspect/listing.h"

#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/inspect/attr_text.h"

namespace stillgraph::inspect {
namespace {

using internal::GraphData;
using internal::Node;
using internal::ValueData;
using internal::ValueId;

constexpr int64_t kMaxShownElements = 16;

bool IsConstant(const ValueData& value) { return value.placeholder < 0 && value.node < 0; }

std::vector<std::string> InputNames(const GraphData& graph, const Node& node) {
  std::vector<std::string> names(node.inputs.size());
  for (size_t i = 0; i < names.size(); ++i) {
    if (node.inputs[i] != internal::kOmitted) names[i] = graph.values[node.inputs[i]].name;
  }
  return names;
}

std::string Typed(const GraphData& graph, const std::string& name) {
  return absl::StrCat(name, ": ", graph.TypeOf(graph.by_name.at(name)));
}

std::string FormatNode(const GraphData& graph, const Node& node) {
  std::vector<std::string> outputs, arguments = InputNames(graph, node);
  outputs.reserve(node.outputs.size());
  for (const ValueId id : node.outputs) outputs.push_back(Typed(graph, graph.values[id].name));
  for (const internal::Attr& attr : node.attrs) arguments.push_back(FormatAttr(attr));
  std::string indent;
  for (ValueId loop = node.loop; loop != internal::kOmitted; loop = graph.LoopAround(loop))
    indent += "  ";
  return absl::StrCat(indent, absl::StrJoin(outputs, ", "), " = ", OpName(*node.op), "(",
                      absl::StrJoin(arguments, ", "), ")");
}

Json AttrsAsJson(const Node& node) {
  const auto convert = []<class T>(const T& value) -> Json {
    if constexpr (std::is_same_v<T, DType>) {
      return DTypeName(value);
    } else if constexpr (std::is_same_v<T, std::vector<Dim>>) {
      return TypeAsJson({.shape{value.begin(), value.end()}})["shape"];
    } else {
      return value;
    }
  };
  Json attrs = Json::object();
  for (const internal::Attr& attr : node.attrs) attrs[attr.name] = std::visit(convert, attr.value);
  return attrs;
}

std::string FirstFew(const std::vector<std::string>& names) {
  constexpr size_t kMaxShown = 8;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), kMaxShown); ++i)
    absl::StrAppend(&text, i > 0 ? ", " : "", internal::Quoted(names[i]));
  if (names.size() > kMaxShown) absl::StrAppend(&text, " and ", names.size() - kMaxShown, " more");
  return text;
}

}  // namespace

void ListGraph(const Graph& listed,
               absl::FunctionRef<void(std::string_view heading, std::string_view line)> visit) {
  const GraphData& graph = *internal::GraphAccess::Data(listed);
  const auto line = [&](std::string_view heading, const auto&... pieces) {
    visit(heading, absl::StrCat(pieces...));
  };
  const auto elements = [](const Tensor& tensor) {
    return tensor.is_null() ? "" : " = " + internal::FormatElements(tensor, kMaxShownElements);
  };
  for (const PlaceholderInfo& feed : graph.placeholders) {
    line("feeds", Typed(graph, feed.name), elements(feed.default_value));
  }
  for (const ValueData& value : graph.values) {
    if (!IsConstant(value)) continue;
    line("constants", value.scalar ? value.name : Typed(graph, value.name),
         elements(graph.primitives[value.primitive].known));
  }
  for (const auto& size : graph.derived.entries()) line("sizes", size.symbol, " = ", size.meaning);
  for (const Node& node : graph.nodes) line("nodes", FormatNode(graph, node));
  for (const std::string& name : graph.aliases) {
    line("aliases", name, " = ", graph.values[graph.by_name.at(name)].name);
  }
  for (const std::string& name : graph.fetches) line("fetches", Typed(graph, name));
  for (const ValueData& value : graph.values) {
    if (value.labels < 0) continue;
    const Labels& labels = graph.labels[value.labels];
    if (!labels.columns.empty()) line("labels", value.name, ": columns ", FirstFew(labels.columns));
    for (size_t i = 0; i < labels.categories.size(); ++i) {
      if (labels.CategoriesOf(i) == nullptr) continue;
      const std::string column =
          labels.columns.empty() ? absl::StrCat(i) : internal::Quoted(labels.columns[i]);
      line("labels", value.name, labels.categories.size() > 1 ? "[" + column + "]" : "",
           ": categories ", FirstFew(labels.categories[i].names()));
    }
  }
}

Json GraphAsJson(const Graph& listed) {
  const GraphData& graph = *internal::GraphAccess::Data(listed);
  const auto typed = [&](const std::string& name) {
    Json entry = {{"name", name}};
    entry.update(TypeAsJson(graph.TypeOf(graph.by_name.at(name))));
    const Labels& labels = listed.LabelsOf(name);
    if (!labels.columns.empty()) entry["columns"] = labels.columns;
    for (const Categories& each : labels.categories) entry["categories"].push_back(each.names());
    return entry;
  };
  Json feeds = Json::array(), constants = feeds, nodes = feeds, fetches = feeds;
  for (const PlaceholderInfo& feed : graph.placeholders) {
    feeds.emplace_back(typed(feed.name))["has_default"] = !feed.default_value.is_null();
  }
  for (const ValueData& value : graph.values) {
    if (!IsConstant(value)) continue;
    constants.push_back(value.scalar
                            ? Json{{"name", value.name}, {"scalar", value.scalar->ToString()}}
                            : typed(value.name));
  }
  for (const Node& node : graph.nodes) {
    Json outputs = Json::array();
    for (const ValueId id : node.outputs) outputs.push_back(typed(graph.values[id].name));
    nodes.push_back({{"op", OpName(*node.op)},
                     {"inputs", InputNames(graph, node)},
                     {"attrs", AttrsAsJson(node)},
                     {"outputs", outputs}});
  }
  for (const std::string& name : graph.fetches) fetches.push_back(typed(name));
  return {{"feeds", feeds}, {"constants", constants}, {"nodes", nodes}, {"fetches", fetches}};
}

}  // namespace stillgraph::inspect
