// The tokens of a text graph, as Protobuf's parser sees them.
#pragma once

#include <string_view>

#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "stillgraph/engine/serialize/proto_outline.h"

namespace stillgraph::internal {

using Token = google::protobuf::io::Tokenizer::Token;

class Tokens : google::protobuf::io::ErrorCollector {
 public:
  explicit Tokens(std::string_view text)
      : stream_(text.data(), static_cast<int>(text.size())), tokenizer_(&stream_, this) {
    tokenizer_.set_comment_style(google::protobuf::io::Tokenizer::SH_COMMENT_STYLE);
    tokenizer_.set_allow_f_after_float(true);
  }

  // Null at the end.
  const Token* Next() { return tokenizer_.Next() ? &tokenizer_.current() : nullptr; }

 private:
  void RecordError(int /*line*/, int /*column*/, std::string_view /*message*/) override {}

  google::protobuf::io::ArrayInputStream stream_;
  google::protobuf::io::Tokenizer tokenizer_;
};

inline TextPlace PlaceOf(const Token& token) { return {token.line + 1, token.column + 1}; }

}  // namespace stillgraph::internal
