// Puts the CUDA double in the place of the driver, NVRTC, cuBLAS and cuDNN.
//
// Until Reset is called, STILLGRAPH_DOUBLE_CAPABILITY and STILLGRAPH_DOUBLE_DRIVER_VERSION give
// those two settings, which is how a subprocess gets them.
#pragma once

#include "stillgraph/tests/fakes/cuda/control.h"

namespace stillgraph::test {

// The first call sets the variables that name those libraries, so it must come before the engine
// looks for CUDA, and before the test changes its working folder.
CudaControl& CudaDouble();

}  // namespace stillgraph::test
