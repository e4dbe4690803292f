// `run` over folders and patterns.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/runtime/executable.h"
#include "stillgraph/tools/cli/inputs/feeds.h"
#include "stillgraph/tools/cli/inputs/file_set.h"
#include "stillgraph/tools/cli/outputs/batch_output.h"

namespace stillgraph::cli {

class Batch {
 public:
  using Compute = std::function<absl::StatusOr<NamedTensors>(const NamedTensors& feeds)>;

  // Whether any source is a folder or a pattern.
  static bool IsAskedFor(absl::Span<const FeedSource> sources);

  // Without --by-position, the tables of one folder must have the same columns.
  Batch(const Graph& graph, const FeedFlags& flags, std::vector<std::string> graph_files)
      : graph_(graph), flags_(flags), shared_paths_(std::move(graph_files)) {}

  // Lists the files, and reads the feeds that all runs share. What would fail for every input fails
  // here. The feeds of `states` need no source.
  absl::Status Prepare(absl::Span<const FeedSource> sources,
                       const std::vector<std::string>& fetches, absl::Span<const State> states);

  // While one input is computed, `readers` threads read the next ones.
  absl::Status Run(const Compute& compute, int readers, BatchOutput& output) const;

 private:
  struct Varying {
    FeedSource source;
    FileSet files;
  };

  struct Header {
    std::string path;
    ColumnNames names;
  };
  // One for each of `varying_`, which is empty where that has given no table.
  using Headers = std::vector<std::optional<Header>>;
  struct Loaded {
    NamedTensors feeds;
    Headers headers;
  };

  const FileSet& leader() const { return varying_[0].files; }
  absl::Status CheckPairs() const;
  static absl::Status CheckNamesDiffer(const FileSet& files, std::string_view otherwise);
  absl::Status CheckSparesInputs(const BatchOutput& output) const;
  absl::StatusOr<Loaded> Read(size_t index) const;
  // `first` has the header of the first table that ran, of each folder.
  absl::StatusOr<NamedTensors> RunOne(const Compute& compute, absl::StatusOr<Loaded> loaded,
                                      Headers& first) const;

  const Graph graph_;
  const FeedFlags& flags_;
  NamedTensors shared_;
  std::vector<std::string> shared_paths_;  // What every run reads.
  std::vector<Varying> varying_;
};

}  // namespace stillgraph::cli
