// Ops whose body, rule or kernel is a Python function. _custom_op.py has the other half.
#include "nanobind/stl/map.h"
#include "nanobind/stl/shared_ptr.h"
#include "nanobind/stl/variant.h"
#include "stillgraph/engine/graph/internal/custom_lowering.h"
#include "stillgraph/engine/graph/internal/value_access.h"
#include "stillgraph/ops/op_library.h"
#include "stillgraph/tools/python/core/bindings.h"

namespace stillgraph::python {
namespace {

using internal::Invalid;
using internal::ValueAccess;

constexpr char kModule[] = "stillgraph._custom_op";

// A _Definition of Python's, which any thread may copy or let go.
class Callback {
 public:
  explicit Callback(nb::handle definition) : owner_(Owner(definition)) {}

  nb::handle definition() const { return static_cast<PyObject*>(const_cast<void*>(owner_.get())); }

  CustomOp::Result operator()(const CustomOp::Call& call) const {
    return WhileBuilding([&] {
      const std::shared_ptr<internal::Assembler>& body = ValueAccess::AssemblerOf(call.builder);
      std::vector<Id> inputs;
      inputs.reserve(call.inputs.size());
      for (const Value& input : call.inputs) inputs.push_back({ValueAccess::IdOf(input)});
      std::vector<Value> results;
      for (const nb::handle id :
           CallPython(kModule, "call_body", definition(), body, inputs, call.attributes))
        results.push_back(ValueAccess::Make(body, nb::cast<Id>(id).id));
      return results;
    });
  }

  CustomOp::Types operator()(CustomOp::Signature& signature) const {
    return WhileBuilding([&] {
      nb::list inputs;
      for (const TensorType& type : signature.inputs) inputs.append(TypeTuple(type));
      const nb::object answer =
          CallPython(kModule, "call_types", definition(), inputs, signature.attributes);
      std::vector<Dim> new_sizes;
      for (const nb::handle most : answer[1])
        new_sizes.push_back(
            signature.NewSize(most.is_none() ? std::nullopt : std::optional(DimOf(most))));
      std::vector<TensorType> types;
      for (const nb::handle parts : answer[0]) {
        types.push_back({static_cast<DType>(nb::cast<int>(parts[0]))});
        // A new size comes as a tuple of its position.
        for (const nb::handle size : parts[1])
          types.back().shape.push_back(nb::isinstance<nb::tuple>(size)
                                           ? new_sizes.at(nb::cast<size_t>(size[0]))
                                           : DimOf(size));
      }
      return types;
    });
  }

  // The kernel runs on the thread that called the run, so its own exception can wait there.
  absl::Status operator()(const CustomOp::Run& run) const {
    const nb::gil_scoped_acquire gil;
    try {
      return RunKernel(run);
    } catch (nb::python_error& error) {
      error.restore();
      return absl::AbortedError("the kernel raised an exception");
    }
  }

 private:
  // The engine may try an op and go on after it has failed, so an exception becomes its error.
  template <class Work>
  static auto WhileBuilding(const Work& work) -> absl::StatusOr<decltype(work())> {
    const nb::gil_scoped_acquire gil;
    try {
      return work();
    } catch (const nb::python_error& error) {
      return Invalid(nb::cast<std::string>(CallPython(kModule, "describe", error.value())));
    }
  }

  // The function gets copies, since it may keep them.
  absl::Status RunKernel(const CustomOp::Run& run) const {
    nb::list inputs;
    for (const Tensor& input : run.inputs) {
      SG_ASSIGN_OR_RETURN(const Tensor copy, input.Copy());
      inputs.append(ResultOf(copy));
    }
    const nb::object answer =
        CallPython(kModule, "call_kernel", definition(), inputs, run.attributes);
    bool has_room = true;
    for (size_t i = 0; i < run.sizes.size(); ++i) {
      const auto size = nb::cast<int64_t>(answer[1][i]);
      has_room &= size <= std::exchange(run.sizes[i], size);
    }
    for (size_t i = 0; has_room && i < run.outputs.size(); ++i) {
      const Tensor result = nb::cast<Tensor>(answer[0][i]);
      Tensor part = run.outputs[i];
      for (int axis = 0; axis < std::min(part.rank(), result.rank()); ++axis) {
        SG_ASSIGN_OR_RETURN(part, part.Slice(axis, 0, result.sizes()[axis]));
      }
      SG_RETURN_IF_ERROR(result.CopyTo(part));
    }
    return absl::OkStatus();
  }

  std::shared_ptr<const void> owner_;
};

Op AsOp(const CustomOp& op) { return {&op.op_def(), op}; }

Op NewOp(nb::handle object, const std::string& name, const std::vector<std::string>& inputs,
         const std::vector<std::string>& outputs, const CustomOp::Attributes& attributes,
         bool is_body) {
  CustomOp::Definition definition{name, inputs, outputs, attributes};
  const Callback callback(object);
  if (is_body) {
    definition.body = callback;
  } else {
    definition.types = callback;
    definition.host = callback;
  }
  return AsOp(CustomOp(std::move(definition)));
}

// By name: the _Definition of each op with a kernel, or None if that is not Python's.
void AddKernels(absl::Span<const internal::Node> nodes, nb::dict& kernels) {
  for (const internal::Node& node : nodes) {
    if (node.body != nullptr) AddKernels(node.body->graph.nodes, kernels);
    if (node.body != nullptr || node.op->custom == nullptr) continue;
    const auto* const callback = DefinitionOf(*node.op).host.target<Callback>();
    const nb::handle definition = callback != nullptr ? callback->definition() : nb::none();
    if (!kernels.attr("setdefault")(node.op->name, definition).equal(definition)) {
      throw nb::type_error(
          absl::StrCat("cannot pickle a graph with two ops named ", node.op->name).c_str());
    }
  }
}

}  // namespace

std::vector<CustomOp> CustomOpsOf(const std::vector<Op>& ops) {
  std::vector<CustomOp> custom;
  for (const Op& op : ops) {
    if (op.custom) custom.push_back(*op.custom);
  }
  return custom;
}

void BindCustomOps(nb::module_& module) {
  module.def("custom_op", NewOp);
  module.def("load_op_library", [](const nb::bytes& path) {
    nb::list ops;
    for (const CustomOp& op : Check(LoadOpLibrary({path.c_str(), path.size()}), Stage::kFile)) {
      const CustomOp::Definition& definition = DefinitionOf(op.op_def());
      ops.append(nb::make_tuple(AsOp(op), definition.name, definition.inputs, definition.outputs,
                                definition.attributes));
    }
    return ops;
  });
  module.def("kernels_in", [](const Graph& graph) {
    nb::dict kernels;
    AddKernels(internal::GraphAccess::Data(graph)->nodes, kernels);
    return kernels;
  });
}

}  // namespace stillgraph::python
