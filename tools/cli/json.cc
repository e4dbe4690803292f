#include "stillgraph/tools/cli/json.h"

#include <utility>

#include "stillgraph/engine/core/tensor_elements.h"
#include "stillgraph/engine/core/text.h"

namespace stillgraph::cli {
namespace {

template <class T>
void WriteValues(const Tensor& tensor, int axis, int64_t element, std::ostream& out) {
  if (axis == tensor.rank()) {
    const T value = internal::ElementAt<T>(tensor, element);
    const char* quote = std::isfinite(internal::Convert<double>(value)) ? "" : "\"";
    out << quote << internal::FormatElement(value) << quote;
    return;
  }
  out << '[';
  // An empty tensor is one empty list, however long its other axes are.
  const int64_t size = tensor.element_count() == 0 ? 0 : tensor.sizes()[axis];
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) out << ',';
    WriteValues<T>(tensor, axis + 1, element * size + i, out);
  }
  out << ']';
}

}  // namespace

Json TypeAsJson(const TensorType& type) {
  Json shape = Json::array();
  for (const Dim& dim : type.shape)
    shape.push_back(dim.size() ? Json(*dim.size()) : Json(dim.ToString()));
  return {{"dtype", DTypeName(type.dtype)}, {"shape", shape}};
}

void WriteJson(const Json& json, std::ostream& out) {
  out << json.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

void WriteJson(const NamedTensors& tensors, std::ostream& out) {
  out << '{';
  const char* separator = "";
  for (const auto& [name, tensor] : tensors) {
    const Json type = TypeAsJson(tensor.type());
    out << std::exchange(separator, ",") << Json(name) << R"(:{"dtype":)" << type["dtype"]
        << R"(,"shape":)" << type["shape"] << R"(,"values":)";
    internal::VisitDType(tensor.dtype(), [&]<class T>() { WriteValues<T>(tensor, 0, 0, out); });
    out << '}';
  }
  out << "}\n";
}

}  // namespace stillgraph::cli
