// One ONNX node as its converter sees it, and the tables that name the converters.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "stillgraph/ops/onnx/converters/values.h"
#include "stillgraph/ops/onnx/import/outcome.h"
#include "stillgraph/ops/onnx/import/tensors.h"

namespace stillgraph::importer {

using Attributes = absl::flat_hash_map<std::string_view, const pb::AttributeProto*>;

// Which parts of a tensor that a node quantizes dynamically get a scale of their own.
enum class OwnScales : uint8_t { kNone, kRows, kItems };

// Whatever is missing, or of the wrong kind, is thrown as in failure.h.
struct NodeContext {
  bool Has(int i) const { return i < inputs.size() && inputs[i].ok(); }
  Value Input(int i) const;
  Value Input(int i, int rank) const;
  // One or more, none of them left out.
  std::vector<Value> AllInputs() const;
  // [batch, channels, ...], with this many further axes or more.
  Value Channels(int i, int further = 0) const;
  // One element, as rank 0.
  Value Single(int i) const;
  Operand Optional(int i) const { return Has(i) ? Operand(inputs[i]) : std::nullopt; }
  bool Wants(int output) const { return output < wanted.size() && wanted[output]; }

  bool Has(std::string_view name) const { return attributes.contains(name); }
  // Without a `usual` value, the attribute is required.
  int64_t Int(std::string_view name, std::optional<int64_t> usual = {}) const;
  bool Flag(std::string_view name, bool usual = false) const;
  double Real(std::string_view name, std::optional<float> usual = {}) const;
  std::string Text(std::string_view name, std::optional<std::string_view> usual = {}) const;
  // One of `choices`, of which the first is the default.
  std::string_view Choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  DType Type(std::string_view name, std::optional<DType> usual = {}) const;
  int Axis(const Value& x, std::optional<int64_t> usual) const;
  // Empty if absent.
  Ints IntList(std::string_view name) const;
  std::vector<float> RealList(std::string_view name) const;
  std::vector<std::string> TextList(std::string_view name) const;
  const pb::TensorProto& TensorMessage(std::string_view name) const;
  Value TensorAttribute(std::string_view name) const;
  const pb::GraphProto& GraphAttribute(std::string_view name) const;

  // An attribute of older opsets that became input `i`, as a rank-1 Value.
  std::optional<Value> List(std::string_view name, int i) const;

  // Axes of a tensor of `rank`, counted from 0. If they are fed, the node is converted for each
  // list that they could be. Unless `ordered`, lists that differ only in order are one.
  Ints Axes(const Value& list, int rank, bool ordered) const;

  Builder& builder;
  TensorReader& tensors;
  int64_t opset;
  std::vector<Value> inputs;
  std::vector<bool> wanted;  // For each output, whether it has a name.
  const Attributes& attributes;
  // The value of one bool. If that is known only in a run, the node is converted once for each
  // answer, and the results are joined by If.
  absl::FunctionRef<bool(const Value&)> decide;
  // Converts a subgraph for these inputs.
  absl::FunctionRef<Outcomes(const pb::GraphProto&, const Outcomes&)> call;
  OwnScales own_scales = OwnScales::kNone;
};

// The dense form of a sparse tensor.
Value Densified(Builder& builder, TensorReader& tensors, const pb::SparseTensorProto& sparse);

struct Results : std::vector<Value> {
  using vector::vector;
  Results(Value only) : vector{std::move(only)} {}
  Results(std::vector<Value> all) : vector(std::move(all)) {}
};

// Calls `convert` with the 16-bit floats among the inputs as f32, and rounds its f32 results to the
// dtype of the first input. So an op of many steps rounds once. Constant weights are still stored
// narrow, because the compiler leaves such a cast to the matrix product that reads them.
Results ConvertInF32(const NodeContext& call, Results (*convert)(const NodeContext&));
template <Results (*kConvert)(const NodeContext&)>
Results InF32(const NodeContext& call) {
  return ConvertInF32(call, kConvert);
}

// An op from one opset on, until a later entry for it.
struct Converter {
  static constexpr int kAny = INT32_MAX;

  std::string_view op;
  int since;
  int most_inputs;
  std::string_view attributes;  // All that it understands, with spaces between.
  Results (*convert)(const NodeContext&);
  // In place of that, for an op that takes or gives sequences, optionals or text.
  // NodeContext::inputs has only the tensors among its inputs.
  Outcomes (*convert_any)(const NodeContext&, const Outcomes& inputs) = nullptr;
};

using Converters = absl::Span<const Converter>;

Converters AttentionConverters();
Converters ElementwiseConverters();
Converters IndexingConverters();
Converters LayerConverters();
Converters LoopConverters();
Converters PackingConverters();
Converters PieceConverters();
Converters QuantizedConverters();
Converters RandomConverters();
Converters RecurrentConverters();
Converters ReductionConverters();
Converters ResizeConverters();
Converters SamplingConverters();
Converters SequenceConverters();
Converters ShapeConverters();
Converters SignalConverters();
Converters WindowConverters();
// Of the domain ai.onnx.ml.
Converters FeatureConverters();
Converters LinearConverters();
Converters TreeConverters();
// Of the domain com.microsoft.
Converters FusedConverters();
Converters GroupQueryConverters();
Converters MicrosoftQuantizedConverters();
Converters MicrosoftRecurrentConverters();

}  // namespace stillgraph::importer
