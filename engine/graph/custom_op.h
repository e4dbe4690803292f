// An op of your own. It is one node in a graph and in a file, with its own name in errors.
//
// One with a body is made of the public ops, and is fused and run on every device as they are:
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
// One with kernels runs your own code. docs/custom-ops.md has both kinds.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

namespace internal {
struct CustomOpData;
struct OpDef;
}  // namespace internal

// It never changes: copies are cheap, and a graph keeps the ops that it uses alive. Its functions
// may be called on several threads at once. An exception that one throws becomes an error.
class CustomOp {
 public:
  using Attribute =
      std::variant<bool, int64_t, double, std::vector<int64_t>, std::vector<double>, std::string>;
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

  // What a kernel's rule sees.
  struct Signature {
    // A size that the kernel finds from the values, for whole axes of the outputs. If one has no
    // `most`, each run calls the kernel twice, and the first time every such size has no room.
    Dim NewSize(std::optional<Dim> most = std::nullopt);

    std::vector<TensorType> inputs;
    Attributes attributes;
    std::vector<std::optional<Dim>> new_sizes;  // The bounds that NewSize was given, in order.
  };

  // A type for each output, or the rule that the inputs break.
  using Types = absl::StatusOr<std::vector<TensorType>>;

  // What a kernel sees, and only until it returns.
  struct Run {
    // Both are dense, and on the device. The kernel must write all of each output.
    absl::Span<const Tensor> inputs;
    absl::Span<const Tensor> outputs;
    const Attributes& attributes;
    // One for each NewSize. It begins as the room that the outputs have on those axes, and the
    // kernel sets it to how much of that it has filled, from position 0, or would need.
    absl::Span<int64_t> sizes;
    // On a device, the cudaStream_t or aclrtStream on which to queue the work. The device's context
    // is current.
    void* stream;
  };
  using Kernel = std::function<absl::Status(const Run&)>;

  struct Definition {
    // It has a dot in it, as no standard op ever will.
    std::string name{};
    std::vector<std::string> inputs{};
    std::vector<std::string> outputs{};
    Attributes attributes{};  // With their defaults.
    // Called whenever a node is added, loaded or specialised. The same call must always give the
    // same ops.
    std::function<Result(const Call&)> body{};

    // In place of a body: a rule, which is called as a body is, and kernels. Without a rule, each
    // output has the first input's type.
    std::function<Types(Signature&)> types{};
    // The CPU and the reference take `host`. A device that has none refuses the op when it
    // compiles.
    Kernel host{}, cuda{}, ascend{};
  };

  // A faulty definition is reported where the op is used.
  explicit CustomOp(Definition definition);

  // Adds a node, and returns a Value for each output.
  std::vector<Value> operator()(const Operands& inputs, const Attributes& attributes = {}) const;

  // For the loaders; not part of the stable interface.
  const internal::OpDef& op_def() const;

  // Declared so that a move copies, and never leaves an empty CustomOp behind.
  CustomOp(const CustomOp&) = default;
  CustomOp& operator=(const CustomOp&) = default;

 private:
  std::shared_ptr<const internal::CustomOpData> data_;
};

}  // namespace stillgraph
