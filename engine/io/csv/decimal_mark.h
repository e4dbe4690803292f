// Learning a table's decimal mark from its numbers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/io/csv/layout.h"

namespace stillgraph::internal::csv {

// Unless the mark is given, a point or comma is taken to be it, and digits are never grouped. So no
// cell's value depends on another's, and this class only checks that the whole table agrees with
// that reading.
class DecimalMark {
 public:
  DecimalMark(std::optional<char> given, const Layout& layout, const Advice& advice)
      : given_(given), mark_(given), sure_(given.has_value()), layout_(layout), advice_(advice) {}

  // Whether numbers with points need no more watching.
  bool is_surely_point() const { return sure_ && mark_ == '.'; }

  // The cell as ParseNumber takes it, if it is a number. It lasts until the next call.
  std::string_view Plain(std::string_view cell);

  // Takes note of the marks in a cell that was read.
  absl::Status Learn(const Row& row, size_t column);
  // Called after the last cell. Fails if the mark is still ambiguous.
  absl::Status CheckSure() const;

  // The end of the message about a cell that could not be read, if marks are the likely cause.
  std::string Hint(std::string_view cell) const;

 private:
  const std::optional<char> given_;
  std::optional<char> mark_;
  bool sure_;
  const Layout& layout_;
  const Advice& advice_;
  std::string plain_, first_place_;
  std::string_view first_cell_;
};

}  // namespace stillgraph::internal::csv
