// Tensors and NumPy's arrays. NumPy's C API takes a tenth of the time of its portable protocols.
#include <cfloat>
#include <cmath>

#include "stillgraph/tools/python/core/bindings.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include "numpy/arrayobject.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/interop/bools.h"

namespace stillgraph::python {
namespace {

using internal::TensorAccess;

// By DType. NumPy has no bf16, so its bits stand in.
constexpr int kNumpyTypes[] = {NPY_BOOL,   NPY_INT8,    NPY_INT16,  NPY_INT32,  NPY_INT64,
                               NPY_UINT8,  NPY_UINT16,  NPY_UINT32, NPY_UINT64, NPY_HALF,
                               NPY_UINT16, NPY_FLOAT32, NPY_FLOAT64};

std::optional<DType> DTypeOf(PyArrayObject* array) {
  int type = PyArray_TYPE(array);
  if (type == NPY_LONGLONG) type = NPY_INT64;
  if (type == NPY_ULONGLONG) type = NPY_UINT64;
  const int* found = std::ranges::find(kNumpyTypes, type);
  if (found == std::end(kNumpyTypes) || !PyArray_ISNOTSWAPPED(array)) return std::nullopt;
  return static_cast<DType>(found - kNumpyTypes);
}

// Null if it is not a plain array whose memory the engine can read as it is.
Tensor View(nb::handle object, bool keep_alive) {
  if (!PyArray_CheckExact(object.ptr())) return {};
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const std::optional<DType> dtype = DTypeOf(array);
  if (!dtype || !PyArray_ISALIGNED(array)) return {};
  const Sizes sizes(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
  Sizes strides;
  if (!PyArray_IS_C_CONTIGUOUS(array)) {
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      strides.push_back(PyArray_STRIDE(array, axis) / ByteSize(*dtype));
    }
  }
  // NumPy calls an empty array aligned, wherever it is.
  void* data = std::ranges::count(sizes, 0) > 0 ? nullptr : PyArray_DATA(array);
  auto owner = keep_alive ? Owner(object) : nullptr;
  return Check(
      PyArray_ISWRITEABLE(array)
          ? Tensor::Wrap(*dtype, data, sizes, strides, std::move(owner))
          : Tensor::Wrap(*dtype, static_cast<const void*>(data), sizes, strides, std::move(owner)),
      Stage::kRun);
}

nb::object ArrayOf(const Tensor& tensor) {
  using Memory = std::shared_ptr<const void>;
  const nb::capsule base(new Memory(TensorAccess::Owner(tensor)),
                         [](void* memory) noexcept { delete static_cast<Memory*>(memory); });
  Sizes strides = tensor.strides();
  for (int64_t& stride : strides) stride *= ByteSize(tensor.dtype());
  nb::object array = nb::steal(
      PyArray_New(&PyArray_Type, tensor.rank(), tensor.sizes().data(),
                  kNumpyTypes[static_cast<int>(tensor.dtype())],
                  tensor.is_dense() ? nullptr : strides.data(), const_cast<void*>(tensor.data()), 0,
                  tensor.is_writable() ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (!array.is_valid() || PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()),
                                                 base.inc_ref().ptr()) != 0) {
    throw nb::python_error();
  }
  return array;
}

Tensor AsBf16(const Tensor& bits) {
  const auto wrap = [&](auto* data) {
    return Tensor::Wrap(DType::kBF16, data, bits.sizes(), bits.strides(),
                        TensorAccess::Owner(bits));
  };
  return Check(bits.is_writable() ? wrap(bits.mutable_data()) : wrap(bits.data()), Stage::kRun);
}

// The commonest cases of a number for a placeholder, such as a threshold. Null for the others.
Tensor FromNumber(nb::handle number, DType wanted) {
  if (PyFloat_CheckExact(number.ptr())) {
    const double value = PyFloat_AsDouble(number.ptr());
    if (wanted == DType::kF32 && std::abs(value) <= FLT_MAX) {
      return Tensor::OfScalar(static_cast<float>(value));
    }
    if (wanted == DType::kF64) return Tensor::OfScalar(value);
  } else if (int32_t value; PyLong_CheckExact(number.ptr()) && nb::try_cast(number, value)) {
    if (wanted == DType::kF32) return Tensor::OfScalar(static_cast<float>(value));
    if (wanted == DType::kI32) return Tensor::OfScalar(value);
    if (wanted == DType::kI64) return Tensor::OfScalar(int64_t{value});
  }
  return {};
}

Tensor Converted(nb::handle object, std::optional<DType> wanted) {
  if (Tensor only = wanted ? FromNumber(object, *wanted) : Tensor(); !only.is_null()) return only;
  const auto number = wanted ? std::optional(static_cast<int>(*wanted)) : std::nullopt;
  return nb::cast<Tensor>(CallPython("stillgraph._tensor", "input_of", object, number));
}

Tensor Readable(const Tensor& tensor) {
  return Check(internal::WithPlainBools(tensor), Stage::kRun);
}

}  // namespace

std::shared_ptr<const void> Owner(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            Py_DECREF(held);
          }};
}

// These two return one variable, since moving Tensors was a quarter of a small call's time.
Tensor TensorOf(nb::handle object, std::optional<DType> wanted) {
  Tensor tensor = View(object, /*keep_alive=*/false);
  if (tensor.is_null()) tensor = Converted(object, wanted);
  if (tensor.dtype() == DType::kBool) tensor = Readable(tensor);
  return tensor;
}

Tensor OutputOf(nb::handle object) {
  Tensor tensor = View(object, /*keep_alive=*/true);
  if (tensor.is_null())
    tensor = nb::cast<Tensor>(CallPython("stillgraph._tensor", "output_of", object));
  internal::TensorAccess::SetRule(tensor, internal::OutputRule::kKeep);
  return tensor;
}

nb::object ResultOf(const Tensor& tensor) {
  if (tensor.on_host() && tensor.dtype() != DType::kBF16) return ArrayOf(tensor);
  return CallPython("stillgraph._tensor", "wrap", nb::cast(tensor, nb::rv_policy::copy));
}

void BindTensor(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  nb::class_<Tensor>(module, "Tensor")
      .def("type", [](const Tensor& tensor) { return TypeTuple(tensor.type()); })
      .def("place", &Tensor::place)
      .def("text", &Tensor::ToString)
      .def("as_bf16", AsBf16)
      .def("to_numpy",
           [](const Tensor& tensor) {
             return ArrayOf(CheckWithoutGil(Stage::kRun, [&] { return tensor.ToHost(); }));
           })
      .def("to_device",
           [](const Tensor& tensor, const Device& device) {
             const Tensor source = device.accelerator() ? Readable(tensor) : tensor;
             return CheckWithoutGil(Stage::kRun, [&] { return source.ToDevice(device); });
           })
      .def("copy", [](const Tensor& tensor) {
        return CheckWithoutGil(Stage::kRun, [&] { return tensor.Copy(); });
      });
  module.def("view", [](nb::handle array) {
    const Tensor view = View(array, /*keep_alive=*/true);
    return view.is_null() ? std::nullopt : std::optional(view);
  });
  module.def("result_of", ResultOf);
}

}  // namespace stillgraph::python
