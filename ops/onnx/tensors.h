// ONNX's dtypes and tensors as ours. Errors are thrown, as in failure.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/engine/io/file.h"

namespace stillgraph::proto::onnx {
class Attribute;
class Node;
class SparseTensor;
class Tensor;
}  // namespace stillgraph::proto::onnx

namespace stillgraph::importer {

namespace pb = proto::onnx;

DType DTypeFromCode(int64_t code);

class TensorReader {
 public:
  // Tensors may lie in the messages, which `owner` keeps alive.
  TensorReader(std::optional<std::string> folder, std::shared_ptr<const void> owner)
      : folder_(std::move(folder)), owner_(std::move(owner)) {}

  Tensor Read(const pb::Tensor& message);

 private:
  internal::FileBytes ExternalBytes(const pb::Tensor& message, int64_t wanted);

  std::optional<std::string> folder_;
  std::shared_ptr<const void> owner_;
  absl::flat_hash_map<std::string, internal::FileBytes> files_;
};

}  // namespace stillgraph::importer
