#include "stillgraph/tools/cli/inputs/column_feeds.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;
using internal::Quoted;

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
