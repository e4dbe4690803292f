// Formulas that ONNX has both as ops and as the activations of its recurrent layers.
#pragma once

#include "stillgraph/ops/onnx/converters/values.h"

namespace stillgraph::importer::formula {

inline Value Elu(const Value& x, double alpha, double stretch = 1) {
  return Where(x < 0, alpha * Expm1(stretch == 1 ? x : x / stretch), x);
}
inline Value HardSigmoid(const Value& x, double slope, double offset) {
  return Clip(x * slope + offset, 0, 1);
}
inline Value LeakyRelu(const Value& x, double slope) { return Where(x < 0, x * slope, x); }
inline Value Softplus(const Value& x) { return Relu(x) + Log1p(Exp(-Abs(x))); }
inline Value Softsign(const Value& x) { return x / (Abs(x) + 1); }
inline Value ThresholdedRelu(const Value& x, double limit) { return Where(x > limit, x, 0); }

}  // namespace stillgraph::importer::formula
