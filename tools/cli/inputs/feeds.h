// From -i and --inputs to tensors of the placeholders' dtypes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/inputs/csv_feed.h"

namespace stillgraph::cli {

struct FeedFlags {
  std::vector<Flag> Flags();

  std::vector<std::string> values;  // NAME=FILE or NAME=LITERAL.
  std::vector<std::string> files;   // Of named tensors.
  bool cast = false;
  CsvFlags csv;
  // Not a flag: the names of other files that the command will give to ReadExpected. The CSV flags
  // may name these too.
  std::vector<std::string> also_read;
};

// One use of -i or --inputs.
struct FeedSource {
  std::string name;  // Empty for --inputs.
  std::string text;
};

// The graph with a placeholder for each of its other values that -i gives.
absl::StatusOr<Graph> AsFed(const Graph& graph, const FeedFlags& flags);

// Checks the flags against the graph, and reads no file.
absl::StatusOr<std::vector<FeedSource>> SourcesOf(const Graph& graph, const FeedFlags& flags);

// Which CSV flags apply to the feed of this name.
CsvFlags::Target FeedTarget(const FeedFlags& flags, std::string_view name);

// A feed given with -i replaces the one of the same name in an --inputs file. If the source is a
// table, this gives the names of its columns.
absl::StatusOr<std::optional<ColumnNames>> AddFeeds(const Graph& graph, const FeedFlags& flags,
                                                    const FeedSource& source, NamedTensors& feeds);

// SourcesOf, and then AddFeeds for each.
absl::StatusOr<NamedTensors> ReadFeeds(const Graph& graph, const FeedFlags& flags);

// A literal or any file of one tensor. Text is read as `type`'s dtype, and a binary file keeps its
// own. `name` says which CSV flags apply.
absl::StatusOr<Tensor> ReadExpected(std::string_view text, const TensorType& type,
                                    const Labels& labels, const FeedFlags& flags,
                                    std::string_view name);

// Any file that --inputs takes. Bare JSON numbers get the dtype that their name has in the graph.
absl::StatusOr<NamedTensors> ReadNamedTensors(const Graph& graph, const std::string& path);
// False if it is plainly one tensor with no name: a literal, an npy file, an image or a table.
bool MayHoldNames(const std::string& text);

// NumPy makes f64 and i64 unless it is told otherwise, and has no bf16.
bool StandsIn(DType given, DType wanted);

// Splits NAME=VALUE. Names and paths may both hold "=", so that is at the first that ends a name
// of the graph's.
absl::StatusOr<FeedSource> SplitAssignment(const Graph& graph, std::string_view flag,
                                           std::string_view assignment);

}  // namespace stillgraph::cli
