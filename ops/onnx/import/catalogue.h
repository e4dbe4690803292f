// What each node of a model means: a user's op, a converter, one of the model's own functions, or
// If.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/status/status.h"
#include "stillgraph/engine/graph/custom_op.h"
#include "stillgraph/ops/onnx/import/node_context.h"
#include "stillgraph/ops/onnx/model.pb.h"

namespace stillgraph::importer {

inline constexpr int64_t kNewestOpset = 29, kNewestMlOpset = 5;

// By domain. The default one is "".
using Opsets = std::map<std::string_view, int64_t>;
Opsets OpsetsOf(const google::protobuf::RepeatedPtrField<pb::OperatorSetIdProto>& list,
                Opsets inherited = {});

struct ConverterInDomain {
  std::string_view domain;
  const Converter* converter;
};
const std::vector<ConverterInDomain>& AllConverters();

// That of an op of the default domain, which must have one at this opset.
const Converter& StandardConverter(std::string_view op, int64_t opset);

struct Meaning {
  bool is_if = false;
  const pb::FunctionProto* function = nullptr;
  const Converter* converter = nullptr;
  const CustomOp* custom = nullptr;
  int64_t opset = 0;
};

class Catalogue {
 public:
  Catalogue(const pb::ModelProto& model, absl::Span<const CustomOp> custom_ops);

  // Throws if it has none. The message is a name, such as `Upsample` or `Add at opset 6`.
  Meaning MeaningOf(const pb::NodeProto& node, const Opsets& opsets) const;

  // Names at once all the ops that the model reaches and that have no meaning.
  absl::Status CheckAllOps() const;

 private:
  const pb::ModelProto& model_;
  const absl::Span<const CustomOp> custom_ops_;
  // By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>,
           const pb::FunctionProto*>
      functions_;
};

// Text from a file, in quotes unless it is a plain word.
std::string Shown(std::string_view name);

}  // namespace stillgraph::importer
