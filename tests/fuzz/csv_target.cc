// A table is read as is, and with options that its bytes choose. Whatever is read must be written
// and read again as the same.
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/io/csv/csv.h"
#include "stillgraph/engine/io/csv/read.h"
#include "stillgraph/tests/fuzz/target.h"
#include "stillgraph/tests/fuzz/tensors.h"

namespace stillgraph::fuzz {
namespace {

CsvOptions OptionsFrom(std::string_view bytes) {
  size_t bits = std::hash<std::string_view>()(bytes);
  const auto choose = [&](size_t count) { return std::exchange(bits, bits / count) % count; };
  CsvOptions options{.dtype = internal::kAllDTypes[choose(std::size(internal::kAllDTypes))]};
  if (choose(4) == 0) options.columns = {"b", "a"};
  if (choose(4) == 0) options.separator = ",;\t |"[choose(5)];
  if (choose(4) == 0) options.decimal = ".,"[choose(2)];
  if (choose(4) == 0) options.header = choose(2) == 0;
  if (choose(4) == 0) options.keep_blank_rows = choose(2) == 0;
  if (choose(4) == 0) options.keep_comments = choose(2) == 0;
  return options;
}

bool TryTable(std::string_view text, const CsvOptions& options) {
  const absl::StatusOr<Tensor> table = ParseCsv(text, options);
  if (!Accepted(table.status())) return false;
  if (table->element_count() == 0) return true;  // An empty file has no columns to count.
  const std::string path = ScratchPath(text.size() % 2 == 0 ? ".csv" : ".tsv");
  Must(SaveCsv(*table, path));
  const CsvOptions as_saved{.dtype = options.dtype, .decimal = '.', .header = false};
  RequireSame(Must(LoadCsv(path, as_saved)), *table, "the table");
  return true;
}

}  // namespace

bool TryInput(std::string_view bytes) {
  TryTable(bytes, OptionsFrom(bytes));
  const Labels labels{{"b", "a"}, {{}, std::vector<std::string>{"red", "7"}}};
  const auto advice = [](internal::csv::Remedy) { return "choose"; };
  Accepted(internal::csv::ReadTable(bytes, OptionsFrom(bytes), advice, labels).status());
  return TryTable(bytes, {}) || TryTable(bytes, {.columns = {"a", "b"}});
}

}  // namespace stillgraph::fuzz
