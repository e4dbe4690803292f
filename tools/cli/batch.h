// `run` over folders and patterns.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/tools/cli/batch_output.h"
#include "stillgraph/tools/cli/feeds.h"
#include "stillgraph/tools/cli/file_set.h"

namespace stillgraph::cli {

class Batch {
 public:
  using Compute = std::function<absl::StatusOr<NamedTensors>(const NamedTensors& feeds)>;

  // Whether any source is a folder or a pattern.
  static bool IsAskedFor(absl::Span<const FeedSource> sources);

  Batch(const Graph& graph, const FeedFlags& flags, std::vector<std::string> graph_files)
      : graph_(graph), flags_(flags), shared_paths_(std::move(graph_files)) {}

  // Lists the files, and reads the feeds that all runs share. What would fail for every input fails
  // here.
  absl::Status Prepare(absl::Span<const FeedSource> sources,
                       const std::vector<std::string>& fetches);

  // While one input is computed, `readers` threads read the next ones.
  absl::Status Run(const Compute& compute, int readers, BatchOutput& output) const;

 private:
  struct Varying {
    FeedSource source;
    FileSet files;
  };

  const FileSet& leader() const { return varying_[0].files; }
  absl::Status CheckPairs() const;
  static absl::Status CheckNamesDiffer(const FileSet& files, std::string_view otherwise);
  absl::Status CheckSparesInputs(const BatchOutput& output) const;
  absl::StatusOr<NamedTensors> Read(size_t index) const;

  const Graph graph_;
  const FeedFlags& flags_;
  NamedTensors shared_;
  std::vector<std::string> shared_paths_;  // What every run reads.
  std::vector<Varying> varying_;
};

}  // namespace stillgraph::cli
