// The part of the Assembler that gives values their labels.
#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/assembler.h"

namespace stillgraph::internal {
namespace {

absl::Status CheckNames(const std::vector<std::string>& names, std::string_view noun) {
  const Categories index(names);
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    if (!IsUtf8(names[i])) return Invalid("the ", noun, " ", Quoted(names[i]), " is not UTF-8");
    if (index.Find(names[i]) != i)
      return Invalid("the ", noun, " ", Quoted(names[i]), " is listed twice");
  }
  return absl::OkStatus();
}

absl::Status CheckFit(const Labels& labels, const TensorType& type) {
  const auto fits = [&](size_t count) { return !type.shape.empty() && type.shape.back() == count; };
  if (!labels.columns.empty() && !fits(labels.columns.size()))
    return Invalid(Counted(std::ssize(labels.columns), "column"), " cannot name the last axis of ",
                   type);
  if (labels.categories.size() > 1 && !fits(labels.categories.size()))
    return Invalid(labels.categories.size(), " lists of categories do not fit the last axis of ",
                   type);
  constexpr size_t kMaxCategories = 1 << 24;  // An f32 holds every id.
  for (const Categories& categories : labels.categories) {
    if (ByteSize(type.dtype) < 4 || IsUnsigned(type.dtype))
      return Invalid("categories are for i32, i64, f32 and f64, not ", type.dtype);
    if (categories.names().size() > kMaxCategories)
      return Invalid("there are more than ", kMaxCategories, " categories");
  }
  return absl::OkStatus();
}

}  // namespace

void Assembler::AddLabels(absl::Span<const ValueId> values, const Labels& labels,
                          std::string_view place) {
  absl::Status status = CheckNames(labels.columns, "column");
  for (const Categories& each : labels.categories)
    status.Update(CheckNames(each.names(), "category"));
  for (const ValueId id : values) {
    if (id == kPoisoned) return;
    const ValueData& value = data_.values[id];
    status.Update(CheckFit(labels, data_.TypeOf(id)));
    if (value.labels >= 0 && data_.labels[value.labels] != labels)
      status.Update(Invalid(value.name.empty() ? "it" : Quoted(value.name), " has others already"));
  }
  if (!status.ok()) {
    Fail(place, Within("labels", status));
    return;
  }
  for (const ValueId id : values) data_.values[id].labels = static_cast<int>(data_.labels.size());
  data_.labels.push_back(labels);
}

void Assembler::CopyLabels(const GraphData& source, absl::Span<const ValueId> copies,
                           std::string_view place) {
  std::vector<std::vector<ValueId>> users(source.labels.size());
  for (size_t id = 0; id < source.values.size(); ++id) {
    if (source.values[id].labels >= 0 && copies[id] >= 0)
      users[source.values[id].labels].push_back(copies[id]);
  }
  for (size_t i = 0; i < users.size(); ++i) AddLabels(users[i], source.labels[i], place);
}

}  // namespace stillgraph::internal
