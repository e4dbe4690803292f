#include "stillgraph/tools/cli/inputs/tensor_json.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "nlohmann/json.hpp"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/csv/number.h"
#include "stillgraph/tools/cli/inputs/category_ids.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;
using internal::Quoted;
using internal::Within;

template <class T>
void WriteValues(const Tensor& tensor, int axis, int64_t element, const Labels& labels,
                 std::ostream& out) {
  if (axis == tensor.rank()) {
    if (const std::string* const name = labels.NameAt(tensor, element)) {
      out << JsonString(*name);
      return;
    }
    const T value = internal::ElementAt<T>(tensor, element);
    const char* quote = std::isfinite(internal::Convert<double>(value)) ? "" : "\"";
    out << quote << internal::FormatElement(value) << quote;
    return;
  }
  out << '[';
  const int64_t size = tensor.element_count() == 0 ? 0 : tensor.sizes()[axis];
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) out << ',';
    WriteValues<T>(tensor, axis + 1, element * size + i, labels, out);
  }
  out << ']';
}

// One tensor's members. Its numbers stay text, as a literal, to be rounded once.
struct Entry {
  std::string name;
  const Labels* text = nullptr;  // If its values may be strings, the labels that give their ids.
  std::optional<std::string> dtype, shape, values;
  std::optional<std::string> labels;  // They only repeat the values.
};

absl::StatusOr<Sizes> ParseSizes(std::string_view text) {
  SG_ASSIGN_OR_RETURN(const Literal literal, ParseLiteral(text));
  if (literal.sizes.size() != 1) return Invalid("it must be a list of sizes");
  SG_ASSIGN_OR_RETURN(const Tensor sizes, LiteralAs(literal, {DType::kI64}));
  return internal::IntegersOf(sizes);
}

absl::StatusOr<Tensor> ToTensor(const Entry& entry, const TypeOfName& type_of) {
  if (!entry.values) return Invalid("it has no \"values\"");
  const std::optional<TensorType> given = type_of ? type_of(entry.name) : std::nullopt;
  TensorType type = given.value_or(TensorType{DType::kF64});
  if (entry.dtype) {
    SG_ASSIGN_OR_RETURN(type.dtype, DTypeNamed(*entry.dtype));
  }
  std::string ids;
  if (entry.text != nullptr) {
    SG_ASSIGN_OR_RETURN(ids, WithIds(*entry.values, *entry.text, type.dtype));
  }
  SG_ASSIGN_OR_RETURN(const Literal literal, ParseLiteral(entry.text ? ids : *entry.values));
  if (!given && !entry.dtype) SG_RETURN_IF_ERROR(CheckFitsF64(literal));
  if (!entry.shape) return LiteralAs(literal, type);
  SG_ASSIGN_OR_RETURN(const Sizes sizes, Within("shape", ParseSizes(*entry.shape)));
  if (literal.sizes == Sizes{0} && std::ranges::count(sizes, 0) > 0)
    return Tensor::Empty(type.dtype, sizes);
  if (literal.sizes == sizes) return LiteralAs(literal, {type.dtype});
  return Invalid("its shape is ", internal::FormatList(sizes), ", but its values have ",
                 internal::FormatList(literal.sizes));
}

// The parser takes only standard JSON, so Python's NaN, Infinity and -Infinity get quotes first.
std::string QuoteNonFinite(std::string_view text) {
  std::string quoted;
  quoted.reserve(text.size());
  for (bool in_string = false; !text.empty();) {
    size_t length = in_string && text.front() == '\\' ? 2 : 1;
    in_string = in_string != (text.front() == '"');
    std::string_view quote;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (in_string || !text.starts_with(word)) continue;
      length = word.size();
      quote = "\"";
    }
    quoted.append(quote).append(text.substr(0, length)).append(quote);
    text.remove_prefix(std::min(length, text.size()));
  }
  return quoted;
}

// Follows nlohmann's SAX interface, in which false ends the parse.
class EntryReader final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit EntryReader(const LabelsOfName& labels_of) : labels_of_(labels_of) {}

  bool null() override { return Append("nan"); }
  bool boolean(bool value) override { return Append(value ? "true" : "false"); }
  // Without its sign, a zero would have been unsigned.
  bool number_integer(int64_t value) override {
    return Append(value == 0 ? "-0" : absl::StrCat(value));
  }
  bool number_unsigned(uint64_t value) override { return Append(absl::StrCat(value)); }
  bool number_float(double, const std::string& text) override { return Append(text); }
  bool binary(binary_t&) override { return Fail("expected text"); }
  bool string(std::string& text) override {
    if (member_ != nullptr && member_ == &entries.back().dtype) return Append(text);
    if (member_ != nullptr && member_ == &entries.back().labels) return true;
    if (member_ != nullptr && member_ == &entries.back().values && entries.back().text != nullptr)
      return Append(JsonString(text));
    return IsNonFinite(text) ? Append(text)
                             : Fail("expected a number, not ", Quoted(text.substr(0, 40)));
  }

  bool start_array(size_t) override {
    if (lists_ == kMaxRank) return Fail("the lists are nested more than ", kMaxRank, " deep");
    return Append("[") && ++lists_;
  }
  bool end_array() override {
    --lists_;
    (*member_)->push_back(']');
    return true;
  }

  bool start_object(size_t) override {
    if (lists_ > 0 || ++objects_ > 2) return Fail("expected a number or a list, not an object");
    return true;
  }
  bool end_object() override { return --objects_ >= 0; }
  bool key(std::string& name) override {
    if (objects_ == 1) {
      member_ = &entries.emplace_back(Entry{name}).values;
      if (labels_of_ && !labels_of_(name).categories.empty())
        entries.back().text = &labels_of_(name);
      return names_.insert(name).second || Fail("it is given twice");
    }
    Entry& entry = entries.back();
    member_ = name == "dtype"    ? &entry.dtype
              : name == "shape"  ? &entry.shape
              : name == "values" ? &entry.values
              : name == "labels" ? &entry.labels
                                 : nullptr;
    if (member_ == nullptr) {
      return Fail("unknown member ", Quoted(name),
                  internal::Suggestion(name, {"dtype", "shape", "values"}));
    }
    return !member_->has_value() || Fail(Quoted(name), " is given twice");
  }

  bool parse_error(size_t, const std::string&, const nlohmann::json::exception& error) override {
    std::string_view what = error.what();
    what.remove_prefix(what.find("] ") + 2);  // The exception's number.
    status = Invalid("malformed JSON: ", what.substr(0, what.find("; last read")).substr(0, 200));
    return false;
  }

  std::vector<Entry> entries;
  absl::Status status;

 private:
  template <class... Pieces>
  bool Fail(const Pieces&... pieces) {
    status = Invalid(entries.empty() ? "" : Quoted(entries.back().name) + ": ", pieces...);
    return false;
  }

  bool Append(std::string_view piece) {
    if (member_ == nullptr) return Fail("expected an object that names tensors");
    std::string& text = member_->has_value() ? **member_ : member_->emplace();
    if (!text.empty() && text.back() != '[') text += ',';
    text += piece;
    return true;
  }

  const LabelsOfName& labels_of_;
  absl::flat_hash_set<std::string> names_;
  std::optional<std::string>* member_ = nullptr;
  int objects_ = 0, lists_ = 0;
};

}  // namespace

absl::StatusOr<DType> DTypeNamed(std::string_view name) {
  std::vector<std::string_view> names;
  for (const DType dtype : internal::kAllDTypes) {
    if (names.emplace_back(DTypeName(dtype)) == name) return dtype;
  }
  return Invalid("unknown dtype ", Quoted(name), internal::Suggestion(name, names));
}

std::string JsonString(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void WriteValuesJson(const Tensor& tensor, std::ostream& out, const Labels& labels) {
  internal::VisitDType(tensor.dtype(),
                       [&]<class T>() { WriteValues<T>(tensor, 0, 0, labels, out); });
}

void WriteTensorsJson(const NamedTensors& tensors, std::ostream& out, const Graph* graph) {
  out << '{';
  const char* separator = "";
  for (const auto& [name, tensor] : tensors) {
    out << std::exchange(separator, ",") << JsonString(name) << R"(:{"dtype":")"
        << DTypeName(tensor.dtype()) << R"(","shape":)" << internal::FormatList(tensor.sizes())
        << R"(,"values":)";
    WriteValuesJson(tensor, out);
    if (graph != nullptr && !graph->LabelsOf(name).categories.empty())
      WriteValuesJson(tensor, out << R"(,"labels":)", graph->LabelsOf(name));
    out << '}';
  }
  out << '}';
}

bool IsJson(std::string_view text) {
  return absl::StripLeadingAsciiWhitespace(text).starts_with('{');
}

absl::Status CheckFitsF64(const Literal& literal) {
  for (const std::string_view text : literal.numbers) {
    double value = 0;
    if (internal::ParseNumber(text, DType::kF64, &value) == internal::Parsed::kOk &&
        internal::RoundsInteger(text, value)) {
      return RoundedIntegerError();
    }
  }
  return absl::OkStatus();
}

absl::Status RoundedIntegerError() {
  return Invalid("f64 would round its whole numbers above 2^53; pass --dtype i64 or u64, ",
                 "or --dtype f64 if that is no harm");
}

absl::StatusOr<NamedTensors> ParseTensorsJson(std::string_view text, const TypeOfName& type_of,
                                              const LabelsOfName& labels_of) {
  std::string storage;
  if (absl::StrContains(text, "NaN") || absl::StrContains(text, "Infinity"))
    text = storage = QuoteNonFinite(text);
  EntryReader reader(labels_of);
  if (!nlohmann::json::sax_parse(text, &reader)) return reader.status;
  NamedTensors tensors;
  for (const Entry& entry : reader.entries) {
    SG_ASSIGN_OR_RETURN(Tensor tensor, Within(Quoted(entry.name), ToTensor(entry, type_of)));
    tensors.Add(entry.name, std::move(tensor));
  }
  return tensors;
}

}  // namespace stillgraph::cli
