// ONNX's dtypes and tensors as ours. Errors are thrown, as in failure.h.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/ops/onnx/onnx.h"

namespace stillgraph::proto::onnx {
class AttributeProto;
class SparseTensorProto;
class TensorProto;
}  // namespace stillgraph::proto::onnx

namespace stillgraph::importer {

namespace pb = proto::onnx;

DType DTypeFromCode(int64_t code);

class TensorReader {
 public:
  // Tensors may lie in the messages, which `owner` keeps alive.
  TensorReader(const OnnxOptions& options, std::shared_ptr<const void> owner)
      : options_(options), owner_(std::move(owner)) {}

  Tensor Read(const pb::TensorProto& message);

 private:
  internal::FileBytes ExternalBytes(const pb::TensorProto& message, int64_t wanted);

  const OnnxOptions& options_;
  std::shared_ptr<const void> owner_;
  absl::flat_hash_map<std::string, internal::FileBytes> files_;
};

}  // namespace stillgraph::importer
