// Puts the CUDA double in the place of the driver, NVRTC and cuBLAS.
//
// Until Reset is called, STILLGRAPH_DOUBLE_CAPABILITY and STILLGRAPH_DOUBLE_DRIVER_VERSION give
// those two settings, which is how a subprocess gets them.
#pragma once

#include "stillgraph/tests/fakes/cuda/control.h"

namespace stillgraph::test {

// The first call sets STILLGRAPH_CUDA_DRIVER, STILLGRAPH_NVRTC and STILLGRAPH_CUBLAS, so it must
// come before the engine looks for CUDA, and before the test changes its working folder.
CudaControl& CudaDouble();

}  // namespace stillgraph::test
