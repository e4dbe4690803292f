// A profile's fastest run in Chrome's Trace Event format, which Perfetto opens.
#pragma once

#include "absl/status/status.h"
#include "stillgraph/engine/inspect/profile/median_profile.h"
#include "stillgraph/engine/io/new_file.h"

namespace stillgraph::inspect {

// The steps are on one track, and each thread's work in row loops on another. It commits the file.
absl::Status WriteTrace(const MedianProfile& profile, std::string_view device,
                        internal::NewFile& file);

}  // namespace stillgraph::inspect
