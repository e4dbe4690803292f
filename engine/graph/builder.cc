#include "stillgraph/engine/graph/builder.h"

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/graph/apply.h"
#include "stillgraph/engine/graph/assembler.h"

namespace stillgraph {
namespace internal {
namespace {

std::string PlaceOf(const std::source_location& where) {
  return absl::StrCat(where.file_name(), ":", where.line());
}

}  // namespace

struct ValueAccess {
  static Value Make(std::shared_ptr<Assembler> assembler, ValueId id) {
    Value value;
    value.assembler_ = std::move(assembler);
    value.id_ = id;
    return value;
  }

  // The id of `value` in `assembler`, where `subject` wants to use it.
  static ValueId IdIn(Assembler& assembler, const Value& value, std::string_view place,
                      std::string_view subject) {
    if (value.assembler_.get() == &assembler) return value.id_;
    if (value.assembler_ == nullptr) {
      return assembler.Fail(place, Invalid(subject, ": the Value was never assigned"));
    }
    if (!value.ok()) return assembler.Fail("", value.assembler_->status());
    return assembler.Fail(place, Invalid(subject, ": the Value belongs to another Builder"));
  }

  // That of the first sound Value, or else of the first poisoned one.
  static std::shared_ptr<Assembler> AssemblerOf(absl::Span<const Operand* const> operands) {
    std::shared_ptr<Assembler> found;
    for (const Operand* operand : operands) {
      const auto* value = std::get_if<Value>(&operand->held_);
      if (value && value->ok()) return value->assembler_;
      if (value && found == nullptr) found = value->assembler_;
    }
    return found;
  }

  static std::vector<Value> Apply(const OpDef& op, absl::Span<const Operand* const> operands,
                                  std::vector<Attr> attrs) {
    Node node{.op = &op, .attrs = std::move(attrs), .place = PlaceOf(operands[0]->where_)};
    std::shared_ptr<Assembler> assembler = AssemblerOf(operands);
    if (assembler == nullptr) {
      // The error travels with the results, to whichever builder or Eval meets them.
      assembler = std::make_shared<Assembler>();
      assembler->Fail(node.place, Invalid(op.name, ": at least one operand must be a Value from a ",
                                          "Builder; Builder::Constant makes one"));
      return std::vector(op.outputs.size(), Make(assembler, kPoisoned));
    }
    for (const Operand* operand : operands) {
      if (const auto* value = std::get_if<Value>(&operand->held_)) {
        node.inputs.push_back(IdIn(*assembler, *value, node.place, op.name));
      } else if (const auto* scalar = std::get_if<Scalar>(&operand->held_)) {
        node.inputs.push_back(assembler->AddScalar(*scalar));
      } else {
        node.inputs.push_back(assembler->AddConstant(std::get<1>(operand->held_),
                                                     absl::StrCat(node.place, ": ", op.name)));
      }
    }
    std::vector<Value> outputs;
    for (const ValueId id : assembler->AddNode(std::move(node))) {
      outputs.push_back(Make(assembler, id));
    }
    return outputs;
  }

  static absl::StatusOr<std::pair<Graph, std::string>> GraphOf(const Value& value) {
    if (value.assembler_ == nullptr) return Invalid("the Value was never assigned");
    if (!value.ok()) return value.assembler_->status();
    const Graph graph = value.assembler_->Snapshot();
    return std::pair(graph, GraphAccess::Data(graph)->values[value.id_].name);
  }
};

std::vector<Value> Apply(const OpDef& op, absl::Span<const Operand* const> operands,
                         std::vector<Attr> attrs) {
  return ValueAccess::Apply(op, operands, std::move(attrs));
}

absl::StatusOr<std::pair<Graph, std::string>> GraphOf(const Value& value) {
  return ValueAccess::GraphOf(value);
}

}  // namespace internal

using internal::PlaceOf;
using internal::ValueAccess;

TensorType Value::type() const { return ok() ? assembler_->data().TypeOf(id_) : TensorType(); }

Builder::Builder() : assembler_(std::make_shared<internal::Assembler>()) {}

Value Builder::Placeholder(std::string_view name, DType dtype, Shape shape, Where where) {
  return Placeholder(name, dtype, std::move(shape), Tensor(), where);
}

Value Builder::Placeholder(std::string_view name, DType dtype, Shape shape,
                           const absl::StatusOr<Tensor>& default_value, Where where) {
  if (!default_value.ok()) {
    assembler_->Fail(PlaceOf(where), internal::Within("default of " + internal::Quoted(name),
                                                      default_value.status()));
  }
  const PlaceholderInfo info{
      std::string(name), {dtype, std::move(shape)}, default_value.value_or(Tensor())};
  return ValueAccess::Make(assembler_, assembler_->AddPlaceholder(info, PlaceOf(where)));
}

Value Builder::Constant(const absl::StatusOr<Tensor>& value, Where where) {
  return ValueAccess::Make(assembler_,
                           assembler_->AddConstant(value, PlaceOf(where) + ": Constant"));
}

Value Builder::Constant(const Scalar& value) {
  return ValueAccess::Make(assembler_, assembler_->AddScalar(value));
}

Value Builder::Name(std::string_view name, const Value& value, Where where) {
  const std::string place = PlaceOf(where);
  const internal::ValueId id = ValueAccess::IdIn(*assembler_, value, place, internal::Quoted(name));
  return ValueAccess::Make(assembler_,
                           assembler_->AddName(name, id, place) ? id : internal::kPoisoned);
}

Value Builder::Fetch(std::string_view name, const Value& value, Where where) {
  Value named = Name(name, value, where);
  if (named.ok()) assembler_->AddFetch(name);
  return named;
}

absl::Status Builder::status() const { return assembler_->status(); }

absl::StatusOr<Graph> Builder::Build() const {
  SG_RETURN_IF_ERROR(status());
  return assembler_->Snapshot();
}

}  // namespace stillgraph
