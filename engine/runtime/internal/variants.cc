#include "stillgraph/engine/runtime/internal/variants.h"

#include <algorithm>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "stillgraph/engine/core/error_details.h"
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

bool HasHeavyWork(const Compilation& compilation) {
  return std::ranges::any_of(compilation.phases, [](const CompiledPhase& phase) {
    return std::ranges::any_of(phase.program.primitives, [](const Primitive& primitive) {
      return primitive.As<prim::MatMul>() || primitive.As<prim::Composite>();
    });
  });
}

// Returns whether the variant that guesses has given the results.
bool RunGuess(Specialisation& known, FindVariant find, RunVariant run, absl::Span<Tensor> outputs) {
  const absl::StatusOr<Runner*> guesser = find();
  const bool hit =
      guesser.ok() && (*guesser)->compilation().questions.empty() && run(**guesser, outputs).ok();
  if (!hit) known = {};
  return hit;
}

// Runs variants from `first` on, until one has no questions. It leaves in `guess` what is worth
// guessing the next time, and lists the runners in `used`.
absl::Status RunAsking(Runner* first, Specialisation& known, FindVariant find, RunVariant run,
                       absl::Span<Tensor> outputs, std::optional<Specialisation>& guess,
                       absl::InlinedVector<Runner*, 4>& used) {
  std::vector<int> asked;
  bool is_heavy = false;
  // This ends, because each round turns another symbol into a number or answers another question.
  for (Runner* runner = first; runner != nullptr;) {
    used.push_back(runner);
    const std::vector<int>& questions = runner->compilation().questions;
    std::vector<Tensor> answers(questions.size());
    absl::Status status = run(*runner, questions.empty() ? outputs : absl::MakeSpan(answers));
    const Bindings& sizes = runner->sizes_to_specialise();
    const auto is_new = [&](const auto& size) { return !known.sizes.contains(size.first); };
    if (std::ranges::any_of(sizes, is_new) &&
        DetailsOf(status).kind == ErrorDetails::kNeedsRecompiling) {
      known.sizes.insert(sizes.begin(), sizes.end());
    } else if (!status.ok() || questions.empty()) {
      // Only answers can be confirmed, and a failed guess must not have changed a feed.
      if (status.ok() && is_heavy && known.sizes.empty() &&
          runner->compilation().grown_from().empty())
        guess = {.answers = known.answers, .guessed = std::move(asked)};
      return status;
    } else {
      SG_RETURN_IF_ERROR(ReadAnswers(questions, answers, known));
      asked.insert(asked.end(), questions.begin(), questions.end());
      is_heavy = is_heavy || HasHeavyWork(runner->compilation());
    }
    SG_ASSIGN_OR_RETURN(runner, find());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunVariants(Specialisation& known, FindVariant find, RunVariant run,
                         absl::Span<Tensor> outputs) {
  SG_ASSIGN_OR_RETURN(Runner* const first, find());
  if (first == nullptr) return absl::OkStatus();
  AnswerHistory& history = first->history();
  const bool guesses = history.guess() != nullptr;
  if (guesses) {
    known = *history.guess();
    if (RunGuess(known, find, run, outputs)) {
      history.NoteHit();
      return absl::OkStatus();
    }
  }
  std::optional<Specialisation> next;
  absl::InlinedVector<Runner*, 4> used;
  const absl::Status status = RunAsking(first, known, find, run, outputs, next, used);
  // If asking fails too, the feeds or the deadline were at fault, and not the guess.
  if (guesses && status.ok()) history.NoteMiss();
  if (next) history.Note(*std::move(next));
  // The variant that guesses takes their place.
  if (history.guess() != nullptr) std::ranges::for_each(used, &Runner::Release);
  return status;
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
