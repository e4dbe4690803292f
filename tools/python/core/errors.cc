#include "stillgraph/tools/python/core/errors.h"

#include "stillgraph/engine/core/device_failure.h"

namespace stillgraph::python {

void Raise(const absl::Status& status, Stage stage) {
  // A signal's handler has ended the run with an exception of its own.
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  constexpr const char* kStages[] = {"build", "device", "file", "run", "tensor file"};
  // As bytes, since a message may quote a path that is not UTF-8.
  const nb::bytes message(status.message().data(), status.message().size());
  const nb::object error = CallPython(
      "stillgraph._errors", "exception_for", absl::StatusCodeToString(status.code()).c_str(),
      message, kStages[static_cast<int>(DeviceFailureOf(status) ? Stage::kDevice : stage)]);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

}  // namespace stillgraph::python
