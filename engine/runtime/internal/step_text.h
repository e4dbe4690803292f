// The words for steps and their times.
#pragma once

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "stillgraph/engine/runtime/profile.h"

namespace stillgraph::internal {

// "pass [rows,3]: add, exp", or "for each block of [rows]".
std::string TitleOf(const Profile::Step& step);
// A line for each step, with those of a loop indented.
std::string LinesOf(absl::Span<const Profile::Step> steps, const std::string& indent = "");
// The first few words, after `before`; or nothing if there are none.
std::string Listed(std::string_view before, absl::Span<const std::string> words);
// To three figures: "95.2 ns", "1.25 ms".
std::string FormatTime(double us);

}  // namespace stillgraph::internal
