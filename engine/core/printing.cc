// What `std::cout << x` prints for the types of this folder.
#include <ostream>

#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph {

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << DTypeName(dtype); }

std::ostream& operator<<(std::ostream& out, const Dim& dim) { return out << dim.ToString(); }

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << internal::FormatShape(shape);
}

std::ostream& operator<<(std::ostream& out, const TensorType& type) {
  return out << type.ToString();
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << tensor.ToString();
}

}  // namespace stillgraph
