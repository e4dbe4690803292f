#include <limits>
#include <string>

#include "google/protobuf/text_format.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/graph/graph_data.h"
#include "stillgraph/engine/graph/graph_proto.h"
#include "stillgraph/engine/graph/proto_values.h"

namespace stillgraph::internal {
namespace {

absl::Status CheckFileSize(double bytes) {
  if (bytes <= std::numeric_limits<int>::max()) return absl::OkStatus();
  return absl::ResourceExhaustedError("the graph is too large for a file, which holds 2 GiB");
}

absl::StatusOr<proto::Graph> ToMessage(const GraphData& graph, bool readable) {
  double tensor_bytes = 0;
  const auto make_room = [&](const Tensor& tensor) {
    tensor_bytes += static_cast<double>(tensor.element_count() * ByteSize(tensor.dtype()));
    return CheckFileSize(tensor_bytes);
  };
  const auto name_of = [&](ValueId id) { return id == kOmitted ? "" : graph.values[id].name; };

  proto::Graph message;
  message.set_format_version(kFormatVersion);
  for (const PlaceholderInfo& placeholder : graph.placeholders) {
    SG_RETURN_IF_ERROR(make_room(placeholder.default_value));
    ToProto(placeholder, readable, *message.add_placeholder());
  }
  for (const ValueData& value : graph.values) {
    if (value.placeholder >= 0 || value.node >= 0) continue;
    proto::Constant& constant = *message.add_constant();
    constant.set_name(value.name);
    if (value.scalar) {
      ToProto(*value.scalar, *constant.mutable_scalar());
    } else {
      const Tensor& tensor = graph.primitives[value.primitive].known;
      SG_RETURN_IF_ERROR(make_room(tensor));
      ToProto(tensor, readable, *constant.mutable_tensor());
    }
  }
  for (const Node& node : graph.nodes) {
    proto::Node& entry = *message.add_node();
    entry.set_op(node.op->name);
    for (const ValueId input : node.inputs) entry.add_input(name_of(input));
    for (const ValueId output : node.outputs) entry.add_output(name_of(output));
    for (const Attr& attr : node.attrs) ToProto(attr, *entry.add_attr());
  }
  for (const std::string& name : graph.aliases) {
    proto::Alias& alias = *message.add_alias();
    alias.set_name(name);
    alias.set_value(name_of(graph.by_name.at(name)));
  }
  for (const std::string& name : graph.fetches) message.add_fetch(name);
  SG_RETURN_IF_ERROR(CheckFileSize(static_cast<double>(message.ByteSizeLong())));
  return message;
}

}  // namespace

absl::StatusOr<std::string> WriteGraphText(const Graph& graph) {
  SG_ASSIGN_OR_RETURN(const proto::Graph message, ToMessage(*GraphAccess::Data(graph), true));
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseShortRepeatedPrimitives(true);
  printer.SetUseUtf8StringEscaping(true);

  // An entry to a line, as people write it and as diffs show it best.
  std::string text = absl::StrCat("format_version: ", message.format_version(), "\n");
  bool printed = true;
  const auto print = [&](std::string_view field, const auto& entries) {
    for (const auto& entry : entries) {
      std::string body;
      printed &= printer.PrintToString(entry, &body);
      absl::StrAppend(&text, field, " { ", body, "}\n");
    }
  };
  print("placeholder", message.placeholder());
  print("constant", message.constant());
  print("node", message.node());
  print("alias", message.alias());
  for (const std::string& name : message.fetch()) {
    absl::StrAppend(&text, "fetch: ", Quoted(name), "\n");
  }
  if (!printed) return absl::InternalError("protobuf could not print the graph");
  SG_RETURN_IF_ERROR(CheckFileSize(static_cast<double>(text.size())));
  return text;
}

absl::StatusOr<std::string> WriteGraphBinary(const Graph& graph) {
  SG_ASSIGN_OR_RETURN(const proto::Graph message, ToMessage(*GraphAccess::Data(graph), false));
  return message.SerializeAsString();
}

}  // namespace stillgraph::internal
