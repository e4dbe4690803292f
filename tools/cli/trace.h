// A profile's fastest run in Chrome's Trace Event format, which Perfetto opens.
#pragma once

#include "absl/status/status.h"
#include "stillgraph/engine/io/new_file.h"
#include "stillgraph/tools/cli/profile.h"

namespace stillgraph::cli {

// The steps are on one track, and each thread's passes in row loops on another. It commits the
// file.
absl::Status WriteTrace(const Profile& profile, std::string_view device, internal::NewFile& file);

}  // namespace stillgraph::cli
