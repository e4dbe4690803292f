#include "stillgraph/engine/graph/proto_parser.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/graph/graph_proto.h"

namespace stillgraph::internal {
namespace {

namespace pb = google::protobuf;

// Protobuf's limit for binary. For text it has none by default, and would overflow the stack.
constexpr int kMaxNesting = 100;

struct FirstError : pb::io::ErrorCollector {
  void RecordError(int line, int column, std::string_view message) override {
    if (text.empty()) text = absl::StrCat(line + 1, ":", column + 1, ": ", message);
  }
  std::string text;
};

// Every binary graph has such a character among its first tags and lengths, and text has none.
bool IsControl(uint8_t c) { return c < '\t' || (c > '\r' && c < ' '); }

// Protobuf would let a comment run on past a line that ends in a lone CR.
std::string WithLineFeeds(std::string_view text) {
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

// For a file that is neither: text with a stray character, or damaged binary.
absl::Status ExplainUnreadable(std::string_view bytes, std::string_view source) {
  if (!absl::StrContains(bytes, "name:")) {
    return Invalid(source, ": not a readable graph: the file is binary, and is truncated, ",
                   "damaged or of another kind");
  }
  const std::string_view before(bytes.begin(), std::ranges::find_if(bytes, IsControl));
  return Invalid(source, ":", std::ranges::count(before, '\n') + 1, ":",
                 before.size() - before.rfind('\n'), ": the text has the control character ",
                 Quoted(bytes.substr(before.size(), 1)));
}

absl::Status CheckVersion(const proto::VersionProbe& probe, std::string_view source) {
  const int64_t version = probe.has_format_version() ? probe.format_version() : 1;
  if (version > kFormatVersion) {
    return absl::UnimplementedError(absl::StrCat(source, ": format_version ", version,
                                                 " is newer than this stillgraph, which ",
                                                 "reads up to version ", kFormatVersion));
  }
  if (version < 1) return Invalid(source, ": format_version must be at least 1, not ", version);
  return absl::OkStatus();
}

// To skip a field that we do not know would be to misread the graph.
absl::Status RefuseUnknownFields(const pb::Message& message) {
  const pb::Reflection& reflection = *message.GetReflection();
  if (const pb::UnknownFieldSet& unknown = reflection.GetUnknownFields(message); !unknown.empty()) {
    return Invalid("field ", unknown.field(0).number(), " of ", message.GetTypeName(),
                   " is unknown or holds an unknown value; the file is damaged or is not a ",
                   "stillgraph graph");
  }
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      SG_RETURN_IF_ERROR(RefuseUnknownFields(reflection.GetMessage(message, field)));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      SG_RETURN_IF_ERROR(RefuseUnknownFields(reflection.GetRepeatedMessage(message, field, i)));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ParsedFile::Parse(std::string_view bytes, std::string_view source) {
  source_ = source;
  if (bytes.size() > std::numeric_limits<int>::max()) {
    return Invalid(source, ": a graph file cannot be larger than 2 GiB");
  }
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return Invalid(source, ": the text is UTF-16; save it as UTF-8");
  }
  SG_RETURN_IF_ERROR(std::ranges::any_of(bytes, IsControl)
                         ? ParseBinary(bytes)
                         : ParseText(WithLineFeeds(absl::StripPrefix(bytes, "\xEF\xBB\xBF"))));
  if (graph_.ByteSizeLong() == 0) return Invalid(source, ": the file is empty");
  return absl::OkStatus();
}

absl::Status ParsedFile::ParseText(std::string_view text) {
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxNesting);
  const bool parsed = parser.ParseFromString(text, &graph_);
  const std::string complaint = error.text;

  proto::VersionProbe probe;
  if (graph_.has_format_version()) {
    probe.set_format_version(graph_.format_version());
  } else if (!parsed) {
    // The version may stand after a field that is new in it. What this finds before it fails, if
    // it does, is all that we want.
    parser.AllowUnknownField(true);
    static_cast<void>(parser.ParseFromString(text, &probe));
  }
  SG_RETURN_IF_ERROR(CheckVersion(probe, source_));
  if (!parsed) return Invalid(source_, ":", complaint);
  FindPlaces(text);
  return absl::OkStatus();
}

// Protobuf's own record has one place for a whole list such as `fetch: ["a", "b"]`.
void ParsedFile::FindPlaces(std::string_view text) {
  using Tokenizer = pb::io::Tokenizer;
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FirstError ignored;
  Tokenizer tokens(&stream, &ignored);
  tokens.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
  Tokenizer::Token field{};
  bool in_list = false, awaits_entry = false;
  for (int depth = 0; tokens.Next();) {
    const Tokenizer::Token& token = tokens.current();
    const bool opens = token.text == "{" || token.text == "<";
    if (depth == 0 && token.type == Tokenizer::TYPE_IDENTIFIER) {
      field = token;
      awaits_entry = true;
    } else if (depth == 0 && (token.text == "[" || token.text == "]" || token.text == ",")) {
      if (token.text != ",") in_list = token.text == "[";
      awaits_entry = in_list;
    } else if (awaits_entry && (opens || token.type == Tokenizer::TYPE_STRING)) {
      const Tokenizer::Token& start = in_list ? token : field;
      places_[field.text].emplace_back(start.line + 1, start.column + 1);
      awaits_entry = false;
    }
    depth += opens - (token.text == "}" || token.text == ">");
  }
}

absl::Status ParsedFile::ParseBinary(std::string_view bytes) {
  const bool parsed = graph_.ParseFromString(bytes);
  proto::VersionProbe probe;
  if (graph_.has_format_version()) probe.set_format_version(graph_.format_version());
  if (parsed || probe.ParseFromString(bytes)) SG_RETURN_IF_ERROR(CheckVersion(probe, source_));
  if (!parsed) return ExplainUnreadable(bytes, source_);
  return Within(source_, RefuseUnknownFields(graph_));
}

std::string ParsedFile::PlaceOf(std::string_view field, int index) const {
  const auto found = places_.find(field);
  if (found == places_.end() || index >= found->second.size()) return source_;
  const auto [line, column] = found->second[index];
  return absl::StrCat(source_, ":", line, ":", column);
}

}  // namespace stillgraph::internal
