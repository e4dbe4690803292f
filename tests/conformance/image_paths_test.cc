// Compares a device's ways through images with the reference, at sizes that need strips, whole
// vectors and several threads.
#include "stillgraph/tests/conformance/network_paths.h"

namespace stillgraph::test {
namespace {

using enum DType;

class ImagePaths : public NetworkPaths {
 protected:
  Tensor Pixels(DType dtype, const Sizes& sizes) {
    return As(dtype, Filled(sizes, [&] {
                return Between(0, dtype == kBool ? 1 : dtype == kU16 ? 65535 : 255);
              }));
  }
  DType AnyOf(const std::vector<DType>& dtypes) { return dtypes[random_() % dtypes.size()]; }

  // One step of a chain. It keeps the dtype, and changes the size by at most a few pixels.
  std::function<Value(const Value&)> AnyStencil() {
    const auto border = static_cast<PadMode>(Between(0, 4));
    const std::vector<int64_t> size = {OneOf({1, 3, 5, 11}), OneOf({1, 3, 9})};
    const int64_t rows = Between(1, 3);
    const std::function<Value(const Value&)> steps[] = {
        [=](const Value& x) { return GaussianBlur(x, {.size = size, .border = border}); },
        [=](const Value& x) { return BoxBlur(x, size, {.anchor = {0}, .border = border}); },
        [=](const Value& x) { return Sobel(x, {.dy = 1, .border = border, .dtype = x.dtype()}); },
        [=](const Value& x) { return MedianBlur(x, 3, {.border = border}); },
        [=](const Value& x) { return Dilate(x, {.size = size, .border = border}) - Erode(x); },
        [=](const Value& x) {
          return Erode(x, {.size = {5}, .shape = ElementShape::kEllipse, .border = border});
        },
        [=](const Value& x) { return Slice(x, {.begin = rows}) + Slice(x, {.end = -rows}); },
        [=](const Value& x) { return Concat({Slice(x, {.begin = -rows}), x + 1}); },
        [=](const Value& x) { return Maximum(x, Flip(x, {rows % 2})); },
    };
    return steps[random_() % std::size(steps)];
  }
};

TEST_P(ImagePaths, ChainsOfStencils) {
  for (int round = 0; round < 24; ++round) {
    Sizes sizes = {OneOf({16, 128, 129, 150}), OneOf({1, 5, 70})};
    if (round % 8 == 0) sizes = {Between(200, 260), 300};
    if (round % 3 == 1) sizes.push_back(OneOf({1, 3}));
    const std::vector chain = {AnyStencil(), AnyStencil(), AnyStencil()};
    const int64_t also_fetched = Between(0, 4);
    const Op op = [&](In x) {
      Out values = {x[0]};
      for (const auto& step : chain) values.push_back(step(values.back()));
      return also_fetched < 2 ? Out{values.back(), values[1 + also_fetched]} : Out{values.back()};
    };
    EXPECT_TRUE(Agrees(op, {Pixels(AnyOf({kU8, kU16, kF32}), sizes)})) << round;
  }
}

TEST_P(ImagePaths, StripsOfOneLongSignal) {
  const auto smoothed = [](const Value& x) {
    const Value padded = Pad(x, {.before = {1}, .after = {1}, .mode = PadMode::kReflect});
    return Slice(padded, {.end = -2}) + x * 3 - Slice(padded, {.begin = 2});
  };
  for (const int64_t length : {2, 129, 70001})
    EXPECT_TRUE(Agrees(OP(smoothed(smoothed(x[0]))), {Whole({length})})) << length;
}

TEST_P(ImagePaths, SumsAndExtremesOfManyArrays) {
  for (const auto& [narrow, wide] : {std::pair(kU8, kU16),
                                     {kU8, kI16},
                                     {kU8, kI32},
                                     {kU16, kU32},
                                     {kU8, kF32},
                                     {kU16, kF32},
                                     {kU16, kU16},
                                     {kF32, kF32}}) {
    const Op op = [wide](In x) {
      const Value a = Cast(x[0], wide), b = Cast(x[1], wide), c = Cast(x[2], wide),
                  shared = a * 7 - b;
      Out results = {a * 3 - b * 200 + c - a * 5, shared + c * 9 + a + 11, shared * 2 - (c - b * 3),
                     Maximum(Maximum(x[0], x[1]), Maximum(x[2], 40)),
                     Minimum(Minimum(Maximum(x[0], x[1]), x[2]), Minimum(x[1], 200))};
      if (!IsFloat(wide)) results.push_back(BitwiseRightShift(a * 300 - c + b * 2 + 4, 3));
      // Small remainders keep every bit through the comparison in f32.
      for (Value& result : results) result = IsFloat(wide) ? result : Cast(result, kI64) % 65521;
      return results;
    };
    const Sizes sizes = {OneOf({63, 777, 5000})};
    EXPECT_TRUE(Agrees(op, {Pixels(narrow, sizes), Pixels(narrow, sizes), Pixels(narrow, sizes)}));
  }
}

TEST_P(ImagePaths, Medians) {
  for (const DType dtype : {kBool, kU8, kU16, kI16, kF32}) {
    const Op op = OP(Out{MedianBlur(x[0], 3), MedianBlur(x[0], 5)});
    EXPECT_TRUE(Agrees(op, {Pixels(dtype, {6, 150})}));
  }
}

TEST_P(ImagePaths, HistogramsAndIntegrals) {
  const Op op = OP(Out{Histogram(x[0], {.bins = 100}), Equalise(x[0]), Integral(x[0]) % 65521,
                       Integral(x[0], {.dtype = kU32}) % 65521});
  for (const Sizes& sizes :
       std::vector<Sizes>{{300, 230}, {1, 77}, {2, 70, 33, 3}, {130, 90, 4}, {9, 21, 2}})
    EXPECT_TRUE(Agrees(op, {Pixels(sizes.size() == 3 ? kU16 : kU8, sizes)}));
}

TEST_P(ImagePaths, TablesAtBytes) {
  for (const DType dtype : {kU8, kF32}) {
    for (const int64_t entries : {256, 300})
      EXPECT_TRUE(Agrees(OP(Gather(x[1], x[0])), {Pixels(kU8, {7, 333}), Pixels(dtype, {entries})},
                         0, 0b10));
  }
}

TEST_P(ImagePaths, ResizingTwoAxes) {
  for (int round = 0; round < 30; ++round) {
    const int64_t images = Between(1, 2), channels = OneOf({1, 1, 2, 3, 4, 7, 16, 21});
    const Shape to = {images, Between(1, 30), OneOf({1, 15, 33, 200}), channels};
    const DType dtype = AnyOf({kU8, kU16, kF32});
    const ResizeOptions options{.filter = round % 2 == 0 ? Filter::kLinear : Filter::kCubic,
                                .antialias = round % 3 == 0 && dtype != kU8};
    const Tensor x = Pixels(dtype, {images, Between(1, 20), OneOf({1, 17, 90, 700}), channels});
    // Products are rounded in the reference, so a result that is nearly half way may differ by 1.
    EXPECT_TRUE(Agrees(OP(Cast(Resize(x[0], to, options), kF32) + (dtype == kF32 ? 0 : 1e6)), {x},
                       1e-6, 0b1))
        << round;
  }
}

TEST_P(ImagePaths, ComponentsOfNoise) {
  for (const int64_t connectivity : {4, 8}) {
    EXPECT_TRUE(Agrees(OP(ConnectedComponents(x[0], {.connectivity = connectivity})),
                       {Pixels(kBool, {60, 83})}));
  }
}

INSTANTIATE_TEST_SUITE_P(, ImagePaths, testing::ValuesIn(FastDevices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
