// api.h's table of operators, as data.
#pragma once

#include <bitset>
#include <cstdint>

#include "stillgraph/engine/backends/ascend/api.h"
#include "stillgraph/engine/core/dtype.h"

namespace stillgraph::internal::ascend {

#define SG_ENUMERATE(name, ...) k##name,
enum class Op : uint8_t { SG_ACLNN_OPERATORS(SG_ENUMERATE) kCount };
enum class Form : uint8_t { SG_ACLNN_FORMS(SG_ENUMERATE) };
#undef SG_ENUMERATE

inline constexpr int kOpCount = static_cast<int>(Op::kCount);
using OpSet = std::bitset<kOpCount>;

struct Operator {
  bool Takes(DType dtype) const { return (dtypes >> static_cast<int>(dtype) & 1) != 0; }

  const char* name;  // Also that of its second phase.
  const char* first_phase;
  Form form;
  uint32_t dtypes;
};

const Operator& OperatorOf(Op op);

}  // namespace stillgraph::internal::ascend
