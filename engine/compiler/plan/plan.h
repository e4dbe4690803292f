// A program as a flat list of fusion groups. Sizes, offsets and strides are still symbolic, so one
// plan serves every run.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "stillgraph/engine/compiler/target.h"
#include "stillgraph/engine/ir/program.h"

namespace stillgraph::internal {

struct Buffer {
  enum Kind : uint8_t {
    kInput,     // `index` is into Program::inputs.
    kOutput,    // `index` is into Program::outputs.
    kConstant,  // The value is a prim::Constant.
    kSymbolic,  // It is a prim::Symbolic or Iota, to be written out when sizes are bound.
    kArena,     // `index` is into Plan::slots.
    kLocal,     // It exists only a block of rows at a time, and `index` is into RowLoop::slots.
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

// A fused element-wise loop over one iteration space: strided loads, a scalar body, and the stores,
// reductions and checks of its values. A register is the index of the instruction that sets it.
// Only in_place.cc makes a region store over what it loads, so without it an element may be
// computed twice.
struct Region {
  struct Instruction {
    // kComposite is an element-wise composite, or for a target with `rows_in_regions` a row-wise
    // one. A region has at most one of the latter, and then no reduction.
    enum Kind : uint8_t { kLoad, kGather, kMap, kComposite };

    Kind kind;
    DType dtype;
    MapFn fn = MapFn::kCast;
    int entry = -1;  // The index in `loads`, `gathers` or `composites`.
    absl::InlinedVector<int, 3> operands;
    PrimitiveId value = -1;
  };
  struct Load {
    Access source;
    // Points to the value, if all the elements are the same known number.
    const void* literal = nullptr;
  };
  // As prim::Gather. The indices are in memory, or else they are the instruction's operand.
  struct Gather {
    Access table;  // The table at position 0 of its gathered axis.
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
    Access target;  // Contiguous.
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
  std::vector<prim::Composite> composites;
  std::vector<Store> stores;
  std::vector<Reduction> reductions;
  std::vector<Check> checks;
  // The region is one load from a feed and one store, and exists only to make that feed contiguous.
  // If it already is, a back end may skip the region and let the target buffer stand for the
  // source.
  bool only_packs = false;
};

// A primitive that runs by itself, on contiguous operands but for these:
// - A Scatter works in place, so its base is already in the result. Its updates may be strided.
// - A MatMul's result is contiguous on its last axis only. So is its first operand, unless the
//   target has `strided_matmul_operands`. Its second operand may have any strides, and is broadcast
//   to [batch..., m, k, n], so that all three begin with the same axes.
// - A Composite's operands may have any strides, except for the first of the forms that say so.
//   The result of attention is laid out as a MatMul's.
struct KernelCall {
  struct Operand {
    Shape shape;
    Access access;
  };

  PrimitiveId id;
  std::vector<Operand> inputs;
  Operand result;
  // Its body is empty if there is none. The first load and the one store stand for the result, and
  // have no access. Other loads are literals, or contiguous on their last axis.
  Region epilogue;
};

// The kinds of primitives that are never a KernelCall, because regions or the runtime take care of
// them. A back end's visitor lists these and the kinds that it runs, so a new kind does not compile
// there.
template <class Kind>
concept NeverCalled =
    OneOf<Kind, prim::Input, prim::Constant, prim::Symbolic, prim::Iota, prim::Map, prim::View,
          prim::Reshape, prim::Concat, prim::Gather, prim::Reduce, prim::Check, prim::Measure,
          prim::Kernel, prim::KernelResult>;

using FusionGroup = std::variant<Region, KernelCall>;

// Fusion groups that begin with the same axes, and in which no row depends on another. They can all
// run on one block of rows before the next, so that their intermediate values stay in the cache.
struct RowLoop {
  // A buffer as a block sees it. In the loop's groups, Access::buffer is an index into these.
  struct Window {
    int buffer;
    int width;      // The bytes in an element.
    Shape strides;  // Along `rows`.
  };

  Shape rows;
  std::vector<FusionGroup> groups;
  std::vector<Window> windows;
  std::vector<Dim> slots;  // In bytes for each row.

  // If this is set, rows do depend on their neighbours, as in a chain of filters. The groups are
  // regions, `rows` has one axis, and there are no slots. The last region runs a strip of rows at a
  // time, and each of the others on the rows that are then needed of it.
  struct Strips {
    // For each region, the axis of its rows; or -1 for a margin, which runs whole.
    std::vector<int> axes;
    // For each window, the elements in a row of its buffer if that is local, and otherwise 0.
    Shape pitches;
    int64_t halo;  // The most rows by which what a strip needs is taller than the strip.
  };
  std::optional<Strips> strips;
};

using PlanStep = std::variant<FusionGroup, RowLoop>;

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Dim> slots;  // In bytes. Buffers whose lives do not overlap share a slot.
  std::vector<PlanStep> steps;
};

// Fuses the program's primitives, gathers strips and row loops, and assigns memory, in that order.
Plan MakePlan(const Program& program, const TargetDescription& target);

// Calls `visit(access, writes)` for each access of a FusionGroup, const or not.
template <class AnyGroup, class Visitor>
void ForEachAccess(AnyGroup& group, const Visitor& visit) {
  if (auto* call = std::get_if<KernelCall>(&group)) {
    for (auto& input : call->inputs) visit(input.access, false);
    for (size_t i = 1; i < call->epilogue.loads.size(); ++i)
      visit(call->epilogue.loads[i].source, false);
    visit(call->result.access, true);
    return;
  }
  auto& region = std::get<Region>(group);
  for (auto& load : region.loads) visit(load.source, false);
  for (auto& gather : region.gathers) {
    visit(gather.table, false);
    if (gather.indices) visit(*gather.indices, false);
  }
  for (auto& store : region.stores) visit(store.target, true);
  for (auto& reduction : region.reductions) visit(reduction.target, true);
}

}  // namespace stillgraph::internal
