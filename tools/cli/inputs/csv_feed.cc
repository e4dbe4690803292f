#include "stillgraph/tools/cli/inputs/csv_feed.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <mutex>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/csv/cells.h"
#include "stillgraph/engine/io/csv/separator.h"
#include "stillgraph/tools/cli/exit_code.h"

namespace stillgraph::cli {
namespace {

namespace csv = internal::csv;
using internal::Quoted;
using Target = CsvFlags::Target;

// A column whose name has "=" goes in quotes.
bool HasName(std::string_view use) { return use.size() > 1 && use.find('=') < use.find('"'); }

// The values for this file: those with its name, or else those with none.
std::vector<std::string_view> ValuesFor(const Target& file, absl::Span<const std::string> uses) {
  std::vector<std::string_view> named, general;
  for (std::string_view use : uses) {
    if (absl::ConsumePrefix(&use, absl::StrCat(file.name, "="))) {
      named.push_back(use);
    } else if (file.is_feed && !HasName(use)) {
      general.push_back(use);
    }
  }
  return named.empty() ? general : named;
}

template <class T>
absl::Status Choose(std::string_view flag, absl::Span<const std::string_view> values,
                    std::pair<std::string_view, T> one, std::pair<std::string_view, T> other,
                    std::optional<T>& choice) {
  for (const std::string_view value : values) {
    if (value != one.first && value != other.first) {
      return WrongUsage(flag, " takes ", Quoted(one.first), " or ", Quoted(other.first), ", not ",
                        Quoted(value));
    }
    choice = value == one.first ? one.second : other.second;
  }
  return absl::OkStatus();
}

absl::StatusOr<CsvOptions> OptionsFor(const Target& file, const CsvFlags& flags) {
  CsvOptions options;
  for (const std::string_view list : ValuesFor(file, flags.columns)) {
    csv::RowReader reader(list, ',');
    csv::Row names;
    if (!reader.Read(names).ok() || !reader.at_end() || names.is_blank())
      return WrongUsage(R"(--columns takes names as in a,b,"c, d", not )", Quoted(list));
    for (const std::string_view name : names.cells) options.columns.push_back(csv::TextOf(name));
  }
  for (const std::string_view word : ValuesFor(file, flags.separator)) {
    const std::string_view value = word == "tab" || word == "\\t" ? "\t"
                                   : word == "space"              ? " "
                                                                  : word;
    if (value.size() != 1 || !csv::CanSeparate(value.front()))
      return WrongUsage("--separator takes tab, space or a mark such as ';', not ", Quoted(word));
    options.separator = value.front();
  }
  SG_RETURN_IF_ERROR(
      Choose("--decimal", ValuesFor(file, flags.decimal), {".", '.'}, {",", ','}, options.decimal));
  SG_RETURN_IF_ERROR(Choose("--header", ValuesFor(file, flags.header), {"yes", true}, {"no", false},
                            options.header));
  SG_RETURN_IF_ERROR(Choose("--blank-rows", ValuesFor(file, flags.blank_rows), {"keep", true},
                            {"skip", false}, options.keep_blank_rows));
  SG_RETURN_IF_ERROR(Choose("--comments", ValuesFor(file, flags.comments), {"keep", true},
                            {"skip", false}, options.keep_comments));
  if (options.header == false && !options.columns.empty())
    return WrongUsage("--columns takes names from the header, so it excludes --header no");
  return options;
}

std::string PassFlag(csv::Remedy remedy, const Target& file) {
  const auto pass = [&](std::string_view flag, std::string_view value) {
    return absl::StrCat("pass ", flag, " '", file.is_only_feed ? "" : absl::StrCat(file.name, "="),
                        value, "'");
  };
  const auto pass_word = [&](std::string_view flag, std::string_view word) {
    return file.is_only_feed ? absl::StrCat("pass ", flag, " ", word) : pass(flag, word);
  };
  using enum csv::Remedy;
  // clang-format off
  switch (remedy) {
    case kColumns:       return pass_word("--columns", "A,B");
    case kSeparator:     return pass_word("--separator", "MARK");
    case kDecimalPoint:  return pass("--decimal", ".");
    case kDecimalComma:  return pass("--decimal", ",");
    case kHeader:        return pass_word("--header", "yes");
    case kNoHeader:      return pass_word("--header", "no");
    case kSkipBlankRows: return pass_word("--blank-rows", "skip");
    case kSkipComments:  return pass_word("--comments", "skip");
    case kKeepComments:  return pass_word("--comments", "keep");
    case kByPosition:    return file.may_go_by_position ? "pass --by-position" : "pass -i for each feed";
    default:             return pass_word("--blank-rows", "keep");
  }
  // clang-format on
}

absl::StatusOr<Tensor> FitRank(const Tensor& table, const TensorType& type, const Target& file) {
  const int64_t rows = table.sizes()[0], columns = table.sizes()[1];
  const size_t rank = type.shape.size();
  if (rank == 2) return table;
  if (rank == 1 && (rows == 1 || columns == 1))
    return internal::ViewOf(table, 0, {rows * columns}, {});
  if (rank == 0 && rows * columns == 1) return internal::ViewOf(table, 0, {}, {});
  std::string hint;
  if (rank < 2 && columns > 1)
    hint = "; to pick one by name, " + PassFlag(csv::Remedy::kColumns, file);
  if (rank < 2 && columns == 2)
    hint += ", or if commas are decimal marks, " + PassFlag(csv::Remedy::kDecimalComma, file);
  return internal::Invalid("expected ", type, ", but the table has ",
                           internal::Counted(rows, "row"), " and ",
                           internal::Counted(columns, "column"), hint);
}

// The tables of a folder are read side by side, and often earn the same note.
void Note(const std::string& words) {
  static std::mutex mutex;
  static std::set<std::string> noted;
  const std::lock_guard lock(mutex);
  if (noted.insert(words).second) std::cerr << absl::StrCat("note: ", words, "\n");
}

}  // namespace

std::vector<Flag> CsvFlags::Flags() {
  return {
      {"--columns", &columns, "[NAME=]A,B", "Read these columns of a CSV file, in this order"},
      Flag{"--separator", &separator, "[NAME=]MARK", "What parts its cells: a mark, tab or space"}
          .Offering({"tab", "space"}),
      {"--decimal", &decimal, "[NAME=].|,", "Its decimal mark; the other may then group digits"},
      Flag{"--header", &header, "[NAME=]yes|no", "Whether its first row names the columns"}
          .Offering({"yes", "no"}),
      Flag{"--blank-rows", &blank_rows, "[NAME=]skip|keep", "Skip them, or keep them as NaN"}
          .Offering({"skip", "keep"}),
      Flag{"--comments", &comments, "[NAME=]skip|keep",
           "Skip lines that begin with #, or read them"}
          .Offering({"skip", "keep"}),
  };
}

absl::Status CsvFlags::Check(absl::Span<const Target> files) const {
  const std::pair<std::string_view, absl::Span<const std::string>> all[] = {
      {"--columns", columns}, {"--separator", separator},   {"--decimal", decimal},
      {"--header", header},   {"--blank-rows", blank_rows}, {"--comments", comments},
  };
  for (const auto& [flag, uses] : all) {
    for (const std::string& use : uses) {
      const auto takes = [&](const Target& file) { return !ValuesFor(file, {&use, 1}).empty(); };
      if (std::ranges::any_of(files, takes)) continue;
      if (!HasName(use)) return WrongUsage(flag, " is for a CSV file, and none is given");
      return WrongUsage(flag, " ", Quoted(use), ": no CSV file is given for ",
                        Quoted(use.substr(0, use.rfind('='))));
    }
  }
  for (const Target& file : files) SG_RETURN_IF_ERROR(OptionsFor(file, *this).status());
  return absl::OkStatus();
}

absl::Status CsvFlags::CheckNoColumns(const Target& file) const {
  if (ValuesFor({file.name, file.is_only_feed}, columns).empty()) return absl::OkStatus();
  return internal::Invalid("--columns is for a CSV file, which this is not");
}

absl::StatusOr<csv::Table> CsvFlags::Read(std::string_view text, const TensorType& type,
                                          const Target& file, Labels labels) const {
  SG_ASSIGN_OR_RETURN(CsvOptions options, OptionsFor(file, *this));
  options.dtype = type.dtype;
  // A table of results names its columns after the fetch, and not as the labels do.
  if (by_position || !file.is_feed) labels.columns.clear();
  if (!options.header && !labels.categories.empty() &&
      csv::RowReader(text, ',').ReadLine() == file.name)
    options.header = true;
  const auto advice = [&](csv::Remedy remedy) { return PassFlag(remedy, file); };
  SG_ASSIGN_OR_RETURN(csv::Table table, csv::ReadTable(text, options, advice, labels));
  if (!table.unknown.empty()) Note(table.unknown);
  SG_ASSIGN_OR_RETURN(table.values, FitRank(table.values, type, file));
  return table;
}

void ReportUnused(const ColumnNames& unused) {
  constexpr size_t kMaxShown = 10;
  if (unused.empty()) return;
  std::string line = "the model does not use the column" + std::string(unused.size() > 1, 's');
  for (size_t i = 0; i < std::min(unused.size(), kMaxShown); ++i)
    absl::StrAppend(&line, i > 0 ? ", " : " ", csv::Shown(unused[i]));
  if (unused.size() > kMaxShown)
    absl::StrAppend(&line, " and ", unused.size() - kMaxShown, " more");
  Note(line);
}

absl::Status CheckSameColumns(const ColumnNames& names, const ColumnNames& other,
                              std::string_view other_path, const CsvFlags::Target& file) {
  if (names == other) return absl::OkStatus();
  // Case counts only where it is all that tells two columns apart.
  absl::flat_hash_set<std::string> folded;
  for (const std::string& name : other) folded.insert(absl::AsciiStrToLower(name));
  const auto [mine, theirs] =
      std::ranges::mismatch(names, other, [&](std::string_view a, std::string_view b) {
        return folded.size() == other.size() ? absl::EqualsIgnoreCase(a, b) : a == b;
      });
  if (mine == names.end() && theirs == other.end()) return absl::OkStatus();

  constexpr std::string_view kByPosition = "to take columns as they come, pass --by-position";
  if (names.empty() || other.empty()) {
    return internal::Invalid("it has ", names.empty() ? "no" : "a", " header, and ", other_path,
                             " has ", names.empty() ? "one" : "none", "; ", kByPosition);
  }
  return internal::Invalid("column ", mine - names.begin() + 1, " is ",
                           mine == names.end() ? "missing" : csv::Shown(*mine), " here and ",
                           theirs == other.end() ? "missing" : csv::Shown(*theirs), " in ",
                           other_path, "; to match columns by name, ",
                           PassFlag(csv::Remedy::kColumns, file), ", or ", kByPosition);
}

bool MayBeRoundedIntegers(const Tensor& table) {
  if (table.dtype() != DType::kF64) return false;
  const absl::Span<const double> values(table.data<double>(), table.element_count());
  return std::ranges::any_of(
      values, [](double value) { return std::abs(value) >= 0x1p53 && std::abs(value) <= 0x1p64; });
}

}  // namespace stillgraph::cli
