#include "stillgraph/ops/quantize_graph.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <tuple>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/extents.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/graph/internal/value_access.h"
#include "stillgraph/ops/arithmetic.h"
#include "stillgraph/ops/cast.h"
#include "stillgraph/ops/indexing.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/ops/internal/round_weights.h"
#include "stillgraph/ops/pieces.h"
#include "stillgraph/ops/quantization.h"
#include "stillgraph/ops/shape.h"

namespace stillgraph {
namespace internal {
namespace {

using enum DType;

// This many products of a u8 and an i8 are sure to fit an i32.
constexpr int64_t kMaxIntegerDepth = 1 << 16;

int64_t BytesOfConstants(const GraphData& graph) {
  int64_t bytes = 0;
  for (const ValueData& value : graph.values) {
    if (value.node < 0 && value.placeholder < 0 && !value.scalar)
      bytes += Extent(graph.primitives[value.primitive].known).bytes();
  }
  return bytes;
}

Value As(const Value& x, DType dtype) { return x.dtype() == dtype ? x : Cast(x, dtype); }

class Quantizer {
 public:
  Quantizer(const GraphData& source, const QuantizeGraphOptions& options)
      : source_(source),
        options_(options),
        assembler_(ValueAccess::AssemblerOf(builder_)),
        kept_(source.values.size()),
        copies_(source.values.size(), kPoisoned) {}

  absl::StatusOr<QuantizedGraph> Run() {
    for (const std::string& name : options_.keep) {
      // Callers take NotFound for a missing file of weights.
      const absl::StatusOr<ValueId> value = source_.Find(name, "value to keep");
      if (!value.ok()) return Invalid(value.status().message());
      kept_[*value] = true;
    }
    std::vector<std::string> quantized;
    for (int node = 0; node < source_.nodes.size(); ++node) {
      SG_RETURN_IF_ERROR(Choose(node));
      if (chosen_.contains(node))
        quantized.push_back(source_.values[source_.nodes[node].outputs[0]].name);
    }
    const std::vector<bool> needed = FindNeeded();
    for (ValueId id = 0; id < copies_.size(); ++id) {
      if (!needed[id]) continue;
      Copy(id);
      assembler_->AddName(source_.values[id].name, copies_[id], "");
    }
    for (const std::string& alias : source_.aliases) {
      if (const ValueId id = source_.by_name.at(alias); needed[id])
        assembler_->AddName(alias, copies_[id], "");
    }
    for (const std::string& fetch : source_.fetches) assembler_->AddFetch(fetch);
    assembler_->CopyLabels(source_, copies_, "");
    SG_RETURN_IF_ERROR(assembler_->status());
    const Graph graph = assembler_->Snapshot();
    return QuantizedGraph{graph, std::move(quantized), BytesOfConstants(source_),
                          BytesOfConstants(*GraphAccess::Data(graph))};
  }

 private:
  // Weights that several nodes read in the same way are rounded once.
  struct Shared {
    std::optional<RoundedWeights> rounded;
    Value integers, scales;
  };

  static int WeightsInput(const Node& node) { return node.op->name == "Gather" ? 0 : 1; }
  int64_t BitsFor(const Node& node) const { return node.op->name == "Conv" ? 8 : options_.bits; }

  // Whether the user keeps this value, or one that it is a view or a cast of.
  bool IsKept(ValueId id) const {
    for (; !kept_[id] && source_.values[id].node >= 0 &&
           !source_.nodes[source_.values[id].node].inputs.empty();)
      id = source_.nodes[source_.values[id].node].inputs[0];
    return kept_[id];
  }

  // The node's weights, with a row for each result or entry, if they are worth quantizing.
  std::optional<Tensor> WeightsOf(const Node& node) const {
    constexpr int64_t kMinDepth = 32, kMinElements = 4096, kMinEntries = 1024, kMinWidth = 64;
    const std::string_view op = node.op->name;
    if (node.op->custom != nullptr || (op != "MatMul" && op != "Conv" && op != "Gather"))
      return std::nullopt;
    // An importer may have widened 16-bit weights, and then transposed them.
    const Primitive* weights =
        &source_.primitives[source_.values[node.inputs[WeightsInput(node)]].primitive];
    const auto* view = weights->As<prim::View>();
    const bool transposes = view != nullptr && view->source == prim::SourceAxes{1, 0} &&
                            view->steps == Shape{1, 1} &&
                            source_.primitives[weights->inputs[0]].type.shape ==
                                Shape{weights->type.shape[1], weights->type.shape[0]};
    if (transposes) weights = &source_.primitives[weights->inputs[0]];
    if (const auto* map = weights->As<prim::Map>();
        map && map->fn == MapFn::kCast && weights->type.dtype == kF32)
      weights = &source_.primitives[weights->inputs[0]];
    Tensor known = weights->known;
    if (known.is_null() || (known.dtype() != kF32 && !IsHalf(known.dtype())) ||
        known.element_count() < kMinElements ||
        Extent(known).bytes() < known.element_count() * ByteSize(known.dtype()) ||
        (op != "Conv" && known.rank() != 2) || kept_[node.outputs[0]] ||
        IsKept(node.inputs[WeightsInput(node)]))
      return std::nullopt;
    if (transposes != (op == "MatMul"))
      known = *ViewOf(known, 0, {known.sizes()[1], known.sizes()[0]},
                      {known.strides()[1], known.strides()[0]});
    if (op == "Conv" && known.element_count() / known.sizes()[0] > kMaxIntegerDepth)
      return std::nullopt;
    const int64_t* const axis = FindAttr<int64_t>(node.attrs, "axis");
    const bool pays = op == "Gather"
                          ? (axis == nullptr || *axis % 2 == 0) &&
                                known.sizes()[0] >= kMinEntries && known.sizes()[1] >= kMinWidth
                          : known.sizes()[1] >= (op == "Conv" ? kMinDepth / 2 : kMinDepth);
    return pays ? std::optional(known) : std::nullopt;
  }

  absl::Status Choose(int index) {
    const Node& node = source_.nodes[index];
    const std::optional<Tensor> weights = WeightsOf(node);
    if (!weights) return absl::OkStatus();
    const auto [entry, is_new] =
        shared_.try_emplace({weights->data(), weights->sizes(), weights->strides(), BitsFor(node)});
    if (is_new) {
      SG_ASSIGN_OR_RETURN(entry->second.rounded,
                          RoundWeights(*weights, BitsFor(node), options_.block_size));
    }
    if (entry->second.rounded) chosen_[index] = &entry->second;
    return absl::OkStatus();
  }

  // The fetches, all that a feed affects, and what those read.
  std::vector<bool> FindNeeded() const {
    std::vector<bool> needed(copies_.size());
    const auto is_needed = [&](ValueId id) { return id != kOmitted && needed[id]; };
    for (const ValueId id : source_.placeholder_values) needed[id] = true;
    for (const Node& node : source_.nodes) {
      const bool is_fed = std::ranges::any_of(node.inputs, is_needed) || !node.symbols.empty() ||
                          !node.seeds.empty() || node.is_control() || node.loop != kOmitted ||
                          FindAttr<std::string>(node.attrs, "symbol");
      for (const ValueId id : node.outputs) needed[id] = is_fed;
    }
    for (const std::string& fetch : source_.fetches) needed[source_.by_name.at(fetch)] = true;
    for (int index = static_cast<int>(source_.nodes.size()); index-- > 0;) {
      const Node& node = source_.nodes[index];
      if (std::ranges::none_of(node.outputs, is_needed)) continue;
      for (const ValueId id : node.outputs) needed[id] = true;
      for (int i = 0; i < node.inputs.size(); ++i) {
        if (node.inputs[i] != kOmitted && !(chosen_.contains(index) && i == WeightsInput(node)))
          needed[node.inputs[i]] = true;
      }
    }
    return needed;
  }

  void Copy(ValueId id) {
    const ValueData& value = source_.values[id];
    if (value.node < 0) {
      copies_[id] = value.placeholder >= 0
                        ? assembler_->AddPlaceholder(source_.placeholders[value.placeholder], "")
                    : value.scalar
                        ? assembler_->AddScalar(*value.scalar)
                        : assembler_->AddConstant(source_.primitives[value.primitive].known, "");
      return;
    }
    const Node& node = source_.nodes[value.node];
    if (node.outputs[0] != id) return;
    assembler_->OverridePlace(node.place);
    assembler_->EnterLoop(node.loop == kOmitted ? kOmitted : copies_[node.loop]);
    if (const auto found = chosen_.find(value.node); found != chosen_.end()) {
      copies_[id] = ValueAccess::IdOf(As(Replace(node, *found->second), source_.TypeOf(id).dtype));
      return;
    }
    const std::vector<ValueId> outputs =
        assembler_->AddCopy(CopyOf(node, copies_), source_, node, meanings_);
    for (size_t i = 0; i < outputs.size(); ++i) copies_[node.outputs[i]] = outputs[i];
  }

  Value Input(const Node& node, int i) const {
    return ValueAccess::Make(assembler_, copies_[node.inputs[i]]);
  }

  // Gives the node's result as f32.
  Value Replace(const Node& node, Shared& weights) {
    if (!weights.integers.ok()) {
      weights.integers = builder_.Constant(weights.rounded->integers);
      weights.scales = builder_.Constant(weights.rounded->scales);
    }
    if (node.op->name == "Conv") return ReplaceConv(node, weights);
    const Sizes& sizes = weights.rounded->integers.sizes();
    const int64_t block = options_.bits == 8 ? sizes[1] : 2 * sizes[2];
    if (node.op->name == "Gather") {
      const Value ids = Input(node, 1), rows = Gather(weights.integers, ids),
                  scales = Gather(weights.scales, ids);
      if (options_.bits == 8) return DequantizeLinear(rows, scales);
      Shape shape = ids.shape();
      shape.push_back(weights.scales.shape()[1] * block);
      const Value padded = DequantizeLinear(UnpackNibbles(rows, shape), scales, 8, {block});
      return Slice(padded, {.axis = -1, .end = source_.TypeOf(node.outputs[0]).shape.back()});
    }
    const Value x = As(Input(node, 0), kF32);
    if (options_.bits == 4)
      return QuantizedMatMul(x, weights.integers, weights.scales, std::nullopt,
                             {4, block, /*quantize_x=*/true});
    if (block > kMaxIntegerDepth)
      return QuantizedMatMul(x, ExpandDims(weights.integers, 1), weights.scales, std::nullopt,
                             {8, block});
    const Quantized rows = DynamicQuantize(x, {{{-1}}});
    const Value sums = IntegerMatMul(rows.integers, Transpose(weights.integers), rows.zero_point);
    return DequantizeLinear(sums, Squeeze(weights.scales, 1)) * rows.scale;
  }

  Value ReplaceConv(const Node& node, const Shared& weights) {
    const Value x = As(Input(node, 0), kF32);
    std::vector<int64_t> axes(x.shape().size() - 1);
    std::iota(axes.begin(), axes.end(), 1);
    const Quantized items = DynamicQuantize(x, {axes});
    // The attributes of the two ops are the same, so the node is added directly.
    const OpDef* const op = *std::ranges::find(ConvolutionOps(), "IntegerConv", &OpDef::name);
    const std::vector<ValueId> inputs = {
        ValueAccess::IdOf(items.integers), ValueAccess::IdOf(weights.integers),
        ValueAccess::IdOf(Reshape(items.zero_point, {x.shape()[0]}))};
    const Value sums = ValueAccess::Make(
        assembler_,
        assembler_->AddCopy({op, inputs, node.attrs, node.place}, source_, node, meanings_)[0]);
    Shape for_channels(axes.size(), 1);
    for_channels[0] = weights.scales.shape()[0];
    Value result = DequantizeLinear(sums, Reshape(weights.scales, for_channels)) * items.scale;
    if (node.inputs.size() < 3 || node.inputs[2] == kOmitted) return result;
    const Value bias = Cast(Input(node, 2), kF32);
    return result + (bias.shape().empty() ? bias : Reshape(bias, for_channels));
  }

  const GraphData& source_;
  const QuantizeGraphOptions& options_;
  Builder builder_;
  const std::shared_ptr<Assembler> assembler_;
  std::vector<bool> kept_;
  std::vector<ValueId> copies_;
  DimMap meanings_;
  std::map<std::tuple<const void*, Sizes, Sizes, int64_t>, Shared>
      shared_;                     // By where the floats lie, and the bits.
  std::map<int, Shared*> chosen_;  // By node.
};

}  // namespace
}  // namespace internal

absl::StatusOr<QuantizedGraph> QuantizeGraph(const Graph& graph,
                                             const QuantizeGraphOptions& options) {
  if (options.bits != 8 && options.bits != 4)
    return internal::Invalid("bits must be 8 or 4, not ", options.bits);
  if (options.block_size < 2 || options.block_size > 1024 || options.block_size % 2 != 0)
    return internal::Invalid("the block size must be even, and from 2 to 1024, not ",
                             options.block_size);
  return internal::Quantizer(*internal::GraphAccess::Data(graph), options).Run();
}

}  // namespace stillgraph
