#include "stillgraph/engine/graph/proto_parser.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "absl/strings/strip.h"
#include "google/protobuf/io/tokenizer.h"
#include "stillgraph/engine/core/status.h"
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

// Every list in a binary graph begins with a control character, and text has none.
bool IsText(std::string_view bytes) {
  return std::ranges::none_of(bytes, [](uint8_t c) { return c < '\t' || (c > '\r' && c < ' '); });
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
  SG_RETURN_IF_ERROR(IsText(bytes) ? ParseText(absl::StripPrefix(bytes, "\xEF\xBB\xBF"))
                                   : ParseBinary(bytes));
  if (graph_.ByteSizeLong() == 0) return Invalid(source, ": the file is empty");
  return absl::OkStatus();
}

absl::Status ParsedFile::ParseText(std::string_view text) {
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxNesting);
  parser.WriteLocationsTo(&locations_);
  const bool parsed = parser.ParseFromString(text, &graph_);
  const std::string complaint = error.text;

  proto::VersionProbe probe;
  if (graph_.has_format_version()) {
    probe.set_format_version(graph_.format_version());
  } else if (!parsed) {
    // The version may stand after a field that is new in it. What this finds before it fails, if
    // it does, is all that we want.
    parser.WriteLocationsTo(nullptr);
    parser.AllowUnknownField(true);
    static_cast<void>(parser.ParseFromString(text, &probe));
  }
  SG_RETURN_IF_ERROR(CheckVersion(probe, source_));
  return parsed ? absl::OkStatus() : Invalid(source_, ":", complaint);
}

absl::Status ParsedFile::ParseBinary(std::string_view bytes) {
  const bool parsed = graph_.ParseFromString(bytes);
  proto::VersionProbe probe;
  if (graph_.has_format_version()) probe.set_format_version(graph_.format_version());
  if (parsed || probe.ParseFromString(bytes)) SG_RETURN_IF_ERROR(CheckVersion(probe, source_));
  if (!parsed) {
    return Invalid(source_, ": not a readable graph: the file is binary, and is truncated, ",
                   "damaged or of another kind");
  }
  return Within(source_, RefuseUnknownFields(graph_));
}

std::string ParsedFile::PlaceOf(int field_number, int index) const {
  const pb::TextFormat::ParseLocation at =
      locations_.GetLocation(proto::Graph::descriptor()->FindFieldByNumber(field_number), index);
  return at.line < 0 ? source_ : absl::StrCat(source_, ":", at.line + 1, ":", at.column + 1);
}

}  // namespace stillgraph::internal
