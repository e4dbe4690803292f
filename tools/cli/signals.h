// How the program ends when it is told to.
#pragma once

namespace stillgraph::cli {

// An interrupt or a closed pipe then removes unfinished files and kills the program without a word,
// and a write past the limit on file size fails like any other. Call it before there is another
// thread.
void HandleSignals();

}  // namespace stillgraph::cli
