// How far a tensor is from the one that was expected.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stillgraph/engine/core/labels.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/outputs/json.h"

namespace stillgraph::cli {

// Two finite floats match if they differ by at most atol + rtol * |expected|, or by at most `ulp`
// steps of their dtype. For integers there is only atol. If any of the three is given, the others
// are 0; if none is, rtol goes by the dtype.
struct Tolerance {
  std::vector<Flag> Flags();

  std::optional<double> rtol, atol;
  std::optional<int64_t> ulp;
  // The default rtol is then relative to the largest finite magnitude in the expected tensor, since
  // two correct sums differ by that much where they cancel.
  bool defaults_to_scale = false;
};

struct Comparison {
  struct Element {
    Sizes at;
    std::string actual, expected;
    std::optional<double> error;  // Absolute, if both are finite.
    std::optional<uint64_t> ulps;
  };

  // `expected` may be of a dtype that stands in for that of `actual`, as for a feed. An id that has
  // a category in `labels` is shown as that.
  static Comparison Of(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance,
                       const Labels& labels = {});

  bool ok() const { return types_match && mismatches == 0; }
  // "2 of 6 elements differ; the worst, at [1], is 3.0 where 3.5 is expected (...)".
  std::string ToString() const;
  Json AsJson() const;

  TensorType actual_type, expected_type;
  bool types_match = false;
  int64_t elements = 0, mismatches = 0;
  std::optional<Element> worst;  // Of the mismatches, the one furthest past its tolerance.
};

}  // namespace stillgraph::cli
