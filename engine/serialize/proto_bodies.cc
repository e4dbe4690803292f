#include "stillgraph/engine/serialize/proto_bodies.h"

#include <algorithm>
#include <iterator>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/serialize/proto_values.h"

namespace stillgraph::internal {
namespace {

// The constants that the body made and uses. What it was given is not among them.
std::vector<ValueId> OwnConstants(const CustomBody& body) {
  std::vector<ValueId> ids = body.results;
  for (const Node& node : body.nodes) ids.insert(ids.end(), node.inputs.begin(), node.inputs.end());
  std::erase_if(ids,
                [&](ValueId id) { return id < body.inputs || body.values[id].tensor.is_null(); });
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

}  // namespace

absl::Status BodyWriter::Write(const Node& node, proto::Node& entry) {
  proto::Body& out = *entry.mutable_body();
  SG_ASSIGN_OR_RETURN(const NameList results,
                      Append(*node.body, {entry.input().begin(), entry.input().end()},
                             {entry.output().begin(), entry.output().end()}, out));
  for (const std::string& name : results) out.add_result(name);
  return absl::OkStatus();
}

absl::StatusOr<BodyWriter::NameList> BodyWriter::Append(const CustomBody& body, NameList inputs,
                                                        const NameList& wanted, proto::Body& out) {
  NameList names = std::move(inputs);
  names.resize(body.values.size());
  for (const ValueId id : OwnConstants(body)) {
    SG_ASSIGN_OR_RETURN(names[id], AddConstant(body.values[id], out));
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (names[body.results[i]].empty()) names[body.results[i]] = wanted[i];
  }
  for (const Node& node : body.nodes) {
    NameList operands, outputs;
    for (const ValueId id : node.inputs) operands.push_back(id == kOmitted ? "" : names[id]);
    for (const ValueId id : node.outputs)
      outputs.push_back(names[id].empty() ? NewName() : names[id]);
    // The bodies within a body are written flat, so that no depth passes a reader's limit.
    if (node.body != nullptr) {
      SG_ASSIGN_OR_RETURN(outputs, Append(*node.body, operands, outputs, out));
    } else {
      proto::Node& entry = *out.add_node();
      entry.set_op(node.op->name);
      entry.mutable_input()->Add(operands.begin(), operands.end());
      entry.mutable_output()->Add(outputs.begin(), outputs.end());
      for (const Attr& attr : node.attrs) ToProto(attr, *entry.add_attr());
      std::ranges::move(SymbolsOf(node.attrs), std::back_inserter(symbols_));
    }
    for (size_t i = 0; i < outputs.size(); ++i) names[node.outputs[i]] = outputs[i];
  }
  NameList results;
  for (const ValueId id : body.results) {
    // An op's result has a dtype, though the body may have given a number that has none.
    const CustomBody::Value& value = body.values[id];
    SG_ASSIGN_OR_RETURN(results.emplace_back(),
                        value.scalar ? AddConstant({{}, value.tensor}, out) : names[id]);
  }
  return results;
}

absl::StatusOr<std::string> BodyWriter::AddConstant(const CustomBody::Value& value,
                                                    proto::Body& out) {
  proto::Constant& entry = *out.add_constant();
  entry.set_name(NewName());
  if (value.scalar) {
    ToProto(*value.scalar, *entry.mutable_scalar());
  } else {
    SG_RETURN_IF_ERROR(write_(entry.name(), value.tensor, *entry.mutable_tensor()));
  }
  return entry.name();
}

std::string BodyWriter::NewName() {
  while (true) {
    std::string name = absl::StrCat("body_", serial_++);
    if (!graph_.by_name.contains(name)) return name;
  }
}

void ForEachBodyTensor(const Node& node, absl::FunctionRef<void(const Tensor&)> visit) {
  if (node.body == nullptr) return;
  for (const ValueId id : OwnConstants(*node.body)) visit(node.body->values[id].tensor);
  for (const Node& inner : node.body->nodes) ForEachBodyTensor(inner, visit);
}

}  // namespace stillgraph::internal
