// Where the results of a run over many inputs go: to a row for each input, or to a file for each.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph::cli {

class BatchOutput {
 public:
  // In a path, it stands for the name of an input.
  static constexpr std::string_view kName = "{name}";

  struct Input {
    std::string path;
    std::string_view name;
  };

  // `path` is that of -o. If it is empty the rows go to `out`.
  static absl::StatusOr<std::unique_ptr<BatchOutput>> Open(const Graph& graph,
                                                           const std::vector<std::string>& fetches,
                                                           std::string path, bool json,
                                                           std::ostream& out);
  virtual ~BatchOutput() = default;

  virtual bool has_file_for_each() const { return false; }
  // The file that an input's results go to, if any.
  virtual std::string PathFor(std::string_view name) const = 0;

  // InvalidArgument is about these results alone. After any other error no more can be written.
  virtual absl::Status Write(const Input& input, const NamedTensors& fetched) = 0;
  virtual void WriteFailure(const Input& /*input*/, const absl::Status& /*error*/) {}
  virtual absl::Status Finish() { return absl::OkStatus(); }
};

}  // namespace stillgraph::cli
