#include "stillgraph/engine/runtime/internal/variants.h"

#include <algorithm>

#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {

absl::Status RunVariants(Specialisation& known, FindVariant find, RunVariant run,
                         absl::Span<Tensor> outputs) {
  // This ends, because each round turns another symbol into a number or answers another question.
  while (true) {
    SG_ASSIGN_OR_RETURN(Runner* const runner, find());
    if (runner == nullptr) return absl::OkStatus();
    const std::vector<int>& questions = runner->compilation().questions;
    std::vector<Tensor> answers(questions.size());
    absl::Status status = run(*runner, questions.empty() ? outputs : absl::MakeSpan(answers));
    const Bindings& sizes = runner->sizes_to_specialise();
    const auto is_new = [&](const auto& size) { return !known.sizes.contains(size.first); };
    if (std::ranges::any_of(sizes, is_new) &&
        DetailsOf(status).kind == ErrorDetails::kNeedsRecompiling) {
      known.sizes.insert(sizes.begin(), sizes.end());
      continue;
    }
    if (!status.ok() || questions.empty()) return status;
    for (size_t i = 0; i < questions.size(); ++i) {
      SG_ASSIGN_OR_RETURN(const Tensor answer, answers[i].ToHost());
      known.answers[questions[i]] =
          answer.dtype() == DType::kBool ? Sizes{ElementAt<bool>(answer, 0)} : IntegersOf(answer);
    }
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
