#include "stillgraph/engine/serialize/proto_outline.h"

#include <algorithm>
#include <utility>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/serialize/graph_proto.h"
#include "stillgraph/engine/serialize/proto_tokens.h"
#include "stillgraph/proto/graph.pb.h"

namespace stillgraph::internal {
namespace {

namespace pb = google::protobuf;

constexpr size_t kMaxEntries = 1'000'000;  // The limit applies to each kind of entry.

absl::Status TooMany(std::string_view field) {
  return Invalid("the graph passes the limit of ", kMaxEntries, " ", field, " entries");
}

absl::Status TooDeep() {
  return Invalid("the graph passes the limit of ", kMaxNesting, " levels of nesting");
}

// Follows the fields of one message through its own tokens.
struct FieldWalk {
  // Whether the token begins a value of the field that is a string or a message.
  bool BeginsValue(const Token& token, bool opens) {
    if (token.type == pb::io::Tokenizer::TYPE_IDENTIFIER) {
      name = token.text;
      start = PlaceOf(token);
      awaits_value = true;
    } else if (token.text == "[" || token.text == "]" || token.text == ",") {
      if (token.text != ",") in_list = token.text == "[";
      awaits_value = in_list;
    } else if (opens || token.type == pb::io::Tokenizer::TYPE_STRING) {
      return std::exchange(awaits_value, false);
    }
    return false;
  }

  std::string name;
  TextPlace start;
  bool in_list = false, awaits_value = false;
};

absl::Status CheckMessage(std::string_view bytes, const pb::Descriptor& type, int depth) {
  using Wire = pb::internal::WireFormatLite;
  if (depth > kMaxNesting) return TooDeep();
  std::vector<size_t> entries(depth == 0 ? type.field_count() : 0);
  pb::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                              static_cast<int>(bytes.size()));
  while (const uint32_t tag = in.ReadTag()) {
    const pb::FieldDescriptor* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if (field == nullptr || Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (Wire::SkipField(&in, tag)) continue;
      break;
    }
    int length = 0;
    if (!in.ReadVarintSizeAsInt(&length) || !in.Skip(length)) break;
    if (depth == 0 && ++entries[field->index()] > kMaxEntries) return TooMany(field->name());
    if (const pb::Descriptor* inner = field->message_type()) {
      SG_RETURN_IF_ERROR(
          CheckMessage(bytes.substr(in.CurrentPosition() - length, length), *inner, depth + 1));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status TextOutline::Scan(std::string_view text) {
  Tokens tokens(text);
  std::vector<FieldWalk> walks(kMaxNesting + 1);
  // The kind of entry that begins at a depth, if one does.
  const auto entry_at = [&](int depth) -> std::string_view {
    if (depth == 0) return walks[0].name;
    const bool is_inside = walks[depth - 1].name == "branch" || walks[depth - 1].name == "body";
    return walks[depth].name == "node" && is_inside ? kInnerNode : "";
  };
  for (int depth = 0; const Token* token = tokens.Next();) {
    const bool opens = token->text == "{" || token->text == "<";
    if (FieldWalk& walk = walks[depth]; walk.BeginsValue(*token, opens)) {
      if (const std::string_view kind = entry_at(depth); !kind.empty()) {
        std::vector<TextPlace>& entries = places_[kind];
        entries.push_back(opens && !walk.in_list ? walk.start : PlaceOf(*token));
        if (entries.size() > kMaxEntries)
          return Within(absl::StrCat(entries.back()), TooMany(kind));
      } else if (depth > 0 && !opens && !entry_at(depth - 1).empty()) {
        places_[absl::StrCat(entry_at(depth - 1), ".", walk.name)].push_back(PlaceOf(*token));
      }
    }
    depth += opens - (token->text == "}" || token->text == ">");
    if (depth < 0) break;
    if (depth > kMaxNesting) return Within(absl::StrCat(PlaceOf(*token)), TooDeep());
  }
  return absl::OkStatus();
}

std::optional<TextPlace> TextOutline::Find(std::string_view field, int index, std::string_view part,
                                           int item) const {
  const auto entries = places_.find(field);
  if (entries == places_.end() || index >= entries->second.size()) return std::nullopt;
  const TextPlace entry = entries->second[index];
  const auto parts = part.empty() ? places_.end() : places_.find(absl::StrCat(field, ".", part));
  if (parts == places_.end()) return entry;
  const size_t at = std::ranges::lower_bound(parts->second, entry) - parts->second.begin() + item;
  const bool is_last = index + 1 == entries->second.size();
  const bool is_its_own =
      at < parts->second.size() && (is_last || parts->second[at] < entries->second[index + 1]);
  return is_its_own ? parts->second[at] : entry;
}

absl::Status CheckBinaryLimits(std::string_view bytes) {
  return CheckMessage(bytes, *proto::Graph::descriptor(), 0);
}

}  // namespace stillgraph::internal
