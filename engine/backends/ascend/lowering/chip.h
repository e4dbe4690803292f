// The families of chips that we know, and how they differ.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"

namespace stillgraph::internal::ascend {

struct Chip {
  // "910B", "A3" or "310P", in any case, or the name of a SoC. InvalidArgument lists them.
  static absl::StatusOr<Chip> Named(std::string_view name);
  // From what aclrtGetSocName gives. Unavailable if it is of another family.
  static absl::StatusOr<Chip> OfSoc(std::string_view soc);

  std::string_view name;
  bool has_bf16 = true;
  bool has_f32_matmul = true;
  // Float arithmetic gives the largest finite number for an infinity, and 0 for NaN.
  bool saturates = false;
  // Casts between f32 and 64-bit integers hold only within 32 bits.
  bool has_narrow_casts = false;
  // It compares i32 by subtracting, and takes extremes and selections of them in f32.
  bool has_weak_i32 = false;
};

inline constexpr Chip kChips[] = {
    {.name = "910B"},
    {.name = "A3"},
    {.name = "310P",
     .has_bf16 = false,
     .has_f32_matmul = false,
     .saturates = true,
     .has_narrow_casts = true,
     .has_weak_i32 = true},
};

}  // namespace stillgraph::internal::ascend
