#include "stillgraph/engine/serialize/proto_bodies.h"

#include <algorithm>
#include <iterator>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/custom_lowering.h"
#include "stillgraph/engine/serialize/proto_values.h"

namespace stillgraph::internal {
namespace {

// The constants that the body made and uses. What it was given is not among them.
std::vector<ValueId> OwnConstants(const CustomBody& body) {
  std::vector<ValueId> ids = body.results;
  for (const Node& node : body.graph.nodes)
    ids.insert(ids.end(), node.inputs.begin(), node.inputs.end());
  std::erase_if(ids,
                [&](ValueId id) { return id < body.first_own || body.graph.values[id].node >= 0; });
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

const Tensor& TensorOf(const CustomBody& body, ValueId constant) {
  return body.graph.primitives[body.graph.values[constant].primitive].known;
}

struct SavedOp : CustomOpData {
  std::vector<Attr> given;  // It owns the names of the attributes.
};

}  // namespace

std::shared_ptr<const OpDef> OpOfSavedBody(const proto::Node& node, std::vector<Attr> attrs) {
  const auto op = std::make_shared<SavedOp>();
  const CustomOp::Definition& kept =
      op->definition = {node.op(),
                        {node.input().begin(), node.input().end()},
                        {node.output().begin(), node.output().end()}};
  op->inputs.assign(kept.inputs.begin(), kept.inputs.end());
  op->outputs.assign(kept.outputs.begin(), kept.outputs.end());
  op->given = std::move(attrs);
  for (const Attr& attr : op->given)
    op->attrs.push_back({attr.name, static_cast<AttrKind>(attr.value.index())});
  op->op = {.name = kept.name,
            .lower = [](Lowering& lowering) { return LowerBody(lowering, {}); },
            .custom = op.get()};
  return {op, &op->op};
}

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
  names.resize(body.graph.values.size());
  for (const ValueId id : OwnConstants(body)) {
    SG_ASSIGN_OR_RETURN(names[id],
                        AddConstant(body.graph.values[id].scalar, TensorOf(body, id), out));
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (names[body.results[i]].empty()) names[body.results[i]] = wanted[i];
  }
  for (const Node& node : body.graph.nodes) {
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
    SG_ASSIGN_OR_RETURN(results.emplace_back(), body.graph.values[id].scalar
                                                    ? AddConstant({}, TensorOf(body, id), out)
                                                    : names[id]);
  }
  return results;
}

absl::StatusOr<std::string> BodyWriter::AddConstant(const std::optional<Scalar>& scalar,
                                                    const Tensor& tensor, proto::Body& out) {
  proto::Constant& entry = *out.add_constant();
  entry.set_name(NewName());
  if (scalar) {
    ToProto(*scalar, *entry.mutable_scalar());
  } else {
    SG_RETURN_IF_ERROR(write_(entry.name(), tensor, *entry.mutable_tensor()));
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
  for (const ValueId id : OwnConstants(*node.body)) visit(TensorOf(*node.body, id));
  for (const Node& inner : node.body->graph.nodes) ForEachBodyTensor(inner, visit);
}

}  // namespace stillgraph::internal
