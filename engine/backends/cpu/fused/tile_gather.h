// Fills a tile of one of a region's gathers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "stillgraph/engine/backends/cpu/fused/tile_access.h"
#include "stillgraph/engine/backends/cpu/kernels/image_kernels.h"

namespace stillgraph::internal {

class TileGather {
 public:
  TileGather(const Region::Gather& gather, DType index_dtype);

  // The region binds these as it does its loads. There are no indices if they come in a register.
  TileAccess& table() { return table_; }
  std::optional<TileAccess>& indices() { return indices_; }
  void Bind(Sizer& size_of);

  void Fill(const Tile& tile, const Frame& frame, const std::byte* index_register,
            std::byte* result) const;

  // A matrix of the result, which is contiguous. Strides count elements.
  struct Plane {
    int64_t rows, columns;
    int64_t table_row, table_column, index_row, index_column;
    int64_t size, stride;  // The size and the stride of the table's gathered axis.
  };

 private:
  // Returns the end of what it wrote.
  std::byte* FillFrom(int axis, const Tile& tile, const std::byte* table, const std::byte* indices,
                      std::byte* result) const;

  const Region::Gather& gather_;
  TileAccess table_;
  std::optional<TileAccess> indices_;
  void (*kernel_)(const Plane& plane, const void* table, const void* indices, void* result);
  LookUpKernel look_up_ = nullptr;  // For bytes at indices that are bytes.
  int64_t size_ = 0, stride_ = 0;
};

}  // namespace stillgraph::internal
