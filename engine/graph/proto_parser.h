// From the bytes of a graph file to its message, with no regard yet to what it means.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "stillgraph/proto/graph.pb.h"

namespace stillgraph::internal {

class ParsedFile {
 public:
  absl::Status Parse(std::string_view bytes, std::string_view source);

  const proto::Graph& graph() const { return graph_; }

  // Where an entry of one of the graph's repeated fields stands: "model.txtpb:4:1".
  std::string PlaceOf(std::string_view field, int index) const;

 private:
  absl::Status ParseText(std::string_view text);
  void FindPlaces(std::string_view text);
  absl::Status ParseBinary(std::string_view bytes);

  std::string source_;
  proto::Graph graph_;
  // For each field of a text graph, the line and column of each entry.
  absl::flat_hash_map<std::string, std::vector<std::pair<int, int>>> places_;
};

}  // namespace stillgraph::internal
