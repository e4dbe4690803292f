// What the handles of libnnopbase name.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "stillgraph/tests/fakes/ascend/kernels/loops.h"
#include "stillgraph/tests/fakes/ascend/state/state.h"

namespace stillgraph::test::ascend {

struct Tensor : Object {
  static constexpr Kind kKind = Kind::kTensor;

  int rank() const { return dims.size(); }

  aclDataType dtype;
  aclFormat format;
  Shape dims, strides, storage_dims;
  int64_t offset;
  uintptr_t data;
};

struct Scalar : Object {
  static constexpr Kind kKind = Kind::kScalar;

  aclDataType dtype;
  double real = 0;
  int64_t integer = 0;  // Unless it is a float.
};

struct IntArray : Object {
  static constexpr Kind kKind = Kind::kIntArray;

  std::vector<int64_t> values;
};

struct TensorList : Object {
  static constexpr Kind kKind = Kind::kTensorList;

  std::vector<const aclTensor*> members;
};

struct Operand {
  std::shared_ptr<const Tensor> tensor;
  const char* name;
  bool written;
};

struct Executor : Object {
  static constexpr Kind kKind = Kind::kExecutor;

  const char* launcher;  // The symbol of its second phase.
  int device;
  std::vector<Operand> operands;
  std::vector<std::shared_ptr<const Object>> attributes;
  Kernel kernel;
  uint64_t workspace_size = 0;
  bool can_repeat = true;
  bool repeatable = false;
};

}  // namespace stillgraph::test::ascend
