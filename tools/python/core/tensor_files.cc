// The readers and writers of tensor files.
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/tools/python/core/bindings.h"

namespace stillgraph::python {
namespace {

// A file's tensors may be read-only, or lie in a mapping, and NumPy's users expect neither.
absl::StatusOr<Tensor> Own(const absl::StatusOr<Tensor>& tensor) {
  return !tensor.ok() || tensor->is_writable() ? tensor : tensor->Copy();
}

// `source` is a path, or with `is_contents` the file itself.
nb::object ReadOne(const nb::bytes& source, bool is_contents) {
  return ResultOf(CheckWithoutGil(Stage::kTensorFile, [&, text = TextOf(source)] {
    return Own(is_contents ? ParseTensor(text) : LoadTensor(text));
  }));
}

nb::dict ReadMany(const nb::bytes& source, bool is_contents) {
  const NamedTensors tensors = CheckWithoutGil(Stage::kTensorFile, [&, text = TextOf(source)] {
    return is_contents ? ParseTensors(text) : LoadTensors(text);
  });
  nb::dict results;
  for (const auto& [name, tensor] : tensors)
    results[nb::cast(name)] = ResultOf(Check(Own(tensor), Stage::kTensorFile));
  return results;
}

}  // namespace

void BindTensorFiles(nb::module_& module) {
  module.def("read_tensor", ReadOne);
  module.def("read_tensors", ReadMany);
  module.def("save_tensor", [](nb::handle data, const nb::bytes& path) {
    const Tensor tensor = TensorOf(data);
    CheckWithoutGil(Stage::kTensorFile,
                    [&, file = TextOf(path)] { return SaveTensor(tensor, file); });
  });
  module.def("save_tensors", [](const std::vector<std::string>& names, const nb::tuple& data,
                                const nb::bytes& path) {
    NamedTensors tensors;
    for (const std::string& name : names) tensors.Add(name, TensorOf(data[tensors.size()]));
    CheckWithoutGil(Stage::kTensorFile,
                    [&, file = TextOf(path)] { return SaveTensors(tensors, file); });
  });
}

}  // namespace stillgraph::python
