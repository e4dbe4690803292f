// A program as a flat list of passes over memory. Sizes, offsets and strides are still symbolic,
// so one plan serves every run.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "stillgraph/engine/compiler/program.h"

namespace stillgraph::internal {

struct Buffer {
  enum Kind : uint8_t {
    kInput,     // `index` counts Program::inputs.
    kOutput,    // It counts Program::outputs.
    kConstant,  // The value is a prim::Constant.
    kSymbolic,  // It is a prim::Symbolic or Iota, to be written out when sizes are bound.
    kArena,     // `index` counts Plan::slots.
    kLocal,     // It exists only a block of rows at a time, and `index` counts RowLoop::slots.
  };
  Kind kind;
  int index;
  PrimitiveId value;
};

// Where a tensor's elements lie. The offset and strides count elements.
struct Access {
  int buffer = -1;
  DType dtype = DType::kBool;
  Dim offset;
  Shape strides;
};

// A feed may be any strided view, so its strides are symbols too. No user's symbol has this name.
std::string StrideSymbol(int input, int axis);
// Likewise those of an output that grows in place.
inline std::string GrownStrideSymbol(int output, int axis) {
  return StrideSymbol(-1 - output, axis);
}

// One pass over an iteration space: strided loads, a scalar body, and what becomes of its values.
// A register is the index of the instruction that sets it.
struct Region {
  struct Instruction {
    enum Kind : uint8_t { kLoad, kGather, kMap };

    Kind kind;
    DType dtype;
    MapFn fn = MapFn::kCast;
    int entry = -1;  // In `loads` or `gathers`.
    absl::InlinedVector<int, 3> operands;
    PrimitiveId value = -1;
  };
  struct Load {
    Access source;
    // The element, if all are the same and known.
    const void* literal = nullptr;
  };
  // As prim::Gather. The indices are in memory, or else they are the instruction's operand.
  struct Gather {
    Access table;  // At index 0.
    Dim size, stride;
    std::optional<Access> indices;
  };
  struct Store {
    int value;
    Access target;
  };
  struct Reduction {
    int value;
    ReduceFn fn;
    AxisSet axes;   // `reduced_axes`, or all.
    Access target;  // Dense.
  };
  struct Check {
    int value;
    PrimitiveId id;
  };

  Shape shape;
  AxisSet reduced_axes = 0;
  std::vector<Instruction> body;
  std::vector<Load> loads;
  std::vector<Gather> gathers;
  std::vector<Store> stores;
  std::vector<Reduction> reductions;
  std::vector<Check> checks;
  // The region is one load from a feed and one store, and exists only to make that feed dense. If
  // it already is, a back end may skip the region and let the target buffer stand for the source.
  bool only_packs = false;
};

// A primitive that runs by itself, on dense operands but for these:
// - A Scatter works in place, so its base is already in the result. Its updates may be strided.
// - A MatMul's first operand is dense on its last axis only. Its second may have any strides, and
//   is broadcast to [batch..., m, k, n], so that all three begin with the same axes. On
//   the CPU its result too is dense only on its last axis.
// - A Conv's weights may have any strides, and so may the input of Softmax and Standardise.
struct Call {
  struct Operand {
    Shape shape;
    Access access;
  };

  PrimitiveId id;
  std::vector<Operand> inputs;
  Operand result;
  // Its body is empty if there is none. The first load and the one store stand for the result, and
  // have no access. Other loads are literals, or dense on their last axis.
  Region epilogue;
};

using Pass = std::variant<Region, Call>;

// Passes that begin with the same axes, and in which no row depends on another. They can all run on
// one block of rows before the next, so that what they hand each other stays in the cache.
struct RowLoop {
  // A buffer as a block sees it. In the loop's passes, Access::buffer counts these.
  struct Window {
    int buffer;
    int width;      // Of an element.
    Shape strides;  // Along `rows`.
  };

  Shape rows;
  std::vector<Pass> passes;
  std::vector<Window> windows;
  std::vector<Dim> slots;  // In bytes for each row.
};

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Dim> slots;  // In bytes. Buffers whose lives do not overlap share a slot.
  std::vector<std::variant<Pass, RowLoop>> steps;
};

Plan MakePlan(const Program& program);

// For a back end that compiles each region: no row loops, and no region much beyond these.
struct RegionLimits {
  int instructions;
  int accesses;  // And checks.
};
Plan MakeFlatPlan(const Program& program, absl::FunctionRef<RegionLimits(const Region&)> limits);

// Calls `visit(access, writes)` for each access of a Pass, const or not.
template <class AnyPass, class Visitor>
void ForEachAccess(AnyPass& pass, const Visitor& visit) {
  if (auto* call = std::get_if<Call>(&pass)) {
    for (auto& input : call->inputs) visit(input.access, false);
    for (size_t i = 1; i < call->epilogue.loads.size(); ++i)
      visit(call->epilogue.loads[i].source, false);
    visit(call->result.access, true);
    return;
  }
  auto& region = std::get<Region>(pass);
  for (auto& load : region.loads) visit(load.source, false);
  for (auto& gather : region.gathers) {
    visit(gather.table, false);
    if (gather.indices) visit(*gather.indices, false);
  }
  for (auto& store : region.stores) visit(store.target, true);
  for (auto& reduction : region.reductions) visit(reduction.target, true);
}

}  // namespace stillgraph::internal
