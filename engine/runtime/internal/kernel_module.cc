#include "stillgraph/engine/runtime/internal/kernel_module.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/graph/internal/custom_lowering.h"
#include "stillgraph/engine/runtime/internal/transfers.h"

namespace stillgraph::internal {
namespace {

struct KernelModule : Module {
  KernelModule(const Compilation& compilation, const Phase& phase, const CustomOp::Kernel& function)
      : compilation(compilation),
        program(phase.program),
        call(program[phase.kernel]),
        kernel(*call.As<prim::Kernel>()),
        function(function),
        constants(program.size()) {}

  std::unique_ptr<Instance> NewInstance() const override;

  const Compilation& compilation;
  const Program& program;
  const Primitive& call;
  const prim::Kernel& kernel;
  const CustomOp::Kernel& function;
  std::vector<Tensor> constants;  // By primitive: dense, and on the device.
};

class KernelInstance : public Instance {
 public:
  explicit KernelInstance(const KernelModule& module)
      : module_(module),
        values_(module.program.size()),
        offsets_(module.program.inputs.size()),
        operands_(module.call.inputs.size()),
        outputs_(module.kernel.results.size() - module.kernel.rooms.size()),
        rooms_(module.kernel.rooms.size()),
        sizes_(rooms_.size()) {}

  absl::StatusOr<Footprint> Bind(Bindings& bindings, TensorList inputs) override {
    bindings_ = &bindings;
    for (size_t i = 0; i < rooms_.size(); ++i)
      rooms_[i] = *Evaluate(module_.kernel.rooms[i], bindings);
    Offsets arena = module_.compilation.device.backend().NewLayout();
    for (size_t i = 0; i < inputs.size(); ++i)
      offsets_[i] = inputs[i]->is_dense() ? kNotPacked : arena.Take(BytesIn(*inputs[i]));
    return Footprint{arena.bytes(), arena.bytes(), module_.call.node};
  }

  void Place(std::byte* arena) override { arena_ = arena; }

  absl::StatusOr<Fault> Run(TensorList inputs, TensorList outputs, Interruption& interruption,
                            WorkQueue* work) override {
    if (interruption.Poll()) return Fault();
    const StepTimer timer(log, 0);
    absl::Status status = Gather(inputs, outputs, work);
    if (status.ok()) status = Call(work);
    if (status.ok()) status = HandOverSizes(outputs.subspan(outputs_.size()), work);
    if (status.ok() && log != nullptr) status = Drain(work);
    if (!status.ok())
      return module_.compilation.graph->Blame(module_.call.node, status, *bindings_);
    interruption.Poll();
    return Fault();
  }

  StepList steps() const override {
    int64_t bytes = 0;
    for (const Tensor& operand : operands_) bytes += BytesIn(operand);
    for (const Tensor& output : outputs_) bytes += BytesIn(output);
    return std::vector<UnfusedStep>{
        {module_.kernel.kernel->definition.name, outputs_[0].sizes(), module_.call.node, bytes}};
  }

 private:
  static constexpr int64_t kNotPacked = -1;

  static int64_t BytesIn(const Tensor& tensor) {
    return tensor.element_count() * ByteSize(tensor.dtype());
  }

  // A view that keeps nothing alive. It is read-only if `address` points to const.
  absl::StatusOr<Tensor> ViewAt(auto* address, const Tensor& like,
                                const Sizes& strides = {}) const {
    absl::StatusOr<Tensor> view = Tensor::Wrap(like.dtype(), address, like.sizes(), strides);
    if (view.ok()) TensorAccess::SetWhere(*view, module_.compilation.device.accelerator());
    return view;
  }

  absl::Status Gather(TensorList inputs, TensorList outputs, WorkQueue* work) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor& input = *inputs[i];
      const void* address = TensorAccess::Address(input);
      if (offsets_[i] != kNotPacked) {
        void* const packed = arena_ + offsets_[i];
        SG_ASSIGN_OR_RETURN(const Tensor from, ViewAt(address, input, input.strides()));
        SG_ASSIGN_OR_RETURN(const Tensor to, ViewAt(packed, input));
        // The copy does not go through this queue.
        SG_RETURN_IF_ERROR(Drain(work));
        SG_RETURN_IF_ERROR(from.CopyTo(to));
        address = packed;
      }
      SG_ASSIGN_OR_RETURN(values_[module_.program.inputs[i]], ViewAt(address, input));
    }
    for (size_t i = 0; const PrimitiveId id : module_.call.inputs)
      operands_[i++] = module_.constants[id].is_null() ? values_[id] : module_.constants[id];
    for (size_t i = 0; i < outputs_.size(); ++i) {
      void* const address = TensorAccess::Address(*outputs[i]);
      SG_ASSIGN_OR_RETURN(outputs_[i], ViewAt(address, *outputs[i]));
    }
    return absl::OkStatus();
  }

  absl::Status Call(WorkQueue* work) {
    std::ranges::copy(rooms_, sizes_.begin());
    const CustomOp::Run run{operands_, outputs_, module_.kernel.kernel->attributes,
                            absl::MakeSpan(sizes_), work ? work->queue().handle() : nullptr};
    const auto call = [&] { return Catching("the kernel", [&] { return module_.function(run); }); };
    if (work != nullptr) return work->queue().InContext(call);
    SG_RETURN_IF_ERROR(call());
    // Our own kernels count on a bool's being 0 or 1.
    for (const Tensor& output : outputs_) {
      if (output.dtype() != DType::kBool) continue;
      for (uint8_t& byte :
           absl::MakeSpan(static_cast<uint8_t*>(output.mutable_data()), output.element_count()))
        byte = byte != 0;
    }
    return absl::OkStatus();
  }

  absl::Status HandOverSizes(TensorList targets, WorkQueue* work) const {
    for (size_t i = 0; i < sizes_.size(); ++i) {
      if (sizes_[i] < 0 || (sizes_[i] > rooms_[i] && !module_.kernel.only_asks)) {
        return Invalid("the kernel set new size ", i, " to ", sizes_[i],
                       ", where there is room for 0 to ", rooms_[i]);
      }
      std::byte* const target = TensorAccess::Address(*targets[i]);
      SG_RETURN_IF_ERROR(WriteElement(target, sizes_[i], work));
    }
    return absl::OkStatus();
  }

  const KernelModule& module_;
  const Bindings* bindings_ = nullptr;
  std::byte* arena_ = nullptr;
  std::vector<Tensor> values_;    // By primitive, for the program's inputs.
  std::vector<int64_t> offsets_;  // Where in the arena each input is made dense.
  std::vector<Tensor> operands_, outputs_;
  std::vector<int64_t> rooms_, sizes_;
};

std::unique_ptr<Instance> KernelModule::NewInstance() const {
  return std::make_unique<KernelInstance>(*this);
}

absl::StatusOr<Tensor> Placed(const Tensor& constant, Compilation& compilation) {
  const auto copy = [&]() -> absl::StatusOr<Tensor> {
    SG_ASSIGN_OR_RETURN(const Tensor elements, InMemory(constant));
    return compilation.device.accelerator() ? elements.ToDevice(compilation.device)
                                            : elements.Copy();
  };
  const bool serves = constant.is_dense() && compilation.device.accelerator() == nullptr;
  SG_ASSIGN_OR_RETURN(const Tensor placed,
                      serves ? compilation.weights.ForRuns(constant)
                             : compilation.weights.Share({"for a kernel", constant}, copy));
  const void* const address = TensorAccess::Address(placed);
  SG_ASSIGN_OR_RETURN(Tensor read_only, Tensor::Wrap(placed.dtype(), address, placed.sizes()));
  TensorAccess::SetWhere(read_only, compilation.device.accelerator());
  return read_only;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Module>> CompileKernel(Compilation& compilation,
                                                      const Phase& phase) {
  const Primitive& call = phase.program[phase.kernel];
  const Accelerator* const accelerator = compilation.device.accelerator().get();
  const auto function = KernelFor(call.As<prim::Kernel>()->kernel->definition,
                                  accelerator ? accelerator->vendor() : Vendor::kNone);
  if (!function.ok()) return compilation.graph->Blame(call.node, function.status(), {});
  auto module = std::make_unique<KernelModule>(compilation, phase, **function);
  for (const PrimitiveId id : call.inputs) {
    if (!phase.program[id].As<prim::Constant>()) continue;
    SG_ASSIGN_OR_RETURN(module->constants[id], Placed(phase.program[id].known, compilation));
  }
  return module;
}

}  // namespace stillgraph::internal
