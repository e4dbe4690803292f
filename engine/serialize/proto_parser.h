// From the bytes of a graph file to its message, with no regard yet to what it means.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "stillgraph/engine/serialize/proto_outline.h"
#include "stillgraph/proto/graph.pb.h"

namespace stillgraph::internal {

class ParsedFile {
 public:
  absl::Status Parse(std::string_view bytes, std::string_view source);

  const proto::Graph& graph() const { return graph_; }

  // "model.txtpb:4:1", for what TextOutline::Find takes. In binary it is just the file.
  std::string PlaceOf(std::string_view field, int index, std::string_view part = "",
                      int item = 0) const;

 private:
  absl::Status ParseText(std::string_view text);
  absl::Status ParseBinary(std::string_view bytes);

  std::string source_;
  proto::Graph graph_;
  TextOutline outline_;
};

}  // namespace stillgraph::internal
