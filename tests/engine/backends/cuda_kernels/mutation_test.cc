// Takes each barrier and each bounds check out of the kernels in turn, and expects to be caught.
// This shows both that they are needed and that the double can tell.
#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "stillgraph/engine/backends/cuda/jit/kernel_text.h"
#include "stillgraph/tests/conformance/harness.h"
#include "stillgraph/tests/fakes/cuda/double.h"

namespace stillgraph::test {
namespace {

using enum DType;

struct Scenario {
  Op op;
  std::vector<Tensor> inputs;
};

Tensor Numbers(DType dtype, const Sizes& sizes) {
  Random random(1);
  return SmallNumbers(dtype, sizes, random);
}

Tensor Ascending(const Sizes& sizes) {
  Builder b;
  return Must(Eval(Sort(b.Constant(Numbers(kF32, sizes))), Device::Reference()));
}

// Outputs and feeds end where their memory does, so the double sees one step too far.
const Scenario& ScenarioOf(const std::string& name) {
  const ScatterOptions add{.mode = ScatterMode::kAdd};
  static const auto* const scenarios = new std::map<std::string, Scenario>{
      {"ragged", {OP(x[0] + 1), {Numbers(kF32, {1001})}}},
      {"broadcast", {OP(x[0] + x[1]), {Numbers(kF32, {7, 3}), Numbers(kF32, {3})}}},
      {"unaligned", {OP(Concat({x[0] + 1, x[0]})), {Numbers(kF32, {1001})}}},
      {"gather", {OP(Gather(x[0], x[1])), {Numbers(kF32, {5}), T("i64 [1, 5]")}}},
      {"gather from nothing", {OP(Gather(x[0], x[1])), {T("f32[0]"), T("i64 [0]")}}},
      {"long rows",
       {OP(Out{Max(x[0], {.axes = {1}}), Max(x[0] + 1, {.axes = {1}})}),
        {Numbers(kF32, {3, 1001})}}},
      {"short rows", {OP(Sum(x[0] + 1, {.axes = {1}})), {Numbers(kF32, {3, 5})}}},
      {"columns", {OP(Max(x[0], {.axes = {0}})), {Numbers(kF32, {50, 13})}}},
      {"two stages", {OP(Max(x[0], {.axes = {0}})), {Numbers(kF32, {30001, 3})}}},
      {"long norms", {OP(LayerNorm(x[0])), {Numbers(kF32, {2, 1031})}}},
      {"short norms", {OP(LayerNorm(x[0])), {Numbers(kF32, {3, 7})}}},
      {"product", {OP(MatMul(x[0], x[1])), {Numbers(kI32, {9, 33}), Numbers(kI32, {33, 70})}}},
      {"packed columns",
       {OP(QuantizedMatMul(x[0], x[1], x[2], std::nullopt, {.block_size = 6})),
        {Numbers(kF32, {5, 11}), Numbers(kU8, {3, 2, 3}), Numbers(kF32, {3, 2})}}},
      {"packed rows",
       {OP(QuantizedMatMul(x[0], x[1], x[2])),
        {Numbers(kF32, {5, 11}), Numbers(kU8, {11, 2}), Numbers(kF32, {1, 3})}}},
      // The scores are all 0, so the weights are exact.
      {"attention",
       {OP(Attention(x[0], x[1], x[1], std::nullopt, {.scale = 0})),
        {Numbers(kF16, {17, 3}), Numbers(kF16, {128, 3})}}},
      {"deep attention",
       {OP(Attention(x[0], x[1], x[1], std::nullopt, {.scale = 0})),
        {Numbers(kF16, {17, 131}), Numbers(kF16, {32, 131})}}},
      {"padding",
       {OP(Conv(x[0], x[1], std::nullopt, {.before = {1}, .after = {1}})),
        {Numbers(kF32, {1, 1, 3, 3}), Numbers(kF32, {2, 1, 3, 3})}}},
      {"transpose", {OP(Transpose(x[0], {0, 2, 1})), {Numbers(kF32, {2049, 17, 18})}}},
      {"search", {OP(SearchSorted(x[0], x[1])), {Ascending({1000}), Numbers(kF32, {1025})}}},
      {"search past the end",
       {OP(SearchSorted(x[0], x[1] + 100)), {Ascending({1027}), Numbers(kF32, {1024})}}},
      {"scan", {OP(CumulativeSum(x[0])), {Numbers(kI64, {1025})}}},
      {"positions", {OP(NonZero(x[0])), {Repeated(T("bool [1, 0]"), 41)}}},
      {"sort", {OP(ArgSort(x[0])), {Numbers(kF32, {3, 301})}}},
      {"top", {OP(TopK(x[0], 3).indices), {Numbers(kF32, {301})}}},
      {"merge", {OP(ArgSort(x[0])), {Numbers(kF32, {3, 2049})}}},
      {"merge in reverse", {OP(ArgSort(x[0], {.descending = true})), {Ascending({3, 2049})}}},
      {"histogram",
       {OP(Scatter(x[0], x[1], 1, add)), {Numbers(kI32, {100}), Numbers(kI64, {5000})}}},
      {"scatter", {OP(Scatter(x[0], x[1], 1, add)), {Numbers(kF32, {100}), Numbers(kI64, {64})}}},
      {"suppress",
       {OP(NonMaxSuppression(x[0], x[1], 0.1)), {Numbers(kF32, {301, 4}), Numbers(kF32, {301})}}},
      {"scatter too far", {OP(Scatter(x[0], x[1], 1, add)), {Numbers(kF32, {5}), T("i64 [1, 5]")}}},
  };
  return scenarios->at(name);
}

struct Mutant {
  std::string scenario, from, to;
};

std::vector<Mutant> Barriers() {
  std::vector<Mutant> mutants = {
      {"transpose", "The tile is whole."},
      {"transpose", "The tile has been read."},
      {"long rows", "Every warp has its result there."},
      {"long rows", "The warps' results have been read."},
      {"columns", "Every thread has its state there."},
      {"columns", "The round is over."},
      {"long norms", "Every warp has put its share of the row there."},
      {"long norms", "The shares have been read."},
      {"product", "Both operands are staged."},
      {"product", "Both operands have been read."},
      {"attention", "The keys before have been read."},
      {"attention", "The keys and values are there."},
      {"deep attention", "The slice before has been read."},
      {"deep attention", "The slice is there."},
      {"histogram", "The totals are all zero."},
      {"histogram", "The totals are complete."},
      {"search", "The samples are all there."},
      {"sort", "The tile is filled."},
      {"sort", "All pairs are in order."},
      {"suppress", "The candidates are marked."},
      {"suppress", "All that it hides are struck out."},
  };
  for (Mutant& mutant : mutants) mutant.from.insert(0, "__syncthreads();  // ");
  return mutants;
}

std::vector<Mutant> BoundsChecks() {
  return {
      {"ragged", "Minimum<i64>(kLanes, a.sizes.elements - at)", "kLanes"},
      {"ragged", "count == kLanes && IsAligned<Packed>(from)", "IsAligned<Packed>(from)"},
      {"ragged", "count == kLanes && IsAligned<Packed>(to)", "IsAligned<Packed>(to)"},
      {"ragged", "if (lane < count) pack.Set", "pack.Set"},
      {"ragged", "if (lane < count) to[", "to["},
      {"broadcast", "if (at.run < lanes.count) return LoadApart", "if (false) return LoadApart"},
      {"unaligned", "&& IsAligned<Packed>(to)", ""},
      {"gather", "Minimum(index, table.size - 1)", "index"},
      {"gather from nothing", "if (table.size == 0) return T{};", ""},
      {"short rows", " && tile < tiling.tiles", ""},
      {"long rows", "Minimum<i64>(width, end - position)", "width"},
      {"long rows", "Minimum(tiling.run_length, start + tiling.part_length)",
       "start + tiling.part_length"},
      {"short rows", "if (lane < count) visit(lane);", "visit(lane);"},
      {"columns", " && lane < tile.width", ""},
      {"columns", "if (row + half < left)", "if (true)"},
      {"two stages", "if (output < a.outputs && threadIdx", "if (threadIdx"},
      {"short norms", "row < rows_.count ? rows_.length : 0", "rows_.length"},
      {"short norms", "Minimum<i64>(kLanes, end_ - at)", "kLanes"},
      {"product", "line < lines && k < depth", "k < depth"},
      {"product", "if (r < a.m && c < a.n) ", ""},
      {"packed columns", "Minimum(a.block.by - within, a.depth - k)", "a.block.by - within"},
      {"packed columns", "Minimum<i64>(kPackedBand, a.rows - top)", "kPackedBand"},
      {"packed rows", "Minimum<i64>(kCount, a.columns - column)", "kCount"},
      {"packed rows", "lane == 0 && column < a.columns", "lane == 0"},
      {"attention", "row >= rows || ", ""},
      {"attention", "if (query >= a.queries) return;", ""},
      {"padding", "if (u64(at) >= a.axes[i].size) return -1;", ""},
      {"transpose", "row + x < a.rows && column + y < a.columns", "true"},
      {"transpose", "row + y < a.rows && column + x < a.columns", "true"},
      {"search", "Minimum(first + i * kBlock, a.count.by - 1)", "first + i * kBlock"},
      {"search", "if (first + i * kBlock < a.count.by) ", ""},
      {"search past the end", "entry(Minimum(counts[i] + half, limit) - 1)",
       "entry(counts[i] + half - 1)"},
      {"scan", "if (i >= end) return F::Nothing();", ""},
      {"scan", "if (begin + lane < end) static_cast", "static_cast"},
      {"positions", "begin + lane < end && static_cast", "static_cast"},
      {"sort", "row < a.rows && start", "start"},
      {"sort", " && start + slot % run < a.length", ""},
      {"top", "if (i < a.kept) ", ""},
      {"merge in reverse", "Minimum(most, a.length - start);", "most;"},
      {"merge", "other >= rights || ", ""},
      {"merge", "taken < lefts && ", ""},
      {"scatter too far", "index < a.size ? index : -1", "index"},
  };
}

// As the reference does it, right answer or error, and with no complaint from the double.
AssertionResult RunsWell(const Scenario& scenario) {
  const Graph graph = Must(BuildCase(scenario.op, scenario.inputs, Inputs::kStatic));
  const auto expected = RunCase(graph, scenario.inputs, Device::Reference());
  const auto actual =
      RunCase(graph, scenario.inputs, Must(Device::Cuda(0, {.pool_bytes = 0, .kernel_cache = ""})));
  // A mutant that does not compile proves nothing.
  EXPECT_FALSE(Fails(actual, "nvrtc")) << actual.status();
  if (const auto complaints = CudaDouble().Complaints(); !complaints.empty()) {
    return ::testing::AssertionFailure() << complaints[0];
  }
  return expected.ok() ? AllSame(actual, *expected) : Fails(actual, expected.status().message());
}

void ExpectAllCaught(const std::vector<Mutant>& mutants) {
  for (const Mutant& mutant : mutants) {
    SCOPED_TRACE(mutant.from);
    bool caught = false;
    for (const auto order : {CudaControl::Order::kForward, CudaControl::Order::kBackward}) {
      CudaDouble().Reset({.order = order});
      EXPECT_TRUE(RunsWell(ScenarioOf(mutant.scenario)));
      CudaDouble().Edit(mutant.from, mutant.to);
      caught |= !RunsWell(ScenarioOf(mutant.scenario));
      EXPECT_GT(CudaDouble().Edits(), 0);
    }
    EXPECT_TRUE(caught);
  }
}

TEST(Mutants, WithoutABarrierAreCaught) { ExpectAllCaught(Barriers()); }
TEST(Mutants, WithoutABoundsCheckAreCaught) { ExpectAllCaught(BoundsChecks()); }

TEST(Mutants, TakeOutEveryBarrier) {
  std::vector<std::string> in_kernels, taken_out;
  for (const auto& [name, text] : internal::cuda::KernelFiles()) {
    for (const std::string_view line : absl::StrSplit(text, '\n')) {
      if (line.find("__syncthreads") != std::string_view::npos)
        in_kernels.emplace_back(absl::StripAsciiWhitespace(line));
    }
  }
  for (const Mutant& mutant : Barriers()) taken_out.push_back(mutant.from);
  std::ranges::sort(in_kernels);
  std::ranges::sort(taken_out);
  EXPECT_EQ(in_kernels, taken_out);
}

}  // namespace
}  // namespace stillgraph::test
