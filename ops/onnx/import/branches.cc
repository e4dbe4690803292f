#include "stillgraph/ops/onnx/import/branches.h"

#include <algorithm>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/value_access.h"
#include "stillgraph/ops/onnx/converters/sequence.h"
#include "stillgraph/ops/onnx/converters/values.h"

namespace stillgraph::importer {
namespace {

using internal::ValueAccess;

// These limits are for one node of the main graph. Each pending fork has frames on the stack.
constexpr int64_t kMaxForks = 512, kMaxPending = 64;
// Values that are rolled back count too, since they took as long to make.
constexpr size_t kMaxValues = 1 << 19;

// Thrown at a question that has no answer yet.
struct Fork {
  Value condition;
};

// Whether they are known lists of two lengths, as the shapes of tensors of two ranks are. The
// length of their join would be left to the run, so it could not serve as a shape.
bool AreShapesOfTwoRanks(const Value& yes, const Value& no) {
  return Rank(yes) == 1 && yes.shape() != no.shape() && KnownDims(yes) && KnownDims(no);
}

Outcome Join(const Value& condition, const Outcome& yes, const Outcome& no) {
  if (!yes.exists() || !no.exists()) return {};
  if (yes.sequence != nullptr && no.sequence != nullptr) {
    if (std::optional<Sequence> either = Either(condition, *yes.sequence, *no.sequence))
      return OutcomeOf(*std::move(either));
  }
  if (!yes.is_tensor() || !no.is_tensor() || Rank(yes.value) != Rank(no.value) ||
      (!yes.is_text() && AreShapesOfTwoRanks(yes.value, no.value)))
    return {condition, {yes, no}};
  return {.value = If(condition, yes.value, no.value), .text = std::max(yes.text, no.text)};
}

Outcome Provided(const Value& condition, Outcome outcome, std::string_view otherwise) {
  if (outcome.value.ok()) outcome.value = Assert(condition, outcome.value, otherwise);
  if (outcome.sequence != nullptr) {
    Sequence checked = *outcome.sequence;
    for (Sequence::Run& run : checked.runs) {
      if (run.data.ok()) run.data = Assert(condition, run.data, otherwise);
    }
    outcome = OutcomeOf(std::move(checked));
  }
  return outcome;
}

}  // namespace

Brancher::Brancher(Builder& builder, std::string source)
    : assembler_(*ValueAccess::AssemblerOf(builder)), source_(std::move(source)) {}

void Brancher::Resume(const std::string& place) {
  assembler_.OverridePlace(absl::StrCat(source_, ": ", place));
}

Outcome Brancher::Taken(const Outcome& outcome, Decide decide) {
  return outcome.sides.empty() ? outcome
                               : Taken(outcome.sides[decide(outcome.value) ? 0 : 1], decide);
}

Value Brancher::Whole(const Outcome& outcome) {
  if (outcome.sequence != nullptr) Refuse("a sequence");
  if (outcome.is_empty_optional) Refuse("an optional");
  if (outcome.sides.empty()) return outcome.value;
  const Value yes = Whole(outcome.sides[0]), no = Whole(outcome.sides[1]);
  return If(outcome.value, yes, no);
}

void Brancher::Attempt(const std::string& place, absl::FunctionRef<void()> steps) {
  const std::string whole_place = absl::StrCat(source_, ": ", place);
  bool may_be_avoided = true;
  const std::vector<absl::Status> errors = assembler_.Attempt([&] {
    assembler_.OverridePlace(whole_place);
    const absl::Cleanup count = [&, before = assembler_.data().values.size()] {
      if (assembler_.has_errors()) taken_back_ += assembler_.data().values.size() - before;
    };
    try {
      if (assembler_.data().values.size() + taken_back_ > kMaxValues) {
        Refuse("a model that unfolds to more than ", kMaxValues, " values");
      }
      steps();
    } catch (const Failure& failure) {
      // After an op has failed, the converter was looking at poisoned values.
      if (assembler_.has_errors()) return;
      may_be_avoided = failure.may_be_avoided;
      const bool has_place = !DetailsOf(failure.status).place.empty();
      assembler_.Fail("", internal::AtPlace(has_place ? "" : whole_place, failure.status));
    }
  });
  if (!errors.empty()) throw Failure{errors[0], may_be_avoided};
}

Outcomes Brancher::Explore(const std::string& place, Convert convert) {
  if (depth_++ == 0) forks_ = 0;
  const absl::Cleanup leave = [this] { --depth_; };
  return ExploreAfter(place, convert, {});
}

Outcomes Brancher::ExploreAfter(const std::string& place, Convert convert,
                                std::vector<bool> answers) {
  Outcomes outcomes;
  std::optional<Value> condition;
  Attempt(place, [&] {
    const absl::Cleanup forget = [this, count = assumed_.size()] { assumed_.resize(count); };
    auto next = answers.begin();
    const auto decide = [&](const Value& asked) -> bool {
      if (assembler_.has_errors() || asked.dtype() != kBool || Count(asked.shape()) != 1) {
        Fail("a condition must be one bool, not ", asked.type());
      }
      if (const auto known = KnownReals(asked)) return (*known)[0] != 0;
      const auto earlier = std::ranges::find(assumed_, ValueAccess::IdOf(asked),
                                             &std::pair<internal::ValueId, bool>::first);
      if (earlier != assumed_.end()) return earlier->second;
      if (next != answers.end())
        return assumed_.emplace_back(ValueAccess::IdOf(asked), *next++).second;
      if (++forks_ > kMaxForks || std::ssize(assumed_) >= kMaxPending) {
        Refuse("a node with more than ", kMaxForks, " branches, or ", kMaxPending,
               " within one another,");
      }
      throw Fork{asked};
    };
    try {
      outcomes = convert(decide);
    } catch (const Fork& fork) {
      condition = fork.condition;
    }
  });
  if (!condition) return outcomes;

  Outcomes sides[2];
  std::optional<Failure> failures[2];
  answers.emplace_back();
  for (const int side : {0, 1}) {
    answers.back() = side == 0;
    try {
      sides[side] = ExploreAfter(place, convert, answers);
    } catch (const Failure& failure) {
      if (!failure.may_be_avoided) throw;
      failures[side] = failure;
    }
  }
  if (failures[0] && failures[1]) throw Failure(*failures[0]);
  Attempt(place, [&] {
    if (!failures[0] && !failures[1]) {
      for (size_t i = 0; i < std::min(sides[0].size(), sides[1].size()); ++i)
        outcomes.push_back(Join(*condition, sides[0][i], sides[1][i]));
      return;
    }
    // A side that breaks a rule is an error only of the runs that take it.
    const int broken = failures[0] ? 0 : 1;
    // The Assert's own message will begin with the file and this node, so they are not repeated.
    const absl::Status& error = failures[broken]->status;
    const std::string whole_place = DetailsOf(error).place;
    const std::string_view inner = absl::StripPrefix(whole_place, source_ + ": ");
    const std::string words = absl::StrCat(inner == place ? "" : inner, inner == place ? "" : ": ",
                                           internal::MessageWithoutPlace(error));
    const Value avoided = broken == 0 ? LogicalNot(*condition) : *condition;
    for (const Outcome& outcome : sides[1 - broken])
      outcomes.push_back(Provided(avoided, outcome, words));
  });
  return outcomes;
}

}  // namespace stillgraph::importer
