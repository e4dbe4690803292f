#include "stillgraph/tools/cli/inputs/category_ids.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "nlohmann/json.hpp"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;

// Of the string that the text begins with, quotes and all.
size_t QuotedLength(std::string_view text) {
  size_t length = 1;
  while (length < text.size() && text[length] != '"') length += text[length] == '\\' ? 2 : 1;
  return std::min(length + 1, text.size());
}

// `item` is a piece of a list, in a column that has categories. Numbers and marks stay as they are.
absl::StatusOr<std::string> IdFor(std::string_view item, const Labels& labels, int64_t column,
                                  DType dtype) {
  const Categories& categories = *labels.CategoriesOf(column);
  bool is_missing = item == "null" || item == "nan" || item == "NaN";
  int64_t id = -1;
  if (item[0] == '"') {
    const auto string = nlohmann::json::parse(item, nullptr, /*allow_exceptions=*/false);
    if (!string.is_string())
      return Invalid("malformed string ", internal::Quoted(item.substr(0, 40)));
    const auto& text = string.get_ref<const std::string&>();
    // JSON has no NaN, so that comes in quotes too.
    is_missing = (text == "nan" || text == "NaN") && !categories.Find(text);
    if (!is_missing) {
      SG_ASSIGN_OR_RETURN(id, labels.IdOf(text, column));
    }
  } else if (!is_missing) {
    if (double number = 0; absl::SimpleAtod(item, &number) && number >= categories.names().size()) {
      return Invalid(item, " is no id, since there are ", categories.names().size(),
                     " categories; put a category in quotes");
    }
    return std::string(item);
  }
  if (IsFloat(dtype)) return id < 0 ? "nan" : absl::StrCat(id);
  if (is_missing) {
    SG_ASSIGN_OR_RETURN(id, labels.IdOfMissing(column));
  }
  return absl::StrCat(id);
}

}  // namespace

absl::StatusOr<std::string> WithIds(std::string_view list, const Labels& labels, DType dtype) {
  std::string numbers;
  for (int64_t column = 0; !list.empty();) {
    const size_t word = std::max<size_t>(list.find_first_of("[], \t\r\n\""), 1);
    const std::string_view piece = list.substr(0, list[0] == '"' ? QuotedLength(list) : word);
    list.remove_prefix(piece.size());
    column = piece == "[" ? 0 : column + (piece == ",");
    if (labels.CategoriesOf(column) == nullptr) {
      numbers += piece;
    } else {
      SG_ASSIGN_OR_RETURN(const std::string id, IdFor(piece, labels, column, dtype));
      numbers += id;
    }
  }
  return numbers;
}

}  // namespace stillgraph::cli
