#include "stillgraph/engine/compiler/pipeline.h"

#include <cstdio>
#include <cstdlib>
#include <string>

#include "stillgraph/engine/compiler/passes/channels_last.h"
#include "stillgraph/engine/compiler/passes/common_subexpressions.h"
#include "stillgraph/engine/compiler/passes/epilogues.h"
#include "stillgraph/engine/compiler/passes/inline_composites.h"
#include "stillgraph/engine/compiler/passes/narrow_matmuls.h"
#include "stillgraph/engine/compiler/passes/push_stretches.h"
#include "stillgraph/engine/compiler/passes/push_views.h"
#include "stillgraph/engine/compiler/passes/raise_attention.h"
#include "stillgraph/engine/compiler/passes/raise_patterns.h"
#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/ir/printer.h"
#include "stillgraph/engine/ir/verifier.h"

namespace stillgraph::internal {
namespace {

absl::Status Inspect(std::string_view pass, const Program& program) {
  const std::string& mode = MadeOnce([] {
    const char* const value = std::getenv("STILLGRAPH_PASSES");
    return std::string(value != nullptr ? value : "");
  });
  if (mode == "print")
    std::fputs(absl::StrCat("== after ", pass, "\n", Print(program)).c_str(), stderr);
  if (mode != "print" && mode != "verify") return absl::OkStatus();
  return Within(absl::StrCat("the program is malformed after ", pass), Verify(program));
}

}  // namespace

absl::Status RunPipeline(Program& program, const TargetDescription& target,
                         std::optional<ConstantEvaluator> evaluate) {
  absl::Status status = Inspect("lowering", program);
  const auto run = [&](std::string_view name, absl::FunctionRef<void()> pass) {
    if (status.ok()) pass();
    if (status.ok()) status = Inspect(name, program);
  };

  run("inline_composites", [&] { InlineComposites(program, target); });
  run("common_subexpressions", [&] { MergeCommonSubexpressions(program); });
  run("channels_last", [&] { MoveChannelsLast(program, target); });
  // This precedes folding, which would replace 16-bit weights by their casts to f32.
  run("narrow_matmuls", [&] { NarrowMatMuls(program, target); });
  if (evaluate) run("constant_folding", [&] { status = FoldConstants(program, *evaluate); });
  // The patterns have numbers in them, which are visible only after folding.
  if (target.raises_patterns) {
    run("raise_patterns", [&] { RaisePatterns(program, target); });
    run("push_stretches", [&] { PushStretches(program); });
    run("raise_attention", [&] { RaiseAttention(program, target); });
  }
  if (target.runs_epilogues) run("epilogues", [&] { FuseEpilogues(program); });
  if (target.fuses_views) run("push_views", [&] { PushViews(program); });
  return status;
}

}  // namespace stillgraph::internal
