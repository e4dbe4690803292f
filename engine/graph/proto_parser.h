// From the bytes of a graph file to its message, with no regard yet to what it means.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/text_format.h"
#include "stillgraph/proto/graph.pb.h"

namespace stillgraph::internal {

class ParsedFile {
 public:
  absl::Status Parse(std::string_view bytes, std::string_view source);

  const proto::Graph& graph() const { return graph_; }

  // Where an entry of one of the graph's repeated fields stands: "model.txtpb:4:1".
  std::string PlaceOf(int field_number, int index) const;

 private:
  absl::Status ParseText(std::string_view text);
  absl::Status ParseBinary(std::string_view bytes);

  std::string source_;
  proto::Graph graph_;
  google::protobuf::TextFormat::ParseInfoTree locations_;
};

}  // namespace stillgraph::internal
