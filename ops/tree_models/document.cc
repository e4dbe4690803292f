#include "stillgraph/ops/tree_models/document.h"

#include <simdutf.h>

#include <algorithm>
#include <bit>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "stillgraph/ops/import/lists.h"
#include "stillgraph/ops/tree_models/numbers.h"

namespace stillgraph::importer {
namespace {

using internal::Quoted;

constexpr int kMaxDepth = 32;
constexpr int64_t kMaxValues = 1 << 24;

// Of one of UBJSON's numbers, or 0 for any other marker.
size_t WidthOf(char type) {
  constexpr std::string_view kTypes = "iUIlLdD";
  constexpr size_t kWidths[] = {1, 1, 2, 4, 8, 4, 8};
  const size_t found = kTypes.find(type);
  return found == std::string_view::npos ? 0 : kWidths[found];
}

bool IsReal(char type) { return type == 'd' || type == 'D'; }

// They are big-endian.
template <class T>
T NumberOf(char type, std::string_view bytes) {
  uint64_t bits = type == 'U' || static_cast<int8_t>(bytes[0]) >= 0 ? 0 : UINT64_MAX;
  for (const char byte : bytes) bits = bits << 8 | static_cast<uint8_t>(byte);
  if constexpr (std::is_floating_point_v<T>) {
    if (type == 'd') return std::bit_cast<float>(static_cast<uint32_t>(bits));
    if (type == 'D') return internal::Convert<T>(std::bit_cast<double>(bits));
  }
  return static_cast<T>(static_cast<int64_t>(bits));
}

class Parser {
 public:
  explicit Parser(std::string_view bytes) : all_(bytes), rest_(bytes) {}

  Document Parse() {
    is_binary_ = all_.size() > 1 && all_[0] == '{' && absl::StrContains("iUIlL#$", all_[1]);
    Document document;
    Read(document, 0);
    if (!absl::StripLeadingAsciiWhitespace(rest_).empty()) Expected("the end");
    return document;
  }

 private:
  [[noreturn]] void Expected(std::string_view what) const {
    if (rest_.empty()) Malformed("the file is truncated");
    Malformed("malformed ", is_binary_ ? "UBJSON" : "JSON", " at byte ", all_.size() - rest_.size(),
              ": expected ", what);
  }

  std::string_view Take(size_t count) {
    if (count > rest_.size()) Malformed("the file is truncated");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  bool Skip(char mark) {
    if (!is_binary_) rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, {&mark, 1});
  }

  void Read(Document& value, int depth) {
    if (depth > kMaxDepth || ++values_ > kMaxValues)
      Refuse("a file of more than ", kMaxValues, " values, or ", kMaxDepth, " levels,");
    const bool is_object = Skip('{');
    if (!is_object && !Skip('[')) {
      value.text = is_binary_ ? BinaryScalar() : Skip('"') ? QuotedText() : Word();
      return;
    }
    value.kind = is_object ? Document::kObject : Document::kList;
    if (!is_object && (is_binary_ ? ReadBinaryNumbers(value) : ReadNumbers(value))) return;
    const int64_t count = is_binary_ && Skip('#') ? Count() : -1;
    while (count < 0 ? !Skip(is_object ? '}' : ']') : std::ssize(value.items) < count) {
      if (!is_binary_ && !value.items.empty() && !Skip(',')) Expected("a comma");
      Document& item = value.items.emplace_back();
      // Only messages use an item's name, and a long one would be copied for each.
      item.name = is_object ? Key() : value.name.substr(0, 40);
      Read(item, depth + 1);
    }
  }

  std::string Key() {
    if (is_binary_) return std::string(Take(Count()));
    if (!Skip('"')) Expected("a name in quotes");
    std::string key = QuotedText();
    if (!Skip(':')) Expected("a colon");
    return key;
  }

  bool ReadNumbers(Document& list) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    if (rest_.empty() || absl::StrContains("{[\"", rest_[0])) return false;
    const std::string_view inside = rest_.substr(0, rest_.find(']'));
    if (absl::StrContains(inside, '"') || absl::StrContains(inside, '[')) return false;
    list.kind = Document::kNumbers;
    list.numbers = inside;
    Take(inside.size() + 1);
    return true;
  }

  bool ReadBinaryNumbers(Document& list) {
    if (!Skip('$')) return false;
    list.kind = Document::kNumbers;
    list.type = Take(1)[0];
    if (WidthOf(list.type) == 0 || !Skip('#')) Expected("a type of number, and a count");
    list.numbers = Take(Count() * WidthOf(list.type));
    return true;
  }

  int64_t Count() {
    const char type = Take(1)[0];
    if (WidthOf(type) == 0 || IsReal(type)) Expected("a count");
    const auto count = NumberOf<int64_t>(type, Take(WidthOf(type)));
    if (count < 0) Expected("a count");
    if (count > std::ssize(rest_)) Malformed("the file is truncated");
    return count;
  }

  std::string BinaryScalar() {
    const char type = Take(1)[0];
    if (type == 'S') return std::string(Take(Count()));
    if (type == 'T' || type == 'F' || type == 'Z')
      return type == 'T' ? "true" : type == 'F' ? "false" : "null";
    if (WidthOf(type) == 0) Expected("a value");
    const std::string_view bytes = Take(WidthOf(type));
    return IsReal(type) ? internal::FormatElement(NumberOf<double>(type, bytes))
                        : absl::StrCat(NumberOf<int64_t>(type, bytes));
  }

  std::string Word() {
    const size_t length = std::min(rest_.find_first_of(",:[]{}\" \t\r\n"), rest_.size());
    if (length == 0) Expected("a value");
    return std::string(Take(length));
  }

  std::string QuotedText() {
    constexpr std::string_view kEscapes = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
    for (std::string text;;) {
      text += Take(rest_.find_first_of("\"\\"));
      if (rest_.starts_with("\\u")) {
        text += CodeUnits();
      } else if (Take(1) == "\"") {
        return text;
      } else {
        const size_t escape = kEscapes.find(Take(1));
        if (escape == std::string_view::npos) Expected("an escape");
        text += kMeanings[escape];
      }
    }
  }

  // A run of \uXXXX, which are UTF-16.
  std::string CodeUnits() {
    std::u16string units;
    while (absl::ConsumePrefix(&rest_, "\\u")) {
      const std::string digits(Take(4));
      uint16_t unit = 0;
      if (std::from_chars(digits.data(), digits.data() + 4, unit, 16).ptr != digits.data() + 4)
        Expected("four hexadecimal digits");
      units += static_cast<char16_t>(unit);
    }
    std::string text(3 * units.size(), '\0');
    text.resize(simdutf::convert_utf16_to_utf8(units.data(), units.size(), text.data()));
    if (text.empty()) Expected("whole characters");
    return text;
  }

  const std::string_view all_;
  std::string_view rest_;
  bool is_binary_ = false;
  int64_t values_ = 0;
};

}  // namespace

const Document* Document::Find(std::string_view key) const {
  const auto found = std::ranges::find(items, key, &Document::name);
  return kind == kObject && found != items.end() ? &*found : nullptr;
}

const Document& Document::operator[](std::string_view key) const {
  if (const Document* const member = Find(key)) return *member;
  Malformed(name.empty() ? "the file" : Quoted(name), " has no member ", Quoted(key));
}

const std::vector<Document>& Document::Items() const {
  if (kind == kList || (kind == kNumbers && numbers.empty())) return items;
  Malformed(Quoted(name), " must be a list");
}

const std::string& Document::Text() const {
  if (kind != kScalar) Malformed(Quoted(name), " must be a string or a number");
  return text;
}

std::vector<std::string> Document::Texts() const {
  std::vector<std::string> texts;
  if (kind != kNumbers) {
    for (const Document& item : Items()) texts.push_back(item.Text());
  } else if (type != 0) {
    for (const int64_t number : Numbers<int64_t>()) texts.push_back(absl::StrCat(number));
  } else {
    for (const std::string_view word : absl::StrSplit(numbers, ',', absl::SkipWhitespace()))
      texts.emplace_back(absl::StripAsciiWhitespace(word));
  }
  return texts;
}

int64_t Document::Integer() const { return RequireCount(Numbers<int64_t>(), 1, Quoted(name))[0]; }

template <class T>
std::vector<T> Document::Numbers() const {
  if (kind == kScalar)
    return NumbersIn<T>(absl::StripSuffix(absl::StripPrefix(text, "["), "]"), ',', Quoted(name));
  if (kind == kNumbers && type == 0) return NumbersIn<T>(numbers, ',', Quoted(name));
  std::vector<T> all;
  if (kind != kNumbers) {
    for (const Document& item : Items())
      all.push_back(RequireCount(NumbersIn<T>(item.Text(), ',', Quoted(name)), 1, Quoted(name))[0]);
    return all;
  }
  if (std::is_integral_v<T> && IsReal(type) && !numbers.empty())
    Malformed(Quoted(name), " must be integers");
  const size_t width = WidthOf(type);
  all.reserve(numbers.size() / width);
  for (size_t at = 0; at < numbers.size(); at += width)
    all.push_back(NumberOf<T>(type, numbers.substr(at, width)));
  return all;
}
template std::vector<int64_t> Document::Numbers() const;
template std::vector<float> Document::Numbers() const;

Document ParseDocument(std::string_view bytes) { return Parser(bytes).Parse(); }

}  // namespace stillgraph::importer
