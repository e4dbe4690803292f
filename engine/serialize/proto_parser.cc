#include "stillgraph/engine/serialize/proto_parser.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/serialize/graph_proto.h"
#include "stillgraph/engine/serialize/proto_slips.h"

namespace stillgraph::internal {
namespace {

namespace pb = google::protobuf;

struct FirstError : pb::io::ErrorCollector {
  void RecordError(int line, int column, std::string_view text) override {
    if (!message.empty()) return;
    place = {line + 1, column + 1};
    message = text;
  }

  TextPlace place{1, 1};
  std::string message;
};

// Every binary graph has such a character among its first tags and lengths, and text has none.
bool IsControl(uint8_t c) { return c < '\t' || (c > '\r' && c < ' '); }

// Protobuf would let a comment run on past a line that ends in a lone CR.
std::string WithLineFeeds(std::string_view text) {
  return absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
}

// Explains a file that is neither text nor binary: it is text with a stray character, or damaged
// binary.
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
  std::string storage;
  SG_ASSIGN_OR_RETURN(const std::string_view text, Within(source, DecodeText(bytes, storage)));
  if (text.size() > std::numeric_limits<int>::max()) {
    return Invalid(source, ": a graph file cannot be larger than 2 GiB");
  }
  SG_RETURN_IF_ERROR(std::ranges::any_of(text, IsControl) ? ParseBinary(text)
                                                          : ParseText(WithLineFeeds(text)));
  if (graph_.ByteSizeLong() == 0) return Invalid(source, ": the file is empty");
  return absl::OkStatus();
}

absl::Status ParsedFile::ParseText(std::string_view text) {
  if (text.starts_with(kOpeningComment) && !absl::StrContains(text, kClosingComment)) {
    return Invalid(source_, ": the file is truncated: it lacks the line \"# end\". If you took ",
                   "that out yourself, take out the first line too");
  }
  if (const absl::Status limits = outline_.Scan(text); !limits.ok())
    return Invalid(source_, ":", limits.message());
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxNesting);
  const bool parsed = parser.ParseFromString(text, &graph_);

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
  if (parsed) return absl::OkStatus();
  const Slip slip = FindSlip(text, error.place).value_or(Slip{error.place, error.message});
  return AtPlace(absl::StrCat(source_, ":", slip.place), Invalid(slip.message));
}

absl::Status ParsedFile::ParseBinary(std::string_view bytes) {
  SG_RETURN_IF_ERROR(Within(source_, CheckBinaryLimits(bytes)));
  const bool parsed = graph_.ParseFromString(bytes);
  proto::VersionProbe probe;
  if (graph_.has_format_version()) probe.set_format_version(graph_.format_version());
  if (parsed || probe.ParseFromString(bytes)) {
    if (probe.has_format_version() && probe.format_version() == kOpeningVersion)
      return Invalid(source_, ": the file is truncated: the end of the graph is missing");
    SG_RETURN_IF_ERROR(CheckVersion(probe, source_));
  }
  if (!parsed) return ExplainUnreadable(bytes, source_);
  return Within(source_, RefuseUnknownFields(graph_));
}

std::string ParsedFile::PlaceOf(std::string_view field, int index, std::string_view part,
                                int item) const {
  const std::optional<TextPlace> place = outline_.Find(field, index, part, item);
  return place ? absl::StrCat(source_, ":", *place) : source_;
}

}  // namespace stillgraph::internal
