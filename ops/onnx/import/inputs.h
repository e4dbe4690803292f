// A model's inputs as placeholders. Errors are thrown, as in failure.h.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "stillgraph/engine/graph/builder.h"
#include "stillgraph/ops/onnx/import/tensors.h"
#include "stillgraph/ops/onnx/model.pb.h"

namespace stillgraph::importer {

// Refuses sequences, maps and the like by name.
void RequireTensor(const pb::TypeProto& type);

class InputReader {
 public:
  InputReader(const pb::ModelProto& model, const std::map<std::string, int64_t>& sizes);

  // `initializer` may be null.
  Value Read(Builder& builder, const pb::ValueInfoProto& input, const Tensor& initializer);
  void CheckAllSizesUsed() const;

 private:
  Dim SizeOf(const pb::ValueInfoProto& input, int axis);

  const int64_t ir_version_;
  const std::map<std::string, int64_t>& sizes_;
  std::set<std::string> symbols_;
};

}  // namespace stillgraph::importer
