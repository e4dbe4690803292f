// The reader's two steps, for a program that has its own names for the options.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/io/csv/csv.h"

namespace stillgraph::internal::csv {

// UTF-8 with no byte-order mark. Only a mark makes it UTF-16 or UTF-32, and the result then lies
// in `storage`.
absl::StatusOr<std::string_view> DecodeText(std::string_view bytes, std::string& storage);

// What an error may advise.
enum class Remedy {
  kColumns,
  kSeparator,
  kDecimalPoint,
  kDecimalComma,
  kHeader,
  kNoHeader,
  kSkipBlankRows,
  kKeepBlankRows,
};
// As "pass --header yes".
using Advice = std::function<std::string(Remedy)>;

absl::StatusOr<Tensor> ReadTable(std::string_view text, const CsvOptions& options,
                                 const Advice& advice);

}  // namespace stillgraph::internal::csv
