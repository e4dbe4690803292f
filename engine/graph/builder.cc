#include "stillgraph/engine/graph/builder.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/value_access.h"

namespace stillgraph {
namespace internal {

std::string PlaceOf(const std::source_location& where) {
  return absl::StrCat(where.file_name(), ":", where.line());
}

ValueId ValueAccess::IdIn(Assembler& assembler, const Value& value, std::string_view place,
                          std::string_view subject) {
  if (value.assembler_.get() == &assembler) return value.id_;
  if (value.assembler_ == nullptr) {
    return assembler.Fail(place, Invalid(subject, ": the Value was never assigned"));
  }
  if (!value.ok()) return assembler.Fail("", value.assembler_->status());
  return assembler.Fail(place, Invalid(subject, ": the Value belongs to another Builder"));
}

}  // namespace internal

using internal::PlaceOf;
using internal::ValueAccess;

TensorType Value::type() const {
  return ok() ? assembler_->data().TypeOf(id_) : TensorType{DType::kBool, Shape(kMaxRank, 1)};
}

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
  if (named.ok()) assembler_->AddFetch(name, PlaceOf(where));
  return named;
}

Value Builder::Label(const Value& value, const Labels& labels, Where where) {
  const std::string place = PlaceOf(where);
  assembler_->AddLabels({ValueAccess::IdIn(*assembler_, value, place, "Label")}, labels, place);
  return value;
}

absl::Status Builder::status() const { return assembler_->status(); }

absl::StatusOr<Graph> Builder::Build() const {
  SG_RETURN_IF_ERROR(status());
  if (assembler_->is_body())
    return internal::Invalid("the body of a custom op is not a graph to Build");
  return assembler_->Snapshot();
}

}  // namespace stillgraph
