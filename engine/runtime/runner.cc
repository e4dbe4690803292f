#include "stillgraph/engine/runtime/runner.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/graph/assembler.h"

namespace stillgraph::internal {
namespace {

absl::Status WrongCount(absl::Span<const std::string> names, std::string_view noun, size_t given) {
  return Invalid("expected ", Counted(names.size(), noun), " (", absl::StrJoin(names, ", "),
                 "), got ", given);
}

}  // namespace

Runner::Runner(std::shared_ptr<const Compilation> compilation)
    : compilation_(std::move(compilation)),
      instance_(compilation_->module->NewInstance()),
      inputs_(compilation_->placeholders.size()),
      input_layouts_(inputs_.size()),
      output_layouts_(compilation_->fetches.size()),
      allocates_(output_layouts_.size()) {}

const PlaceholderInfo& Runner::placeholder(size_t input) const {
  return compilation_->graph->placeholders[compilation_->placeholders[input]];
}

absl::Status Runner::Run(absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs) {
  const Compilation& compilation = *compilation_;
  if (!sizes_to_specialise_.empty()) sizes_to_specialise_.clear();
  if (feeds.size() != compilation.feeds.size()) {
    return WrongCount(compilation.feeds, "feed", feeds.size());
  }
  if (outputs.size() != compilation.fetches.size()) {
    return WrongCount(compilation.fetches, "output", outputs.size());
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const bool fed = i < feeds.size() && !feeds[i].is_null();
    const Tensor& input = fed ? feeds[i] : placeholder(i).default_value;
    if (input.is_null()) return MissingFeed(placeholder(i));
    inputs_[i] = &input;
    const Layout& layout = input_layouts_[i];
    bound_ = bound_ && input.dtype() == layout.dtype && input.sizes() == layout.sizes &&
             input.strides() == layout.strides;
  }
  if (!bound_) SG_RETURN_IF_ERROR(Bind());

  // A tensor left over from a failed run would be taken for the caller's own in the next.
  for (size_t i = 0; i < outputs.size(); ++i) allocates_[i] = outputs[i].is_null();
  absl::Status status = RunBound(outputs);
  for (size_t i = 0; !status.ok() && i < outputs.size(); ++i) {
    if (allocates_[i]) outputs[i] = {};
  }
  return status;
}

absl::Status Runner::RunBound(absl::Span<Tensor> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const absl::Status status = PrepareOutput(i, outputs); !status.ok()) {
      return Within("output " + Quoted(compilation_->fetches[i]), status);
    }
  }
  SG_ASSIGN_OR_RETURN(const Fault fault, instance_->Run(inputs_, outputs));
  return fault ? Describe(fault) : absl::OkStatus();
}

absl::Status Runner::Bind() {
  const GraphData& graph = *compilation_->graph;
  const Program& program = compilation_->program;
  SG_RETURN_IF_ERROR(BindSymbols());
  for (const int node : compilation_->guarded_nodes) {
    for (const Guard& guard : graph.nodes[node].guards) {
      if (!guard.Holds(bindings_)) return graph.Blame(node, Explain(guard), bindings_);
    }
  }
  for (const PrimitiveId id : compilation_->sized_primitives) {
    if (const absl::Status status = CheckSizes(program.primitives[id]); !status.ok()) {
      return graph.Blame(program.primitives[id].node, status, bindings_);
    }
  }
  SG_RETURN_IF_ERROR(instance_->Bind(bindings_, inputs_));
  for (size_t i = 0; i < inputs_.size(); ++i) {
    input_layouts_[i] = {inputs_[i]->dtype(), inputs_[i]->sizes(), inputs_[i]->strides()};
  }
  for (size_t i = 0; i < output_layouts_.size(); ++i) {
    const TensorType& type = program.primitives[program.outputs[i]].type;
    output_layouts_[i] = {type.dtype, *Evaluate(type.shape, bindings_)};
  }
  bound_ = true;
  return absl::OkStatus();
}

absl::Status Runner::BindSymbols() {
  bindings_.clear();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TensorType& type = placeholder(i).type;
    const absl::Status status = MatchType(type, *inputs_[i], bindings_);
    if (status.ok()) continue;
    const auto subject = [&](size_t input) {
      const bool fed = inputs_[input] != &placeholder(input).default_value;
      return (fed ? "feed " : "the default of ") + Quoted(placeholder(input).name);
    };
    // If the tensor would do on its own, name the earlier one that it disagrees with.
    Bindings alone;
    for (size_t other = 0; other < i && MatchType(type, *inputs_[i], alone).ok(); ++other) {
      if (MatchType(placeholder(other).type, *inputs_[other], alone).ok()) continue;
      return Invalid(subject(i), ": ", status.message(), "; ", subject(other), " is ",
                     inputs_[other]->type());
    }
    return Within(subject(i), status);
  }
  return absl::OkStatus();
}

absl::Status Runner::Explain(const Guard& guard) {
  for (const Dim* side : {&guard.left, &guard.right}) {
    if (guard.relation != Guard::kBroadcast || Evaluate(*side, bindings_) != 1) continue;
    for (const std::string& symbol : SymbolsOf(*side)) {
      sizes_to_specialise_[symbol] = bindings_.at(symbol);
    }
    return Invalid(*side, " is 1, but an Executable broadcasts only sizes that are declared as 1; ",
                   "declare it so, or run the graph with an Executor");
  }
  return Invalid(guard.rule);
}

absl::Status Runner::CheckSizes(const Primitive& primitive) const {
  const auto* symbolic = primitive.As<prim::Symbolic>();
  const std::optional<Sizes> sizes = Evaluate(primitive.type.shape, bindings_);
  if (!sizes || (symbolic && !Evaluate(symbolic->elements, bindings_))) {
    return Invalid("arithmetic on sizes overflows 64 bits or divides by zero");
  }
  return internal::CheckSizes(primitive.type.dtype, *sizes);
}

absl::Status Runner::PrepareOutput(size_t index, absl::Span<Tensor> outputs) const {
  const Layout& layout = output_layouts_[index];
  Tensor& output = outputs[index];
  if (output.is_null()) {
    SG_ASSIGN_OR_RETURN(output, Tensor::Empty(layout.dtype, layout.sizes));
    return absl::OkStatus();
  }
  if (output.dtype() != layout.dtype || output.sizes() != layout.sizes) {
    return Invalid("expected ", layout.dtype, FormatList(layout.sizes), ", got ", output.type());
  }
  if (!output.is_writable()) return Invalid("expected writable memory, got a read-only tensor");
  if (!output.is_dense()) {
    return Invalid("expected dense memory, got strides ", FormatList(output.strides()));
  }
  const Extent extent(output);
  if (compilation_->constants.Overlaps(extent))
    return Invalid("overlaps a constant or default of the graph");
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (extent.Overlaps(Extent(*inputs_[i])))
      return Invalid("overlaps feed ", Quoted(placeholder(i).name));
  }
  for (size_t i = 0; i < index; ++i) {
    if (extent.Overlaps(Extent(outputs[i]))) {
      return Invalid("overlaps output ", Quoted(compilation_->fetches[i]));
    }
  }
  return absl::OkStatus();
}

// A run keeps nothing for the sake of a message. The values that the message quotes are computed
// now, by a program of their own.
absl::Status Runner::Describe(const Fault& fault) const {
  const GraphData& graph = *compilation_->graph;
  const Program& failed = compilation_->program;
  const Primitive& check = graph.primitives[failed.origins[fault.check]];
  std::vector<PrimitiveId> inputs(failed.inputs.size());
  std::ranges::transform(failed.inputs, inputs.begin(),
                         [&](auto id) { return failed.origins[id]; });
  const auto wanted = absl::MakeConstSpan(check.inputs).subspan(1);
  std::vector<Tensor> details;
  for (const PrimitiveId id : wanted) {
    const TensorType& type = graph.primitives[id].type;
    SG_ASSIGN_OR_RETURN(details.emplace_back(),
                        Tensor::Empty(type.dtype, *Evaluate(type.shape, bindings_)));
  }
  const Program program = ExtractProgram(graph, inputs, wanted, {});
  SG_ASSIGN_OR_RETURN(const auto module, compilation_->device.backend().Compile(program));
  const std::unique_ptr<Instance> instance = module->NewInstance();
  SG_RETURN_IF_ERROR(instance->Bind(bindings_, inputs_));
  SG_RETURN_IF_ERROR(instance->Run(inputs_, details).status());
  const std::string words = check.As<prim::Check>()->describe(fault.element, details);
  return graph.Blame(check.node, Invalid(words), bindings_);
}

}  // namespace stillgraph::internal
