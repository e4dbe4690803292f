#include "stillgraph/engine/graph/internal/assembler.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/lowering.h"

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
    if (dim.symbol()) {
      SG_RETURN_IF_ERROR(Within("symbol", CheckName(*dim.symbol())));
    } else if (!dim.size()) {
      return Invalid("each size must be a number or a single symbol, not ", dim);
    } else if (dim == -1) {
      return Invalid("a size cannot be -1; name an unknown size with a symbol, such as \"rows\"");
    }
  }
  SG_RETURN_IF_ERROR(CheckType(placeholder.type));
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

absl::Status MatchType(const TensorType& type, const Tensor& tensor, Bindings& bindings) {
  const auto mismatch = [&](const auto&... reason) {
    return Invalid("expected ", type, ", got ", tensor.type(), reason...);
  };
  if (tensor.dtype() != type.dtype || tensor.rank() != type.shape.size()) return mismatch();
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t size = tensor.sizes()[axis];
    if (const std::optional<std::string_view> symbol = type.shape[axis].symbol()) {
      const int64_t bound = bindings.try_emplace(*symbol, size).first->second;
      if (bound != size) return mismatch(": ", *symbol, " cannot be both ", bound, " and ", size);
    } else if (type.shape[axis] != size) {
      return mismatch();
    }
  }
  return absl::OkStatus();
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
    if (!dim.symbol()) continue;
    if (data_.symbols.try_emplace(*dim.symbol(), SymbolSource{index}).first->second.node >= 0) {
      return Fail(place,
                  Invalid("placeholder ", Quoted(placeholder.name), ": the symbol ",
                          Quoted(*dim.symbol()), " depends on values, so no feed can have it"));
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
  if (value->is_null()) return Fail(place, Invalid("a constant cannot be the null tensor"));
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
  // The sources are numbered in the other graph. All that matters here is whether a run measures
  // the symbol, which a node beyond the last stands for.
  for (const auto& [symbol, source] : graph.symbols) {
    data_.symbols[symbol].node = graph.DependsOnValues(symbol) ? INT32_MAX : -1;
  }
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

absl::Status Assembler::CheckSignature(const Node& node) const {
  const OpDef& op = *node.op;
  const OpDef::NameList names = op.input_names();
  const size_t required = op.variadic ? node.inputs.size() : names.size() - op.optional_inputs;
  if (op.variadic && node.inputs.empty()) return Invalid("takes at least one input");
  if (!op.variadic && (node.inputs.size() < required || node.inputs.size() > names.size())) {
    return Invalid("takes ", op.optional_inputs > 0 ? absl::StrCat(required, " to ") : "",
                   Counted(names.size(), "input"), " (", absl::StrJoin(names, ", "), "), not ",
                   node.inputs.size());
  }
  for (size_t i = 0; i < required; ++i) {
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

absl::StatusOr<std::vector<PrimitiveId>> Assembler::Lower(Node& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] < 0 || !data_.values[node.inputs[i]].any_rank) continue;
    if (node.op->chooses && i > 0) continue;
    return Invalid("the rank of ", node.op->InputName(i),
                   " depends on a branch, so it can only be fetched or be a side of an If");
  }
  const size_t first_emitted = data_.primitives.size();
  Lowering lowering(data_, node);
  is_lowering_ = true;
  const absl::Cleanup done = [this] { is_lowering_ = false; };
  SG_ASSIGN_OR_RETURN(const Outputs outputs, node.op->lower(lowering));
  // The types are checked backwards, so that the message speaks of the result and not of some step
  // towards it.
  for (size_t id = data_.primitives.size(); id-- > first_emitted;) {
    SG_RETURN_IF_ERROR(CheckTypes(data_.primitives[id]));
  }
  std::vector<PrimitiveId> ids(outputs.size());
  std::ranges::transform(outputs, ids.begin(), &Expr::id);
  return ids;
}

std::vector<ValueId> Assembler::AddNode(Node node, std::string_view name) {
  std::vector<ValueId> outputs(node.op->OutputCount(node.attrs), kPoisoned);
  if (gave_up_) return outputs;
  if (is_lowering_) {
    Fail(node.place, Invalid(node.op->name, ": the body of a custom op cannot use a Value of the ",
                             "graph around it; pass that as an input"));
    return outputs;
  }
  for (Attr& attr : node.attrs) {
    if (auto* number = std::get_if<double>(&attr.value)) *number = WithPlainNan(*number);
  }
  node.symbols = SymbolsOf(node.attrs);
  if (!place_.empty()) node.place = place_;
  const absl::Status signature = CheckSignature(node);
  if (signature.ok() && std::ranges::count(node.inputs, kPoisoned) > 0) return outputs;
  const auto lowered = signature.ok() ? Lower(node) : signature;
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
  if (node.is_value_dependent() && !node.any_rank) {
    for (const Dim& size : data_.TypeOf(outputs[0]).shape) {
      if (size.symbol()) data_.symbols.try_emplace(*size.symbol(), SymbolSource{.node = index});
    }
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

void Assembler::AddFetch(std::string_view name) {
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
    while (value.name.empty()) {
      std::string name = absl::StrCat(
          value.node < 0 ? "constant" : graph->nodes[value.node].op->name, "_", serial++);
      if (graph->by_name.try_emplace(name, id).second) value.name = std::move(name);
    }
  }
  return GraphAccess::Make(std::move(graph));
}

}  // namespace stillgraph::internal
