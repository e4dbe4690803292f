// `ops`: the op reference, and which device runs what.
#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/op_suggestion.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/devices.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/outputs/json.h"
#include "stillgraph/tools/reference/op_text.h"
#include "stillgraph/tools/reference/support_text.h"

namespace stillgraph::cli {
namespace {

using internal::AttrDef;
using internal::OpDef;
using internal::OpFamily;
using reference::Runner;
using Runners = std::vector<Runner>;

struct Entry {
  const OpDef* op;
  const OpFamily* family;
};

absl::StatusOr<std::vector<Entry>> ChosenOps(const std::vector<std::string>& names) {
  std::vector<Entry> all, chosen;
  std::vector<std::string_view> known;
  for (const OpFamily& family : internal::OpFamilies()) {
    for (const OpDef* op : family.ops()) {
      all.push_back({op, &family});
      known.push_back(op->name);
    }
  }
  for (const std::string& name : names) {
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) {
      return WithExitCode(kWrongUsage,
                          internal::Invalid("unknown op ", internal::Quoted(name),
                                            internal::OpSuggestion(name, internal::StandardOps())));
    }
    chosen.push_back(all[found - known.begin()]);
  }
  return names.empty() ? all : chosen;
}

absl::StatusOr<Runners> ChosenRunners(const DeviceFlags& flags) {
  Runners runners = reference::AllRunners();
  if (!flags.name && !flags.chip) return runners;
  SG_ASSIGN_OR_RETURN(const auto choice, DeviceChoice::Of(flags, "ascend"));
  if (choice.kind != DeviceChoice::kAscend)
    return Runners{{flags.name->substr(0, flags.name->find(':'))}};
  std::erase_if(runners, [&](const Runner& runner) {
    return runner.chip == nullptr || (flags.chip && runner.name != choice.chip.name);
  });
  return runners;
}

std::string Plain(std::string_view markdown) {
  return absl::StrReplaceAll(reference::WithoutLinks(markdown), {{"`", ""}});
}

Json NamesOf(const reference::DTypes& dtypes) {
  Json names = Json::array();
  for (const DType dtype : dtypes) names.push_back(DTypeName(dtype));
  return names;
}

Json ListOf(absl::Span<const std::string_view> names) {
  return std::vector(names.begin(), names.end());
}

Json AsJson(const Entry& entry, const Runners& runners) {
  const OpDef& op = *entry.op;
  const reference::OpSupport support = reference::SupportOf(op, runners);
  Json attributes = Json::array(), devices = Json::object();
  for (const AttrDef& attr : op.attrs) {
    attributes.push_back({{"name", attr.name},
                          {"field", reference::FieldOf(attr)},
                          {"required", attr.required},
                          {"choices", ListOf(attr.choices)}});
  }
  for (size_t i = 0; i < runners.size(); ++i) {
    Json refusals = Json::array();
    for (const auto& [dtypes, reason] : support.runners[i].refusals)
      refusals.push_back({{"dtypes", NamesOf(dtypes)}, {"reason", reason}});
    devices[runners[i].name] = {{"dtypes", NamesOf(support.runners[i].dtypes)},
                                {"refusals", refusals}};
  }
  return {{"name", op.name},
          {"family", entry.family->title},
          {"family_summary", Plain(entry.family->doc)},
          {"summary", Plain(op.doc)},
          {"inputs", ListOf(op.inputs)},
          {"optional_inputs", op.optional_inputs},
          {"variadic_inputs", op.variadic},
          {"attributes", attributes},
          {"outputs", ListOf(op.outputs)},
          {"variadic_outputs", op.count_outputs != nullptr},
          {"dtypes", NamesOf(support.accepted)},
          {"devices", devices}};
}

// One line for each op, so that grep finds it.
void PrintTable(const std::vector<Entry>& entries, const Runners& runners, std::ostream& out) {
  std::vector<std::vector<std::string>> rows = {{"op", "takes"}};
  for (const Runner& runner : runners) rows[0].push_back(runner.name);
  for (const Entry& entry : entries) {
    auto& row = rows.emplace_back(reference::CellsOf(reference::SupportOf(*entry.op, runners)));
    row.emplace(row.begin(), entry.op->name);
  }
  std::vector<int> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max<int>(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) out << absl::StrFormat("%-*s  ", widths[i], row[i]);
    out << row.back() << '\n';
  }
  out << '\n'
      << reference::kSupportLegend
      << "`stillgraph ops NAME` describes an op, and gives the reason for each refusal.\n";
}

// The text goes on below its own beginning, within a terminal's usual width.
void PrintField(std::string_view label, std::string_view text, std::ostream& out) {
  constexpr size_t kIndent = 13, kWidth = 80;
  std::string line = absl::StrFormat("  %-*s", kIndent - 2, label);
  for (const std::string_view word : absl::StrSplit(text, ' ')) {
    if (line.size() > kIndent && line.size() + 1 + word.size() > kWidth)
      out << std::exchange(line, std::string(kIndent, ' ')) << '\n';
    absl::StrAppend(&line, " ", word);
  }
  out << line << '\n';
}

void PrintOp(const Entry& entry, const Runners& runners, std::ostream& out) {
  const OpDef& op = *entry.op;
  const auto line = [&](std::string_view label, std::string_view text) {
    if (!text.empty()) PrintField(label, text, out);
  };
  out << op.name << '\n';
  line("gives", Plain(op.doc));
  line("family", absl::StrCat(entry.family->title, ". ", Plain(entry.family->doc)));
  line("inputs", reference::InputsText(op));
  for (const AttrDef& attr : op.attrs) {
    line(&attr == op.attrs.begin() ? "attributes" : "",
         absl::StrCat(attr.name, attr.required ? " (required): " : ": ",
                      reference::ValuesText(attr)));
  }
  line("outputs", reference::OutputsText(op));
  const reference::OpSupport support = reference::SupportOf(op, runners);
  const std::vector<std::string> cells = reference::CellsOf(support);
  line("takes", cells[0]);
  for (size_t i = 0; i < runners.size(); ++i) {
    line(runners[i].name, cells[i + 1]);
    for (const reference::Refusal& refusal : support.runners[i].refusals)
      line("", reference::RefusalText(refusal));
  }
}

class Ops : public Command {
  Usage Describe() override {
    std::vector<std::string> known;
    for (const OpDef* op : internal::StandardOps()) known.emplace_back(op->name);
    Flag device = device_.NameFlag(), chip = device_.ChipFlag();
    device.help = "Only this one: cpu, reference, cuda or ascend";
    chip.help = "Only this Ascend chip: 910B, A3 or 310P";
    return {"ops",
            "Describe the ops, and which device runs each",
            {"--chip 310P", "MatMul Scatter"},
            {Flag{"NAME", &names_, "NAME", "Ops to describe; with none, a table of all"}.Offering(
                 known),
             JsonFlag(&json_), device, chip}};
  }

  absl::Status Execute(std::ostream& out) override {
    SG_ASSIGN_OR_RETURN(const Runners runners, ChosenRunners(device_));
    SG_ASSIGN_OR_RETURN(const std::vector<Entry> entries, ChosenOps(names_));
    if (json_) {
      Json list = Json::array();
      for (const Entry& entry : entries) list.push_back(AsJson(entry, runners));
      WriteJson(list, out);
    } else if (names_.empty()) {
      PrintTable(entries, runners, out);
    } else {
      for (const Entry& entry : entries) {
        if (&entry != entries.data()) out << '\n';
        PrintOp(entry, runners, out);
      }
    }
    return absl::OkStatus();
  }

  std::vector<std::string> names_;
  DeviceFlags device_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeOps() { return std::make_unique<Ops>(); }

}  // namespace stillgraph::cli
