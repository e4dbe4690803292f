#include <functional>
#include <limits>
#include <string>

#include "absl/strings/ascii.h"
#include "google/protobuf/text_format.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/graph/internal/loop_ops.h"
#include "stillgraph/engine/serialize/graph_proto.h"
#include "stillgraph/engine/serialize/proto_bodies.h"
#include "stillgraph/engine/serialize/proto_nesting.h"
#include "stillgraph/engine/serialize/proto_values.h"

namespace stillgraph::internal {
namespace {

absl::Status CheckFileSize(size_t bytes) {
  if (bytes <= std::numeric_limits<int>::max()) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      "the graph is too large for a file, which holds 2 GiB; "
      "save its weights in a side file");
}

int64_t ByteCount(const Tensor& tensor) {
  return tensor.element_count() * ByteSize(tensor.dtype());
}

bool IsConstant(const ValueData& value) { return value.placeholder < 0 && value.node < 0; }

// The total bytes of the constants and defaults that are smaller than `limit`.
int64_t TensorBytesBelow(int64_t limit, const GraphData& graph) {
  int64_t total = 0;
  const auto add = [&](const Tensor& tensor) {
    if (ByteCount(tensor) < limit) total = CappedSum(total, ByteCount(tensor));
  };
  for (const PlaceholderInfo& placeholder : graph.placeholders) add(placeholder.default_value);
  for (const ValueData& value : graph.values) {
    if (IsConstant(value) && !value.scalar) add(graph.primitives[value.primitive].known);
  }
  for (const Node& node : graph.nodes) ForEachBodyTensor(node, add);
  return total;
}

// A tensor has its value's name in the side file too, unless safetensors reserves that.
std::string SideNameOf(std::string name, const GraphData& graph) {
  if (name != "__metadata__") return name;
  while (graph.by_name.contains(name)) name += '_';
  return name;
}

// Writes the nodes, and the derived sizes that their attributes use.
absl::Status WriteNodes(const GraphData& graph, const Nesting& nesting, TensorWriter write,
                        proto::Graph& message) {
  const auto name_of = [&](ValueId id) { return id == kOmitted ? "" : graph.values[id].name; };
  std::vector<proto::Branch> subgraphs(nesting.count());
  std::vector<std::string> symbols;
  BodyWriter bodies(graph, write, symbols);
  for (int index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const int home = nesting.HomeOf(index), first = nesting.FirstBranchOf(index);
    if (home == Nesting::kNowhere || node.op->loop_part == OpDef::kLoopBegin) continue;
    proto::Node& entry = home == Nesting::kTop ? *message.add_node() : *subgraphs[home].add_node();
    entry.set_op(node.op->name);
    if (node.op->loop_part == OpDef::kLoopEnd) {
      const Node& begin = graph.nodes[graph.values[node.inputs[0]].node];
      proto::Body& body = *entry.mutable_body();
      for (const ValueId input : begin.inputs) entry.add_input(name_of(input));
      for (const Attr& attr : begin.attrs) ToProto(attr, *entry.add_attr());
      for (const ValueId output : begin.outputs) body.add_parameter(name_of(output));
      *body.mutable_node() = std::move(*subgraphs[first].mutable_node());
      if (node.inputs[kLoopCondition] != kOmitted)
        body.set_condition(name_of(node.inputs[kLoopCondition]));
      for (size_t i = kLoopValues; i < node.inputs.size(); ++i)
        body.add_result(name_of(node.inputs[i]));
    } else if (first != Nesting::kTop &&
               subgraphs[first].node_size() + subgraphs[first + 1].node_size() > 0) {
      entry.add_input(name_of(node.inputs[0]));
      for (const int side : {0, 1})
        (*entry.add_branch() = std::move(subgraphs[first + side]))
            .add_result(name_of(node.inputs[1 + side]));
    } else {
      for (const ValueId input : node.inputs) entry.add_input(name_of(input));
    }
    for (const ValueId output : node.outputs) entry.add_output(name_of(output));
    for (const Attr& attr : node.attrs) ToProto(attr, *entry.add_attr());
    std::ranges::move(SymbolsOf(node.attrs), std::back_inserter(symbols));
    if (node.body != nullptr) SG_RETURN_IF_ERROR(bodies.Write(node, entry));
  }
  for (const int index : graph.derived.NeededFor(symbols)) {
    proto::Size& size = *message.add_size();
    size.set_name(graph.derived.entries()[index].symbol);
    ToProto(graph.derived.entries()[index].meaning, *size.mutable_dim());
  }
  return absl::OkStatus();
}

void WriteLabels(const GraphData& graph, const Nesting& nesting, proto::Graph& message) {
  std::vector<proto::Labels*> entries(graph.labels.size());
  for (const ValueData& value : graph.values) {
    if (value.labels < 0 || (value.node >= 0 && nesting.HomeOf(value.node) == Nesting::kNowhere))
      continue;
    proto::Labels*& entry = entries[value.labels];
    if (entry == nullptr) {
      const Labels& labels = graph.labels[value.labels];
      entry = message.add_labels();
      for (const std::string& name : labels.columns) entry->add_column(name);
      for (const Categories& categories : labels.categories) {
        proto::Categories& list = *entry->add_categories();
        for (const std::string& name : categories.names()) list.add_name(name);
      }
      if (labels.closed) entry->set_closed(true);
    }
    entry->add_value(value.name);
  }
}

absl::StatusOr<proto::Graph> ToMessage(const GraphData& graph, bool readable, SideFile& side) {
  SG_RETURN_IF_ERROR(CheckFileSize(TensorBytesBelow(side.min_bytes, graph)));
  const auto write = [&](const std::string& name, const Tensor& tensor,
                         proto::Tensor& entry) -> absl::Status {
    if (ByteCount(tensor) < side.min_bytes) {
      SG_ASSIGN_OR_RETURN(const Tensor elements, InMemory(tensor));
      ToProto(elements, readable, entry);
      return absl::OkStatus();
    }
    TypeToProto(tensor, entry);
    entry.mutable_side()->set_file(side.name);
    entry.mutable_side()->set_name(SideNameOf(name, graph));
    side.tensors.Add(entry.side().name(), tensor);
    return absl::OkStatus();
  };

  proto::Graph message;
  for (const PlaceholderInfo& placeholder : graph.placeholders) {
    proto::Placeholder& entry = *message.add_placeholder();
    ToProto(placeholder, entry);
    if (placeholder.default_value.is_null()) continue;
    SG_RETURN_IF_ERROR(
        write(placeholder.name, placeholder.default_value, *entry.mutable_default_()));
  }
  for (const ValueData& value : graph.values) {
    if (!IsConstant(value)) continue;
    proto::Constant& constant = *message.add_constant();
    constant.set_name(value.name);
    if (value.scalar) {
      ToProto(*value.scalar, *constant.mutable_scalar());
    } else {
      SG_RETURN_IF_ERROR(
          write(value.name, graph.primitives[value.primitive].known, *constant.mutable_tensor()));
    }
  }
  const Nesting nesting(graph);
  SG_RETURN_IF_ERROR(WriteNodes(graph, nesting, write, message));
  for (const std::string& name : graph.aliases) {
    const int node = graph.values[graph.by_name.at(name)].node;
    if (node >= 0 && nesting.HomeOf(node) == Nesting::kNowhere) continue;
    proto::Alias& alias = *message.add_alias();
    alias.set_name(name);
    alias.set_value(graph.values[graph.by_name.at(name)].name);
  }
  for (const std::string& name : graph.fetches) message.add_fetch(name);
  WriteLabels(graph, nesting, message);
  SG_RETURN_IF_ERROR(CheckFileSize(message.ByteSizeLong()));
  return message;
}

}  // namespace

absl::StatusOr<std::string> WriteGraphText(const Graph& graph, SideFile& side) {
  SG_ASSIGN_OR_RETURN(const proto::Graph message, ToMessage(*GraphAccess::Data(graph), true, side));
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseShortRepeatedPrimitives(true);
  printer.SetUseUtf8StringEscaping(true);

  // An entry to a line, as people write it and as diffs show it best.
  std::string text = absl::StrCat(kOpeningComment, "format_version: ", kFormatVersion, "\n");
  bool printed = true;
  const auto body_of = [&](const google::protobuf::Message& entry) {
    std::string body;
    printed &= printer.PrintToString(entry, &body);
    return body;
  };
  const auto print = [&](std::string_view field, const auto& entries) {
    for (const auto& entry : entries) {
      absl::StrAppend(&text, field, " { ", body_of(entry), "}\n");
    }
  };
  const std::function<void(const proto::Node&, const std::string&)> print_node =
      [&](const proto::Node& node, const std::string& indent) {
        if (node.branch().empty() && !node.has_body())
          return absl::StrAppend(&text, indent, "node { ", body_of(node), "}\n");
        proto::Node head = node;
        head.clear_branch();
        head.clear_body();
        absl::StrAppend(&text, indent, "node { ", absl::StripTrailingAsciiWhitespace(body_of(head)),
                        "\n");
        for (const proto::Branch& branch : node.branch()) {
          absl::StrAppend(&text, indent, "  branch {\n");
          for (const proto::Node& inner : branch.node()) print_node(inner, indent + "    ");
          absl::StrAppend(&text, indent, "    result: ", Quoted(branch.result(0)), "\n", indent,
                          "  }\n");
        }
        if (node.has_body()) {
          proto::Body before, after = node.body();
          after.clear_node();
          after.clear_constant();
          before.mutable_parameter()->Swap(after.mutable_parameter());
          const std::string opening = absl::StrCat("  body { ", body_of(before));
          absl::StrAppend(&text, indent, absl::StripTrailingAsciiWhitespace(opening), "\n");
          print(indent + "    constant", node.body().constant());
          for (const proto::Node& inner : node.body().node()) print_node(inner, indent + "    ");
          absl::StrAppend(&text, indent, "    ", absl::StripTrailingAsciiWhitespace(body_of(after)),
                          "\n", indent, "  }\n");
        }
        absl::StrAppend(&text, indent, "}\n");
      };
  print("placeholder", message.placeholder());
  print("constant", message.constant());
  print("size", message.size());
  for (const proto::Node& node : message.node()) print_node(node, "");
  print("alias", message.alias());
  print("labels", message.labels());
  for (const std::string& name : message.fetch()) {
    absl::StrAppend(&text, "fetch: ", Quoted(name), "\n");
  }
  absl::StrAppend(&text, kClosingComment.substr(1), "\n");
  if (!printed) return absl::InternalError("protobuf could not print the graph");
  SG_RETURN_IF_ERROR(CheckFileSize(text.size()));
  return text;
}

absl::StatusOr<std::string> WriteGraphBinary(const Graph& graph, SideFile& side) {
  SG_ASSIGN_OR_RETURN(proto::Graph message, ToMessage(*GraphAccess::Data(graph), false, side));
  message.set_format_version(kOpeningVersion);
  proto::VersionProbe closing;
  closing.set_format_version(kFormatVersion);
  SG_RETURN_IF_ERROR(CheckFileSize(message.ByteSizeLong() + closing.ByteSizeLong()));
  std::string bytes;
  bytes.reserve(message.GetCachedSize() + closing.GetCachedSize());
  if (!message.AppendToString(&bytes) || !closing.AppendToString(&bytes))
    return absl::InternalError("protobuf could not write the graph");
  return bytes;
}

int64_t TensorBytesOf(const Graph& graph) {
  return TensorBytesBelow(INT64_MAX, *GraphAccess::Data(graph));
}

}  // namespace stillgraph::internal
