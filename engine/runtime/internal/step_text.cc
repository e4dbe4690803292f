#include "stillgraph/engine/runtime/internal/step_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace stillgraph::internal {

std::string TitleOf(const Profile::Step& step) {
  if (step.kind == "measure") return "measure" + Listed(" ", step.work);
  if (step.kind == "segment")
    return step.work.empty() ? "when needed:" : "in an iteration, when needed:";
  if (step.kind == "rows") return "for each block of " + step.shape;
  if (step.kind == "strips") return "for each strip of " + step.shape;
  return absl::StrCat(step.kind, " ", step.shape, step.details.empty() ? "" : " ", step.details,
                      Listed(": ", step.work));
}

std::string LinesOf(absl::Span<const Profile::Step> steps, const std::string& indent) {
  std::string text;
  for (const Profile::Step& step : steps)
    absl::StrAppend(&text, indent, step.ToString(), "\n", LinesOf(step.steps, indent + "  "));
  return text;
}

std::string Listed(std::string_view before, absl::Span<const std::string> words) {
  constexpr size_t kMaxShown = 16;
  if (words.empty()) return "";
  return absl::StrCat(
      before, absl::StrJoin(words.subspan(0, kMaxShown), ", "),
      words.size() > kMaxShown ? absl::StrCat(", and ", words.size() - kMaxShown, " more") : "");
}

std::string FormatTime(double us) {
  constexpr const char* kUnits[] = {"ns", "us", "ms", "s"};
  double time = us * 1000;
  size_t unit = 0;
  for (; time >= 999.5 && unit + 1 < std::size(kUnits); ++unit) time /= 1000;
  return absl::StrFormat("%.*f %s", time < 9.995 ? 2 : time < 99.95 ? 1 : 0, time, kUnits[unit]);
}

}  // namespace stillgraph::internal
