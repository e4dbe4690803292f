#include "stillgraph/engine/inspect/json.h"

namespace stillgraph::inspect {

Json TypeAsJson(const TensorType& type) {
  Json shape = Json::array();
  for (const Dim& dim : type.shape)
    shape.push_back(dim.size() ? Json(*dim.size()) : Json(dim.ToString()));
  return {{"dtype", DTypeName(type.dtype)}, {"shape", shape}};
}

void WriteJson(const Json& json, std::ostream& out) {
  out << json.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace stillgraph::inspect
