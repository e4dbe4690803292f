// A finished program.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/labels.h"
#include "stillgraph/engine/core/shape.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph {

namespace internal {
struct GraphAccess;
struct GraphData;
struct GraphLifetime;
}  // namespace internal

struct PlaceholderInfo {
  std::string name;
  TensorType type;
  Tensor default_value;  // Null if the placeholder must be fed.
};

// Made by Builder::Build or LoadGraph, and so always valid. It never changes: copies are cheap,
// and any number of threads may use one.
class Graph {
 public:
  const std::vector<PlaceholderInfo>& placeholders() const;

  // What a run returns when it is not asked for anything else.
  const std::vector<std::string>& fetches() const;

  // The inferred type of any named value, or NotFound.
  absl::StatusOr<TensorType> TypeOf(std::string_view name) const;

  // They are empty if the value has none, or if nothing has that name.
  const Labels& LabelsOf(std::string_view name) const;

  // Declared so that a move copies, and never leaves an empty Graph behind.
  Graph(const Graph&) = default;
  Graph& operator=(const Graph&) = default;

 private:
  friend struct internal::GraphAccess;
  explicit Graph(std::shared_ptr<const internal::GraphData> data);

  std::shared_ptr<const internal::GraphData> data_;
  std::shared_ptr<internal::GraphLifetime> lifetime_;
};

}  // namespace stillgraph
