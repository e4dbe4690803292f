// Lets Ctrl-C, or any other signal whose handler raises, end a run.
#pragma once

#include "stillgraph/engine/core/device.h"
#include "stillgraph/engine/runtime/run_options.h"

namespace stillgraph::python {

// Options for a run that the calling thread makes without the GIL. If a handler raises, the run is
// cancelled, and the exception is left pending for Raise.
const RunOptions& InterruptibleOn(const Device& device);

}  // namespace stillgraph::python
