// What the tests of the CUDA host code share. The graphs are few, because the double is slow to
// compile a kernel that it has not seen.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "stillgraph/engine/backends/cuda/driver/gpu.h"
#include "stillgraph/tests/engine/backends/accelerator_testing.h"
#include "stillgraph/tests/fakes/cuda/double.h"

namespace stillgraph::test {

inline constexpr int kUnknownError = 999;  // CUDA_ERROR_UNKNOWN.

// A test must break none of CUDA's rules, and leave nothing behind.
class CudaTest : public ::testing::Test {
 protected:
  void SetUp() override { CudaDouble().Reset({}); }
  void TearDown() override;
};

// Resets the double, but first fails the test if it has complained.
void Restart(const CudaControl::Settings& settings = {});
int64_t CallsOf(std::string_view symbol);
// How many are live of "allocation", "stream" and so on.
int64_t LiveCount(std::string_view noun);

// With no kernel cache unless one is named. By default there is no pool either, so that memory
// which is let go too soon is really gone.
Device Gpu(int number = 0, CudaOptions options = {.pool_bytes = 0});

// A program's own use of CUDA, beside the engine's. The context is current while this lives.
class Caller {
 public:
  explicit Caller(int number = 0);
  Caller(const Caller&) = delete;
  ~Caller();

  const internal::cuda::Driver& driver() const { return gpu_->driver(); }
  internal::cuda::ContextHandle context() const { return gpu_->context(); }
  std::unique_ptr<internal::cuda::OwnedStream> NewStream() const;

 private:
  std::shared_ptr<const internal::cuda::Gpu> gpu_;
};

}  // namespace stillgraph::test
