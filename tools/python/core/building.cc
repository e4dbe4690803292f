// The Assembler, one step at a time. A step that fails raises, and leaves the graph as it was.
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/assembler.h"
#include "stillgraph/engine/graph/internal/loop_ops.h"
#include "stillgraph/engine/graph/internal/op_suggestion.h"
#include "stillgraph/ops/internal/call_graph.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/tools/python/core/bindings.h"

namespace stillgraph::python {
namespace {

using internal::Assembler;
using internal::ValueId;

using Constant = std::variant<Scalar, Tensor>;

// A copy, since Python's arrays may change. So no graph ever needs the GIL to let go of one.
Tensor OwnCopy(const Tensor& tensor) {
  return Check(tensor.on_host() ? tensor.Copy() : tensor.ToHost(), Stage::kBuild);
}

Constant ConstantOf(nb::handle object) {
  if (const std::optional<Scalar> scalar = ScalarOf(object)) return *scalar;
  return OwnCopy(TensorOf(object));
}

ValueId Add(Assembler& assembler, const Constant& constant, std::string_view place) {
  const auto* scalar = std::get_if<Scalar>(&constant);
  return scalar ? assembler.AddScalar(*scalar)
                : assembler.AddConstant(std::get<Tensor>(constant), place);
}

// Python code runs within a step only for a custom op. Neither that nor another thread may then
// begin a step of its own.
void CheckIdle(const Assembler& assembler) {
  if (!assembler.is_lowering()) return;
  Raise(internal::Invalid("the Builder is busy adding a custom op, whose body cannot use a Value "
                          "of the graph around it; pass that as an input"),
        Stage::kBuild);
}

template <class Step>
auto Attempt(Assembler& assembler, const Step& step) {
  CheckIdle(assembler);
  decltype(step()) result{};
  Check(internal::JoinErrors(assembler.Attempt([&] { result = step(); })), Stage::kBuild);
  return result;
}

Id AddPlaceholder(Assembler& assembler, const std::string& name, int dtype, const nb::tuple& sizes,
                  const std::optional<nb::object>& default_value, std::string_view place) {
  PlaceholderInfo info{name, {static_cast<DType>(dtype)}};
  for (const nb::handle size : sizes) info.type.shape.push_back(DimOf(size));
  if (default_value) info.default_value = OwnCopy(TensorOf(*default_value));
  return {Attempt(assembler, [&] { return assembler.AddPlaceholder(info, place); })};
}

Id AddConstant(Assembler& assembler, nb::handle value, std::string_view place) {
  const Constant constant = ConstantOf(value);
  return {Attempt(assembler, [&] { return Add(assembler, constant, place); })};
}

std::vector<Id> AddNode(Assembler& assembler, const Op& op, const nb::tuple& inputs,
                        const nb::tuple& attrs, const std::string& place) {
  internal::Node node{.op = op.def, .attrs = AttrsOf(*op.def, attrs), .place = place};
  std::vector<std::pair<size_t, Constant>> constants;
  for (const nb::handle input : inputs) {
    const bool is_value = nb::isinstance<Id>(input);
    if (!is_value && !input.is_none())
      constants.emplace_back(node.inputs.size(), ConstantOf(input));
    node.inputs.push_back(is_value ? nb::cast<Id>(input).id : internal::kOmitted);
  }
  return Attempt(assembler, [&] {
    for (const auto& [index, constant] : constants) {
      node.inputs[index] = Add(assembler, constant, place);
    }
    std::vector<Id> outputs;
    for (const ValueId id : assembler.AddNode(std::move(node))) outputs.push_back({id});
    return outputs;
  });
}

void AddName(Assembler& assembler, std::string_view name, Id value, bool fetch,
             std::string_view place) {
  // Only the last step of an attempt may add a name, so a fetch that must fail is tried first.
  if (fetch && assembler.data().LoopOf(value.id) != internal::kOmitted) {
    Raise(internal::AtPlace(place, internal::Invalid("cannot fetch a value of a loop's body; have "
                                                     "the loop stack it")),
          Stage::kBuild);
  }
  Attempt(assembler, [&] { return assembler.AddName(name, value.id, place); });
  if (fetch) assembler.AddFetch(name);
}

void AddLabels(Assembler& assembler, Id value, const std::vector<std::string>& columns,
               const std::vector<std::vector<std::string>>& categories, bool closed,
               std::string_view place) {
  Attempt(assembler, [&] {
    assembler.AddLabels({value.id}, {columns, {categories.begin(), categories.end()}, closed},
                        place);
    return true;
  });
}

std::vector<Id> AddCall(Assembler& assembler, const Graph& graph,
                        const std::vector<std::pair<std::string, Id>>& feeds,
                        const std::vector<std::string>& fetches, const std::string& place) {
  std::vector<std::pair<std::string, ValueId>> ids;
  ids.reserve(feeds.size());
  for (const auto& [name, value] : feeds) ids.emplace_back(name, value.id);
  return Attempt(assembler, [&] {
    std::vector<Id> results;
    for (const ValueId id : internal::AddCall(assembler, graph, ids, fetches, place))
      results.push_back({id});
    return results;
  });
}

Graph Snapshot(const Assembler& assembler) {
  CheckIdle(assembler);
  if (assembler.is_body())
    Raise(internal::Invalid("the body of a custom op is not a graph to build"), Stage::kBuild);
  return assembler.Snapshot();
}

Op FindOp(std::string_view name) {
  const internal::OpRegistry ops = internal::StandardOps();
  const auto found = std::ranges::find(ops, name, &internal::OpDef::name);
  if (found != ops.end()) return {*found};
  Raise(internal::Invalid("unknown op ", internal::Quoted(name)), Stage::kBuild);
}

}  // namespace

void BindBuilding(nb::module_& module) {
  const nb::class_<Id> id(module, "Id");
  nb::class_<Op>(module, "Op")
      .def("__init__", [](Op* self, std::string_view name) { new (self) Op(FindOp(name)); })
      .def_static("loop_begin", [] { return Op{&internal::LoopBeginOp()}; })
      .def_static("loop_end", [] { return Op{&internal::LoopEndOp()}; })
      .def("input_name", [](const Op& op, size_t index) { return op.def->InputName(index); });
  nb::class_<Assembler>(module, "Assembler")
      .def(nb::init<>())
      .def("placeholder", AddPlaceholder)
      .def("constant", AddConstant)
      .def("node", AddNode)
      .def("call", AddCall)
      .def("name", AddName)
      .def("label", AddLabels)
      .def(
          "enter_loop",
          [](Assembler& self, std::optional<Id> iteration) {
            const ValueId outer = self.EnterLoop(iteration ? iteration->id : internal::kOmitted);
            return outer != internal::kOmitted ? std::optional(Id{outer}) : std::nullopt;
          },
          nb::arg().none())
      .def("type_of",
           [](const Assembler& self, Id value) { return TypeTuple(self.data().TypeOf(value.id)); })
      .def("is_untyped", [](const Assembler& self,
                            Id value) { return self.data().values[value.id].scalar.has_value(); })
      .def("snapshot", Snapshot);
  module.def("op_suggestion", [](std::string_view name) {
    return internal::OpSuggestion(name, internal::StandardOps());
  });
}

}  // namespace stillgraph::python
