// The discrete Fourier transform.
#pragma once

#include <cstdint>
#include <optional>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct FftOptions {
  // The signal is cut to this length, or filled up with zeros. By default it keeps its own.
  std::optional<Dim> length{};
  int64_t axis = -2;
  bool inverse = false;
  // Give only the first length / 2 + 1 terms, which determine those of a real signal. With
  // `inverse`, take those terms and give the real signal, by default of an even length.
  bool one_sided = false;
};

// The transform of any length along one axis, with NumPy's scaling: the inverse divides by the
// length. The last axis of `x` has size 1 for real numbers, or 2 for real and imaginary parts.
Value Fft(const Operand& x, const FftOptions& options = {});

}  // namespace stillgraph
