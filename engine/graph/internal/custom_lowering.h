// The inside of a CustomOp, and how each of its two kinds is lowered.
#pragma once

#include <exception>
#include <memory>
#include <string_view>

#include "stillgraph/engine/core/internal/accelerator.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/custom_op.h"
#include "stillgraph/engine/graph/internal/lowering.h"

namespace stillgraph::internal {

struct CustomOpData : CustomSignature {
  CustomOp::Definition definition;
  OpDef op;
};

// The op must be a custom one.
inline const CustomOp::Definition& DefinitionOf(const OpDef& op) {
  return static_cast<const CustomOpData*>(op.custom)->definition;
}

// One use of an op that has kernels.
struct UserKernel {
  const CustomOp::Definition& definition;
  CustomOp::Attributes attributes;
  std::shared_ptr<const void> keeps_definition_alive;
};

// Unimplemented if the op has none for that vendor's devices, or for kNone the host.
absl::StatusOr<const CustomOp::Kernel*> KernelFor(const CustomOp::Definition& definition,
                                                  Vendor vendor);

absl::StatusOr<Outputs> LowerBody(Lowering& op, CustomOp::Attributes attributes);
absl::StatusOr<Outputs> LowerKernel(Lowering& op, CustomOp::Attributes attributes);

// Calls a user's function, which the message calls `subject` if it throws. That is no fault
// of a request's, so the code is not InvalidArgument.
template <class Function>
auto Catching(std::string_view subject, const Function& function) -> decltype(function()) {
  try {
    return function();
  } catch (const std::exception& error) {
    return absl::UnknownError(absl::StrCat(subject, " threw ", Quoted(error.what())));
  } catch (...) {
    // A thread that is being cancelled unwinds with no exception object, and must go on.
    if (std::current_exception() == nullptr) throw;
    return absl::UnknownError(
        absl::StrCat(subject, " threw something that is not a std::exception"));
  }
}

}  // namespace stillgraph::internal
