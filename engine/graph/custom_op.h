// An op of your own, made of the public ones. It is one node in a graph and in a file, with its own
// name in errors, and it is fused and run on every device as its parts are.
//
//   const CustomOp swish({
//       .name = "acme.Swish",
//       .inputs = {"x"},
//       .outputs = {"y"},
//       .attributes = {{"beta", 1.0}},
//       .body = [](const CustomOp::Call& call) -> CustomOp::Result {
//         const Value x = call.inputs[0];
//         return std::vector{x * Sigmoid(x * std::get<double>(call.attributes.at("beta")))};
//       }});
//   Value y = swish({x}, {{"beta", 1.702}})[0];
//
// To open a file that uses it, hand it to LoadGraph.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

namespace internal {
struct CustomOpData;
struct OpDef;
}  // namespace internal

// It never changes: copies are cheap, and a graph keeps the ops that it uses alive.
class CustomOp {
 public:
  using Attribute = std::variant<bool, int64_t, double, std::vector<int64_t>>;
  using Attributes = std::map<std::string, Attribute>;

  struct Call {
    // For constants: Placeholder, Fetch and Build are errors, and names stay within the call. Eval
    // takes only what is made of constants. The builder ends with the call; its values may be
    // kept, but no other builder takes them.
    Builder& builder;
    std::vector<Value> inputs;
    // Every one that the definition lists, each with the type of its default.
    Attributes attributes;
  };

  // A Value for each output, or the rule that the inputs break.
  using Result = absl::StatusOr<std::vector<Value>>;

  struct Definition {
    // It has a dot in it, as no standard op ever will.
    std::string name;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    Attributes attributes;  // With their defaults.
    // Called whenever a node is added, loaded or specialised, maybe on several threads at once.
    // The same call must always give the same ops.
    std::function<Result(const Call&)> body;
  };

  // A faulty definition is reported where the op is used.
  explicit CustomOp(Definition definition);

  // Adds a node, and returns a Value for each output.
  std::vector<Value> operator()(const Operands& inputs, const Attributes& attributes = {}) const;

  // For the loader; not part of the stable interface.
  const internal::OpDef& op_def() const;

  // Declared so that a move copies, and never leaves an empty CustomOp behind.
  CustomOp(const CustomOp&) = default;
  CustomOp& operator=(const CustomOp&) = default;

 private:
  std::shared_ptr<const internal::CustomOpData> data_;
};

}  // namespace stillgraph
