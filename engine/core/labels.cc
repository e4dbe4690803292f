#include "stillgraph/engine/core/labels.h"

#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph {

namespace {

// Undoes what a spreadsheet or a data frame may have done to a text, as Categories::Match lists.
std::string Plain(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.size() > 1 && text[0] == '\'' && absl::StrContains("=+-@", text[1]))
    text.remove_prefix(1);
  if (absl::EqualsIgnoreCase(text, "true") || absl::EqualsIgnoreCase(text, "false"))
    return absl::AsciiStrToLower(text);
  // Three digits after a comma may be thousands.
  const size_t mark = text.find_first_of(".,");
  const std::string_view whole = text.substr(0, mark), fraction = text.substr(whole.size());
  int64_t ignored = 0;
  const bool is_whole = absl::SimpleAtoi(whole, &ignored) && fraction != ",000" &&
                        fraction.find_first_not_of('0', 1) == std::string_view::npos;
  return std::string(is_whole ? whole : text);
}

}  // namespace

struct Categories::Data {
  std::vector<std::string> names;
  std::map<std::string_view, int64_t> positions;
  std::map<std::string, int64_t> by_plain;  // For names that are not plain; -1 if two are alike.
};

Categories::Categories(std::vector<std::string> names) {
  const auto data = std::make_shared<Data>();
  data->names = std::move(names);
  for (int64_t i = 0; const std::string& name : data->names) {
    if (std::string plain = Plain(name); plain != name) {
      const auto [entry, is_new] = data->by_plain.emplace(std::move(plain), i);
      if (!is_new) entry->second = -1;
    }
    data->positions.emplace(name, i++);
  }
  data_ = data;
}

const std::vector<std::string>& Categories::names() const {
  return data_ ? data_->names : internal::MadeOnce([] { return std::vector<std::string>(); });
}

std::optional<int64_t> Categories::Find(std::string_view name) const {
  if (data_ == nullptr) return std::nullopt;
  const auto found = data_->positions.find(name);
  return found == data_->positions.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> Categories::Match(std::string_view text) const {
  if (const std::optional<int64_t> exact = Find(text); exact || data_ == nullptr) return exact;
  const std::string plain = Plain(text);
  const auto found = data_->by_plain.find(plain);
  if (found == data_->by_plain.end()) return Find(plain);
  return found->second < 0 || Find(plain) ? std::nullopt : std::optional(found->second);
}

const Categories* Labels::CategoriesOf(int64_t column) const {
  if (categories.size() == 1) column = 0;
  const bool has_some =
      column >= 0 && column < std::ssize(categories) && !categories[column].names().empty();
  return has_some ? &categories[column] : nullptr;
}

absl::StatusOr<int64_t> Labels::IdOf(std::string_view text, int64_t column) const {
  const Categories* const known = CategoriesOf(column);
  if (known == nullptr) return internal::Invalid("column ", column, " has no categories");
  if (const std::optional<int64_t> id = known->Match(text)) return *id;
  const std::string shown = internal::Quoted(text.substr(0, 200));
  if (!internal::IsUtf8(text)) return internal::Invalid(shown, " is not UTF-8, as categories are");
  if (!closed) return -1;
  const std::vector<std::string_view> names(known->names().begin(), known->names().end());
  return internal::Invalid(shown, " is not a known category", internal::Suggestion(text, names));
}

absl::StatusOr<int64_t> Labels::IdOfMissing(int64_t column) const {
  const Categories* const known = CategoriesOf(column);
  if (known == nullptr) return -1;
  // An imputer looks for the first, and an encoder that has learnt NaN or None lists its name.
  const std::optional<int64_t> empty = known->Find(""), nan = known->Find("nan");
  if (empty && nan)
    return internal::Invalid(R"(the value is missing, which may be the category "" or "nan")");
  return empty ? *empty : nan ? *nan : known->Find("None").value_or(-1);
}

const std::string* Labels::NameAt(const Tensor& tensor, int64_t element) const {
  if (categories.empty() || !tensor.on_host() || element < 0 || element >= tensor.element_count())
    return nullptr;
  const Categories* const known = CategoriesOf(element % std::ssize(categories));
  const double id = internal::VisitDType(tensor.dtype(), [&]<class T>() {
    return internal::Convert<double>(internal::ElementAt<T>(tensor, element));
  });
  const bool is_id =
      known != nullptr && id >= 0 && id < std::ssize(known->names()) && id == std::floor(id);
  return is_id ? &known->names()[static_cast<size_t>(id)] : nullptr;
}

}  // namespace stillgraph
