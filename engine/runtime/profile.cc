#include "stillgraph/engine/runtime/profile.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "stillgraph/engine/runtime/internal/step_text.h"

namespace stillgraph {
namespace {

using internal::FormatTime;
using Steps = std::vector<Profile::Step>;

double Share(double part, double total) { return total > 0 ? 100 * part / total : 0; }

void AddByOp(const Steps& steps, std::map<std::string, double>& totals) {
  for (const Profile::Step& step : steps) {
    if (step.steps.empty()) totals[step.op.empty() ? "(copy)" : step.op] += step.microseconds;
    AddByOp(step.steps, totals);
  }
}

void AppendRows(Steps steps, double total, std::string_view indent, std::string& text) {
  std::ranges::stable_sort(steps, std::greater(), &Profile::Step::microseconds);
  for (const Profile::Step& step : steps) {
    const double us = step.microseconds;
    const std::string speed =
        us > 0 && step.bytes > 0
            ? absl::StrFormat("%.1f", static_cast<double>(step.bytes) / us / 1000)
            : "-";
    absl::StrAppendFormat(&text, "  %7s  %5.1f%%  %6s  %s%s", FormatTime(us), Share(us, total),
                          speed, indent, step.ToString());
    absl::StrAppend(&text, step.writes.empty() && !step.node.empty() ? "; for " + step.node : "",
                    "\n");
    AppendRows(step.steps, total, "  ", text);
  }
}

}  // namespace

std::string Profile::Step::ToString() const {
  return absl::StrCat(internal::TitleOf(*this), internal::Listed("; reads ", reads),
                      internal::Listed("; writes ", writes));
}

std::vector<std::pair<std::string, double>> Profile::ByOp() const {
  std::map<std::string, double> totals;
  AddByOp(steps, totals);
  std::vector<std::pair<std::string, double>> sorted(totals.begin(), totals.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, double>::second);
  return sorted;
}

std::string Profile::ToString() const {
  double total = 0;
  for (const Step& step : steps) total += step.microseconds;
  std::string text = "     time   share    GB/s  step\n";
  AppendRows(steps, total, "", text);
  text += "\n     time   share  op\n";
  for (const auto& [op, us] : ByOp())
    absl::StrAppendFormat(&text, "  %7s  %5.1f%%  %s\n", FormatTime(us), Share(us, total), op);
  return text;
}

}  // namespace stillgraph
