// How the program ends when it is told to.
#pragma once

namespace stillgraph::cli {

// An interrupt then removes unfinished files before it kills the program, a closed pipe kills it
// without a word, and a write past the limit on file size fails like any other. Call it before
// there is another thread.
void HandleSignals();

}  // namespace stillgraph::cli
