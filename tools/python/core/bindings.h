// The parts of the module, and the conversions that they share.
#pragma once

#include <optional>
#include <vector>

#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"
#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/scalar.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/engine/graph/custom_op.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/tools/python/core/errors.h"

namespace stillgraph::python {

void BindBuilding(nb::module_& module);
void BindCustomOps(nb::module_& module);
void BindDim(nb::module_& module);
void BindDlpack(nb::module_& module);
void BindEager(nb::module_& module);
void BindGraph(nb::module_& module);
void BindRunning(nb::module_& module);
void BindTensor(nb::module_& module);
void BindTensorFiles(nb::module_& module);

// A view of an array's memory that does not keep it alive, or else what Python's conversion makes
// of the object. Numbers and lists take the dtype `wanted`, if there is one.
Tensor TensorOf(nb::handle object, std::optional<DType> wanted = std::nullopt);
// For a run to write to. It keeps the object alive.
Tensor OutputOf(nb::handle object);
// A NumPy array, or a stillgraph.Tensor for what NumPy cannot hold.
nb::object ResultOf(const Tensor& tensor);

inline std::string_view TextOf(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// For a bool, int or float. NumPy's scalars have a dtype, and so are tensors.
std::optional<Scalar> ScalarOf(nb::handle object);

// From an int, a symbol's name or a Dim; and to an int or a Dim.
Dim DimOf(nb::handle object);
nb::object SizeOf(const Dim& dim);
// A dtype's number and a tuple of sizes.
nb::tuple TypeTuple(const TensorType& type);

// `values` has one for each of the op's attributes, in order. None leaves one out.
std::vector<internal::Attr> AttrsOf(const internal::OpDef& op, const nb::tuple& values);

// The last handle may go on any thread, even after Python has ended.
std::shared_ptr<const void> Owner(nb::handle object);

struct Op {
  const internal::OpDef* def;
  std::optional<CustomOp> custom;  // It keeps `def` alive.
};
std::vector<CustomOp> CustomOpsOf(const std::vector<Op>& ops);

// A value of an Assembler. It is a class, so that among operands it differs from an int.
struct Id {
  internal::ValueId id;
};

}  // namespace stillgraph::python
