#include "stillgraph/tools/cli/show_plan.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/compiler/plan.h"
#include "stillgraph/engine/core/shape_math.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/runtime/runner.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/json.h"

namespace stillgraph::cli {
namespace {

using namespace internal;  // NOLINT(google-build-using-namespace): this file is a view of it.

class PlanDescriber {
 public:
  PlanDescriber(const GraphData& graph, const Program& program)
      : graph_(graph), program_(program), plan_(MakePlan(program)) {}

  void AddSteps(const absl::flat_hash_map<PrimitiveId, std::string_view>& names, Json& steps) {
    names_ = &names;
    for (const auto& step : plan_.steps) {
      const auto* loop = std::get_if<RowLoop>(&step);
      if (loop == nullptr) {
        steps.push_back(Describe(std::get<Pass>(step), nullptr));
        continue;
      }
      Json passes = Json::array();
      for (const Pass& pass : loop->passes) passes.push_back(Describe(pass, loop));
      steps.push_back({{"kind", "rows"}, {"shape", FormatShape(loop->rows)}, {"steps", passes}});
    }
  }

  Dim ArenaBytes() const {
    Dim bytes = 0;
    for (const Dim& slot : plan_.slots) bytes = bytes + slot;
    return bytes;
  }

 private:
  // A value that has no name is called after the one that it is a step towards, with a "~".
  std::string NameOfBuffer(int buffer) const {
    const Primitive& value = program_[plan_.buffers[buffer].value];
    if (const auto named = names_->find(value.origin); named != names_->end())
      return std::string(named->second);
    return absl::StrCat("~", graph_.values[graph_.nodes[value.node].outputs[0]].name);
  }

  static std::vector<std::string> WorkOf(const Region& region) {
    std::vector<std::string> work;
    for (const Region::Instruction& instruction : region.body) {
      if (instruction.kind == Region::Instruction::kGather) work.emplace_back("gather");
      if (instruction.kind == Region::Instruction::kMap) work.emplace_back(NameOf(instruction.fn));
    }
    for (const Region::Reduction& reduction : region.reductions) {
      Sizes axes;
      for (int axis = 0; axis < region.shape.size(); ++axis) {
        if (Contains(reduction.axes, axis)) axes.push_back(axis);
      }
      work.push_back(absl::StrCat(NameOf(reduction.fn), FormatList(axes)));
    }
    work.insert(work.end(), region.checks.size(), "check");
    if (work.empty()) work.emplace_back(region.only_packs ? "copy unless dense" : "copy");
    return work;
  }

  Json Describe(const Pass& pass, const RowLoop* loop) const {
    const auto* call = std::get_if<Call>(&pass);
    const auto* region = std::get_if<Region>(&pass);
    Json step = {{"kind", call ? program_[call->id].name() : "pass"},
                 {"shape", FormatShape(call ? call->result.shape : region->shape)},
                 {"work", call ? std::vector<std::string>() : WorkOf(*region)},
                 {"reads", Json::array()},
                 {"writes", Json::array()}};
    absl::flat_hash_set<std::pair<std::string, bool>> listed;
    ForEachAccess(pass, [&](const Access& access, bool writes) {
      const int buffer = loop ? loop->windows[access.buffer].buffer : access.buffer;
      const Primitive& value = program_[plan_.buffers[buffer].value];
      if (value.As<prim::Constant>() &&
          std::ranges::count(value.known.strides(), 0) == value.known.rank())
        return;
      const std::string name = NameOfBuffer(buffer);
      if (listed.emplace(name, writes).second) step[writes ? "writes" : "reads"].push_back(name);
    });
    return step;
  }

  const GraphData& graph_;
  const Program& program_;
  const Plan plan_;
  const absl::flat_hash_map<PrimitiveId, std::string_view>* names_ = nullptr;
};

// The bytes of a run, if there is a size for every symbol.
absl::StatusOr<Json> Peak(const std::shared_ptr<const Compilation>& compilation,
                          const std::vector<std::string>& given) {
  std::vector<std::pair<std::string_view, int64_t>> sizes;
  for (const std::string_view entry : given) {
    const size_t equals = entry.rfind('=');
    int64_t size;
    if (equals == std::string_view::npos || !absl::SimpleAtoi(entry.substr(equals + 1), &size)) {
      return WithExitCode(kWrongUsage, Invalid("--dim takes SYMBOL=NUMBER, not ", Quoted(entry)));
    }
    sizes.emplace_back(entry.substr(0, equals), size);
  }
  if (sizes.empty() && !Feeds(*compilation).StandIns({}).ok()) return nullptr;
  SG_ASSIGN_OR_RETURN(const Runner::Needs needs, Runner(compilation).NeedsAt(sizes));
  return needs.working + needs.outputs;
}

std::string Joined(std::string_view before, const Json& words) {
  constexpr size_t kMostShown = 16;
  if (words.empty()) return "";
  std::vector<std::string> shown(words.begin(), words.begin() + std::min(words.size(), kMostShown));
  if (words.size() > kMostShown)
    shown.push_back(absl::StrCat("and ", words.size() - kMostShown, " more"));
  return absl::StrCat(before, absl::StrJoin(shown, ", "));
}

void WriteStep(const Json& step, std::string_view indent, std::ostream& out) {
  const std::string kind = step["kind"], shape = step.value("shape", "");
  if (kind == "measure") {
    out << indent << "measure" << Joined(" ", step["symbols"]) << '\n';
  } else if (kind == "rows") {
    out << indent << "for each block of " << shape << '\n';
    for (const Json& inner : step["steps"]) WriteStep(inner, "    ", out);
  } else {
    out << indent << kind << ' ' << shape << Joined(": ", step["work"])
        << Joined("; reads ", step["reads"]) << Joined("; writes ", step["writes"]) << '\n';
  }
}

void WriteText(const Json& plan, std::ostream& out) {
  out << "steps\n";
  for (const Json& step : plan["steps"]) WriteStep(step, "  ", out);
  const Json& bytes = plan["bytes"];
  out << "bytes\n  between steps: " << bytes["between_steps"].get<std::string>()
      << "\n  fetches: " << bytes["fetches"].get<std::string>() << "\n  peak, with scratch: "
      << (bytes["peak"].is_null() ? "give each symbol a --dim" : bytes["peak"].dump()) << '\n';
}

}  // namespace

absl::Status ShowPlan(const Graph& graph, const Device& device,
                      const std::vector<std::string>& fetches,
                      const std::vector<std::string>& sizes, bool json, std::ostream& out) {
  SG_ASSIGN_OR_RETURN(const auto compilation,
                      Compilation::Make(graph, device, {.fetches = fetches}));
  const GraphData& data = *compilation->graph;
  absl::flat_hash_map<PrimitiveId, std::string_view> names;
  for (const ValueData& value : data.values) names.emplace(value.primitive, value.name);

  Json steps = Json::array();
  Dim arena = 0, fetched = 0;
  for (const Phase& phase : compilation->phases) {
    PlanDescriber describer(data, phase.program);
    describer.AddSteps(names, steps);
    arena = arena + describer.ArenaBytes();
    for (size_t i = 0; i < phase.fetches.size(); ++i) {
      const TensorType& type = phase.program[phase.program.outputs[i]].type;
      Dim& total = phase.fetches[i] == Phase::kNotFetched ? arena : fetched;
      total = total + BytesOf(type);
    }
    Json symbols = Json::array();
    for (const Phase::Measured& measured : phase.measured)
      symbols.push_back(measured.measure.symbol);
    if (!symbols.empty()) steps.push_back({{"kind", "measure"}, {"symbols", symbols}});
  }
  SG_ASSIGN_OR_RETURN(const Json peak, Peak(compilation, sizes));
  const Json plan = {
      {"steps", steps},
      {"bytes",
       {{"between_steps", arena.ToString()}, {"fetches", fetched.ToString()}, {"peak", peak}}}};
  json ? WriteJson(plan, out) : WriteText(plan, out);
  return absl::OkStatus();
}

}  // namespace stillgraph::cli
