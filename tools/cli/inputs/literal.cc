#include "stillgraph/tools/cli/inputs/literal.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/csv/number.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;

absl::Status Ragged() { return Invalid("the lists are not all of one length and depth"); }

// The number that an item of a list stands for.
std::string_view NumberIn(std::string_view item) {
  if (item == "null") return "nan";
  std::string_view word = item;
  const bool quoted = absl::ConsumePrefix(&word, "\"") && absl::ConsumeSuffix(&word, "\"");
  return quoted && IsNonFinite(word) ? word : item;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  absl::StatusOr<Literal> Parse() && {
    SG_RETURN_IF_ERROR(ParseItem(0));
    if (!absl::StripAsciiWhitespace(rest_).empty()) return Expected("the end");
    return std::move(literal_);
  }

 private:
  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  absl::Status Expected(std::string_view what) const {
    return Invalid("expected ", what, " at ",
                   rest_.empty() ? "the end" : internal::Quoted(rest_.substr(0, 20)));
  }

  absl::Status ParseItem(size_t depth) {
    Sizes& sizes = literal_.sizes;
    if (!Take("[")) {
      const std::string_view item = rest_.substr(0, rest_.find_first_of(",[] \t\r\n"));
      const std::string_view number = depth > 0 ? NumberIn(item) : item;
      if (!internal::IsNumber(number)) return Expected("a number or a list");
      rest_.remove_prefix(item.size());
      literal_.numbers.push_back(number);
      return depth == sizes.size() ? absl::OkStatus() : Ragged();
    }
    if (depth == kMaxRank) return Invalid("the lists are nested more than ", kMaxRank, " deep");
    if (depth == sizes.size()) {
      if (!literal_.numbers.empty()) return Ragged();
      sizes.push_back(-1);
    }
    int64_t length = 0;
    for (; !Take("]"); ++length) {
      SG_RETURN_IF_ERROR(ParseItem(depth + 1));
      if (!Take(",") && !rest_.starts_with("]")) return Expected("\",\" or \"]\"");
    }
    if (sizes[depth] < 0) sizes[depth] = length;
    return sizes[depth] == length ? absl::OkStatus() : Ragged();
  }

  std::string_view rest_;
  Literal literal_;
};

}  // namespace

absl::StatusOr<Literal> ParseLiteral(std::string_view text) { return Parser(text).Parse(); }

bool IsList(std::string_view text) {
  if (!absl::StripLeadingAsciiWhitespace(text).starts_with('[')) return false;
  text.remove_prefix(std::min(text.find_first_not_of("[ \t\r\n"), text.size()));
  const std::string_view item = text.substr(0, text.find_first_of(",] \t\r\n"));
  return item.empty() || internal::IsNumber(NumberIn(item));
}

bool IsNonFinite(std::string_view word) {
  word = absl::StripPrefix(word, "-");
  return absl::EqualsIgnoreCase(word, "nan") || absl::EqualsIgnoreCase(word, "inf") ||
         absl::EqualsIgnoreCase(word, "infinity");
}

absl::StatusOr<Tensor> LiteralAs(const Literal& literal, const TensorType& type) {
  Sizes sizes = literal.sizes;
  while (literal.numbers.empty() && sizes.size() < type.shape.size()) {
    sizes.push_back(type.shape[sizes.size()].size().value_or(0));
  }
  SG_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Empty(type.dtype, sizes));
  if (tensor.element_count() != std::ssize(literal.numbers)) return Ragged();
  auto* element = static_cast<std::byte*>(tensor.mutable_data());
  for (const std::string_view text : literal.numbers) {
    if (internal::ParseNumber(text, type.dtype, element) != internal::Parsed::kOk)
      return Invalid(text, " does not fit ", type.dtype);
    element += ByteSize(type.dtype);
  }
  return tensor;
}

}  // namespace stillgraph::cli
