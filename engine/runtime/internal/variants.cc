#include "stillgraph/engine/runtime/internal/variants.h"

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {
namespace {

absl::Status ReadAnswers(absl::Span<const int> nodes, absl::Span<const Tensor> answers,
                         Specialisation& known) {
  for (size_t i = 0; i < nodes.size(); ++i) {
    SG_ASSIGN_OR_RETURN(const Tensor answer, answers[i].ToHost());
    known.answers[nodes[i]] =
        answer.dtype() == DType::kBool ? Sizes{ElementAt<bool>(answer, 0)} : IntegersOf(answer);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunVariants(Specialisation& known, FindVariant find, RunVariant run,
                         absl::Span<Tensor> outputs) {
  // This ends, because each round answers another question.
  while (true) {
    SG_ASSIGN_OR_RETURN(Runner* const runner, find());
    if (runner == nullptr) return absl::OkStatus();
    const std::vector<int>& questions = runner->compilation().questions;
    if (questions.empty()) return run(*runner, outputs);
    std::vector<Tensor> answers(questions.size());
    SG_RETURN_IF_ERROR(run(*runner, absl::MakeSpan(answers)));
    SG_RETURN_IF_ERROR(ReadAnswers(questions, answers, known));
  }
}

absl::Status MoveFeedsToDevice(const Compilation& compilation, absl::Span<Tensor> feeds) {
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (feeds[i].on_host() && compilation.device.accelerator() == nullptr) continue;
    SG_ASSIGN_OR_RETURN(feeds[i], Within("feed " + Quoted(compilation.feeds[i]),
                                         feeds[i].ToDevice(compilation.device)));
  }
  return absl::OkStatus();
}

}  // namespace stillgraph::internal
