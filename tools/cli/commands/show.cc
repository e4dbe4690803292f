#include <iostream>

#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/inspect/attr_text.h"
#include "stillgraph/engine/inspect/describe_plan.h"
#include "stillgraph/engine/inspect/dot.h"
#include "stillgraph/engine/inspect/plan_steps.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/devices.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/graph_source.h"
#include "stillgraph/tools/cli/outputs/json.h"
#include "stillgraph/tools/cli/outputs/terminal.h"

namespace stillgraph::cli {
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
  for (const internal::Attr& attr : node.attrs) arguments.push_back(inspect::FormatAttr(attr));
  return absl::StrCat(absl::StrJoin(outputs, ", "), " = ", node.op->name, "(",
                      absl::StrJoin(arguments, ", "), ")");
}

void ShowText(const GraphData& graph, std::ostream& out) {
  std::string_view last_heading;
  const auto line = [&](std::string_view heading, const auto&... pieces) {
    if (std::exchange(last_heading, heading) != heading)
      out << Styled{Styled::kBold, heading} << '\n';
    out << absl::StrCat("  ", pieces..., "\n");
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
  for (const Node& node : graph.nodes) line("nodes", FormatNode(graph, node));
  for (const std::string& name : graph.aliases) {
    line("aliases", name, " = ", graph.values[graph.by_name.at(name)].name);
  }
  for (const std::string& name : graph.fetches) line("fetches", Typed(graph, name));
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

Json ShowJson(const GraphData& graph) {
  const auto typed = [&](const std::string& name) {
    Json entry = {{"name", name}};
    entry.update(TypeAsJson(graph.TypeOf(graph.by_name.at(name))));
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
    nodes.push_back({{"op", node.op->name},
                     {"inputs", InputNames(graph, node)},
                     {"attrs", AttrsAsJson(node)},
                     {"outputs", outputs}});
  }
  for (const std::string& name : graph.fetches) fetches.push_back(typed(name));
  return {{"feeds", feeds}, {"constants", constants}, {"nodes", nodes}, {"fetches", fetches}};
}

void ShowPlan(const Json& plan, std::ostream& out) {
  out << Styled{Styled::kBold, "steps"} << '\n';
  for (const Json& step : plan["steps"]) {
    out << "  " << inspect::StepLine(step) << '\n';
    for (const Json& pass : step.value("steps", Json()))
      out << "    " << inspect::StepLine(pass) << '\n';
  }
  const Json& bytes = plan["bytes"];
  out << Styled{Styled::kBold, "bytes"}
      << "\n  between steps: " << bytes["between_steps"].get<std::string>()
      << "\n  fetches: " << bytes["fetches"].get<std::string>() << "\n  peak, with scratch: "
      << (bytes["peak"].is_null() ? "give each symbol a --dim" : bytes["peak"].dump()) << '\n';
}

class Show : public Command {
  Usage Describe() override {
    return {"show",
            "List a graph's feeds, nodes and fetches, with their types",
            {"model.txtpb", "model.txtpb --plan --dim rows=1000",
             "model.txtpb --dot | dot -Tsvg > model.svg"},
            {GraphFlag(&graph_),
             JsonFlag(&json_),
             {"--plan", &plan_, "", "List the fused steps and the peak memory on the CPU"},
             Flag{"--dot", &dot_, "", "Draw the graph and its fused steps, for Graphviz"}
                 .Excluding("--plan")
                 .Excluding("--json"),
             DimFlag(&sizes_).Needing("--plan"),
             FetchFlag(&fetches_),
             device_.ThreadsFlag().Needing("--plan")}};
  }

  absl::Status Execute(std::ostream& out) override {
    if (!fetches_.empty() && !plan_ && !dot_) return WrongUsage("--fetch requires --plan or --dot");
    SG_ASSIGN_OR_RETURN(const Graph graph, OpenGraph(graph_));
    if (dot_) return inspect::WriteDot(graph, fetches_, out);
    if (plan_) {
      SG_ASSIGN_OR_RETURN(const Device device, OpenDevice(device_));
      SG_ASSIGN_OR_RETURN(const Json plan,
                          inspect::DescribePlan(graph, device, fetches_, sizes_, std::cerr));
      json_ ? WriteJson(plan, out) : ShowPlan(plan, out);
      return absl::OkStatus();
    }
    const GraphData& data = *internal::GraphAccess::Data(graph);
    json_ ? WriteJson(ShowJson(data), out) : ShowText(data, out);
    return absl::OkStatus();
  }

  std::string graph_;
  std::vector<std::string> fetches_, sizes_;
  DeviceFlags device_;
  bool json_ = false, plan_ = false, dot_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeShow() { return std::make_unique<Show>(); }

}  // namespace stillgraph::cli
