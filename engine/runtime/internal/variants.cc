#include "stillgraph/engine/runtime/internal/variants.h"

#include <algorithm>

#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {
namespace {

absl::Status ReadAnswers(absl::Span<const int> nodes, absl::Span<const Tensor> answers,
                         Specialisation& into) {
  for (size_t i = 0; i < nodes.size(); ++i) {
    SG_ASSIGN_OR_RETURN(const Tensor answer, answers[i].ToHost());
    into.answers[nodes[i]] =
        answer.dtype() == DType::kBool ? Sizes{ElementAt<bool>(answer, 0)} : IntegersOf(answer);
  }
  return absl::OkStatus();
}

// Runs the variant that computes the fetches. With a `guess`, it fails unless that is confirmed.
absl::Status RunLast(Runner& runner, RunVariant run, absl::Span<Tensor> outputs,
                     const Specialisation* guess = nullptr) {
  const std::vector<int>& confirmed = runner.compilation().confirmed;
  if (confirmed.empty()) return run(runner, outputs);
  std::vector<Tensor> all(outputs.begin(), outputs.end());
  all.resize(outputs.size() + confirmed.size());
  SG_RETURN_IF_ERROR(run(runner, absl::MakeSpan(all)));
  if (Specialisation found; guess != nullptr) {
    SG_RETURN_IF_ERROR(ReadAnswers(confirmed, absl::MakeSpan(all).last(confirmed.size()), found));
    if (found != *guess) return absl::AbortedError("the guess was wrong");
  }
  std::move(all.begin(), all.begin() + std::ssize(outputs), outputs.begin());
  return absl::OkStatus();
}

}  // namespace

absl::Status RunVariants(Specialisation& known, FindVariant find, RunVariant run,
                         absl::Span<const Tensor> feeds, absl::Span<Tensor> outputs) {
  SG_ASSIGN_OR_RETURN(Runner* const first, find());
  if (first == nullptr) return absl::OkStatus();
  if (const Specialisation* const guess = first->history().GuessFor(feeds)) {
    known = *guess;
    // Any error may be due to the guess. One that is not will come again.
    const absl::StatusOr<Runner*> last = find();
    if (last.ok() && RunLast(**last, run, outputs, guess).ok()) return absl::OkStatus();
    first->history().NoteMiss();
    known = {};
  }
  // This ends, because each round turns another symbol into a number or answers another question.
  for (Runner* runner = first; runner != nullptr;) {
    const Compilation& compilation = runner->compilation();
    std::vector<Tensor> answers(compilation.questions.size());
    absl::Status status =
        answers.empty() ? RunLast(*runner, run, outputs) : run(*runner, absl::MakeSpan(answers));
    const Bindings& sizes = runner->sizes_to_specialise();
    const auto is_new = [&](const auto& size) { return !known.sizes.contains(size.first); };
    if (std::ranges::any_of(sizes, is_new) &&
        DetailsOf(status).kind == ErrorDetails::kNeedsRecompiling) {
      known.sizes.insert(sizes.begin(), sizes.end());
    } else if (status.ok() && !answers.empty()) {
      SG_RETURN_IF_ERROR(ReadAnswers(compilation.questions, answers, known));
    } else {
      if (status.ok() && !compilation.confirmed.empty()) first->history().Note(known, feeds);
      return status;
    }
    SG_ASSIGN_OR_RETURN(runner, find());
  }
  return absl::OkStatus();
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
