#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

TEST(Tensor, WrapsTheCallersMemoryWithoutACopy) {
  int32_t memory[] = {1, 2, 3, 4, 5, 6};
  const Tensor transposed = Must(Tensor::Wrap(memory, {3, 2}, {1, 3}));
  memory[3] = 40;
  EXPECT_EQ(transposed.data(), memory);
  EXPECT_FALSE(transposed.is_dense());
  EXPECT_EQ(Must(transposed.ToVector<int32_t>()), (std::vector<int32_t>{1, 40, 2, 5, 3, 6}));
  EXPECT_TRUE(
      Same(Must(Tensor::Wrap(memory + 2, {2, 3}, {0, -1})), T("i32 [[3, 2, 1], [3, 2, 1]]")));
}

TEST(Tensor, ConstMemoryStaysReadOnlyThroughViews) {
  const float memory[] = {1, 2};
  const Tensor view = Must(Must(Tensor::Wrap(memory, {2})).Slice(0, 1, 2));
  EXPECT_EQ(view.mutable_data(), nullptr);
  EXPECT_NE(Must(view.Copy()).mutable_data(), nullptr);
}

TEST(Tensor, ViewsKeepTheOwnerAlive) {
  auto owner = std::make_shared<std::vector<float>>(4);
  const std::weak_ptr<std::vector<float>> watcher = owner;
  Tensor view = Must(Must(Tensor::Wrap(owner->data(), {4}, {}, owner)).Slice(0, 1, -1));
  owner = nullptr;
  EXPECT_FALSE(watcher.expired());
  view = {};
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, Slices) {
  const Tensor matrix = T("u8 [[1, 2, 3], [4, 5, 6]]");
  EXPECT_TRUE(Same(Must(matrix.Slice(-1, 1, 3)), T("u8 [[2, 3], [5, 6]]")));
  EXPECT_TRUE(Same(Must(matrix.Slice(0, 2, 2)), T("u8[0,3]")));
  EXPECT_TRUE(Fails(matrix.Slice(2, 0, 1), "u8[2,3] has no axis 2"));
  EXPECT_TRUE(Fails(matrix.Slice(1, 2, 4), "cannot take positions 2 to 4 of axis 1 of u8[2,3]"));
}

TEST(Tensor, AnEmptyVectorIsNotTheNullTensor) {
  const std::vector<float> none;
  EXPECT_FALSE(Must(Tensor::Wrap(none.data(), {0, 3})).is_null());
  EXPECT_FALSE(Tensor::Of<float>({}).is_null());
}

TEST(Tensor, RefusesWhatCannotBe) {
  alignas(8) char bytes[16];
  EXPECT_TRUE(Fails(Tensor::Of<float>({2, 2}, {1, 2, 3}), "f32[2,2] takes 4 values, not 3"));
  EXPECT_TRUE(Fails(Tensor::Empty(DType::kU8, {2, -1}), "u8[2,-1] has a negative size"));
  EXPECT_TRUE(Fails(Tensor::Empty(DType::kF32, {0, 1LL << 31, 1LL << 31}), "overflows 64 bits"));
  EXPECT_TRUE(Fails(Tensor::Empty(DType::kU8, Sizes(33, 1)), "more than 32 axes"));
  EXPECT_EQ(Tensor::Empty(DType::kU8, {1LL << 60}).status().code(),
            absl::StatusCode::kResourceExhausted);
  EXPECT_TRUE(Fails(Tensor::Wrap(static_cast<float*>(nullptr), {1}), "the pointer is null"));
  EXPECT_TRUE(Fails(Tensor::Wrap(DType::kF32, bytes + 1, {1}), "not aligned to 4 bytes"));
  EXPECT_TRUE(Fails(Tensor::Wrap(bytes, {2, 2}, {1}), "a stride for each axis"));
  EXPECT_TRUE(Fails(Tensor::Wrap(bytes, {3}, {INT64_MAX}), "reach beyond 64 bits"));
  EXPECT_TRUE(Fails(T("f32 [1]").ToVector<double>(), "cannot read f32[1] as f64"));
  EXPECT_EQ(T("f32 [1]").data<int32_t>(), nullptr);
}

TEST(Tensor, PrintsTheShortestTextThatReadsBack) {
  EXPECT_EQ(T("f32 [0.1, 2, -0.0, 1e20, nan]").ToString(), "f32[5] [0.1, 2.0, -0.0, 1e+20, nan]");
  EXPECT_EQ(T("f16 0.1").ToString(), "f16[] 0.1");
  EXPECT_EQ(T("bool [[1], [0]]").ToString(), "bool[2,1] [[true], [false]]");
  EXPECT_EQ(Repeated(T("i8 [-1, 2]"), 1001).ToString(), "i8[1001] [-1, 2, -1, ..., -1, 2, -1]");
  const uint8_t one = 1;
  EXPECT_LT(Must(Tensor::Wrap(&one, Sizes(32, 3), Sizes(32, 0))).ToString().size(), 10000);
}

}  // namespace
}  // namespace stillgraph::test
