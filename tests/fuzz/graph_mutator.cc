#include "stillgraph/tests/fuzz/graph_mutator.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "stillgraph/engine/serialize/proto_parser.h"
#include "stillgraph/ops/graph_file.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/tests/fuzz/graph_parts.h"
#include "stillgraph/tools/reference/op_samples.h"

namespace stillgraph::fuzz {
namespace {

using internal::AttrDef;
using internal::OpDef;

template <class List>
void EraseNamed(List& list, std::string_view name) {
  list.erase(std::remove_if(list.begin(), list.end(),
                            [&](const auto& entry) { return entry.name() == name; }),
             list.end());
}

class Editor : GraphParts {
 public:
  using GraphParts::GraphParts;

  bool Read(std::string_view bytes) {
    internal::ParsedFile file;
    if (!file.Parse(bytes, "graph").ok()) return false;
    graph_ = file.graph();
    if (const absl::StatusOr<Graph> loaded = ParseGraph(bytes); loaded.ok()) loaded_ = *loaded;
    for (const auto& placeholder : graph_.placeholder()) names_.push_back(placeholder.name());
    for (const auto& constant : graph_.constant()) names_.push_back(constant.name());
    source_count_ = names_.size();
    for (const proto::Node& node : graph_.node()) {
      names_.insert(names_.end(), node.output().begin(), node.output().end());
    }
    return true;
  }

  // Mostly binary, which is shorter and quicker to read.
  std::string Write() {
    std::string text;
    const bool as_text = OneIn(16) && google::protobuf::TextFormat::PrintToString(graph_, &text);
    return as_text ? text : graph_.SerializeAsString();
  }

  void Mutate() {
    if (graph_.node().empty() || source_count_ == 0 || OneIn(3)) return AddNode(AnyOp());
    using Edit = void (Editor::*)();
    (this->*Pick<Edit>({&Editor::SwapOp, &Editor::ChangeAttr, &Editor::ChangeAttr, &Editor::Rewire,
                        &Editor::DropNode, &Editor::ChangeSource, &Editor::ChangeSource,
                        &Editor::ChangeDTypes, &Editor::ChangeSizes, &Editor::ChangeSizes,
                        &Editor::ChangeFetches}))();
  }

  void AddNode(const OpDef& op) {
    proto::Node node;
    node.set_op(op.name);
    const size_t inputs = op.variadic ? 1 + Below(4) : op.inputs.size();
    const size_t count = inputs - Below(op.optional_inputs + 1);
    // Any input may be the one that joins the node to the graph, and that the others go with.
    const std::string lead = names_.empty() || OneIn(10) ? AddSource(AnyType())
                             : OneIn(2)                  ? names_.back()
                                                         : Pick(names_);
    const Type type = TypeOf(lead);
    for (size_t i = 0; i < count; ++i) {
      node.add_input(i == 0 ? lead : OneIn(3) ? Pick(names_) : AddSource(TypeBeside(type)));
    }
    if (count > 1 && OneIn(4)) node.mutable_input()->SwapElements(0, Below(count));
    for (const AttrDef& def : op.attrs) {
      if (def.required || OneIn(2)) *node.add_attr() = AttrFor(def, type.dims);
    }
    auto& fetches = *graph_.mutable_fetch();
    if (!OneIn(4)) fetches.erase(std::remove(fetches.begin(), fetches.end(), lead), fetches.end());
    for (size_t i = 0; i < op.outputs.size() + (op.count_outputs && OneIn(2)); ++i) {
      node.add_output(NewName());
      graph_.add_fetch(names_.back());
    }
    *graph_.add_node() = std::move(node);
  }

  void Append(proto::Graph other) {
    const std::string prefix = absl::StrCat(Below(100));
    const auto rename = [&](std::string& name) { name.insert(0, name.empty() ? "" : prefix); };
    for (auto& entry : *other.mutable_placeholder()) rename(*entry.mutable_name());
    for (auto& entry : *other.mutable_constant()) rename(*entry.mutable_name());
    for (proto::Node& node : *other.mutable_node()) {
      std::ranges::for_each(*node.mutable_input(), rename);
      std::ranges::for_each(*node.mutable_output(), rename);
    }
    for (proto::Alias& alias : *other.mutable_alias()) {
      rename(*alias.mutable_name());
      rename(*alias.mutable_value());
    }
    std::ranges::for_each(*other.mutable_fetch(), rename);
    if (!other.placeholder().empty() && !names_.empty()) {
      proto::Alias& joint = *other.add_alias();
      joint.set_name(Pick(other.placeholder()).name());
      joint.set_value(OneIn(2) ? names_.back() : Pick(names_));
      EraseNamed(*other.mutable_placeholder(), joint.name());
    }
    graph_.MergeFrom(other);
  }

 private:
  const OpDef& AnyOp() {
    // By family first, or most nodes would be functions of one number.
    const absl::Span<const internal::OpFamily> families = internal::OpFamilies();
    const internal::OpRegistry ops = Pick(families).ops();
    return *Pick(ops);
  }
  proto::Node& AnyNode() { return Pick(*graph_.mutable_node()); }

  const std::string& NewName() {
    std::string name;
    for (size_t n = names_.size(); name.empty() || std::ranges::count(names_, name) > 0; ++n) {
      name = absl::StrCat("v", n);
    }
    return names_.emplace_back(name);
  }

  // A guess, if the graph does not load.
  Type TypeOf(const std::string& name) {
    if (name == newest_source_.first) return newest_source_.second;
    const auto known = loaded_ ? loaded_->TypeOf(name) : absl::NotFoundError("");
    if (!known.ok()) return AnyType();
    Type type{static_cast<proto::DType>(static_cast<int>(known->dtype) + 1)};
    for (const Dim& dim : known->shape) {
      type.dims.push_back(Number(dim.size().value_or(1)));
      if (dim.symbol()) type.dims.back().set_symbol(*dim.symbol());
    }
    return type;
  }

  void Define(const std::string& name, const Type& type) {
    newest_source_ = {name, type};
    if (OneIn(3)) {
      proto::Constant& constant = *graph_.add_constant();
      constant.set_name(name);
      *constant.mutable_tensor() = TensorOf(type);
      if (OneIn(type.dims.empty() ? 2 : 4)) *constant.mutable_scalar() = AnyScalar();
      return;
    }
    proto::Placeholder& placeholder = *graph_.add_placeholder();
    placeholder.set_name(name);
    placeholder.set_dtype(type.dtype);
    placeholder.mutable_dim()->Add(type.dims.begin(), type.dims.end());
    if (OneIn(16)) *placeholder.mutable_default_() = TensorOf(type);
  }

  std::string AddSource(const Type& type) {
    Define(NewName(), type);
    return names_.back();
  }

  void SwapOp() {
    proto::Node& node = AnyNode();
    const OpDef* op = &AnyOp();
    for (int tries = 0; tries < 20 && op->inputs.size() != node.input_size(); ++tries)
      op = &AnyOp();
    node.set_op(op->name);
    node.clear_attr();
    for (const AttrDef& def : op->attrs) {
      if (def.required || OneIn(2)) SetAttr(node, def);
    }
  }

  void SetAttr(proto::Node& node, const AttrDef& def) {
    EraseNamed(*node.mutable_attr(), def.name);
    *node.add_attr() =
        AttrFor(def, TypeOf(node.input().empty() ? Pick(names_) : node.input(0)).dims);
  }

  void ChangeAttr() {
    proto::Node& node = AnyNode();
    const internal::OpRegistry ops = internal::StandardOps();
    const auto op = std::ranges::find(ops, node.op(), &OpDef::name);
    if (op == ops.end() || (*op)->attrs.size() == 0) return SwapOp();
    const AttrDef& def = (*op)->attrs.begin()[Below((*op)->attrs.size())];
    OneIn(6) ? EraseNamed(*node.mutable_attr(), def.name) : SetAttr(node, def);
  }

  void Rewire() {
    auto& inputs = *AnyNode().mutable_input();
    if (inputs.empty() || OneIn(8)) inputs.Add();
    Pick(inputs) = OneIn(12) ? "" : Pick(names_);
  }

  // Its users read its first input instead.
  void DropNode() {
    const auto dropped = graph_.mutable_node()->begin() + Below(graph_.node_size());
    const std::string stand_in = dropped->input().empty() ? names_[0] : dropped->input(0);
    const auto outputs = dropped->output();
    for (const std::string& output : outputs) {
      std::ranges::replace(*graph_.mutable_fetch(), output, stand_in);
      for (proto::Node& node : *graph_.mutable_node()) {
        std::ranges::replace(*node.mutable_input(), output, stand_in);
      }
    }
    graph_.mutable_node()->erase(dropped);
  }

  void ChangeSource() {
    const std::string name = names_[Below(source_count_)];
    Type type = TypeOf(name);
    if (OneIn(4)) type.dims.insert(type.dims.begin() + Below(type.dims.size() + 1), AnySize());
    EraseNamed(*graph_.mutable_placeholder(), name);
    EraseNamed(*graph_.mutable_constant(), name);
    Define(name, OneIn(2) ? type : TypeBeside(type));
  }

  // Like is changed with like, so that what fitted together still does.
  void ChangeDTypes() {
    const proto::DType from = TypeOf(names_[Below(source_count_)]).dtype, to = AnyDType();
    for (proto::Placeholder& placeholder : *graph_.mutable_placeholder()) {
      if (placeholder.dtype() == from) placeholder.set_dtype(to);
    }
    for (proto::Constant& constant : *graph_.mutable_constant()) {
      if (constant.tensor().dtype() == from) constant.mutable_tensor()->set_dtype(to);
    }
  }

  void ChangeSizes() {
    const Dims dims = TypeOf(names_[Below(source_count_)]).dims;
    if (dims.empty()) return ChangeSource();
    const proto::Dim from = Pick(dims), to = OneIn(4) ? Number(AnyInteger()) : AnySize();
    for (proto::Placeholder& placeholder : *graph_.mutable_placeholder()) {
      for (proto::Dim& dim : *placeholder.mutable_dim()) {
        if (dim.size() == from.size() && dim.symbol() == from.symbol()) dim = to;
      }
    }
  }

  void ChangeFetches() {
    if (graph_.fetch_size() > 1 && OneIn(2)) {
      graph_.mutable_fetch()->DeleteSubrange(Below(graph_.fetch_size()), 1);
    } else {
      graph_.add_fetch(Pick(names_));
    }
  }

  proto::Graph graph_;
  std::optional<Graph> loaded_;
  std::vector<std::string> names_;  // Placeholders and constants first.
  size_t source_count_ = 0;
  std::pair<std::optional<std::string>, Type> newest_source_;
};

}  // namespace

std::optional<std::string> MutateGraph(std::string_view bytes, uint32_t seed) {
  Editor editor(seed);
  if (!editor.Read(bytes)) return std::nullopt;
  editor.Mutate();
  return editor.Write();
}

std::optional<std::string> SpliceGraphs(std::string_view first, std::string_view second,
                                        uint32_t seed) {
  Editor editor(seed);
  internal::ParsedFile other;
  if (!editor.Read(first) || !other.Parse(second, "graph").ok()) return std::nullopt;
  editor.Append(other.graph());
  return editor.Write();
}

std::optional<std::string> SampleGraph(const OpDef& op, uint32_t seed) {
  constexpr uint32_t kTries = 1 << 15;
  for (uint32_t i = 0; i < kTries; ++i) {
    Editor editor(seed * kTries + i);
    editor.AddNode(op);
    if (std::string bytes = editor.Write(); ParseGraph(bytes).ok()) return bytes;
  }
  const std::vector<Graph> samples = reference::SamplesOf(op, DType::kF32);
  if (samples.empty()) return std::nullopt;
  return SerializeGraph(samples[seed % samples.size()], GraphFormat::kBinary).value();
}

}  // namespace stillgraph::fuzz
