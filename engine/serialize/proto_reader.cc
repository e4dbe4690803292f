// Replays a parsed file through the Assembler, in an order in which inputs come before their uses.
#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/assembler.h"
#include "stillgraph/engine/graph/internal/loop_ops.h"
#include "stillgraph/engine/graph/internal/op_suggestion.h"
#include "stillgraph/engine/serialize/graph_proto.h"
#include "stillgraph/engine/serialize/proto_bodies.h"
#include "stillgraph/engine/serialize/proto_parser.h"
#include "stillgraph/engine/serialize/proto_values.h"

namespace stillgraph::internal {
namespace {

template <class T>
std::optional<Scalar> WholeTextAs(std::string_view text) {
  T number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// "255", "-0.5", "1e-5" or "-inf". An integer that 64 bits cannot hold is none.
std::optional<Scalar> NumberIn(std::string_view text) {
  if (text.find_first_not_of("-0123456789") != std::string_view::npos)
    return WholeTextAs<double>(text);
  const std::optional<Scalar> number = WholeTextAs<int64_t>(text);
  return number ? number : WholeTextAs<uint64_t>(text);
}

int CountInside(const proto::Node& node) {
  int count = 0;
  for (const proto::Node& inner : node.body().node()) count += 1 + CountInside(inner);
  for (const proto::Branch& branch : node.branch()) {
    for (const proto::Node& inner : branch.node()) count += 1 + CountInside(inner);
  }
  return count;
}

// What the reader of a graph shares with those of its custom ops' bodies.
struct Reading {
  const ParsedFile& file;
  OpRegistry ops;
  SideReader side;
  DerivedSizes sizes = {};
  DimMap meanings = {};
  absl::flat_hash_set<std::string_view> unbound = {};
  int suggestions_left = 20;
  // Each body begins with a copy of the graph's symbols, so their product has a limit.
  int64_t symbol_copies_left = 1 << 24;
};

class Reader {
 public:
  Reader(Reading& reading, Assembler& assembler, int first_inner_node = 0)
      : reading_(reading),
        file_(reading.file),
        graph_(file_.graph()),
        assembler_(assembler),
        inner_nodes_(first_inner_node) {}

  absl::StatusOr<Graph> Read() {
    for (int i = 0; i < graph_.placeholder_size(); ++i) ReadPlaceholder(i);
    for (int i = 0; i < graph_.constant_size(); ++i)
      ReadConstant(graph_.constant(i), file_.PlaceOf("constant", i));
    for (int i = 0; i < graph_.size_size(); ++i) ReadSize(i);
    for (int i = 0; i < graph_.node_size(); ++i) ListNode(graph_.node(i), "node", i);
    for (int i = 0; i < graph_.alias_size(); ++i) {
      steps_.push_back({nullptr, {graph_.alias(i).value()}, {graph_.alias(i).name()}, "alias", i});
    }
    ReadSteps();
    for (int i = 0; i < graph_.fetch_size(); ++i) {
      const std::string place = file_.PlaceOf("fetch", i);
      if (Resolve(graph_.fetch(i), place, "fetch") >= 0)
        assembler_.AddFetch(graph_.fetch(i), place);
    }
    for (int i = 0; i < graph_.labels_size(); ++i) ReadLabels(i);
    SG_RETURN_IF_ERROR(assembler_.status());
    return assembler_.Snapshot();
  }

 private:
  // A node or an alias: something that must wait for its inputs.
  struct Step {
    const proto::Node* node;  // Null for an alias.
    std::vector<std::string_view> inputs, outputs;
    std::string_view field;
    int index;      // Among the entries of that field.
    int loop = -1;  // The step that begins the loop whose body has it.
    const OpDef* loop_op = nullptr;
    // The steps that it waits for beside its inputs. For the end of a loop, the first is the
    // beginning.
    std::vector<int> after;
    int first_inner_node = -1;  // Set for a custom op with a body.
    ValueId first_output = kPoisoned;
    enum { kUnseen, kWaiting, kRead } state = kUnseen;
    size_t needs_seen = 0;
  };

  struct Definition {
    ValueId value = kPoisoned;
    int step = -1;
  };

  // False if the name is already taken.
  bool Declare(std::string_view name, Definition definition, std::string_view place) {
    if (name.empty()) return true;  // An empty name is left to the Assembler, which reports it.
    if (!definitions_.try_emplace(name, definition).second) {
      assembler_.Fail(place, Invalid("the name ", Quoted(name), " is already taken"));
      return false;
    }
    names_.push_back(name);
    if (numeric_name_.empty() && NumberIn(name)) numeric_name_ = name;
    return true;
  }

  void ReadPlaceholder(int index) {
    const proto::Placeholder& message = graph_.placeholder(index);
    const std::string place = file_.PlaceOf("placeholder", index);
    if (!Declare(message.name(), {}, place)) return;
    const auto info =
        Within("placeholder " + Quoted(message.name()), FromProto(message, reading_.side));
    if (absl::IsCancelled(info.status())) return;
    definitions_[message.name()].value =
        info.ok() ? assembler_.AddPlaceholder(*info, place) : assembler_.Fail(place, info.status());
  }

  void ReadLabels(int index) {
    const proto::Labels& message = graph_.labels(index);
    const std::string place = file_.PlaceOf("labels", index);
    Labels labels{{message.column().begin(), message.column().end()}, {}, message.closed()};
    for (const proto::Categories& each : message.categories())
      labels.categories.emplace_back(
          std::vector<std::string>(each.name().begin(), each.name().end()));
    std::vector<ValueId> values;
    for (const std::string& name : message.value()) values.push_back(Resolve(name, place, "value"));
    assembler_.AddLabels(values, labels, place);
  }

  void ReadConstant(const proto::Constant& message, const std::string& place) {
    if (!Declare(message.name(), {}, place)) return;
    const std::string subject = absl::StrCat(place, ": constant ", Quoted(message.name()));
    ValueId value;
    if (message.has_tensor()) {
      const absl::StatusOr<Tensor> tensor = FromProto(message.tensor(), reading_.side);
      if (absl::IsCancelled(tensor.status())) return;
      value = assembler_.AddConstant(tensor, subject);
    } else if (!message.has_scalar()) {
      value = assembler_.Fail(subject, Invalid("needs a tensor or a scalar"));
    } else {
      const absl::StatusOr<Scalar> scalar = FromProto(message.scalar());
      value =
          scalar.ok() ? assembler_.AddScalar(*scalar) : assembler_.Fail(subject, scalar.status());
    }
    assembler_.AddName(message.name(), value, place);
    definitions_[message.name()].value = value;
  }

  void ReadSize(int index) {
    const proto::Size& message = graph_.size(index);
    const auto fail = [&](const absl::Status& error) {
      assembler_.Fail(file_.PlaceOf("size", index),
                      Within("size " + Quoted(message.name()), error));
    };
    const absl::StatusOr<Dim> dim = FromProto(message.dim());
    if (!dim.ok()) return fail(dim.status());
    if (!IsValidName(message.name())) return fail(Invalid("that is not a name"));
    // A name that an earlier size has used as a plain symbol would make a cycle.
    for (std::string& symbol : SymbolsOf(*dim)) used_in_sizes_.insert(std::move(symbol));
    if (assembler_.data().symbols.contains(message.name()) ||
        reading_.sizes.contains(message.name()) || used_in_sizes_.contains(message.name()))
      return fail(Invalid("the symbol is already in use"));
    if (!DimAlgebra::IsValid(*dim) || !reading_.sizes.Add(message.name(), *dim))
      fail(Invalid("it overflows, divides by zero or is too complex"));
  }

  // The node's outputs are still declared, so that their uses make no further errors.
  void Refuse(const Step& step, std::string_view rule) {
    assembler_.Fail(PlaceOf(step), Invalid(rule));
    for (const std::string& name : step.node->output()) Declare(name, {}, PlaceOf(step));
  }

  void ListCustom(Step step) {
    const proto::Node& node = *step.node;
    const proto::Body& body = node.body();
    if (!node.branch().empty() || !body.parameter().empty() || body.has_condition() ||
        body.result_size() != node.output_size())
      return Refuse(step,
                    "a custom op's body has only constants, nodes, and a result for each output");
    step.first_inner_node = std::exchange(inner_nodes_, inner_nodes_ + CountInside(node));
    steps_.push_back(std::move(step));
  }

  // A loop is a step that begins it, those of its body, and one that ends it.
  void ListLoop(Step end) {
    const proto::Node& node = *end.node;
    const proto::Body& body = node.body();
    if (node.op() != "Loop" || !node.has_body() || !node.branch().empty())
      return Refuse(end, "a Loop has a body and no branch, and only a Loop or a custom op does");
    if (!body.constant().empty())
      return Refuse(end, "a Loop's body has no constants of its own; list them in the graph");
    const int first = static_cast<int>(steps_.size());
    Step& begin = steps_.emplace_back(end);
    begin.outputs.assign(body.parameter().begin(), body.parameter().end());
    if (begin.outputs.empty()) begin.outputs.emplace_back();
    begin.loop_op = &LoopBeginOp();
    for (const proto::Node& inner : body.node()) ListNode(inner, kInnerNode, inner_nodes_++, first);
    end.inputs = {"", body.condition()};
    end.inputs.insert(end.inputs.end(), body.result().begin(), body.result().end());
    end.loop_op = &LoopEndOp();
    end.after.resize(steps_.size() - first);
    std::iota(end.after.begin(), end.after.end(), first);
    steps_.push_back(std::move(end));
  }

  // The nodes of its branches come first. An If with branches is a plain one for each output.
  void ListNode(const proto::Node& node, std::string_view field, int index, int loop = -1) {
    Step step{&node,
              {node.input().begin(), node.input().end()},
              {node.output().begin(), node.output().end()},
              field,
              index,
              loop};
    if (loop >= 0) step.after = {loop};
    if (node.has_body() && absl::StrContains(node.op(), '.')) return ListCustom(std::move(step));
    if (node.op() == "Loop" || node.has_body()) return ListLoop(std::move(step));
    for (const proto::Branch& branch : node.branch()) {
      for (const proto::Node& inner : branch.node())
        ListNode(inner, kInnerNode, inner_nodes_++, loop);
    }
    if (node.branch().empty()) return steps_.push_back(std::move(step));
    const auto is_fit = [&](const proto::Branch& branch) {
      return branch.result_size() == node.output_size();
    };
    if (node.op() != "If" || node.input_size() != 1 || node.output().empty() ||
        node.branch_size() != 2 || !std::ranges::all_of(node.branch(), is_fit)) {
      return Refuse(step,
                    "only an If has branches: two, beside its one input, and each with a result "
                    "for each of its outputs");
    }
    for (int i = 0; i < node.output_size(); ++i) {
      step.inputs = {node.input(0), node.branch(0).result(i), node.branch(1).result(i)};
      step.outputs = {node.output(i)};
      steps_.push_back(step);
    }
  }

  void ReadSteps() {
    for (int step = 0; step < steps_.size(); ++step) {
      for (int item = 0; std::string_view& name : steps_[step].outputs) {
        if (!Declare(name, {.step = step}, PlaceOfOutput(steps_[step], item++))) name = "";
      }
    }
    for (int step = 0; step < steps_.size(); ++step) ReadWithInputs(step);
  }

  // A body sees only its node's inputs, which the assembler has as its first values.
  std::vector<ValueId> ReadBody(const proto::Node& node, const std::string& place) {
    for (int i = 0; i < node.input_size(); ++i) {
      if (definitions_.try_emplace(node.input(i), Definition{i}).second)
        names_.push_back(node.input(i));
    }
    for (const proto::Constant& constant : node.body().constant()) ReadConstant(constant, place);
    for (const proto::Node& inner : node.body().node()) ListNode(inner, kInnerNode, inner_nodes_++);
    ReadSteps();
    std::vector<ValueId> results;
    for (const std::string& name : node.body().result())
      results.push_back(Resolve(name, place, "result"));
    return results;
  }

  std::string PlaceOf(const Step& step, std::string_view part = "", int item = 0) const {
    return file_.PlaceOf(step.field, step.index, part, item);
  }
  std::string PlaceOfInput(const Step& step, size_t item) const {
    if (step.loop_op == &LoopEndOp()) return PlaceOf(step);
    return PlaceOf(step, step.node ? "input" : "value", static_cast<int>(item));
  }
  std::string PlaceOfOutput(const Step& step, size_t item) const {
    if (step.loop_op == &LoopBeginOp()) return PlaceOf(step);
    return PlaceOf(step, step.node ? "output" : "name", static_cast<int>(item));
  }

  // Depth first, on a stack of our own: a chain of nodes may be far deeper than the call stack.
  void ReadWithInputs(int root) {
    if (steps_[root].state == Step::kRead) return;
    std::vector<int> path = {root};
    while (!path.empty()) {
      Step& step = steps_[path.back()];
      step.state = Step::kWaiting;
      if (step.needs_seen == step.inputs.size() + step.after.size()) {
        step.node ? ReadNode(step) : ReadAlias(step);
        if (step.node && step.first_output == kPoisoned) NoteSymbolsOf(*step.node);
        step.state = Step::kRead;
        path.pop_back();
        continue;
      }
      ++step.needs_seen;
      const auto [name, producer] = LastNeed(step);
      if (producer < 0) continue;
      if (steps_[producer].state == Step::kUnseen) path.push_back(producer);
      if (steps_[producer].state == Step::kWaiting) ReportCycle(path, producer, name);
    }
  }

  // The name and the step of what a step has last been found to need.
  std::pair<std::string_view, int> LastNeed(const Step& step) const {
    if (step.needs_seen > step.inputs.size()) {
      const int needed = step.after[step.needs_seen - 1 - step.inputs.size()];
      return {steps_[needed].outputs.empty() ? "" : steps_[needed].outputs[0], needed};
    }
    const std::string_view name = step.inputs[step.needs_seen - 1];
    const auto found = definitions_.find(name);
    return {name, found == definitions_.end() ? -1 : found->second.step};
  }

  void ReportCycle(const std::vector<int>& path, int producer, std::string_view name) {
    constexpr size_t kMaxShown = 12;
    std::vector<std::string> names = {Quoted(name)};
    for (auto on_path = path.rbegin(); *on_path != producer; ++on_path) {
      if (names.size() == kMaxShown) {
        names.emplace_back("...");
        break;
      }
      names.push_back(Quoted(LastNeed(steps_[on_path[1]]).first));
    }
    const Step& last = steps_[path.back()];
    assembler_.Fail(
        last.needs_seen > last.inputs.size() ? PlaceOf(last)
                                             : PlaceOfInput(last, last.needs_seen - 1),
        Invalid("the graph has a cycle: ", absl::StrJoin(names, " -> "), " -> ", names[0]));
  }

  ValueId Resolve(std::string_view name, std::string_view place, std::string_view role) {
    if (const auto found = definitions_.find(name); found != definitions_.end()) {
      return found->second.value;
    }
    return assembler_.Fail(place, Invalid("unknown ", role, " ", Quoted(name), Hint(name, names_)));
  }

  // A name, or else a number, which stands for an untyped constant.
  ValueId ResolveInput(std::string_view name, std::string_view place) {
    const std::optional<Scalar> number =
        definitions_.contains(name) ? std::nullopt : NumberIn(name);
    if (!number) return Resolve(name, place, "input");
    if (numeric_name_.empty()) return assembler_.AddScalar(*number);
    // Exporters number their values, and one that is missing must not pass for a constant.
    return assembler_.Fail(
        place, Invalid("unknown input ", Quoted(name), "; it cannot be a number, since ",
                       Quoted(numeric_name_), " is a name here"));
  }

  // Each suggestion reads every name, so only the first few mistakes in a file get one.
  std::string Hint(std::string_view name, absl::Span<const std::string_view> known) {
    return --reading_.suggestions_left >= 0 ? Suggestion(name, known) : "";
  }

  void Define(std::string_view name, ValueId value, std::string_view place) {
    if (assembler_.AddName(name, value, place)) definitions_[name].value = value;
  }

  void ReadAlias(const Step& step) {
    Define(step.outputs[0], Resolve(step.inputs[0], PlaceOfInput(step, 0), "value"),
           PlaceOfOutput(step, 0));
  }

  absl::StatusOr<const OpDef*> FindOp(std::string_view name) {
    const auto found = std::ranges::find(reading_.ops, name, &OpDef::name);
    if (found != reading_.ops.end()) return *found;
    if (absl::StrContains(name, '.')) {
      return Invalid("unknown op ", Quoted(name),
                     "; give it in custom_ops when loading, or its library with --ops");
    }
    return Invalid("unknown op ", Quoted(name),
                   --reading_.suggestions_left >= 0 ? OpSuggestion(name, reading_.ops) : "");
  }

  // The program's own op comes before a body that was saved.
  bool ReadsBody(const Step& step) const {
    return step.first_inner_node >= 0 &&
           std::ranges::count(reading_.ops, step.node->op(), &OpDef::name) == 0;
  }

  absl::Status FillNode(const Step& step, Node& node) {
    for (const proto::Attr& attr : step.node->attr()) {
      if (step.loop_op != nullptr && (attr.name() == "joined") != (step.loop_op == &LoopEndOp()))
        continue;
      SG_ASSIGN_OR_RETURN(node.attrs.emplace_back(), Within(step.node->op(), FromProto(attr)));
    }
    if (!reading_.sizes.entries().empty())
      assembler_.Adopt(node.attrs, reading_.sizes, reading_.meanings);
    if (node.op == nullptr) {
      const GraphData& graph = assembler_.data();
      reading_.symbol_copies_left -= std::ssize(graph.symbols) +
                                     std::ssize(graph.derived.entries()) +
                                     std::ssize(graph.synonyms);
      if (reading_.symbol_copies_left < 0)
        return Invalid("the graph has too many symbols for so many bodies of custom ops");
      if (!IsValidName(step.node->op())) return Invalid(Quoted(step.node->op()), " is not a name");
      if (step.outputs.empty()) return Invalid(step.node->op(), ": the node names no output");
      const std::shared_ptr<const OpDef> op = OpOfSavedBody(*step.node, node.attrs);
      node.op = op.get();
      node.keeps_op_alive = op;
    }
    if (const size_t count = node.OutputCount();
        step.outputs.empty() || step.outputs.size() > count) {
      if (step.loop_op == &LoopBeginOp()) {
        return Invalid("Loop: its body has ", Counted(count, "parameter"),
                       " (the iteration, the state and the slices), but names ",
                       step.outputs.size());
      }
      return Invalid(node.op->name, ": has ", Counted(count, "output"), " (",
                     absl::StrJoin(node.op->output_names(), ", "), "), but the node names ",
                     step.outputs.size());
    }
    return absl::OkStatus();
  }

  // A node that has failed binds no symbol, and the uses of those must make no further errors.
  void NoteSymbolsOf(const proto::Node& failed) {
    for (const proto::Attr& attr : failed.attr()) {
      if (attr.name() == "symbol") reading_.unbound.insert(attr.s());
    }
    for (const proto::Node& inner : failed.body().node()) NoteSymbolsOf(inner);
  }
  bool IsOfAFailedNode(std::string_view symbol) const {
    return reading_.unbound.contains(symbol) ||
           reading_.unbound.contains(symbol.substr(0, symbol.rfind('.')));
  }

  void ReadNode(Step& step) {
    Node node{.place = PlaceOf(step),
              .loop = step.loop < 0 ? kOmitted : steps_[step.loop].first_output,
              .from_file = true};
    for (const std::string_view name : step.inputs) {
      node.inputs.push_back(
          name.empty() ? kOmitted : ResolveInput(name, PlaceOfInput(step, node.inputs.size())));
    }
    if (step.loop_op == &LoopEndOp()) node.inputs[0] = steps_[step.after[0]].first_output;
    const absl::StatusOr<const OpDef*> op =
        step.loop_op || ReadsBody(step) ? step.loop_op : FindOp(step.node->op());
    node.op = op.value_or(nullptr);
    if (const absl::Status status = op.ok() ? FillNode(step, node) : op.status(); !status.ok()) {
      assembler_.Fail(op.ok() ? node.place : PlaceOf(step, "op"), status);
      return;
    }
    if (std::ranges::any_of(assembler_.data().derived.RootsOf(SymbolsOf(node.attrs)),
                            [&](std::string_view symbol) { return IsOfAFailedNode(symbol); }))
      return;
    BodyMaker make_body;
    if (ReadsBody(step)) {
      make_body = [&](Assembler& body) {
        return Reader(reading_, body, step.first_inner_node).ReadBody(*step.node, PlaceOf(step));
      };
    }
    const std::vector<ValueId> values =
        assembler_.AddNode(std::move(node), step.outputs[0], make_body);
    step.first_output = values[0];
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      if (!step.outputs[i].empty()) Define(step.outputs[i], values[i], PlaceOfOutput(step, i));
    }
  }

  Reading& reading_;
  const ParsedFile& file_;
  const proto::Graph& graph_;
  Assembler& assembler_;
  std::vector<Step> steps_;
  absl::flat_hash_map<std::string_view, Definition> definitions_;
  std::vector<std::string_view> names_;  // In the file's order, so that suggestions are stable.
  std::string_view numeric_name_;        // The first of them that reads as a number.
  absl::flat_hash_set<std::string> used_in_sizes_;
  int inner_nodes_;
};

}  // namespace

absl::StatusOr<Graph> ReadGraph(std::string_view bytes, std::string_view source, OpRegistry ops,
                                SideReader side) {
  ParsedFile file;
  SG_RETURN_IF_ERROR(file.Parse(bytes, source));
  Reading reading{file, ops, side};
  Assembler assembler;
  return Reader(reading, assembler).Read();
}

}  // namespace stillgraph::internal
