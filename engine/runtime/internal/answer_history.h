// Guesses the answers of a run from those of the runs before it.
#pragma once

#include <algorithm>
#include <vector>

#include "absl/types/span.h"
#include "stillgraph/engine/compiler/specialise.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph::internal {

class AnswerHistory {
 public:
  // Null if there is no good guess. The feeds must have their old sizes, since a branch that was
  // cheap at those may be there to avoid a huge cost at others.
  const Specialisation* GuessFor(absl::Span<const Tensor> feeds) const {
    const bool is_sure = !known_.empty() && doubts_ == 0 && HasSizesOf(feeds);
    return is_sure ? &known_ : nullptr;
  }

  // Takes in what a run found by asking, which a later run can confirm.
  void Note(const Specialisation& known, absl::Span<const Tensor> feeds) {
    if (!known_.empty()) doubts_ = known == known_ ? std::max(doubts_ - 1, 0) : kRunsAfterChange;
    known_ = known;
    sizes_.clear();
    for (const Tensor& feed : feeds) sizes_.push_back(feed.sizes());
  }

  void NoteMiss() { doubts_ = kRunsAfterChange; }

 private:
  // A wrong guess wastes one run, so this bounds the waste to about an eighth.
  static constexpr int kRunsAfterChange = 8;

  bool HasSizesOf(absl::Span<const Tensor> feeds) const {
    return std::ranges::equal(feeds, sizes_, {}, &Tensor::sizes);
  }

  Specialisation known_;
  std::vector<Sizes> sizes_;
  int doubts_ = 0;  // How many more runs must agree before the next guess.
};

}  // namespace stillgraph::internal
