// Random numbers. Each element is a function of the seed and of its own row-major position, so no
// device, thread count or order of work changes it.
#pragma once

#include <optional>
#include <source_location>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct RandomOptions {
  DType dtype = DType::kF32;
  // An integer, or an integer Value of rank 0, which may be fed. Without one, each node has fresh
  // values in each run, unless RunOptions::seed is set.
  Operand seed = std::nullopt;
};

// From 0 up to but not including 1.
Value RandomUniform(Builder& builder, const Shape& shape, const RandomOptions& options = {},
                    std::source_location where = std::source_location::current());

// With a mean of 0 and a deviation of 1.
Value RandomNormal(Builder& builder, const Shape& shape, const RandomOptions& options = {},
                   std::source_location where = std::source_location::current());

}  // namespace stillgraph
