// All of stillgraph's C++ interface but tensor files, which are in "engine/io/tensor_file.h", and
// ONNX models, which are in "ops/onnx/onnx.h".
// docs/cpp-guide.md is the guide. Nothing in namespace stillgraph::internal is for users.
#pragma once

#if __cplusplus < 202002L
#error "stillgraph needs C++20: compile with -std=c++20"
#endif

// IWYU pragma: begin_exports
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/device_failure.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/core/stream.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/engine/graph/builder.h"
#include "stillgraph/engine/graph/custom_op.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/engine/graph/loop.h"
#include "stillgraph/engine/runtime/executable.h"
#include "stillgraph/engine/runtime/executor.h"
#include "stillgraph/ops/arithmetic.h"
#include "stillgraph/ops/boxes.h"
#include "stillgraph/ops/cast.h"
#include "stillgraph/ops/comparison.h"
#include "stillgraph/ops/control.h"
#include "stillgraph/ops/convolution.h"
#include "stillgraph/ops/filters.h"
#include "stillgraph/ops/fourier.h"
#include "stillgraph/ops/graph_file.h"
#include "stillgraph/ops/image.h"
#include "stillgraph/ops/indexing.h"
#include "stillgraph/ops/layers.h"
#include "stillgraph/ops/logic.h"
#include "stillgraph/ops/math.h"
#include "stillgraph/ops/measures.h"
#include "stillgraph/ops/morphology.h"
#include "stillgraph/ops/normalisation.h"
#include "stillgraph/ops/pieces.h"
#include "stillgraph/ops/pooling.h"
#include "stillgraph/ops/quantization.h"
#include "stillgraph/ops/quantize_graph.h"
#include "stillgraph/ops/random.h"
#include "stillgraph/ops/reduction.h"
#include "stillgraph/ops/resize.h"
#include "stillgraph/ops/search.h"
#include "stillgraph/ops/shape.h"
#include "stillgraph/ops/sorting.h"
#include "stillgraph/ops/sparse.h"
#include "stillgraph/ops/warps.h"
#include "stillgraph/version.h"
// IWYU pragma: end_exports
