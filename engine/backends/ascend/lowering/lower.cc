#include "stillgraph/engine/backends/ascend/lowering/lower.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/overload.h"
#include "stillgraph/engine/backends/ascend/lowering/formulas/formulas.h"
#include "stillgraph/engine/core/internal/extents.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/runtime/backend/plan_memory.h"

namespace stillgraph::internal::ascend {
namespace {

using Arrays = absl::Span<const Array>;

// A Check's entry in the error record.
Array LowestFailure(const Array& condition) {
  if (condition.count() == 0) return condition.writer->Number(-1, DType::kI64);
  const Array first = FirstTrueAlong(Reshape(condition, {1, condition.count(), 1}));
  return Reshape(Where(first < INT64_MAX, first, -1), {});
}

// Computes a primitive's elements in row-major order. A result of one element stands for all.
Array Compute(ScriptWriter& writer, const Primitive& primitive, Arrays x, const Sizes& sizes) {
  const DType dtype = primitive.type.dtype;
  return std::visit(
      absl::Overload{
          [&](const prim::Iota&) { return Iota(writer, sizes[0]); },
          [&](const prim::Map& map) {
            if (map.fn == MapFn::kBitCast) return Copied(x[0]).Reinterpreted(dtype);
            return map.fn == MapFn::kCast ? CastArray(x[0], dtype) : MapArrays(map.fn, x);
          },
          [&](const prim::Concat& concat) { return Concat(x, concat.axis); },
          [&](const prim::Gather& gather) { return GatherArray(gather, x[0], x[1]); },
          [&](const prim::Scatter& scatter) { return ScatterArray(scatter.fn, x[0], x[1], x[2]); },
          [&](const prim::Reduce& reduce) { return ReduceArray(reduce, x[0]); },
          [&](const prim::Cumulative& scan) { return CumulativeArray(scan, x[0]); },
          [&](const prim::Sort& sort) { return SortArray(sort, x[0], sizes[1]); },
          [&](const prim::Search& search) { return SearchArray(search, x[0], x[1], dtype); },
          [&](const prim::NonZero&) { return PositionsOf(x[0], sizes[0]); },
          [&](const prim::MatMul&) { return MultiplyMatrices(x[0], x[1]); },
          [&](const prim::Nms&) {
            writer.Refuse("CANN promises neither the rounding nor the ties of its suppression");
            return x[1];
          },
          [&](const prim::Components&) {
            writer.Refuse("CANN has no operator for connected components");
            return writer.Temporary(dtype, sizes);
          },
          [&](const prim::Check&) { return LowestFailure(x[0]); },
          [&](const prim::Reshape&) { return Reshape(x[0], sizes); },
          [&](const OneOf<prim::Input, prim::Constant, prim::Symbolic, prim::View, prim::Measure,
                          prim::Kernel, prim::KernelResult, prim::Composite> auto&) {
            writer.Refuse(absl::StrCat("no operator computes a ", primitive.name()));
            return writer.Temporary(dtype, sizes);
          },
      },
      primitive.kind);
}

absl::Status Refusal(const Program& program, const Primitive& primitive, const Target& target,
                     const absl::Status& reason, const Blame& blame) {
  if (!absl::IsUnimplemented(reason)) return blame(primitive.node, reason);
  const auto is_bf16 = [&](PrimitiveId id) { return program[id].type.dtype == DType::kBF16; };
  const DType dtype = std::ranges::any_of(primitive.inputs, is_bf16) ? DType::kBF16
                      : primitive.inputs.empty() || primitive.type.dtype == DType::kBF16
                          ? primitive.type.dtype
                          : program[primitive.inputs[0]].type.dtype;
  return blame(
      primitive.node,
      Within(absl::StrCat("the Ascend ", target.chip.name, " cannot run this in ", dtype), reason));
}

// Whether the target can run a primitive. It is tried on small arrays, so that the formulas
// themselves are the list of what they need.
absl::Status Try(const Program& program, const Primitive& primitive, const Target& target) {
  if (primitive.As<prim::Kernel>() || primitive.As<prim::KernelResult>()) return absl::OkStatus();
  ScriptWriter writer(target);
  const auto stand_in = [&](const TensorType& type) {
    if (type.dtype == DType::kBF16 && !target.chip.has_bf16) writer.Refuse("it has no bf16");
    constexpr size_t kLongAxes = 4;
    Sizes sizes(type.shape.size(), 1);
    std::fill_n(sizes.rbegin(), std::min(sizes.size(), kLongAxes), 2);
    return writer.Temporary(type.dtype, sizes);
  };
  std::vector<Array> operands;
  for (const PrimitiveId id : primitive.inputs) operands.push_back(stand_in(program[id].type));
  const Array result = stand_in(primitive.type);
  if (!primitive.is_alias() && !primitive.As<prim::Measure>() &&
      (!operands.empty() || primitive.As<prim::Iota>())) {
    Compute(writer, primitive, operands, result.sizes);
  }
  return writer.refusal();
}

class Lowerer {
 public:
  Lowerer(const Program& program, const Target& target, const Bindings& bindings)
      : program_(program), writer_(target), size_of_(bindings), values_(program.size()) {}

  absl::StatusOr<Script> Run(TensorList inputs, const Blame& blame) && {
    const int64_t checks = std::ssize(ChecksOf(program_));
    const Array record = writer_.Declare(ScriptBuffer::kRecord, 0, DType::kI64, {checks});
    for (size_t i = 0; i < inputs.size(); ++i) {
      Array& feed = values_[program_.inputs[i]];
      feed = writer_.Declare(ScriptBuffer::kFeed, i, inputs[i]->dtype(), inputs[i]->sizes());
      feed.strides = inputs[i]->strides();
    }
    for (PrimitiveId id = 0, check = 0; id < program_.size(); ++id) {
      const Primitive& primitive = program_[id];
      writer_.StartNode(primitive.node);
      values_[id] = ValueOf(id);
      SG_RETURN_IF_ERROR(StatusAfter(primitive, blame));
      if (primitive.As<prim::Check>()) CopyInto(record.Slice(0, check++, 1), values_[id]);
    }
    for (int i = 0; i < program_.outputs.size(); ++i) {
      const Array& value = values_[program_.outputs[i]];
      if (value.count() == 0 || writer_.MakeOutput(value, i)) continue;
      writer_.StartNode(program_[program_.outputs[i]].node);
      CopyInto(writer_.Declare(ScriptBuffer::kOutput, i, value.dtype, value.sizes), value);
      SG_RETURN_IF_ERROR(StatusAfter(program_[program_.outputs[i]], blame));
    }
    return std::move(writer_).Finish();
  }

 private:
  absl::Status StatusAfter(const Primitive& primitive, const Blame& blame) const {
    if (writer_.refusal().ok()) return size_of_.status();
    return Refusal(program_, primitive, writer_.target(), writer_.refusal(), blame);
  }

  Array ValueOf(PrimitiveId id) {
    const Primitive& primitive = program_[id];
    const Sizes sizes = primitive.As<prim::Check>() ? Sizes() : size_of_(primitive.type.shape);
    if (CountOf(sizes) == 0) return writer_.Temporary(primitive.type.dtype, sizes);
    if (primitive.As<prim::Input>()) return Forwards(values_[id]);
    if (primitive.As<prim::Constant>()) return ConstantOf(id, primitive.known);
    if (const auto* symbolic = primitive.As<prim::Symbolic>()) {
      Sizes elements;
      for (const Dim& element : symbolic->elements) elements.push_back(size_of_(element));
      return Reshape(elements.size() == 1 ? writer_.Number(elements[0], DType::kI64)
                                          : writer_.Numbers(elements),
                     sizes);
    }
    if (const auto* view = primitive.As<prim::View>())
      return Forwards(ViewOf(*view, values_[primitive.inputs[0]], sizes));
    std::vector<Array> operands;
    for (const PrimitiveId input : primitive.inputs) operands.push_back(values_[input]);
    // Formulas widen elements and count bytes, and must not overflow.
    constexpr int64_t kMaxElements = kMaxBytes / 16;
    const auto is_too_large = [](const Array& each) { return each.count() > kMaxElements; };
    if (!primitive.is_alias() &&
        (CountOf(sizes) > kMaxElements || std::ranges::any_of(operands, is_too_large))) {
      writer_.RefuseAsTooLarge();
      return {};
    }
    const Array result = Compute(writer_, primitive, operands, sizes);
    return result.count() == 1 ? result.Arranged({}).BroadcastTo(sizes) : Reshape(result, sizes);
  }

  Array ConstantOf(PrimitiveId id, const Tensor& known) {
    if (IsOneNumber(known)) return writer_.Number(known).BroadcastTo(known.sizes());
    const int64_t stored = Extent(known).bytes() / ByteSize(known.dtype());
    Array constant = writer_.Declare(ScriptBuffer::kConstant, id, known.dtype(), {stored});
    constant.sizes = known.sizes();
    constant.strides = known.strides();
    return constant;
  }

  Array ViewOf(const prim::View& view, const Array& input, const Sizes& sizes) {
    Array result = input.Arranged(view.source);
    result.sizes = sizes;
    for (int axis = 0; axis < input.rank(); ++axis) {
      result.offset += size_of_(view.start[axis]) * input.strides[axis];
    }
    for (int axis = 0; axis < result.rank(); ++axis) {
      result.strides[axis] *= sizes[axis] > 1 ? size_of_(view.steps[axis]) : 0;
    }
    return result;
  }

  const Program& program_;
  ScriptWriter writer_;
  DimSizer size_of_;
  std::vector<Array> values_;
};

}  // namespace

std::vector<RefusedNode> Refusals(const Program& program, const Target& target,
                                  const Blame& blame) {
  std::vector<RefusedNode> refusals;
  // Feeds and constants are blamed on the nodes that read them.
  absl::flat_hash_set<int> passed_over = {-1};
  for (const Primitive& primitive : program.primitives) {
    if (passed_over.contains(primitive.node)) continue;
    const absl::Status reason = Try(program, primitive, target);
    if (reason.ok()) continue;
    refusals.push_back(
        {Refusal(program, primitive, target, reason, blame), std::string(reason.message())});
    passed_over.insert(primitive.node);
  }
  return refusals;
}

bool IsOneNumber(const Tensor& constant) {
  return Extent(constant).bytes() == ByteSize(constant.dtype());
}

absl::StatusOr<Script> Lower(const Program& program, const Target& target, const Bindings& bindings,
                             TensorList inputs, const Blame& blame) {
  return Lowerer(program, target, bindings).Run(inputs, blame);
}

}  // namespace stillgraph::internal::ascend
