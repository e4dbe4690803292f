#include "stillgraph/engine/runtime/internal/faults.h"

#include <algorithm>
#include <utility>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"

namespace stillgraph::internal {
namespace {

Fault FaultIn(const Program& program, absl::Span<const uint64_t> record) {
  if (std::ranges::count(record, kPassed) == record.size()) return {};
  const auto failed = std::ranges::find_if(record, [](uint64_t each) { return each != kPassed; });
  return {ChecksOf(program)[failed - record.begin()], static_cast<int64_t>(*failed)};
}

// A user's kernel is not run a second time for a message.
void TakeKernelsResultsAsInputs(Program& program) {
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    Primitive& primitive = program.primitives[id];
    if (primitive.As<prim::KernelResult>()) {
      primitive.kind = prim::Input{};
      program.inputs.push_back(id);
    } else if (primitive.As<prim::Kernel>()) {
      primitive.kind = prim::Constant{};  // Nothing reads it now, so Prune drops it.
    } else {
      continue;
    }
    primitive.inputs.clear();
  }
  Prune(program);
}

class Describer {
 public:
  Describer(const Compilation& compilation, const CompiledPhase& phase, Fault fault,
            const Bindings& bindings)
      : compilation_(compilation),
        origin_(phase.program[fault.check].origin),
        check_(compilation.graph->primitives[origin_]),
        element_(fault.element),
        bindings_(compilation.BoundIn(phase, bindings)) {}

  absl::Status Quoting(TensorList feeds, GivenValue given, bool may_have_changed, int64_t max_bytes,
                       Interruption& interruption) const {
    std::vector<int> fed;
    std::vector<const Tensor*> inputs;
    for (size_t i = 0; i < feeds.size(); ++i) {
      if (feeds[i]->is_null()) continue;
      fed.push_back(compilation_.placeholders[i]);
      inputs.push_back(feeds[i]);
    }
    Program quoted = compilation_.Extract(fed, absl::MakeConstSpan(check_.inputs).subspan(1),
                                          absl::MakeConstSpan(&origin_, may_have_changed ? 1 : 0));
    TakeKernelsResultsAsInputs(quoted);
    while (inputs.size() < quoted.inputs.size()) {
      inputs.push_back(given(quoted[quoted.inputs[inputs.size()]].origin));
      if (inputs.back() == nullptr) return Unquoted("a value that it comes from is not at hand");
    }
    // The same passes as the run's find the run's weights, so their file need not be read again.
    Weights folded = compilation_.weights.Sibling();
    const absl::Status optimised = compilation_.Optimise(quoted, folded);
    const auto again =
        optimised.ok() ? compilation_.RunOnce(quoted, bindings_, inputs, max_bytes, interruption)
                       : optimised;
    if (absl::IsResourceExhausted(again.status())) {
      return Unquoted("there is too little memory to quote it");
    }
    if (interruption.happened()) return again.status();
    if (!again.ok()) {
      const std::string why = absl::StrCat("quoting it failed: ", again.status().message());
      // If a file of weights has changed, the run's fault is still that of its input.
      if (absl::IsFailedPrecondition(again.status())) return Unquoted(why);
      return Reworded(again.status(), Unquoted(why).message());
    }
    if (may_have_changed && (!again->fault || again->fault.element != element_)) {
      return Unquoted("the feeds have changed since, so it cannot be quoted");
    }
    return Blamed(check_.As<prim::Check>()->describe(element_, again->outputs));
  }

  absl::Status Unquoted(std::string_view why) const {
    return Blamed(absl::StrCat("a value is out of range at element ", element_,
                               ", in row-major order; ", why));
  }

 private:
  absl::Status Blamed(std::string_view words) const {
    return compilation_.graph->Blame(check_.node, Invalid(words), bindings_);
  }

  const Compilation& compilation_;
  const PrimitiveId origin_;
  const Primitive& check_;
  const int64_t element_;
  const Bindings bindings_;
};

}  // namespace

absl::StatusOr<Fault> ReadFault(const Program& program, const Instance& instance, WorkQueue& work,
                                absl::Span<uint64_t> record) {
  SG_RETURN_IF_ERROR(work.staging().ToHost(record.data(), instance.error_record(),
                                           std::ssize(record) * int64_t{sizeof(uint64_t)}));
  return FaultIn(program, record);
}

absl::Status DescribeFault(const Compilation& compilation, const CompiledPhase& phase, Fault fault,
                           const Bindings& bindings, TensorList feeds, GivenValue given,
                           int64_t max_bytes, Interruption& interruption) {
  return Describer(compilation, phase, fault, bindings)
      .Quoting(feeds, given, /*may_have_changed=*/false, max_bytes, interruption);
}

std::shared_ptr<const WorkQueue::Explain> ExplainLater(
    std::shared_ptr<const Compilation> compilation, Bindings bindings, int64_t max_bytes) {
  return std::make_shared<WorkQueue::Explain>(
      [compilation = std::move(compilation), bindings = std::move(bindings), max_bytes](
          absl::Span<const uint64_t> record, absl::Span<const Tensor> feeds) {
        const CompiledPhase& phase = compilation->phases.back();
        const Describer describer(*compilation, phase, FaultIn(phase.program, record), bindings);
        std::vector<const Tensor*> pointers;
        for (const Tensor& feed : feeds) {
          // A feed with no owner may have been freed by now.
          if (TensorAccess::Owner(feed) == nullptr) {
            return describer.Unquoted("a stream quotes it only if every feed has an owner");
          }
          pointers.push_back(&feed);
        }
        Interruption never;
        return describer.Quoting(
            pointers, [](PrimitiveId) -> const Tensor* { return nullptr; },
            /*may_have_changed=*/true, max_bytes, never);
      });
}

}  // namespace stillgraph::internal
