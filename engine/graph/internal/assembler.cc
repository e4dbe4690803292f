#include "stillgraph/engine/graph/internal/assembler.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/graph_copy.h"

namespace stillgraph::internal {
namespace {

// A short file could otherwise ask for gigabytes: of a Split's parts, or of errors that each quote
// one long type.
constexpr size_t kMaxValues = 1 << 21;
constexpr size_t kMaxErrors = 1000, kMaxErrorBytes = 1 << 20;
constexpr std::string_view kGivingUp = "; the rest of the graph is not checked";

// A text graph cannot spell a NaN's sign or payload, and must mean what a binary one does.
double WithPlainNan(double number) { return std::isnan(number) ? NAN : number; }

absl::Status CheckName(std::string_view name) {
  if (IsValidName(name)) return absl::OkStatus();
  return Invalid(Quoted(name), " is not a name: one is UTF-8, not empty, and has no control ",
                 "characters");
}

// A graph serves every device, so its tensors must be on the host.
absl::Status RequireOnHost(const Tensor& tensor) {
  if (tensor.on_host()) return absl::OkStatus();
  return Invalid("a graph's tensors must be on the host, not on ", tensor.place(), "; use ToHost");
}

absl::Status CheckPlaceholder(const PlaceholderInfo& placeholder) {
  for (const Dim& dim : placeholder.type.shape) {
    for (const std::string& symbol : SymbolsOf(dim))
      SG_RETURN_IF_ERROR(Within("symbol", CheckName(symbol)));
    if (dim == -1) {
      return Invalid("a size cannot be -1; name an unknown size with a symbol, such as \"rows\"");
    }
  }
  SG_RETURN_IF_ERROR(CheckType(placeholder.type));
  SG_RETURN_IF_ERROR(Within("default", RefuseMistake(placeholder.default_value)));
  if (placeholder.default_value.is_null()) return absl::OkStatus();
  SG_RETURN_IF_ERROR(Within("default", RequireOnHost(placeholder.default_value)));
  Bindings bindings;
  return Within("default", MatchType(placeholder.type, placeholder.default_value, bindings));
}

absl::Status CheckTypes(const Primitive& primitive) {
  SG_RETURN_IF_ERROR(CheckType(primitive.type));
  if (const auto* composite = primitive.As<prim::Composite>()) {
    for (const Primitive& part : *composite->decomposition) SG_RETURN_IF_ERROR(CheckTypes(part));
  }
  return absl::OkStatus();
}

}  // namespace

Node CopyOf(const Node& node, absl::Span<const ValueId> copies) {
  const auto copy_of = [&](ValueId id) { return id == kOmitted ? kOmitted : copies[id]; };
  Node copy{node.op, node.inputs, node.attrs, node.place, copy_of(node.loop)};
  std::ranges::transform(copy.inputs, copy.inputs.begin(), copy_of);
  return copy;
}

ValueId Assembler::AddValue(ValueData value) {
  if (data_.values.size() == kMaxValues) {
    Fail("", Invalid("the graph passes the limit of ", kMaxValues, " values", kGivingUp));
    gave_up_ = true;
  }
  data_.values.push_back(std::move(value));
  return static_cast<ValueId>(data_.values.size() - 1);
}

ValueId Assembler::AddPlaceholder(const PlaceholderInfo& placeholder, std::string_view place) {
  const int index = static_cast<int>(data_.placeholders.size());
  // Even a faulty placeholder declares its symbols, or each use of one would be a further error.
  for (const Dim& dim : placeholder.type.shape) {
    for (const std::string& symbol : SymbolsOf(dim)) {
      if (!data_.derived.contains(symbol) &&
          data_.symbols.try_emplace(symbol, SymbolSource{index}).first->second.node < 0)
        continue;
      return Fail(place, Invalid("placeholder ", Quoted(placeholder.name), ": the symbol ",
                                 Quoted(symbol), " depends on values, so no feed can have it"));
    }
  }
  if (const absl::Status status = CheckPlaceholder(placeholder); !status.ok()) {
    return Fail(place, Within("placeholder " + Quoted(placeholder.name), status));
  }
  // Users can read a default through Graph::placeholders, so it must not lie in a file.
  const Tensor& given = placeholder.default_value;
  const absl::StatusOr<Tensor> default_value = MayChange(given) ? InMemory(given) : given;
  if (!default_value.ok()) return Fail(place, default_value.status());
  const PrimitiveId input = Emitter(data_.primitives).Emit({prim::Input{}, placeholder.type}).id;
  const ValueId value = AddValue({.primitive = input, .placeholder = index});
  data_.placeholders.push_back({placeholder.name, placeholder.type, *default_value});
  data_.placeholder_values.push_back(value);
  return AddName(placeholder.name, value, place) ? value : kPoisoned;
}

ValueId Assembler::AddConstant(const absl::StatusOr<Tensor>& value, std::string_view place) {
  if (!value.ok()) return Fail(place, value.status());
  if (value->is_null())
    return Fail(place,
                Invalid("a constant cannot be the null tensor", TensorAccess::WhyNull(*value)));
  if (!value->on_host()) return Fail(place, RequireOnHost(*value));
  const absl::StatusOr<Tensor> known = InMemoryIfSmall(*value);
  if (!known.ok()) return Fail(place, known.status());
  return AddValue({Emitter(data_.primitives).Constant(*known).id});
}

ValueId Assembler::AddScalar(const Scalar& given) {
  const auto* number = std::get_if<double>(&given.value());
  const Scalar value = number ? WithPlainNan(*number) : given;
  return AddValue(
      {.primitive = Emitter(data_.primitives).Constant(value, value.dtype()).id, .scalar = value});
}

void Assembler::BeginBody(const GraphData& graph) {
  is_body_ = true;
  // The sources are numbered in the other graph, and do not matter here.
  for (const auto& [symbol, source] : graph.symbols) data_.symbols[symbol];
  data_.derived = graph.derived;
  data_.synonyms = graph.synonyms;
}

ValueId Assembler::Import(const GraphData& graph, ValueId id) {
  const ValueData& value = graph.values[id];
  Primitive copy = graph.primitives[value.primitive];
  // What is known of it stays known, so that it folds here as it would there.
  if (!copy.inputs.empty()) copy = {prim::Input{}, copy.type};
  data_.primitives.push_back(std::move(copy));
  return AddValue(
      {.primitive = static_cast<PrimitiveId>(data_.primitives.size() - 1), .scalar = value.scalar});
}

void Assembler::ImportIterations(const GraphData& graph, ValueId loop) {
  for (; loop != kOmitted; loop = graph.LoopAround(loop))
    data_.outer_iterations.push_back(Import(graph, loop));
  for (const ValueId outer : graph.outer_iterations)
    data_.outer_iterations.push_back(Import(graph, outer));
}

absl::Status Assembler::CheckSignature(const Node& node) const {
  const OpDef& op = *node.op;
  const OpDef::NameList names = op.input_names();
  const size_t required = op.variadic ? node.inputs.size() : names.size() - op.optional_inputs;
  if (op.variadic && node.inputs.size() < std::max<size_t>(names.size() - 1, 1))
    return names.size() == 1 ? Invalid("takes at least one input")
                             : Invalid("takes a count and a condition first, which may be \"\"");
  if (!op.variadic && (node.inputs.size() < required || node.inputs.size() > names.size())) {
    return Invalid("takes ", op.optional_inputs > 0 ? absl::StrCat(required, " to ") : "",
                   Counted(names.size(), "input"), " (", absl::StrJoin(names, ", "), "), not ",
                   node.inputs.size());
  }
  for (size_t i = op.variadic ? names.size() - 1 : 0; i < required; ++i) {
    if (node.inputs[i] == kOmitted) return Invalid("input ", op.InputName(i), " cannot be omitted");
  }
  SG_RETURN_IF_ERROR(CheckAttrs(op, node.attrs));
  for (const std::string& symbol : node.symbols) {
    if (!data_.symbols.contains(symbol)) {
      return Invalid("no placeholder has the symbol ", Quoted(symbol));
    }
  }
  return absl::OkStatus();
}

absl::Status Assembler::CheckScope(const Node& node) const {
  const ValueId loop = node.op->loop_part == OpDef::kLoopEnd ? node.inputs[0] : node.loop;
  const auto is_hidden = [&](ValueId id) { return !data_.IsWithin(loop, data_.LoopOf(id)); };
  constexpr std::string_view kAdvice = " belongs to the body of a loop; use a result of the loop";
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] >= 0 && is_hidden(node.inputs[i]))
      return Invalid(node.op->InputName(i), kAdvice);
  }
  for (const std::string& symbol : node.symbols) {
    const int source = data_.symbols.at(symbol).node;
    if (source >= 0 && is_hidden(data_.nodes[source].outputs[0]))
      return Invalid("the symbol ", Quoted(symbol), kAdvice);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<PrimitiveId>> Assembler::Lower(Node& node, const BodyMaker& make_body) {
  SG_RETURN_IF_ERROR(CheckScope(node));
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] < 0 || !data_.values[node.inputs[i]].any_rank) continue;
    if (node.op->chooses && i > 0) continue;
    return Invalid("the rank of ", node.op->InputName(i),
                   " depends on a branch, so it can only be fetched or be a side of an If");
  }
  const size_t first_emitted = data_.primitives.size();
  Lowering lowering(data_, node);
  lowering.make_body = make_body;
  is_lowering_ = true;
  const absl::Cleanup done = [this] { is_lowering_ = false; };
  SG_ASSIGN_OR_RETURN(const Outputs outputs, node.op->lower(lowering));
  // The types are checked backwards, so that the message speaks of the result and not of some step
  // towards it.
  for (size_t id = data_.primitives.size(); id-- > first_emitted;) {
    SG_RETURN_IF_ERROR(CheckTypes(data_.primitives[id]));
  }
  std::vector<PrimitiveId> ids;
  for (const Expr& output : outputs) {
    Shape shape = output.shape();
    // The runtime looks for the very primitives that a control node made.
    if (node.is_control() || std::ranges::none_of(shape, IsLong)) {
      ids.push_back(output.id);
      continue;
    }
    prim::SourceAxes same(shape.size());
    std::iota(same.begin(), same.end(), 0);
    for (Dim& size : shape) size = data_.Shortened(size);
    ids.push_back(output.View(same, shape).id);
  }
  for (const std::string& symbol : lowering.new_symbols)
    data_.symbols[symbol].node = static_cast<int>(data_.nodes.size());
  for (const auto& [name, size] : lowering.synonyms) data_.synonyms[name] = size;
  return ids;
}

Dim Assembler::WithoutSynonyms(const Dim& dim) const {
  if (data_.synonyms.empty()) return dim;
  DimMap meanings;
  for (const std::string& symbol : SymbolsOf(dim)) {
    const auto found = data_.synonyms.find(symbol);
    if (found != data_.synonyms.end() && !data_.symbols.contains(symbol)) meanings.insert(*found);
  }
  return meanings.empty() ? dim : Replace(dim, meanings);
}

void Assembler::Adopt(std::vector<Attr>& attrs, const DerivedSizes& derived, DimMap& meanings) {
  const auto is_known = [&](const std::string& symbol) { return meanings.contains(symbol); };
  for (const int index : derived.NeededFor(SymbolsOf(attrs), is_known)) {
    const DerivedSizes::Entry& entry = derived.entries()[index];
    Dim meaning = data_.Named(WithoutSynonyms(Replace(entry.meaning, meanings)));
    meanings[entry.symbol] = std::move(meaning);
  }
  for (Attr& attr : attrs) {
    auto* const dims = std::get_if<std::vector<Dim>>(&attr.value);
    for (size_t i = 0; dims != nullptr && !meanings.empty() && i < dims->size(); ++i)
      (*dims)[i] = Replace((*dims)[i], meanings);
  }
}

std::vector<ValueId> Assembler::AddCopy(Node copy, const GraphData& source, const Node& original,
                                        DimMap& meanings) {
  Adopt(copy.attrs, source.derived, meanings);
  const ValueData& first = source.values[original.outputs[0]];
  BodyMaker make_body;
  if (original.body != nullptr)
    make_body = [&](Assembler& body) { return CopyBody(*original.body, body, meanings); };
  std::vector<ValueId> outputs = AddNode(std::move(copy), first.name, make_body);
  for (size_t i = 0; i < outputs.size() && outputs[i] >= 0 && !first.any_rank; ++i) {
    if (source.values[original.outputs[i]].is_merged) MarkMerged(outputs[i]);
    const Shape &before = source.TypeOf(original.outputs[i]).shape,
                &now = data_.TypeOf(outputs[i]).shape;
    for (size_t axis = 0; axis < std::min(before.size(), now.size()); ++axis) {
      const auto bound = source.symbols.find(before[axis].symbol().value_or(""));
      if (bound != source.symbols.end() && bound->second.node == first.node)
        meanings[bound->first] = now[axis];
    }
  }
  return outputs;
}

std::vector<ValueId> Assembler::AddNode(Node node, std::string_view name,
                                        const BodyMaker& make_body) {
  std::vector<ValueId> outputs(node.OutputCount(), kPoisoned);
  if (node.loop == kOmitted) node.loop = open_loop_;
  if (gave_up_ || node.loop == kPoisoned) return outputs;
  if (is_lowering_) {
    Fail(node.place, Invalid(node.op->name, ": the body of a custom op cannot use a Value of the ",
                             "graph around it; pass that as an input"));
    return outputs;
  }
  for (Attr& attr : node.attrs) {
    if (auto* number = std::get_if<double>(&attr.value)) *number = WithPlainNan(*number);
    if (auto* dims = std::get_if<std::vector<Dim>>(&attr.value)) {
      for (Dim& dim : *dims) dim = WithoutSynonyms(dim);
    }
  }
  node.symbols = data_.derived.RootsOf(SymbolsOf(node.attrs));
  if (!place_.empty()) node.place = place_;
  const absl::Status signature = CheckSignature(node);
  if (signature.ok() && std::ranges::count(node.inputs, kPoisoned) > 0) return outputs;
  const auto lowered = signature.ok() ? Lower(node, make_body) : signature;
  if (!lowered.ok()) {
    // The inputs' types have no bearing on a wrong signature, so the message omits them.
    if (!signature.ok()) node.inputs.clear();
    Fail("", data_.Blame(node, lowered.status(), name, {}));
    return outputs;
  }
  const int index = static_cast<int>(data_.nodes.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = AddValue({.primitive = (*lowered)[i], .node = index, .any_rank = node.any_rank});
  }
  for (const PrimitiveId effect : node.effects) {
    if (const auto* measure = data_.primitives[effect].As<prim::Measure>()) {
      data_.symbols[measure->symbol].node = index;
    }
  }
  for (const std::string& seed : node.seeds) data_.symbols[seed].node = index;
  if (node.op->custom) node.keeps_op_alive = node.op->custom->shared_from_this();
  node.outputs = outputs;
  data_.nodes.push_back(std::move(node));
  return outputs;
}

bool Assembler::AddName(std::string_view name, ValueId value, std::string_view place) {
  if (const absl::Status status = CheckName(name); !status.ok()) {
    Fail(place, status);
    return false;
  }
  if (value == kPoisoned) return false;
  const auto [entry, added] = data_.by_name.try_emplace(name, value);
  if (entry->second != value) {
    Fail(place, Invalid("the name ", Quoted(name), " is already taken"));
    return false;
  }
  std::string& first_name = data_.values[value].name;
  if (added) (first_name.empty() ? first_name : data_.aliases.emplace_back()) = name;
  return true;
}

void Assembler::AddFetch(std::string_view name, std::string_view place) {
  if (const auto value = data_.FindFetch(name); absl::IsInvalidArgument(value.status())) {
    Fail(place, value.status());
    return;
  }
  if (fetched_.emplace(name).second) data_.fetches.emplace_back(name);
}

ValueId Assembler::Fail(std::string_view place, const absl::Status& error) {
  if (gave_up_) return kPoisoned;
  size_t bytes = 0;
  for (const absl::Status& earlier : errors_) bytes += earlier.message().size();
  if (errors_.size() == kMaxErrors || bytes > kMaxErrorBytes) {
    errors_.push_back(Invalid("too many errors", kGivingUp));
    gave_up_ = true;
  } else {
    errors_.push_back(place.empty() ? error : AtPlace(place_.empty() ? place : place_, error));
  }
  return kPoisoned;
}

std::vector<absl::Status> Assembler::Attempt(absl::FunctionRef<void()> steps) {
  const int placeholders = data_.placeholders.size(), nodes = data_.nodes.size();
  const size_t values = data_.values.size(), primitives = data_.primitives.size();
  steps();
  if (errors_.empty()) return {};
  const auto keep = [](auto& list, size_t count) { list.erase(list.begin() + count, list.end()); };
  keep(data_.placeholders, placeholders);
  keep(data_.placeholder_values, placeholders);
  for (size_t id = values; id < data_.values.size(); ++id)
    data_.by_name.erase(data_.values[id].name);
  keep(data_.values, values);
  keep(data_.nodes, nodes);
  keep(data_.primitives, primitives);
  absl::erase_if(data_.symbols, [&](const auto& entry) {
    return entry.second.placeholder >= placeholders || entry.second.node >= nodes;
  });
  gave_up_ = false;
  return std::exchange(errors_, {});
}

absl::Status Assembler::status() const { return JoinErrors(errors_); }

Graph Assembler::Snapshot() const {
  auto graph = std::make_shared<GraphData>(data_);
  // Names are made up only now that all of the user's are known, so the two cannot collide.
  int serial = 0;
  for (ValueId id = 0; id < graph->values.size(); ++id) {
    ValueData& value = graph->values[id];
    const std::string_view stem = !value.name_hint.empty() ? std::string_view(value.name_hint)
                                  : value.node < 0         ? "constant"
                                                           : graph->nodes[value.node].op->name;
    for (bool is_plain = !value.name_hint.empty(); value.name.empty(); is_plain = false) {
      std::string name = is_plain ? std::string(stem) : absl::StrCat(stem, "_", serial++);
      if (graph->by_name.try_emplace(name, id).second) value.name = std::move(name);
    }
  }
  return GraphAccess::Make(std::move(graph));
}

}  // namespace stillgraph::internal
