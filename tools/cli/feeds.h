// From -i and --inputs to tensors of the placeholders' dtypes.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/tools/cli/command.h"

namespace stillgraph::cli {

struct FeedFlags {
  std::vector<Flag> Flags();

  std::vector<std::string> values;  // NAME=FILE or NAME=LITERAL.
  std::vector<std::string> files;   // Of named tensors.
  bool cast = false;
};

// One use of -i or --inputs.
struct FeedSource {
  std::string name;  // Empty for --inputs.
  std::string text;
};

// Checks the flags against the graph, and reads no file.
absl::StatusOr<std::vector<FeedSource>> SourcesOf(const Graph& graph, const FeedFlags& flags);

// A feed given with -i replaces the one of the same name in an --inputs file.
absl::Status AddFeeds(const Graph& graph, const FeedFlags& flags, const FeedSource& source,
                      NamedTensors& feeds);

// The two together.
absl::StatusOr<NamedTensors> ReadFeeds(const Graph& graph, const FeedFlags& flags);

// A literal or any file of one tensor, as `type`'s dtype. `name` says which --columns apply.
absl::StatusOr<Tensor> ReadValue(std::string_view text, const TensorType& type,
                                 const FeedFlags& flags, std::string_view name);

// Any file that --inputs takes, with its own dtypes.
absl::StatusOr<NamedTensors> ReadNamedTensors(const std::string& path);

// Splits NAME=VALUE. Names and paths may both hold "=", so that is at the first that ends a name
// of the graph's.
absl::StatusOr<FeedSource> SplitAssignment(const Graph& graph, std::string_view flag,
                                           std::string_view assignment);

}  // namespace stillgraph::cli
