// Puts the CANN double in the place of Huawei's libraries.
//
// A subprocess needs only STILLGRAPH_CANN. Until Reset is called, the double prints complaints to
// stderr, and goes by these variables:
//   STILLGRAPH_DOUBLE_SOC, STILLGRAPH_DOUBLE_DEVICES                 as in Settings
//   STILLGRAPH_DOUBLE_CONTRARY=1, STILLGRAPH_DOUBLE_BELIEVE_PAGES=1  likewise
//   STILLGRAPH_DOUBLE_FAIL=symbol:nth:code                           as Fail
#pragma once

#include <string>
#include <string_view>

#include "stillgraph/tests/fakes/ascend/control.h"

namespace stillgraph::test {

// The first call sets STILLGRAPH_CANN to the split layout, so it must come before the engine looks
// for CANN, and before the test changes its working folder.
AscendControl& AscendDouble();

// The folder of one layout's libraries. All of them share the state behind AscendDouble.
//   "split"   libacl_rt, libnnopbase, libopapi_math, libopapi_nn, and a libopapi not to be mixed in
//   "single"  libascendcl, libnnopbase, libopapi
//   "sparse"  as "single", without the optional runtime calls, aclnnSin, or aclnnCos's second phase
//   "broken"  as "single", without aclrtMalloc
std::string AscendDoubleFolder(std::string_view layout);

}  // namespace stillgraph::test
