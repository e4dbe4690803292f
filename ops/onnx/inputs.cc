#include "stillgraph/ops/onnx/inputs.h"

#include <vector>

#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/graph/assembler.h"
#include "stillgraph/ops/onnx/failure.h"

namespace stillgraph::importer {
namespace {

bool IsNamed(const pb::Shape::Dim& dim) {
  // Some converters write the lack of a name as one of these.
  return internal::IsValidName(dim.symbol()) && dim.symbol() != "?" && dim.symbol() != "-1" &&
         dim.symbol() != "None";
}

}  // namespace

void RequireTensor(const pb::Type& type) {
  if (type.has_sequence()) Refuse("a sequence");
  if (type.has_map()) Refuse("a map");
  if (type.has_maybe()) Refuse("an optional");
  if (type.has_sparse()) Refuse("a sparse tensor");
}

InputReader::InputReader(const pb::Model& model, const std::map<std::string, int64_t>& sizes)
    : ir_version_(model.ir_version()), sizes_(sizes) {
  for (const pb::ValueInfo& input : model.graph().input()) {
    for (const pb::Shape::Dim& dim : input.type().tensor().shape().dim()) {
      if (IsNamed(dim)) symbols_.insert(dim.symbol());
    }
  }
}

Dim InputReader::SizeOf(const pb::ValueInfo& input, int axis) {
  const pb::Shape::Dim& dim = input.type().tensor().shape().dim(axis);
  if (dim.has_size() && dim.size() >= 0) return dim.size();
  std::string symbol = dim.symbol();
  if (!IsNamed(dim)) {
    symbol = absl::StrCat(input.name(), ".", axis);
    while (!symbols_.insert(symbol).second) symbol += '_';
  }
  const auto fixed = sizes_.find(symbol);
  return fixed == sizes_.end() ? Dim(symbol) : Dim(fixed->second);
}

Value InputReader::Read(Builder& builder, const pb::ValueInfo& input, const Tensor& initializer) {
  RequireTensor(input.type());
  const pb::Type::OfTensor& declared = input.type().tensor();
  TensorType type{DTypeFromCode(declared.dtype())};
  if (declared.shape().dim_size() > kMaxRank) Refuse("a rank above ", kMaxRank);
  for (int axis = 0; axis < declared.shape().dim_size(); ++axis)
    type.shape.push_back(SizeOf(input, axis));
  if (initializer.is_null()) {
    if (!declared.has_shape()) Refuse("an input of unknown rank");
    return builder.Placeholder(input.name(), type.dtype, type.shape);
  }
  // Before version 4, every initializer had to be listed. A shape among them was not meant to be
  // fed.
  if (ir_version_ < 4 && initializer.dtype() == DType::kI64 && initializer.rank() <= 1) {
    return builder.Constant(initializer);
  }
  if (internal::Bindings sizes; !internal::MatchType(type, initializer, sizes).ok())
    type = initializer.type();
  return builder.Placeholder(input.name(), type.dtype, type.shape, initializer);
}

void InputReader::CheckAllSizesUsed() const {
  for (const auto& [symbol, size] : sizes_) {
    if (symbols_.contains(symbol)) continue;
    const std::vector<std::string_view> known(symbols_.begin(), symbols_.end());
    Malformed("no input has the symbol ", internal::Quoted(symbol),
              internal::Suggestion(symbol, known));
  }
}

}  // namespace stillgraph::importer
