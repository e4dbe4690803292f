// ONNX's dtypes and tensors as ours. Errors are thrown, as in failure.h.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/engine/graph/builder.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/ops/onnx/import/outcome.h"
#include "stillgraph/ops/onnx/onnx.h"

namespace stillgraph::proto::onnx {
class AttributeProto;
class GraphProto;
class SparseTensorProto;
class TensorProto;
}  // namespace stillgraph::proto::onnx

namespace stillgraph::importer {

namespace pb = proto::onnx;

inline constexpr int kStringCode = 8;
// It refuses strings.
DType DTypeFromCode(int64_t code);

class TensorReader {
 public:
  // The messages may point into `model`, which is the file that they were parsed from.
  TensorReader(const OnnxOptions& options, const internal::FileBytes& model)
      : options_(options), model_(model) {}

  Tensor Read(const pb::TensorProto& message);
  // A constant, or one of 4-bit integers that stays packed behind an UnpackNibbles.
  Value ReadInto(Builder& builder, const pb::TensorProto& message);
  // The same, and also for strings.
  Outcome ReadAny(Builder& builder, const pb::TensorProto& message);

  // The position of each among all the model's strings, to which it adds those that are new.
  std::vector<int64_t> IdsOf(const std::vector<std::string>& texts);
  const std::vector<std::string>& texts() const { return texts_; }

 private:
  Tensor ReadAs(const pb::TensorProto& message, DType dtype, const Sizes& sizes);
  internal::FileBytes ExternalBytes(const pb::TensorProto& message, int64_t wanted);
  internal::FileBytes RawBytes(const pb::TensorProto& message);

  const OnnxOptions& options_;
  const internal::FileBytes& model_;
  // Copies out of the model's file, by where they lie in it. A function's body is read in each
  // call.
  absl::flat_hash_map<const char*, internal::FileBytes> copies_;
  absl::flat_hash_map<std::string, internal::FileBytes> files_;
  std::vector<std::string> texts_;
  absl::flat_hash_map<std::string, int64_t> ids_;
};

}  // namespace stillgraph::importer
