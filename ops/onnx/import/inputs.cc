#include "stillgraph/ops/onnx/import/inputs.h"

#include <vector>

#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/assembler.h"
#include "stillgraph/ops/import/failure.h"

namespace stillgraph::importer {
namespace {

bool IsNamed(const pb::TensorShapeProto::Dimension& dim) {
  // Some converters write the lack of a name as one of these.
  return internal::IsValidName(dim.dim_param()) && dim.dim_param() != "?" &&
         dim.dim_param() != "-1" && dim.dim_param() != "None";
}

}  // namespace

void RequireTensor(const pb::TypeProto& type) {
  if (type.has_sequence_type()) Refuse("a sequence");
  if (type.has_map_type()) Refuse("a map");
  if (type.has_optional_type()) Refuse("an optional");
  if (type.has_sparse_tensor_type()) Refuse("a sparse tensor");
}

InputReader::InputReader(const pb::ModelProto& model, const std::map<std::string, int64_t>& sizes)
    : ir_version_(model.ir_version()), sizes_(sizes) {
  for (const pb::ValueInfoProto& input : model.graph().input()) {
    for (const pb::TensorShapeProto::Dimension& dim : input.type().tensor_type().shape().dim()) {
      if (IsNamed(dim)) symbols_.insert(dim.dim_param());
    }
  }
}

Dim InputReader::SizeOf(const pb::ValueInfoProto& input, int axis) {
  const pb::TensorShapeProto::Dimension& dim = input.type().tensor_type().shape().dim(axis);
  if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
  std::string symbol = dim.dim_param();
  if (!IsNamed(dim)) {
    symbol = absl::StrCat(input.name(), ".", axis);
    while (!symbols_.insert(symbol).second) symbol += '_';
  }
  const auto fixed = sizes_.find(symbol);
  return fixed == sizes_.end() ? Dim(symbol) : Dim(fixed->second);
}

Value InputReader::Read(Builder& builder, const pb::ValueInfoProto& input,
                        const Tensor& initializer) {
  RequireTensor(input.type());
  const pb::TypeProto::Tensor& declared = input.type().tensor_type();
  TensorType type{declared.elem_type() == kStringCode ? DType::kI64
                                                      : DTypeFromCode(declared.elem_type())};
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
