// The commands print the same JSON values that the library's reports are made of.
#pragma once

#include "stillgraph/engine/inspect/json.h"

namespace stillgraph::cli {

using inspect::Json;
using inspect::TypeAsJson;
using inspect::WriteJson;

}  // namespace stillgraph::cli
