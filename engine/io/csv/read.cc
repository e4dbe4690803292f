#include "stillgraph/engine/io/csv/read.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "absl/strings/match.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/csv/cells.h"
#include "stillgraph/engine/io/csv/decimal_mark.h"
#include "stillgraph/engine/io/csv/layout.h"
#include "stillgraph/engine/io/csv/number.h"
#include "stillgraph/engine/io/csv/separator.h"

namespace stillgraph::internal::csv {
namespace {

// The fast path for a row of nothing but numbers and separators, which finds the end of each cell
// by parsing it. It leaves any other row unread.
template <class T>
bool ReadPlainRow(RowReader& reader, size_t width, void* elements) {
  if constexpr (Half<T> || std::is_same_v<T, bool>) {
    return false;
  } else {
    const char *at = reader.rest().data(), *const end = at + reader.rest().size();
    const char separator = reader.separator();
    for (size_t column = 0; column < width; ++column) {
      if (column > 0 && (at == end || *at != separator)) return false;
      at += column > 0;
      while (at != end && *at == ' ') ++at;
      const auto read = std::from_chars(at, end, static_cast<T*>(elements)[column]);
      if (read.ec != std::errc()) return false;
      if constexpr (std::is_same_v<T, double>) {
        // Large integers are left to the slow path, which checks whether they were rounded.
        const double size = std::abs(static_cast<T*>(elements)[column]);
        if (size >= 0x1p53 && size <= 0x1p64) return false;
      }
      at = read.ptr;
    }
    return reader.EndLineAt(at);
  }
}

class TableReader {
 public:
  TableReader(const Layout& layout, const CsvOptions& options, const Advice& advice,
              const Labels& labels)
      : layout_(layout),
        labels_(labels),
        options_(options),
        advice_(advice),
        mark_(options.decimal, layout, advice) {}

  absl::StatusOr<Table> Read() {
    RowReader reader = layout_.rows;
    const auto width = std::ssize(layout_.picked);
    // Each cell takes a byte, so many short lines below a wide header cannot claim much memory.
    const int64_t max_rows = 1 + std::min<int64_t>(CountLineEnds(reader.rest()),
                                                   reader.rest().size() / layout_.min_cells);
    SG_ASSIGN_OR_RETURN(const Tensor table, Tensor::Empty(options_.dtype, {max_rows, width}));

    const auto read_plain = VisitDType(options_.dtype, []<class T>() { return &ReadPlainRow<T>; });
    const bool no_points = IsInteger(options_.dtype) || !absl::StrContains(reader.rest(), '.');
    const int64_t first = std::ranges::find(layout_.picked, 0) - layout_.picked.begin();
    const bool first_is_text = first == width || labels_.CategoriesOf(first) != nullptr;
    const bool takes_all = labels_.categories.empty() && std::ranges::is_sorted(layout_.picked) &&
                           layout_.picked.size() == layout_.max_cells;
    const int64_t row_bytes = width * element_bytes_;
    int64_t count = 0;
    while (!reader.at_end()) {
      std::byte* const elements = static_cast<std::byte*>(table.mutable_data()) + count * row_bytes;
      const bool may_be_plain = takes_all && options_.columns.empty() && count > 0 &&
                                blank_line_ == 0 && (no_points || mark_.is_surely_point());
      if (may_be_plain && read_plain(reader, width, elements)) {
        ++count;
        continue;
      }
      const int64_t line = reader.line();
      if (const auto comment =
              reader.ReadComment(first_is_text || (layout_.max_cells == 1 && count > 0))) {
        if (options_.keep_comments || !MayBeRow(*comment, line)) continue;
        return Invalid(
            "row ", line, " begins with # but has the cells of a row; if it is a comment, ",
            advice_(Remedy::kSkipComments), ", or else ", advice_(Remedy::kKeepComments));
      }
      const std::string_view text = reader.rest();
      SG_RETURN_IF_ERROR(reader.Read(row_));
      if (row_.is_blank()) {
        SG_ASSIGN_OR_RETURN(const bool keep, KeepsBlankRow(RowReader(text, ' ').ReadLine()));
        if (!keep) continue;
      } else {
        SG_RETURN_IF_ERROR(CheckRow());
      }
      SG_RETURN_IF_ERROR(ReadCells(elements));
      ++count;
    }
    SG_RETURN_IF_ERROR(mark_.CheckSure());
    SG_ASSIGN_OR_RETURN(Tensor values, table.Slice(0, 0, count));
    if (unknown_count_ > 1) absl::StrAppend(&unknown_, ", nor are ", unknown_count_ - 1, " more");
    return Table{std::move(values), layout_.names, rounds_an_integer_, layout_.unused, unknown_};
  }

 private:
  // Whether a line, given without its #, may be data: a row whose first cell is an id or a colour,
  // or one that was commented out.
  bool MayBeRow(std::string_view comment, int64_t line) const {
    const char separator = layout_.rows.separator();
    const std::string_view text =
        comment.substr(std::min(comment.find_first_not_of('#'), comment.size()));
    Row row;
    if (!RowReader(text.substr(0, text.find(" #")), separator).Read(row).ok()) return false;
    if (row.cells.size() < layout_.min_cells || row.extent() > layout_.max_cells) return false;
    const bool has_number = std::ranges::any_of(row.cells, CouldBeNumber);
    const bool all_values = std::ranges::all_of(
        layout_.picked, [&](size_t column) { return CouldBeValue(row.cells[column]); });
    const bool is_below_top = line > layout_.first.line;
    // Among the rows, a missing or mistyped number is enough to tell a row from a sentence.
    const bool is_spaced = absl::StrContains(text, std::string{separator, ' '});
    const auto is_data = [&](size_t column) {
      const std::string_view cell = row.cells[column];
      return CouldBeValue(cell) || !(IsWord(cell) || (is_spaced && absl::StrContains(cell, ' ')));
    };
    if (is_below_top && separator != ' ' && row.cells.size() > 1 &&
        std::ranges::any_of(layout_.picked, is_data)) {
      return true;
    }
    // Prose may have the right number of commas or spaces by chance, so it needs more evidence.
    if (text.starts_with(' ') || separator == ' ') return has_number && all_values;
    return has_number ||
           (is_below_top && row.extent() > 0 && !absl::StrContains(row.cells[0], ' '));
  }

  // Whether the blank row, whose text is `line`, is a row of missing values. pandas writes those as
  // bare separators, but so does a spreadsheet the rows that only space a table out.
  absl::StatusOr<bool> KeepsBlankRow(std::string_view line) {
    const size_t width = layout_.min_cells;
    // Where spaces separate, it takes one between each two cells to tell a row from padding.
    const bool has_separators = layout_.rows.separator() == ' '
                                    ? width > 1 && line.size() + 1 == width
                                    : row_.cells.size() > 1;
    if (!has_separators && width > 1) return false;
    if (options_.keep_blank_rows) {
      if (!*options_.keep_blank_rows) return false;
      // A row with too few separators is ragged like any other.
      if (layout_.rows.separator() == ' ') row_.cells.resize(width);
      if (row_.cells.size() < width) return CheckRow();
      return true;
    }
    if (has_separators) {
      return Invalid("row ", row_.line, " has only separators; if its values are missing, ",
                     advice_(Remedy::kKeepBlankRows), ", and if it is no row, ",
                     advice_(Remedy::kSkipBlankRows));
    }
    if (row_.line > layout_.first.line && blank_line_ == 0) blank_line_ = row_.line;
    return false;
  }

  absl::Status CheckRow() {
    if (blank_line_ != 0) {
      return Invalid(layout_.Place(blank_line_, 0), ": a blank row in a single column may be a ",
                     "missing value; if it is, ", advice_(Remedy::kKeepBlankRows), ", or else ",
                     advice_(Remedy::kSkipBlankRows));
    }
    size_t cells = row_.cells.size();
    if (usual_cells_ == 0) usual_cells_ = cells;
    // Where rows end in a separator, a short one does not end in a missing value.
    if (cells < usual_cells_ && usual_cells_ > layout_.min_cells) cells = row_.extent();
    const bool is_short = cells < layout_.min_cells;
    if (!is_short && row_.extent() <= layout_.max_cells) return absl::OkStatus();

    const bool may_be_one_number = layout_.max_cells == 1 && layout_.rows.separator() == ',';
    return Invalid(layout_.Place(row_.line, is_short ? cells : layout_.max_cells), ": the row has ",
                   Counted(is_short ? cells : row_.extent(), "cell"), ", but row ",
                   layout_.first.line, " has ", is_short ? layout_.min_cells : layout_.max_cells,
                   may_be_one_number && !options_.decimal && !options_.separator
                       ? "; if its comma is a decimal mark, " + advice_(Remedy::kDecimalComma)
                       : "",
                   HintForComment());
  }

  std::string HintForComment() const {
    const std::string_view cell = row_.cells[0];
    if (!cell.starts_with('#') || IsSpreadsheetError(cell) || options_.keep_comments) return "";
    return "; if the row is a comment, " + advice_(Remedy::kSkipComments);
  }

  absl::Status ReadCells(std::byte* element) {
    for (int64_t at = 0; const size_t column : layout_.picked) {
      const std::string_view cell = row_.cells[column];
      if (labels_.CategoriesOf(at++) != nullptr) {
        const absl::Status status = ReadCategory(cell, at - 1, element);
        if (!status.ok()) return Within(layout_.Place(row_.line, column), status);
      } else if (!mark_.is_surely_point() ||
                 ParseNumber(cell, options_.dtype, element) != Parsed::kOk) {
        Parsed parsed = ParseNumber(mark_.Plain(cell), options_.dtype, element);
        if (parsed == Parsed::kNotANumber && IsMissing(cell))
          parsed = ParseNumber("nan", options_.dtype, element);
        if (parsed != Parsed::kOk) return Unreadable(column, parsed);
        SG_RETURN_IF_ERROR(mark_.Learn(row_, column));
      }
      if (options_.dtype == DType::kF64) {
        const double value = *reinterpret_cast<const double*>(element);
        if (std::abs(value) >= 0x1p53)
          rounds_an_integer_ |= RoundsInteger(mark_.Plain(cell), value);
      }
      element += element_bytes_;
    }
    return absl::OkStatus();
  }

  absl::Status ReadCategory(std::string_view cell, int64_t at, std::byte* element) {
    const std::string text = TextOf(cell);
    int64_t id = -1;
    const bool is_missing = (IsMissing(cell) || cell == "nan" || cell == "NaN") &&
                            (cell.empty() || !labels_.CategoriesOf(at)->Find(text));
    if (is_missing && !IsFloat(options_.dtype)) {
      SG_ASSIGN_OR_RETURN(id, labels_.IdOfMissing(at));
    } else if (!is_missing) {
      SG_ASSIGN_OR_RETURN(id, labels_.IdOf(text, at));
      if (id < 0 && unknown_count_++ == 0) {
        unknown_ = absl::StrCat(layout_.Place(row_.line, layout_.picked[at]), ": ", Shown(text),
                                " is not a known category");
      }
    }
    VisitDType(options_.dtype, [&]<class T>() {
      *reinterpret_cast<T*>(element) =
          Convert<T>(id < 0 && Float<T> ? NAN : static_cast<double>(id));
    });
    return absl::OkStatus();
  }

  absl::Status Unreadable(size_t column, Parsed parsed) const {
    const std::string_view cell = row_.cells[column];
    const std::string place = layout_.Place(row_.line, column) + ": ";
    if (IsMissing(cell))
      return Invalid(place, "the value is missing, and ", options_.dtype, " has no NaN");
    std::string hint = mark_.Hint(cell);
    if (parsed == Parsed::kDoesNotFit)
      return Invalid(place, Shown(cell), " does not fit ", options_.dtype, hint);
    if (hint.empty()) hint = HintForText(cell);
    return Invalid(place, Shown(cell), " is not a number", hint);
  }

  std::string HintForText(std::string_view cell) const {
    if (cell.starts_with('#')) return HintForComment();
    if (row_.line == layout_.first.line && !options_.header)
      return "; if this row is a header, " + advice_(Remedy::kHeader);
    if (layout_.has_header && options_.columns.empty() && labels_.columns.empty() && IsWord(cell))
      return "; to pick columns by name, " + advice_(Remedy::kColumns);
    if (!options_.separator && row_.cells.size() == 1 && !IsWord(cell))
      return "; if it is several, " + advice_(Remedy::kSeparator);
    return "";
  }

  const Layout& layout_;
  const Labels& labels_;
  const CsvOptions& options_;
  const Advice& advice_;
  const int element_bytes_ = ByteSize(options_.dtype);
  DecimalMark mark_;
  Row row_;
  size_t usual_cells_ = 0;  // The number of cells in the first row of numbers.
  // The line of an ambiguous blank row, which is an error if more rows follow.
  int64_t blank_line_ = 0;
  bool rounds_an_integer_ = false;
  std::string unknown_;
  int64_t unknown_count_ = 0;
};

absl::Status CheckOptions(const CsvOptions& options) {
  if (!IsValid(options.dtype)) return Invalid("no such dtype");
  if (options.separator && !CanSeparate(*options.separator))
    return Invalid(Quoted({&*options.separator, 1}), " cannot be a separator");
  if (options.decimal && options.decimal != '.' && options.decimal != ',')
    return Invalid("the decimal mark must be a point or a comma");
  if (options.header == false && !options.columns.empty())
    return Invalid("columns cannot be picked by name without a header");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Table> ReadTable(std::string_view text, const CsvOptions& options,
                                const Advice& advice, const Labels& labels) {
  SG_RETURN_IF_ERROR(CheckOptions(options));
  SG_ASSIGN_OR_RETURN(const Layout layout,
                      FindLayout(OpenRows(text, options), options, advice, labels));
  return TableReader(layout, options, advice, labels).Read();
}

}  // namespace stillgraph::internal::csv
