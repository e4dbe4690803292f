// Device::Reference(): evaluates one primitive after another, each into a tensor of its own.
#include <algorithm>
#include <memory>
#include <vector>

#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/ir/evaluate.h"
#include "stillgraph/engine/runtime/backend/backend.h"
#include "stillgraph/engine/runtime/backend/weights.h"

namespace stillgraph {
namespace internal {
namespace {

class ReferenceInstance : public Instance {
 public:
  explicit ReferenceInstance(const Program& program) : program_(program) {}

  absl::StatusOr<Footprint> Bind(Bindings& bindings, TensorList) override {
    bindings_ = &bindings;
    return Footprint();
  }

  void Place(std::byte*) override {}

  absl::StatusOr<Fault> Run(TensorList inputs, TensorList outputs, Interruption& interruption,
                            WorkQueue*) override {
    std::vector<Tensor> values(program_.primitives.size());
    for (size_t i = 0; i < inputs.size(); ++i) values[program_.inputs[i]] = *inputs[i];
    std::vector<int> uses_left = UseCounts(program_);
    for (PrimitiveId id = 0; id < values.size(); ++id) {
      if (interruption.Poll()) return Fault();
      const Primitive& primitive = program_[id];
      std::vector<Tensor> operands;
      for (const PrimitiveId input : primitive.inputs) {
        operands.push_back(values[input]);
        if (--uses_left[input] == 0) values[input] = {};
      }
      const StepTimer timer(
          primitive.As<prim::Input>() || primitive.As<prim::Constant>() ? nullptr : log, id);
      if (primitive.As<prim::Check>()) {
        if (const auto element = FirstTrue(operands[0])) return Fault{id, *element};
      } else if (!primitive.As<prim::Input>()) {
        SG_ASSIGN_OR_RETURN(values[id], Evaluate(primitive, operands, *bindings_));
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      CopyElements(values[program_.outputs[i]], *outputs[i]);
    return Fault();
  }

  StepList steps() const override {
    std::vector<UnfusedStep> steps;
    steps.reserve(program_.size());
    for (const Primitive& primitive : program_.primitives) {
      const auto* map = primitive.As<prim::Map>();
      steps.push_back({map ? NameOf(map->fn) : primitive.name(), SizesOf(primitive), primitive.node,
                       BytesMovedBy(primitive)});
    }
    return steps;
  }

 private:
  Sizes SizesOf(const Primitive& value) const { return *Evaluate(value.type.shape, *bindings_); }

  int64_t BytesMovedBy(const Primitive& primitive) const {
    if (primitive.is_alias()) return 0;
    const int64_t written = primitive.is_effect() ? 0 : CountOf(SizesOf(primitive));
    int64_t bytes = written * ByteSize(primitive.type.dtype);
    for (const PrimitiveId id : primitive.inputs) {
      const Primitive& input = program_[id];
      int64_t read = CountOf(SizesOf(input));
      if (input.As<prim::View>())
        read = std::min(read, CountOf(SizesOf(program_[input.inputs[0]])));
      if (primitive.As<prim::Gather>()) read = std::min(read, written);
      bytes += read * ByteSize(input.type.dtype);
    }
    return bytes;
  }

  const Program& program_;
  const Bindings* bindings_ = nullptr;
};

class ReferenceModule : public Module {
 public:
  explicit ReferenceModule(Program program) : program_(std::move(program)) {}

  std::unique_ptr<Instance> NewInstance() const override {
    return std::make_unique<ReferenceInstance>(program_);
  }

 private:
  const Program program_;
};

class ReferenceBackend : public Backend {
 public:
  absl::StatusOr<std::unique_ptr<Module>> Compile(const Program& given, Weights& weights,
                                                  const Blame&) const override {
    Program program = given;
    for (Primitive& primitive : program.primitives) {
      SG_ASSIGN_OR_RETURN(primitive.known, weights.ForRuns(primitive.known));
    }
    return std::make_unique<ReferenceModule>(std::move(program));
  }

  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t bytes) const override {
    return internal::Allocate(bytes);
  }
};

}  // namespace
}  // namespace internal

Device Device::Reference() {
  return Device("reference", std::make_shared<internal::ReferenceBackend>());
}

}  // namespace stillgraph
