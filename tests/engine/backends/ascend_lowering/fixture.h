// Runs graphs on the CANN double as one chip or another.
#pragma once

#include <string>
#include <vector>

#include "stillgraph/tests/conformance/harness.h"
#include "stillgraph/tests/fakes/ascend/double.h"

namespace stillgraph::test {

inline constexpr char k910B[] = "Ascend910B4", kA3[] = "Ascend910_9382", k310P[] = "Ascend310P3";

class OnChip : public ::testing::Test {
 protected:
  void SetUp() override { Become({}); }
  void TearDown() override { EXPECT_EQ(AscendDouble().Complaints(), std::vector<std::string>()); }

  void Become(const AscendControl::Settings& settings, AscendOptions options = {}) {
    TearDown();
    AscendDouble().Reset(settings);
    options.pool_bytes = 0;
    device_ = Must(Device::Ascend(0, options));
  }

  absl::StatusOr<std::vector<Tensor>> Run(const Op& op, const std::vector<Tensor>& inputs) {
    return RunCase(Must(BuildCase(op, inputs, Inputs::kStatic)), inputs, device_);
  }

  AssertionResult Agrees(const Op& op, const std::vector<Tensor>& inputs) {
    const Graph graph = Must(BuildCase(op, inputs, Inputs::kStatic));
    return AllSame(RunCase(graph, inputs, device_),
                   Must(RunCase(graph, inputs, Device::Reference())));
  }

  Tensor Any(DType dtype, const Sizes& sizes) { return RandomTensor(dtype, sizes, random_); }
  Tensor Small(DType dtype, const Sizes& sizes) { return SmallNumbers(dtype, sizes, random_); }

  Device device_ = Device::Reference();
  Random random_{5};
};

}  // namespace stillgraph::test
