// The composite "weighted_gather". It sees the table as [outer, size, inner], and puts its vectors
// along the inner axis. If that has one element, it transposes some rows at a time.
#include <algorithm>

#include "stillgraph/engine/backends/cpu/composite_kernels.h"
#include "stillgraph/engine/backends/cpu/gemm/gemm_blocks.h"
#include "stillgraph/engine/backends/cpu/sampling/taps.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

using Term = WeightedRows::Term;

class WeightedGatherStep : public Step {
 public:
  WeightedGatherStep(const KernelCall& call, int64_t axis)
      : table_(call.inputs[0]),
        indices_(call.inputs[1]),
        weights_(call.inputs[2]),
        result_(call.result),
        axis_(axis) {}

  ResourceUsage Bind(Sizer& size_of) override {
    for (BoundOperand* operand : {&table_, &indices_, &weights_, &result_}) operand->Bind(size_of);
    blocks_ = 0;
    const absl::Span<const int64_t> sizes = result_.sizes;
    if (CountOf(sizes) == 0) return {};
    outer_ = CountOf(sizes.first(axis_));
    inner_ = CountOf(sizes.subspan(axis_ + 1));
    size_ = table_.sizes[axis_];
    count_ = sizes[axis_];
    const int64_t taps = std::max<int64_t>(indices_.sizes[1], 1), terms = count_ * taps;

    constexpr int64_t kBlockElements = 16 << 10, kMaxTerms = 32 << 10, kMaxTransposed = 256 << 10;
    constexpr int64_t kLanes = 16, kMinRows = 4;
    const int64_t transposed = CappedProduct(size_ + count_, kLanes);
    transposes_ = inner_ == 1 && outer_ >= kMinRows && terms <= kMaxTerms &&
                  transposed <= kMaxTransposed && size_ <= 8 * terms;
    block_inner_ = EvenBlock(inner_, kBlockElements / 4, inner_ > kLanes ? kLanes : 1);
    if (transposes_) {
      block_count_ = count_;
      block_outer_ = transposed <= kBlockElements / 4 ? 4 * kLanes : kLanes;
    } else {
      constexpr int64_t kTermsInL1 = 2048;
      block_count_ = EvenBlock(
          count_, std::max<int64_t>(std::min(kBlockElements / block_inner_, kTermsInL1 / taps), 1),
          1);
      block_outer_ = std::max<int64_t>(kBlockElements / block_inner_ / block_count_ / taps, 1);
    }
    blocks_ = DivideUp(outer_, block_outer_) * DivideUp(count_, block_count_) *
              DivideUp(inner_, block_inner_);
    work_ = CappedProduct(outer_ * count_,
                          CappedProduct(taps + 2, 2 * inner_ + (transposes_ ? 2 : 16)));

    Offsets scratch;
    scratch.Take(CappedProduct(std::max(std::min(terms, kMaxTerms), taps), sizeof(Term)));
    ends_at_ = scratch.Take(std::min(count_, kMaxTerms) * sizeof(int64_t));
    rows_at_ = scratch.Take(std::min(CappedProduct(transposed, 4), kMaxTransposed) * sizeof(float));
    return {.scratch_per_worker = scratch.bytes(), .work = work_};
  }

  void Run(const RunState& state) const override {
    if (blocks_ == 0) return;
    state.Share(work_, blocks_, [&](int64_t begin, int64_t end, int worker) {
      std::byte* const scratch = state.ScratchOf(worker);
      for (int64_t block = begin, listed = -1; block < end; ++block) {
        BlockIndex index(block);
        const Range inner = index.Take(inner_, block_inner_),
                    rows = index.Take(count_, block_count_);
        if (std::exchange(listed, rows.first) != rows.first) ListTerms(state, rows, scratch);
        RunBlock(state, index.Take(outer_, block_outer_), rows, inner, scratch);
      }
    });
  }

 private:
  void ListTerms(const RunState& state, Range rows, std::byte* scratch) const {
    Taps(state, indices_, weights_, /*tap_axis=*/1, size_)
        .List(rows, transposes_ ? block_outer_ : inner_, reinterpret_cast<Term*>(scratch),
              reinterpret_cast<int64_t*>(scratch + ends_at_));
  }

  void RunBlock(const RunState& state, Range outer, Range rows, Range inner,
                std::byte* scratch) const {
    WeightedRows call{.terms = reinterpret_cast<const Term*>(scratch),
                      .ends = reinterpret_cast<const int64_t*>(scratch + ends_at_),
                      .rows = rows.count,
                      .length = inner.count,
                      .result_stride = inner_};
    if (transposes_) {
      call.result = reinterpret_cast<float*>(scratch + rows_at_);
      call.result_stride = block_outer_;
      call.length = outer.count;
      float* const table = call.result + count_ * block_outer_;
      call.table = table;
      table_moves_.copy_plane(table_.At(state, outer.first * size_), table,
                              {outer.count, size_, {size_, 1}, {1, block_outer_}});
      kernel_(call);
      return moves_.copy_plane(call.result, result_.At(state, outer.first * count_),
                               {count_, outer.count, {block_outer_, 1}, {1, count_}});
    }
    for (int64_t i = outer.first; i < outer.first + outer.count; ++i) {
      call.table = table_.At(state, i * size_ * inner_ + inner.first);
      call.result = result_.At<float>(state, (i * count_ + rows.first) * inner_ + inner.first);
      kernel_(call);
    }
  }

  BoundOperand table_, indices_, weights_, result_;
  const int64_t axis_;
  const WeightedRowsKernel kernel_ = FindWeightedRowsKernel(table_.dtype);
  const MoveKernels table_moves_ = FindMoveKernels(static_cast<int>(table_.width));
  const MoveKernels moves_ = FindMoveKernels(sizeof(float));

  int64_t outer_ = 0, size_ = 0, count_ = 0, inner_ = 0;  // The result has `count_` for `size_`.
  bool transposes_ = false;
  int64_t block_outer_ = 0, block_count_ = 0, block_inner_ = 0, blocks_ = 0, work_ = 0;
  // Offsets in a worker's scratch memory, which begins with the terms.
  int64_t ends_at_ = 0, rows_at_ = 0;
};

}  // namespace

absl::StatusOr<StepMaker> CompileWeightedGather(CompositeCall& use) {
  return [&call = use.call, axis = use.composite.Get<int64_t>("axis")] {
    return std::make_unique<WeightedGatherStep>(call, axis);
  };
}

}  // namespace stillgraph::internal
