#include "stillgraph/tools/cli/inputs/text_feed.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "nlohmann/json.hpp"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;
using internal::Quoted;

// Of the string that the text begins with, quotes and all.
size_t QuotedLength(std::string_view text) {
  size_t length = 1;
  while (length < text.size() && text[length] != '"') length += text[length] == '\\' ? 2 : 1;
  return std::min(length + 1, text.size());
}

// The placeholders of one dtype, which are read together.
struct Group {
  Labels labels;
  struct Part {
    const PlaceholderInfo* placeholder;
    int64_t first, count;
  };
  std::vector<Part> parts;
};

absl::Status AddTo(Group& group, const PlaceholderInfo& placeholder, const Labels& labels) {
  const Shape& shape = placeholder.type.shape;
  const ColumnNames names = labels.columns.empty() ? ColumnNames{placeholder.name} : labels.columns;
  if (shape.empty() || shape.size() > 2 || (shape.size() == 2 && shape[1] != names.size()) ||
      (shape.size() == 1 && names.size() > 1)) {
    return Invalid("not an npz, safetensors or JSON file, and a table cannot feed ",
                   Quoted(placeholder.name), ", ", placeholder.type, ", by name; pass -i");
  }
  group.parts.push_back({&placeholder, std::ssize(group.labels.columns), std::ssize(names)});
  for (int64_t i = 0; const std::string& name : names) {
    const Categories* const categories = labels.CategoriesOf(i++);
    group.labels.columns.push_back(name);
    group.labels.categories.push_back(categories ? *categories : Categories());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> WithIds(std::string_view list, const Labels& labels, DType dtype) {
  std::string numbers;
  for (int64_t column = 0; !list.empty();) {
    const size_t word = std::max<size_t>(list.find_first_of("[], \t\r\n\""), 1);
    const std::string_view piece = list.substr(0, list[0] == '"' ? QuotedLength(list) : word);
    list.remove_prefix(piece.size());
    column = piece == "[" ? 0 : column + (piece == ",");
    const Categories* const categories = labels.CategoriesOf(column);
    if (double id = 0;
        categories && absl::SimpleAtod(piece, &id) && id >= std::ssize(categories->names())) {
      return Invalid(piece, " is no id, since there are ", categories->names().size(),
                     " categories; put a category in quotes");
    }
    if (piece == "null" && categories && !IsFloat(dtype)) {
      SG_ASSIGN_OR_RETURN(const int64_t id, labels.IdOfMissing(column));
      absl::StrAppend(&numbers, id);
      continue;
    }
    if (piece[0] != '"' || categories == nullptr) {
      numbers += piece;
      continue;
    }
    const auto text = nlohmann::json::parse(piece, nullptr, /*allow_exceptions=*/false);
    if (!text.is_string()) return Invalid("malformed string ", Quoted(piece.substr(0, 40)));
    SG_ASSIGN_OR_RETURN(const int64_t id, labels.IdOf(text.get<std::string>(), column));
    numbers += id < 0 && IsFloat(dtype) ? "nan" : absl::StrCat(id);
  }
  return numbers;
}

absl::StatusOr<NamedTensors> ReadColumns(std::string_view text, const Graph& graph,
                                         absl::Span<const PlaceholderInfo> placeholders,
                                         const CsvFlags& flags) {
  std::map<std::pair<DType, bool>, Group> groups;
  for (const PlaceholderInfo& each : placeholders) {
    const Labels& labels = graph.LabelsOf(each.name);
    Group& group = groups[{each.type.dtype, labels.closed}];
    group.labels.closed = labels.closed;
    SG_RETURN_IF_ERROR(AddTo(group, each, labels));
  }
  CsvFlags by_name = flags;
  by_name.header = {"yes"};
  if (flags.by_position || !flags.columns.empty() || std::ranges::count(flags.header, "no") > 0)
    return Invalid("--inputs finds a table's columns by the names of the feeds; pass -i");
  NamedTensors feeds;
  std::optional<ColumnNames> unused;
  for (const auto& [kind, group] : groups) {
    SG_ASSIGN_OR_RETURN(
        const auto table,
        by_name.Read(text, {kind.first, {"rows", "columns"}},
                     {.is_only_feed = true, .may_go_by_position = false}, group.labels));
    for (const auto& [placeholder, first, count] : group.parts) {
      SG_ASSIGN_OR_RETURN(Tensor part, table.values.Slice(1, first, first + count));
      SG_ASSIGN_OR_RETURN(part, part.Copy());
      if (placeholder->type.shape.size() == 1) {
        SG_ASSIGN_OR_RETURN(part, internal::ViewOf(part, 0, {part.element_count()}, {}));
      }
      feeds.Add(placeholder->name, std::move(part));
    }
    const absl::flat_hash_set<std::string> left(table.unused.begin(), table.unused.end());
    if (!unused) unused = table.unused;
    std::erase_if(*unused, [&](const std::string& name) { return !left.contains(name); });
  }
  ReportUnused(unused.value_or(ColumnNames()));
  return feeds;
}

}  // namespace stillgraph::cli
