// Where NVRTC, cuBLAS and cuDNN may be installed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stillgraph::internal::cuda {

// Names for dlopen, best first, of `stem` ("libnvrtc.so.") followed by one of `majors`. `wheel` is
// the library's folder in NVIDIA's wheels for CUDA 12, such as "cuda_nvrtc". Each name is either
// the absolute path of a file that exists, or a bare name for the loader to look up.
std::vector<std::string> ToolkitFiles(std::string_view stem, std::string_view wheel,
                                      const std::vector<int>& majors);

}  // namespace stillgraph::internal::cuda
