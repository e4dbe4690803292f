#include "stillgraph/engine/backends/ascend/lowering/chip.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal::ascend {
namespace {

constexpr std::string_view kKnown = "the chips are 910B, A3 and 310P";

}  // namespace

absl::StatusOr<Chip> Chip::Named(std::string_view name) {
  for (const Chip& chip : kChips) {
    if (absl::EqualsIgnoreCase(chip.name, name)) return chip;
  }
  if (name.starts_with("Ascend") && OfSoc(name).ok()) return OfSoc(name);
  return Invalid("unknown chip ", Quoted(name), "; ", kKnown);
}

absl::StatusOr<Chip> Chip::OfSoc(std::string_view soc) {
  if (soc.starts_with("Ascend910_93")) return Named("A3");
  if (soc.starts_with("Ascend310P")) return Named("310P");
  // With no digit after it, this is a first-generation 910.
  if (std::string_view rest = soc;
      absl::ConsumePrefix(&rest, "Ascend910B") && !rest.empty() && absl::ascii_isdigit(rest[0])) {
    return Named("910B");
  }
  return absl::UnavailableError(
      absl::StrCat("stillgraph does not know the limits of ", Quoted(soc), "; ", kKnown));
}

}  // namespace stillgraph::internal::ascend
