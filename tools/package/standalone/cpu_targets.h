// Which of the Highway targets that we compile this processor has.
#pragma once

#include <cstdint>

#include "hwy/detect_targets.h"

namespace stillgraph::package {

// The compiler's checks also ask whether the operating system saves the registers.
inline int64_t DetectTargets() {
  int64_t targets = HWY_SCALAR | HWY_EMU128 | HWY_SSE2;
  __builtin_cpu_init();
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                        __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul");
  if (!has_avx2) return targets;
  targets |= HWY_AVX2;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd");
  return has_avx512 ? targets | HWY_AVX3 : targets;
}

}  // namespace stillgraph::package
