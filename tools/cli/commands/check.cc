#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "stillgraph/engine/backends/ascend/lowering/graph_check.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/inspect/static_checks.h"
#include "stillgraph/stillgraph.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/devices.h"
#include "stillgraph/tools/cli/inputs/load_flags.h"
#include "stillgraph/tools/cli/outputs/json.h"
#include "stillgraph/tools/cli/outputs/terminal.h"

namespace stillgraph::cli {
namespace {

// An accelerator is not opened: the CPU stands in for it, and an NPU's refusals are added.
absl::StatusOr<size_t> CountRunnableNodes(const std::string& path, const LoadFlags& load,
                                          const DeviceChoice& choice) {
  InputFiles inputs;
  SG_ASSIGN_OR_RETURN(const Graph graph, load.Open(path, inputs));
  const Device device =
      choice.kind == DeviceChoice::kReference ? Device::Reference() : Device::Cpu({.threads = 1});
  std::vector<std::string> errors;
  const internal::Vendor vendor = choice.kind == DeviceChoice::kCuda     ? internal::Vendor::kCuda
                                  : choice.kind == DeviceChoice::kAscend ? internal::Vendor::kAscend
                                                                         : internal::Vendor::kNone;
  if (const absl::Status compiled = inspect::CheckCompiles(graph, device, vendor); !compiled.ok())
    errors.emplace_back(compiled.message());
  if (choice.kind == DeviceChoice::kAscend) {
    for (const auto& refused : internal::ascend::RefusedNodes(graph, choice.chip, choice.ascend))
      errors.emplace_back(refused.error.message());
  }
  if (!errors.empty()) return internal::Invalid(absl::StrJoin(errors, "\n"));
  return inspect::CountNodes(graph);
}

class Check : public Command {
  Usage Describe() override {
    Usage usage{"check",
                "List every error in a graph, and what a device cannot run, without needing one",
                {"model.txtpb", "model.txtpb --device ascend --chip 310P"},
                {GraphFlag(&graph_), JsonFlag(&json_), device_.NameFlag(), device_.ChipFlag(),
                 device_.F16MatMulFlag()}};
    return usage.Add(load_.Flags());
  }

  absl::Status Execute(std::ostream& out) override {
    SG_ASSIGN_OR_RETURN(const auto choice, DeviceChoice::Of(device_));
    const absl::StatusOr<size_t> nodes = CountRunnableNodes(graph_, load_, choice);
    if (json_) {
      const std::vector<std::string> errors =
          absl::StrSplit(nodes.status().message(), '\n', absl::SkipEmpty());
      WriteJson(Json{{"ok", nodes.ok()}, {"errors", errors}}, out);
    } else if (nodes.ok()) {
      out << graph_ << ": " << Styled{Styled::kGood, "ok"} << ", "
          << internal::Counted(*nodes, "node");
      if (choice.kind == DeviceChoice::kAscend) out << ", on the Ascend " << choice.chip.name;
      out << '\n';
    }
    return nodes.status();
  }

  std::string graph_;
  DeviceFlags device_;
  LoadFlags load_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeCheck() { return std::make_unique<Check>(); }

}  // namespace stillgraph::cli
