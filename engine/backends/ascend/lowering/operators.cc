#include "stillgraph/engine/backends/ascend/lowering/operators.h"

namespace stillgraph::internal::ascend {
namespace {

using enum DType;

constexpr uint32_t SetOf(auto... dtypes) { return ((1U << static_cast<int>(dtypes)) | ...); }

// NOLINTBEGIN(readability-identifier-naming): the table's own letters.
constexpr uint32_t F = SetOf(kF16, kBF16, kF32), D = SetOf(kF64), B = SetOf(kBool);
constexpr uint32_t L = SetOf(kI64), W = L | SetOf(kI32), N = W | SetOf(kI8, kU8, kI16);
constexpr uint32_t U = SetOf(kU16, kU32, kU64);
// NOLINTEND(readability-identifier-naming)

#define SG_ROW(name, form, dtypes) \
  {"aclnn" #name, "aclnn" #name "GetWorkspaceSize", Form::k##form, dtypes},
constexpr Operator kOperators[] = {SG_ACLNN_OPERATORS(SG_ROW)};

}  // namespace

const Operator& OperatorOf(Op op) { return kOperators[static_cast<int>(op)]; }

}  // namespace stillgraph::internal::ascend
