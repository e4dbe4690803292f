#include "stillgraph/tests/engine/backends/cuda/fixture.h"

#include <algorithm>

namespace stillgraph::test {

void CudaTest::TearDown() {
  EXPECT_EQ(CudaDouble().Complaints(), Strings());
  EXPECT_EQ(CudaDouble().Live(), Strings());
}

void Restart(const CudaControl::Settings& settings) {
  EXPECT_EQ(CudaDouble().Complaints(), Strings());
  CudaDouble().Reset(settings);
}

int64_t CallsOf(std::string_view symbol) {
  return std::ranges::count(CudaDouble().Calls(), symbol);
}

int64_t LiveCount(std::string_view noun) { return CountIn(CudaDouble().Live(), noun); }

Device Gpu(int number, CudaOptions options) {
  if (!options.kernel_cache) options.kernel_cache = "";
  return Must(Device::Cuda(number, options));
}

Caller::Caller(int number) : gpu_(Must(internal::cuda::Gpu::Open(number))) {
  EXPECT_OK(driver().cuCtxPushCurrent_v2(context()));
}

Caller::~Caller() {
  internal::cuda::ContextHandle current = nullptr;
  EXPECT_OK(driver().cuCtxPopCurrent_v2(&current));
  EXPECT_EQ(current, context());
}

std::unique_ptr<internal::cuda::OwnedStream> Caller::NewStream() const {
  auto stream = std::make_unique<internal::cuda::OwnedStream>(gpu_);
  EXPECT_OK(driver().cuStreamCreate(stream->place(), internal::cuda::kStreamIndependent));
  return stream;
}

}  // namespace stillgraph::test
