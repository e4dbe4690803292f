#include "stillgraph/tests/fakes/ascend/operators/launch.h"

#include <cstring>
#include <utility>

#include "stillgraph/tests/fakes/ascend/operators/views.h"
#include "stillgraph/tests/fakes/ascend/state/call.h"
#include "stillgraph/tests/fakes/ascend/state/chip.h"
#include "stillgraph/tests/fakes/ascend/state/stream.h"

namespace stillgraph::test::ascend {
namespace {

constexpr int kMaxOperands = 4;

Range CheckMemory(const Operand& operand, int device) {
  const Tensor& tensor = *operand.tensor;
  Require(tensor.data % kAlignment == 0, kOperatorParamInvalid, "the data of ", operand.name,
          " is not 64-byte aligned");
  const uint64_t bytes = StorageBytes(tensor);
  Range range = RangeOnDevice(device, tensor.data, bytes, kOperatorParamInvalid, operand.name);
  const Allocation& whole = *range.allocation;
  Require(!IsPiece(tensor) || tensor.data + Padded(bytes) <= whole.start + whole.bytes,
          kOperatorParamInvalid, operand.name, " lacks the padding of an arena's piece");
  const Span span = SpanOf(tensor, operand.written);
  return {std::move(range.allocation), span.start, span.bytes, operand.written};
}

Range CheckWorkspace(const Executor& executor, uintptr_t start, uint64_t size) {
  Require(size >= executor.workspace_size, kOperatorParamInvalid, "the workspace has ", size,
          " bytes, and the first phase asked for ", executor.workspace_size);
  Require(start % kAlignment == 0, kOperatorParamInvalid, "the workspace is not 64-byte aligned");
  const uint64_t used = Padded(executor.workspace_size);
  Range range = RangeOnDevice(executor.device, start, std::max(size, used), kOperatorParamInvalid,
                              "the workspace");
  range.bytes = used;
  range.written = true;
  return range;
}

// One for each operand that is not empty, and then the workspace's if there is one.
std::vector<Range> CheckRanges(const Executor& executor, uintptr_t workspace, uint64_t size) {
  std::vector<Range> ranges;
  ranges.reserve(executor.operands.size() + 1);
  for (const Operand& operand : executor.operands) {
    if (Count(operand.tensor->dims) > 0) ranges.push_back(CheckMemory(operand, executor.device));
  }
  Require(workspace != 0 || size == 0, kOperatorParamNull, "the workspace is null");
  if (executor.workspace_size == 0) return ranges;
  Range scratch = CheckWorkspace(executor, workspace, size);
  for (const Range& range : ranges) {
    Require(!range.Overlaps(scratch), kOperatorParamInvalid, "the workspace overlaps an operand");
  }
  ranges.push_back(std::move(scratch));
  return ranges;
}

void Run(const Executor& executor, const std::vector<Range>& ranges) {
  if (executor.workspace_size > 0) std::memset(ranges.back().Open(), kJunk, ranges.back().bytes);
  Array arrays[kMaxOperands];
  size_t count = 0;
  const Range* range = ranges.data();
  for (const Operand& operand : executor.operands) {
    const Tensor& tensor = *operand.tensor;
    const uint64_t bytes = ViewBytes(tensor);
    char* const data = bytes > 0 ? (range++)->Open() : nullptr;
    if (bytes > 0 && operand.written && IsPiece(tensor)) {
      std::memset(data + bytes, kJunk, Padded(bytes) - bytes);
    }
    arrays[count++] = ArrayAt(data, tensor);
  }
  const AscendControl::Settings& settings = TheState().settings;
  const Chip chip(settings.soc);
  executor.kernel({arrays, count}, {settings.contrary, chip.is_old, chip.is_310p});
}

void RequireLiveDescriptors(const Executor& executor) {
  for (const Operand& operand : executor.operands) {
    Require(!operand.tensor->destroyed, kOperatorInner, "the descriptor of ", operand.name,
            " was destroyed before the launch");
  }
  for (const auto& attribute : executor.attributes) {
    Require(!attribute->destroyed, kOperatorInner, "the ", Noun(attribute->kind),
            " was destroyed before the launch");
  }
}

}  // namespace

void NoteOperatorLibrary(const char* symbol) {
  int& used = TheState().operator_libraries_used;
  const int before = std::exchange(used, used | ThisOperatorLibrary());
  if (used != before && used == (kSplit | kBesideSplit)) {
    Complain(symbol, "libopapi.so is mixed with the split operator libraries");
  }
}

aclnnStatus SecondPhase(const char* symbol, void* workspace, uint64_t size, aclOpExecutor* executor,
                        aclrtStream stream) {
  return Serve(symbol, kReleases, [&](bool failing) {
    NoteOperatorLibrary(symbol);
    ThisThread().fresh_executor = 0;
    const auto found =
        Find<Executor>(executor, executor == nullptr ? kOperatorParamNull : kOperatorInner);
    if (!found->repeatable) Unregister(*found);
    if (failing) return;
    Require(TheState().init_count > 0, kUninitialized, "CANN is not initialized");
    Require(std::strcmp(found->launcher, symbol) == 0, kOperatorInner, "the executor is for ",
            found->launcher);
    const auto on = StreamOfCurrentContext(stream);
    Require(found->device == CurrentContext().device, kOperatorInner,
            "the executor was made on another device");
    RequireLiveDescriptors(*found);
    std::vector<Range> checked = CheckRanges(*found, AddressOf(workspace), size);
    const int fault = TakeInjectedFailure("");
    on->Enqueue({symbol, std::move(checked), [found, fault](const std::vector<Range>& ranges) {
                   if (fault != 0) Decline(fault, "the test injected this failure");
                   Run(*found, ranges);
                 }});
  });
}

}  // namespace stillgraph::test::ascend
