// From text to one element, for tables and for literals. The locale plays no part.
#pragma once

#include <string_view>

#include "stillgraph/engine/core/dtype.h"

namespace stillgraph::internal {

enum class Parsed { kOk, kNotANumber, kDoesNotFit };

// The whole of `text` is a decimal such as -1.5e3, or inf, nan, true or false in any case. A float
// is rounded once and must not overflow. An integer or a bool must be exact, as 12.0 and 1e3 are.
Parsed ParseNumber(std::string_view text, DType dtype, void* element);

bool IsNumber(std::string_view text);

// Whether `text`, which was parsed as `value`, spells out every digit of a 64-bit integer that f64
// does not hold. Such a number is likely an id, whereas one with an exponent is meant as a float.
bool RoundsInteger(std::string_view text, double value);

}  // namespace stillgraph::internal
