// Guesses the answers of a run from those of the runs before it.
#pragma once

#include <algorithm>
#include <utility>

#include "stillgraph/engine/compiler/specialise.h"

namespace stillgraph::internal {

class AnswerHistory {
 public:
  // Null if there is no good guess.
  const Specialisation* guess() const { return streak_ >= wanted_ ? &guess_ : nullptr; }

  // Takes in what a run found by asking.
  void Note(Specialisation guess) {
    streak_ = guess == guess_ ? streak_ + 1 : 1;
    guess_ = std::move(guess);
  }

  // Many hits make up for the misses before them.
  void NoteHit() {
    if (streak_ < 2 * kMaxWanted)
      ++streak_;
    else
      wanted_ = kMinWanted;
  }

  // A miss wastes the work up to the wrong answer, and each new guess costs a compilation. So each
  // miss doubles the number of runs that must agree.
  void NoteMiss() {
    streak_ = 0;
    wanted_ = std::min(2 * wanted_, kMaxWanted);
  }

 private:
  static constexpr int kMinWanted = 2, kMaxWanted = 256;

  Specialisation guess_;
  int streak_ = 0, wanted_ = kMinWanted;
};

}  // namespace stillgraph::internal
