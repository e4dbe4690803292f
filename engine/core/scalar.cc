#include "stillgraph/engine/core/scalar.h"

#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph {

DType Scalar::dtype() const {
  return std::visit([]<class T>(T) { return DTypeOf<T>(); }, value_);
}

std::string Scalar::ToString() const {
  return std::visit([](auto value) { return internal::FormatElement(value); }, value_);
}

}  // namespace stillgraph
