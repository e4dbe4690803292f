// Changes to an ONNX model that keep it a message, and so reach the converters.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stillgraph::fuzz {

// Nothing if the bytes are not a model with a node.
std::optional<std::string> MutateModel(std::string_view bytes, uint32_t seed);

}  // namespace stillgraph::fuzz
