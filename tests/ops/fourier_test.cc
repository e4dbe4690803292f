// Fft on every device. tests/python/fourier_cases.py holds the CPU to NumPy in every mode.
#include <cmath>
#include <numbers>

#include "stillgraph/tests/support/devices.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

class Fourier : public OnIeeeDevice {};

// The transform of an impulse at position p turns p times around the unit circle.
TEST_P(Fourier, OfImpulses) {
  constexpr int64_t kLength = 120, kPlaces[] = {1, 77};
  for (const Dim& length : {Dim(kLength), Dim("n")}) {
    Builder b;
    b.Fetch("y", Fft(b.Placeholder("x", kF64, {2, length, 1})));
    std::vector<double> x(2 * kLength);
    x[kPlaces[0]] = x[kLength + kPlaces[1]] = 1;
    const NamedTensors feeds = {{"x", Must(Tensor::Of<double>({2, kLength, 1}, x))}};
    const Tensor y = Must(Executor(device_).Run(Must(b.Build()), feeds))["y"];
    ASSERT_EQ(y.type().ToString(), "f64[2,120,2]");
    for (int64_t i = 0; i < 2 * kLength; ++i) {
      const auto steps = static_cast<double>(i * kPlaces[i / kLength] % kLength);
      const double angle = -2 * std::numbers::pi * steps / kLength;
      ASSERT_NEAR(y.data<double>()[2 * i], std::cos(angle), 1e-14) << length.ToString();
      ASSERT_NEAR(y.data<double>()[2 * i + 1], std::sin(angle), 1e-14) << length.ToString();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Fourier, ::testing::ValuesIn(AllDevices()),
                         ::testing::PrintToStringParamName());

TEST(FourierErrors, NameTheirCause) {
  const auto error = [](DType dtype, const Shape& shape, const FftOptions& options = {}) {
    Builder b;
    Fft(b.Placeholder("x", dtype, shape), options);
    return b.Build().status();
  };
  EXPECT_TRUE(Fails(error(kI32, {4, 1}), "float"));
  EXPECT_TRUE(Fails(error(kF32, {2}), "x must have a further, last axis of size 1"));
  EXPECT_TRUE(Fails(error(kF32, {2, 8}), "x must have a further, last axis of size 1"));
  EXPECT_TRUE(Fails(error(kF32, {4, 2}, {.axis = -1}), "axis cannot be the last"));
  EXPECT_TRUE(Fails(error(kF32, {0, 2}), "the length must be from 1 to 2^31"));
  EXPECT_TRUE(Fails(error(kF32, {4, 2}, {.length = INT64_MAX}), "the length must be from 1"));
}

}  // namespace
}  // namespace stillgraph::test
