#include "stillgraph/engine/io/safetensors/header.h"

#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "nlohmann/json.hpp"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal::safetensors {
namespace {

constexpr int kMaxNesting = 64;

std::string NameInFile(DType dtype) { return absl::AsciiStrToUpper(DTypeName(dtype)); }

absl::StatusOr<DType> DTypeNamed(std::string_view name) {
  for (const DType dtype : kAllDTypes) {
    if (NameInFile(dtype) == name) return dtype;
  }
  return Invalid("the dtype ", Quoted(name.substr(0, 40)), " is not supported");
}

// An entry while it is being read.
struct Fields {
  absl::StatusOr<Entry> ToEntry(const std::string& name) const {
    if (!dtype || !shape || !offsets) {
      return Invalid(!dtype ? "dtype" : !shape ? "shape" : "data_offsets", " is missing");
    }
    SG_ASSIGN_OR_RETURN(const DType type, DTypeNamed(*dtype));
    SG_RETURN_IF_ERROR(CheckSizes(type, *shape));
    if (offsets->size() != 2) return Invalid("data_offsets must hold two numbers");
    const int64_t begin = (*offsets)[0], end = (*offsets)[1];
    if (const int64_t bytes = CountOf(*shape) * ByteSize(type); end - begin != bytes) {
      return Invalid(type, FormatList(*shape), " takes ", Counted(bytes, "byte"),
                     ", but its data_offsets are ", FormatList(*offsets));
    }
    return Entry{name, type, *shape, begin, end};
  }

  std::optional<std::string> dtype;
  std::optional<Sizes> shape, offsets;
};

// Takes the JSON parser's events, so that no tree is built. Each returns whether to go on.
// Metadata, and fields that the format may gain, are passed over.
class HeaderReader {
 public:
  absl::StatusOr<std::vector<Entry>> Read(std::string_view json) && {
    if (!nlohmann::json::sax_parse(json, this)) return error_;
    return std::move(entries_);
  }

  // NOLINTBEGIN(readability-identifier-naming): the parser names these.
  bool start_object(size_t) {
    if (depth_ == kInHeader) fields_ = {};
    return (depth_ <= kInHeader || Unexpected()) && Descend();
  }
  bool end_object() {
    if (--depth_ != kInHeader || name_ == kMetadataKey) return true;
    absl::StatusOr<Entry> entry = fields_.ToEntry(name_);
    if (!entry.ok()) return Fail(entry.status());
    entries_.push_back(*std::move(entry));
    return true;
  }
  bool key(std::string& text) {
    if (depth_ == kInHeader) name_ = text;
    if (depth_ != kInEntry) return true;
    field_ = text;
    const bool repeated = List() ? List()->has_value() : field_ == "dtype" && fields_.dtype;
    return !repeated || Fail(Invalid(field_, " is given twice"));
  }
  bool start_array(size_t) {
    if (depth_ != kInEntry || !List()) return Unexpected() && Descend();
    List()->emplace();
    return Descend();
  }
  bool end_array() {
    --depth_;
    return true;
  }
  bool number_unsigned(uint64_t number) {
    if (depth_ != kInList || !List() || number > INT64_MAX) return Unexpected();
    Sizes& list = **List();
    if (list.size() == kMaxRank) {
      return Fail(Invalid(field_, " is too long; the limit on rank is ", kMaxRank));
    }
    list.push_back(static_cast<int64_t>(number));
    return true;
  }
  bool string(std::string& text) {
    if (depth_ != kInEntry || field_ != "dtype") return Unexpected();
    fields_.dtype = text;
    return true;
  }
  bool null() { return Unexpected(); }
  bool boolean(bool) { return Unexpected(); }
  bool number_integer(int64_t) { return Unexpected(); }
  bool number_float(double, const std::string&) { return Unexpected(); }
  bool binary(nlohmann::json::binary_t&) { return Unexpected(); }
  bool parse_error(size_t position, const std::string&, const std::exception&) {
    error_ = Invalid("the safetensors header is not JSON; see its byte ", position);
    return false;
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  enum Depth { kOutside, kInHeader, kInEntry, kInList };

  // The list that the current field fills, if it is one of those.
  std::optional<Sizes>* List() {
    if (name_ == kMetadataKey) return nullptr;
    return field_ == "shape"          ? &fields_.shape
           : field_ == "data_offsets" ? &fields_.offsets
                                      : nullptr;
  }

  // For a value that has no use: an error, unless it is in a part that is passed over.
  bool Unexpected() {
    if (depth_ == kOutside) {
      error_ = Invalid("the safetensors header is not a JSON object");
      return false;
    }
    if (name_ == kMetadataKey) return true;
    if (depth_ == kInHeader) return Fail(Invalid("its entry is not a JSON object"));
    if (List()) return Fail(Invalid(field_, " must be a list of integers from 0 to 2^63-1"));
    return field_ != "dtype" || Fail(Invalid("dtype must be a string"));
  }

  bool Descend() {
    if (++depth_ <= kMaxNesting) return true;
    error_ = Invalid("the safetensors header nests deeper than the limit of ", kMaxNesting);
    return false;
  }

  bool Fail(const absl::Status& error) {
    error_ = Within("tensor " + Quoted(name_), error);
    return false;
  }

  std::vector<Entry> entries_;
  absl::Status error_;
  int depth_ = kOutside;
  std::string name_, field_;
  Fields fields_;
};

// The library's own printer would bring its whole tree of values into every program.
void AppendJsonString(std::string_view text, std::string& json) {
  json += '"';
  for (const char c : text) {
    if (static_cast<uint8_t>(c) < ' ' || c == '"' || c == '\\') {
      absl::StrAppend(&json, "\\u", absl::Hex(c, absl::kZeroPad4));
    } else {
      json += c;
    }
  }
  json += '"';
}

}  // namespace

absl::StatusOr<std::vector<Entry>> ParseHeader(std::string_view json) {
  // The JSON parser would take a null byte for the end, and never look at what follows.
  if (const size_t nul = json.find('\0'); nul != std::string_view::npos) {
    return Invalid("the safetensors header is not JSON; see its byte ", nul + 1);
  }
  return HeaderReader().Read(json);
}

std::string FormatHeader(absl::Span<const Entry> entries) {
  std::string json = "{";
  for (const Entry& entry : entries) {
    if (json.size() > 1) json += ',';
    AppendJsonString(entry.name, json);
    absl::StrAppend(&json, R"(:{"dtype":")", NameInFile(entry.dtype), R"(","shape":)",
                    FormatList(entry.sizes), R"(,"data_offsets":)",
                    FormatList({entry.begin, entry.end}), "}");
  }
  return json + "}";
}

}  // namespace stillgraph::internal::safetensors
