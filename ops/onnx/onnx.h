// ONNX models as graphs. docs/onnx.md says what is imported, and how.
//
// Status codes:
//   InvalidArgument  a malformed model; the message has an error for each node, one to a line
//   Unimplemented    an op, a dtype or an opset that is not imported; the message names them
//   others           the operating system's, such as NotFound
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/custom_op.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph {

struct OnnxOptions {
  // Turns symbols of the inputs into numbers.
  std::map<std::string, int64_t> sizes{};
  // Where the model's external data is, and whether runs may read it there. Both are as in
  // LoadOptions, in graph_file.h.
  std::optional<std::string> side_folder{};
  bool map_weights = false;
  // Where the model quantizes a tensor dynamically, each row of a product and each item of a
  // convolution gets a scale of its own. An answer then does not depend on the rest of its batch.
  bool row_scales = false;
  // "acme.Foo" stands for the op Foo of the domain acme, in place of any meaning that it has here.
  // The default domain is "ai.onnx".
  std::vector<CustomOp> custom_ops{};
};

// The model's inputs become placeholders and its outputs fetches. Any other value of its main graph
// can be fetched by name. The side folder defaults to that of `path`.
absl::StatusOr<Graph> LoadOnnx(std::string_view path, const OnnxOptions& options = {});

// The same from memory. Errors name `source` as the file. Without a side folder it reads no file.
absl::StatusOr<Graph> ParseOnnx(std::string_view bytes, std::string_view source = "model",
                                const OnnxOptions& options = {});

}  // namespace stillgraph
