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
    kConstant,  // It is the id of a prim::Constant.
    kSymbolic,  // It is the id of a prim::Symbolic, to be written out when sizes are bound.
    kArena,     // It counts Plan::slots.
  };
  Kind kind;
  int index;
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

// One pass over an iteration space: strided loads, a scalar body, and what becomes of its values.
// A register is the index of the instruction that sets it.
struct Region {
  struct Instruction {
    DType dtype;
    std::optional<MapFn> fn;  // None for a load.
    absl::InlinedVector<int, 3> operands;
    Access source;  // Of a load.
  };
  struct Store {
    int value;
    Access target;
  };
  struct Reduction {
    int value;
    ReduceFn fn;
    int buffer;  // Written densely.
  };
  struct Check {
    int value;
    PrimitiveId id;
  };

  Shape shape;
  AxisSet reduced_axes = 0;
  std::vector<Instruction> body;
  std::vector<Store> stores;
  std::vector<Reduction> reductions;
  std::vector<Check> checks;
  // The region is one load from a feed and one store, and exists only to make that feed dense. If
  // it already is, a back end may skip the region and let the target buffer stand for the source.
  bool only_packs = false;
};

// A prim::Search, on dense tensors.
struct SearchStep {
  bool right;
  Dim rows, table_length, values_per_row;
  Access table, values, result;
};

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Dim> slots;  // In bytes. Buffers whose lives do not overlap share a slot.
  std::vector<std::variant<Region, SearchStep>> steps;
};

Plan MakePlan(const Program& program);

}  // namespace stillgraph::internal
