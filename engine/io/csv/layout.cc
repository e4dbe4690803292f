#include "stillgraph/engine/io/csv/layout.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/csv/cells.h"

namespace stillgraph::internal::csv {
namespace {

struct TopRow : Row {
  RowReader after;
  bool follows_blank = false;
};

// The first rows that are not blank, and the last comment above them, where NumPy puts its header.
struct Top {
  std::optional<TopRow> comment;
  std::vector<TopRow> rows;
};

size_t CountFilled(const Row& row) { return row.cells.size() - std::ranges::count(row.cells, ""); }

bool BeginsWithWord(const Row& row) {
  return row.extent() > 0 && IsWord(*std::ranges::find_if_not(row.cells, &std::string_view::empty));
}

bool IsAllNames(const Row& row) {
  const bool alone = CountFilled(row) == 1;
  return std::ranges::none_of(row.cells, CouldBeNumber) &&
         std::ranges::any_of(row.cells, [&](std::string_view cell) { return IsWord(cell, alone); });
}

absl::StatusOr<Top> ReadTop(RowReader reader) {
  constexpr size_t kMaxRows = 100, kMinRows = 2, kEnoughCells = 1 << 16;
  Top top;
  Row row;
  std::optional<TopRow> several;  // The last comment that has more than one cell.
  bool blank = false;
  for (size_t cells = 0; !reader.at_end() && top.rows.size() < kMaxRows;) {
    if (cells > kEnoughCells && top.rows.size() >= kMinRows) break;
    const int64_t line = reader.line();
    if (const auto comment = reader.ReadComment()) {
      if (top.rows.empty() && RowReader(*comment, reader.separator(), line).Read(row).ok() &&
          !row.is_blank()) {
        // A first row of numbers that begins with # does not hide the names above it.
        const bool is_below_names = top.comment && top.comment->cells.size() == row.cells.size() &&
                                    std::ranges::all_of(row.cells, CouldBeValue) &&
                                    IsAllNames(*top.comment);
        if (!is_below_names) top.comment = {row, reader};
        if (row.cells.size() > 1) several = top.comment;
      }
      continue;
    }
    SG_RETURN_IF_ERROR(reader.Read(row));
    const bool follows_blank = std::exchange(blank, row.is_blank());
    if (blank) continue;
    cells += row.cells.size();
    top.rows.push_back({std::move(row), reader, follows_blank});
    row = {};
  }
  // A remark between the names and the table does not hide them.
  if (several && !top.rows.empty() && top.comment->cells.size() == 1 &&
      several->cells.size() == top.rows.front().cells.size() && IsAllNames(*several)) {
    top.comment = several;
  }
  return top;
}

// The row below any titles. Those begin with words, as it does itself, and either fill fewer cells
// or are set off by a blank row. So a row of numbers with a typo is never a title.
const TopRow& BelowTitles(const std::vector<TopRow>& rows) {
  const TopRow* below = &rows.front();
  size_t widest = 0;
  bool below_numbers = false;
  for (const TopRow& row : rows) {
    // Words that have numbers above them and nothing below are a footer.
    if (!BeginsWithWord(row) || (below_numbers && &row == &rows.back())) break;
    below_numbers = below_numbers || std::ranges::any_of(row.cells, CouldBeNumber);
    const bool wider = CountFilled(row) > widest;
    // Names may be numbers, as in id,2020,2021, if the rows below begin with no word.
    const bool last = &row != &rows.back() && !BeginsWithWord((&row)[1]);
    if (IsAllNames(row) ? wider || row.follows_blank : wider && last) below = &row;
    widest = std::max(widest, CountFilled(row));
  }
  return *below;
}

bool CountsFrom(size_t start, absl::Span<const std::string_view> cells) {
  return std::ranges::all_of(cells, [&](auto cell) { return cell == std::to_string(start++); });
}

// Whether the row is ",0,1,2", as pandas writes for unnamed columns and an index.
bool IsNumberedWithIndex(const Row& row) {
  return row.extent() > 1 && row.cells[0].empty() &&
         CountsFrom(0, {row.cells.data() + 1, row.extent() - 1});
}

// Whether the first row may be the 0,1,2 with which pandas names columns that have no names.
bool MayBeNumbered(absl::Span<const TopRow> rows) {
  absl::Span<const std::string_view> names(rows[0].cells.data(), rows[0].extent());
  if (rows.size() == 1 || names.empty()) return false;
  if (!CountsFrom(0, names)) return false;
  // Data too may begin so: a count that goes on in the next row, or a 0 among whole numbers.
  if (names.size() > 1) return !CountsFrom(names.size(), {rows[1].cells.data(), rows[1].extent()});
  return std::ranges::all_of(rows.subspan(1),
                             [](const Row& row) { return absl::StrContains(row.cells[0], '.'); });
}

// Null if there is none.
absl::StatusOr<const TopRow*> FindHeader(const Top& top, std::optional<bool> wanted,
                                         const Advice& advice) {
  if (wanted == false) return nullptr;
  const TopRow& row = BelowTitles(top.rows);
  if (wanted == true) {
    const bool commented = top.comment && top.comment->cells.size() == row.cells.size();
    if (!commented || !std::ranges::all_of(row.cells, CouldBeNumber) || MayBeNumbered(top.rows))
      return &row;
    return Invalid("the header may be row ", row.line, " or the comment above it; for the row, ",
                   advice(Remedy::kColumns), ", and for the comment, ", advice(Remedy::kNoHeader));
  }
  if (IsNumberedWithIndex(row)) return &row;
  if (MayBeNumbered(top.rows)) {
    return Invalid("row ", row.line, " counts from 0, as the header that pandas writes does; ",
                   advice(Remedy::kHeader), " if it is one, or else ", advice(Remedy::kNoHeader));
  }
  // One line of words with nothing to part them is less likely an empty table than no table.
  const bool just_words = top.rows.size() == 1 && row.cells.size() == 1;
  // With no rows below to bear it out, a line such as "about 5,6 kg" may be the data itself.
  const bool in_doubt = &row == &top.rows.back() && std::ranges::any_of(row.cells, [](auto cell) {
    return !cell.empty() && !IsWord(cell);
  });
  if (IsAllNames(row) && !just_words && !in_doubt) return &row;
  if (&row == &top.rows.front()) return nullptr;
  return Invalid("row ", row.line, " is neither all names nor all numbers; if it is the header, ",
                 advice(Remedy::kHeader));
}

// Finds columns by their names: as they are spelt, or else in any case and as exporters rewrite
// them. LightGBM puts an underscore for a space, and skl2onnx for any mark and before a digit.
class Names {
 public:
  explicit Names(const Row& header) : header_(header) {
    for (size_t column = 0; column < header.extent(); ++column) {
      const std::string name = TextOf(header.cells[column]);
      exact_[name].push_back(column);
      std::string key = absl::AsciiStrToLower(name);
      const auto add = [&] {
        auto& columns = folded_[key];
        if (columns.empty() || columns.back() != column) columns.push_back(column);
      };
      add();
      std::ranges::replace(key, ' ', '_');
      add();
      std::ranges::replace_if(key, absl::ascii_ispunct, '_');
      add();
    }
  }

  absl::Span<const size_t> Matches(std::string_view name) const {
    if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
    const std::string key = absl::AsciiStrToLower(absl::StripAsciiWhitespace(name));
    auto found = folded_.find(key);
    if (found == folded_.end() && key.size() > 1 && key[0] == '_')
      found = folded_.find(key.substr(1));
    return found == folded_.end() ? absl::Span<const size_t>() : found->second;
  }

  absl::StatusOr<size_t> Find(std::string_view name) const {
    const absl::Span<const size_t> columns = Matches(name);
    if (columns.size() == 1) return columns[0];
    if (!columns.empty()) {
      return Invalid("row ", header_.line, ": columns ", columns[0] + 1, " and ", columns[1] + 1,
                     " are both named ", Shown(name));
    }
    constexpr size_t kLongestShown = 200;
    std::vector<std::string_view> known(header_.extent());
    for (size_t column = 0; column < known.size(); ++column)
      known[column] = header_.cells[column].substr(0, kLongestShown);
    const bool utf8 = std::ranges::all_of(header_.cells, IsUtf8);
    return Invalid("row ", header_.line, utf8 ? "" : ", which is not UTF-8,", " has no column ",
                   Shown(name), Suggestion(name, known));
  }

 private:
  const Row& header_;
  absl::flat_hash_map<std::string, absl::InlinedVector<size_t, 1>> exact_, folded_;
};

// Whether `row` has a number or a missing value in each column that `header` names as wanted.
bool HasValuesFor(const Row& header, const std::vector<std::string>& wanted, const Row& row) {
  const Names names(header);
  return std::ranges::all_of(wanted, [&](const std::string& name) {
    const absl::Span<const size_t> columns = names.Matches(name);
    return !columns.empty() && columns[0] < row.cells.size() && CouldBeValue(row.cells[columns[0]]);
  });
}

// The first row that has all the names and values below them, or else the one with the most names.
const TopRow& FindNamedHeader(const Top& top, const std::vector<std::string>& wanted) {
  // If a later copy of the header were taken, the rows above it would pass for titles.
  const TopRow* above = top.comment ? &*top.comment : nullptr;
  for (const TopRow& row : top.rows) {
    if (above && IsAllNames(*above) && HasValuesFor(*above, wanted, row)) return *above;
    if (!BeginsWithWord(row)) break;
    above = &row;
  }
  const TopRow* best = top.rows.empty() ? &*top.comment : &BelowTitles(top.rows);
  const auto count_in = [&](const Row& row) {
    const Names names(row);
    return std::ranges::count_if(wanted, [&](auto& name) { return !names.Matches(name).empty(); });
  };
  int64_t most = count_in(*best);
  const auto consider = [&](const TopRow& row) {
    if (most == std::ssize(wanted)) return;
    if (const int64_t count = count_in(row); count > most) most = count, best = &row;
  };
  if (top.comment) consider(*top.comment);
  // A number is a name only at the very top: further down it is data.
  for (const TopRow& row : top.rows) {
    if (&row == &top.rows.front() || IsAllNames(row)) consider(row);
    if (!BeginsWithWord(row)) break;
  }
  if (most == 0 && top.comment && IsAllNames(*top.comment) && !IsAllNames(*best))
    return *top.comment;
  return *best;
}

// Empty cells at the end of the first row are columns only if some row fills them.
size_t WidthOf(const Row& first, RowReader reader) {
  size_t width = std::max<size_t>(first.extent(), 1);
  for (Row row; width < first.cells.size() && !reader.at_end();) {
    if (reader.ReadComment()) continue;
    if (!reader.Read(row).ok()) break;
    width = std::clamp(row.extent(), width, first.cells.size());
  }
  return width;
}

// Sorting a file puts its header among its rows, and those above it would then pass for titles.
absl::Status CheckNoRowAbove(const Top& top, const TopRow& header, const Layout& layout,
                             const Advice& advice) {
  const auto at = std::ranges::find(top.rows, header.line, &Row::line);
  if (at == top.rows.begin() || at == top.rows.end() || header.follows_blank)
    return absl::OkStatus();
  const Row& above = at[-1];
  const bool is_like_the_rows = above.cells.size() == header.cells.size() &&
                                (at + 1 == top.rows.end() || BeginsWithWord(at[1]));
  const auto has_number = [&](size_t column) { return CouldBeNumber(above.cells[column]); };
  if (!is_like_the_rows || std::ranges::none_of(layout.picked, has_number)) return absl::OkStatus();
  return Invalid("row ", above.line, " looks like data, but is above the header in row ",
                 header.line, "; if it is a title, ", advice(Remedy::kHeader));
}

absl::StatusOr<Layout> NamedLayout(const Top& top, const CsvOptions& options,
                                   const Advice& advice) {
  const TopRow& header = FindNamedHeader(top, options.columns);
  Layout layout{header.after, header, true, header.extent(), header.cells.size()};
  const Names names(header);
  absl::flat_hash_map<size_t, std::string_view> picked_as;
  for (const std::string& name : options.columns) {
    SG_ASSIGN_OR_RETURN(const size_t column, names.Find(name));
    const std::string_view first = picked_as.try_emplace(column, name).first->second;
    if (first != name) {
      return Invalid(layout.Place(header.line, column), " is the only match for both ",
                     Shown(first), " and ", Shown(name));
    }
    layout.picked.push_back(column);
  }
  if (!options.header) SG_RETURN_IF_ERROR(CheckNoRowAbove(top, header, layout, advice));
  return layout;
}

// Nothing if the table has no header. It is an error if that lacks a feature.
absl::StatusOr<std::optional<Layout>> LayoutOfFeatures(const Top& top, CsvOptions options,
                                                       const std::vector<std::string>& features,
                                                       const Advice& advice) {
  const TopRow& header = FindNamedHeader(top, features);
  const Names names(header);
  std::vector<std::string> missing;
  for (const std::string& name : features) {
    if (names.Matches(name).empty()) missing.push_back(name);
  }
  if (missing.empty()) {
    options.columns = features;
    SG_ASSIGN_OR_RETURN(Layout layout, NamedLayout(top, options, advice));
    if (!options.header && std::ranges::all_of(header.cells, CouldBeValue) &&
        !std::ranges::is_sorted(layout.picked)) {
      return Invalid(
          "row ", header.line, " may be numbers, or the model's names in another order; ",
          advice(Remedy::kHeader), " if it is a header, or else ", advice(Remedy::kNoHeader));
    }
    std::vector<bool> is_picked(header.extent());
    for (const size_t column : layout.picked) is_picked[column] = true;
    for (size_t column = 0; column < is_picked.size(); ++column) {
      if (!is_picked[column]) layout.unused.push_back(TextOf(header.cells[column]));
    }
    return layout;
  }
  const bool is_remark = top.comment && &header == &*top.comment &&
                         header.cells.size() != top.rows.front().cells.size();
  if (is_remark || !(options.header || IsAllNames(header))) return std::nullopt;
  return Invalid(names.Find(missing[0]).status().message(),
                 missing.size() > 1 ? absl::StrCat(" (", missing.size(), " of the model's ",
                                                   features.size(), " are missing)")
                                    : "",
                 "; to take the columns as they come, ", advice(Remedy::kByPosition));
}

// Columns that are picked stand for the features in that order, unless they are the features.
void FollowFeatures(const std::vector<std::string>& features, Layout& layout) {
  const Names names(layout.first);
  std::vector<size_t> columns, picked = layout.picked;
  for (const std::string& name : features) {
    if (names.Matches(name).size() == 1) columns.push_back(names.Matches(name)[0]);
  }
  std::vector<size_t> sorted = columns;
  std::ranges::sort(sorted);
  std::ranges::sort(picked);
  if (columns.size() == features.size() && sorted == picked) layout.picked = columns;
}

// In a table of nothing but text, a header looks like any other row.
absl::StatusOr<bool> TextHasHeader(const Row& first, const Labels& labels, const Advice& advice) {
  int64_t column = 0;
  const auto is_known = [&](std::string_view cell) {
    const Categories* const categories = labels.CategoriesOf(column++);
    return IsMissing(cell) || (categories != nullptr && categories->Match(TextOf(cell)));
  };
  if (std::ranges::all_of(first.cells, is_known)) return false;
  return Invalid("row ", first.line, " has a text that is no category; if it is a header, ",
                 advice(Remedy::kHeader), ", or else ", advice(Remedy::kNoHeader));
}

std::vector<std::string> NamesIn(const Row& row, size_t width) {
  std::vector<std::string> names(width);
  for (size_t column = 0; column < width; ++column) names[column] = TextOf(row.cells[column]);
  return names;
}

}  // namespace

std::string Layout::Place(int64_t line, size_t column) const {
  const bool named = has_header && column < first.cells.size() && !first.cells[column].empty();
  return absl::StrCat("row ", line, ", column ", column + 1,
                      named ? " (" + Shown(TextOf(first.cells[column])) + ")" : "");
}

absl::StatusOr<Layout> FindLayout(RowReader reader, const CsvOptions& options, const Advice& advice,
                                  const Labels& labels) {
  SG_ASSIGN_OR_RETURN(const Top top, ReadTop(reader));
  if (!options.columns.empty() && (top.comment || !top.rows.empty())) {
    SG_ASSIGN_OR_RETURN(Layout layout, NamedLayout(top, options, advice));
    FollowFeatures(labels.columns, layout);
    return layout;
  }
  if (top.rows.empty()) {
    return Invalid("the table is empty",
                   top.comment ? "; if # begins no comment, " + advice(Remedy::kKeepComments) : "");
  }

  std::optional<bool> has_header = options.header;
  const bool is_all_text =
      !labels.categories.empty() && std::ranges::count(labels.categories, Categories()) == 0;
  if (!labels.columns.empty() && has_header != false) {
    SG_ASSIGN_OR_RETURN(std::optional<Layout> named,
                        LayoutOfFeatures(top, options, labels.columns, advice));
    if (named) return *std::move(named);
  } else if (!has_header && is_all_text) {
    SG_ASSIGN_OR_RETURN(has_header, TextHasHeader(top.rows.front(), labels, advice));
  }
  SG_ASSIGN_OR_RETURN(const TopRow* const header, FindHeader(top, has_header, advice));
  // A header that has numbers among its names gets here though it lacks a feature.
  if (header && !labels.columns.empty()) {
    return Invalid("row ", header->line, " does not name the model's features; to take the ",
                   "columns as they come, ", advice(Remedy::kByPosition));
  }
  const TopRow& first = header ? *header : top.rows.front();
  if (header && first.cells.front().empty()) {
    return Invalid(
        "row ", first.line, ", column 1 has no name, so it may be an index and not data",
        "; to pick columns, ", advice(Remedy::kColumns),
        IsAllNames(first) ? "" : ", or if the row is data, " + advice(Remedy::kNoHeader));
  }
  const size_t width = WidthOf(first, first.after);
  Layout layout{header ? first.after : reader, first, header != nullptr, width, width};
  layout.picked.resize(width);
  std::iota(layout.picked.begin(), layout.picked.end(), 0);
  if (header) {
    layout.names = NamesIn(*header, width);
  } else if (!options.header && top.comment && top.comment->extent() == width &&
             IsAllNames(*top.comment)) {
    layout.names = NamesIn(*top.comment, width);
  }
  return layout;
}

}  // namespace stillgraph::internal::csv
