// The release that these headers belong to. For C and C++.
#pragma once

#define STILLGRAPH_VERSION "0.1.0"
