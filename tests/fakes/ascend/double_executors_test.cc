// The rules that the double enforces on descriptors, executors and workspaces.
#include <thread>

#include "tests/fakes/ascend/double_test.h"

namespace stillgraph::test {
namespace {

using testing::Contains;
using testing::Not;

TEST_F(DoubleTest, APieceIsAlignedAndOwnsItsPadding) {
  char* arena = Allocate(128);  // With its own padding, 160 bytes.
  const Tensor self = Of<int8_t>({-1});
  const auto abs_into = [&](char* data, int64_t storage) {
    return SG_RUN(Abs, self, View(data, storage, ACL_INT8, {1}));
  };
  ExpectRefusal(abs_into(arena + 32, 1), kInvalid, "aligned");
  ExpectRefusal(abs_into(arena + 128, 1), kInvalid, "padding");
  ExpectRefusal(abs_into(arena + 128, 33), kInvalid, "out of bounds");
  ExpectRefusal(abs_into(Pin(64), 1), kInvalid, "not device memory");
  SG_OK(SG_CALL(aclrtMemsetAsync)(arena, 160, 0, 160, stream));
  SG_OK(abs_into(arena, 1));
  SG_OK(abs_into(arena + 128, 32));
  std::vector<char> expected(160);
  std::fill_n(expected.begin(), 64, kJunk);
  expected[0] = expected[128] = 1;
  EXPECT_EQ(Read<char>(arena, 160), expected);
}

TEST_F(DoubleTest, RefusesBadViews) {
  char* data = Allocate(256);
  const Tensor self = New(ACL_INT32, {2, 2});
  const auto refuses = [&](const Tensor& out, const std::string& words) {
    ExpectRefusal(SG_PLAN(Abs, self, out), kInvalid, words);
  };
  refuses(View(data, 8, ACL_INT32, {2, 2}, {2, -1}, 1), "negative stride");
  refuses(View(data, 8, ACL_INT32, {2, 2}, {2, 1}, 5), "outside its storage");
  refuses(View(data, 8, ACL_INT32, {2, 2}, {1, 1}), "overlaps itself");
  refuses(View(data, 8, ACL_INT32, {4}), "shape");
  refuses(View(data, 8, ACL_INT32, {2, 2}, {}, 0, ACL_FORMAT_NCHW), "format");
  refuses(View(data, 8, ACL_INT32, Shape(9, 1)), "8 axes");
  refuses(self, "overlaps self");
  ExpectRefusal(SG_PLAN(Abs, nullptr, self), 161001, "null");
}

TEST_F(DoubleTest, ViewsMayInterleave) {
  const Tensor all = Of<int>({-1, 0, -2, 0});
  SG_OK(SG_RUN(Abs, View(all.data, 4, ACL_INT32, {2}, {2}),
               View(all.data, 4, ACL_INT32, {2}, {2}, 1)));
  Expect<int>(all, {-1, 1, -2, 2});
}

TEST_F(DoubleTest, AppliesEachOperatorsLimits) {
  const Tensor f64 = New(ACL_DOUBLE, {2}), i64 = New(ACL_INT64, {2}), f32 = New(ACL_FLOAT, {2});
  ExpectRefusal(SG_PLAN(Tanh, f64, f32), kInvalid, "f64");
  ExpectRefusal(SG_PLAN(Expm1, f64, f32), kInvalid, "f64");
  ExpectRefusal(SG_PLAN(Sort, f64, true, 0, false, f32, i64), kInvalid, "f64");
  ExpectRefusal(SG_PLAN(Mul, f64, i64, f32), kInvalid, "double's limit");
  ExpectRefusal(SG_PLAN(InplaceCopy, New(ACL_FLOAT, {}), New(ACL_FLOAT, {})), kInvalid, "an axis");
  ExpectRefusal(SG_PLAN(InplaceCopy, View(Allocate(16), 4, ACL_UINT32, {2}, {2}), i64), kInvalid,
                "strided");
  ExpectRefusal(SG_PLAN(Matmul, New(ACL_FLOAT, Shape(7, 2)), f32, f32, 0), kInvalid, "6 axes");
  const auto multiply = [&](aclDataType dtype, const Shape& dims) {
    return SG_RUN(Mul, New(dtype, Shape(6, 2)), New(dtype, dims), New(dtype, Shape(6, 2)));
  };
  SG_OK(multiply(ACL_FLOAT, {2, 1, 2, 1, 2}));
  SG_OK(multiply(ACL_DOUBLE, {1, 2, 1, 2}));
  ExpectRefusal(multiply(ACL_DOUBLE, {2, 1, 2, 1, 2}), kInvalid, "fewer than 6");
}

TEST_F(DoubleTest, AppliesTheLimitsOfA310p) {
  const Tensor self = Of<float>({1}), out = New(ACL_FLOAT, {1});
  Use310p();
  ExpectRefusal(SG_PLAN(Cast, self, ACL_BF16, New(ACL_BF16, {1})), kInvalid, "bf16");
  SG_OK(SG_RUN(Exp, self, out));
  Use({.soc = "Ascend310P3", .believe_pages = true});
  EXPECT_EQ(SG_PLAN(Exp, self, out), kInvalid);
  SG_OK(SG_RUN(Abs, self, out));
}

TEST_F(DoubleTest, ChecksAndSpoilsTheWorkspace) {
  const Tensor self = Of(std::vector<int>(100, 1)), out = New(ACL_INT32, {100});
  char* workspace = Allocate(512);
  const auto launch = [&](char* at, int spare) {
    SG_OK(SG_PLAN(Cumsum, self, 0, ACL_INT32, out));
    return SG_CALL(aclnnCumsum)(at, asked + spare, executor, stream);
  };
  ExpectRefusal(launch(nullptr, 0), 161001, "workspace is null");
  ExpectRefusal(launch(workspace, -1), kInvalid, "asked for 400");
  ExpectRefusal(launch(workspace + 8, 0), kInvalid, "aligned");
  ExpectRefusal(launch(workspace + 128, 0), kInvalid, "out of bounds");
  ExpectRefusal(launch(out.data, 0), kInvalid, "overlaps");
  SG_OK(SG_CALL(aclrtMemsetAsync)(workspace, 400, 0, 400, stream));
  SG_OK(launch(workspace, 0));
  EXPECT_THAT(Read<char>(workspace, 400), testing::Each(kJunk));
}

TEST_F(DoubleTest, TheSecondPhaseDeletesAOneShotExecutor) {
  const Tensor self = Of<int>({-1}), out = New(ACL_INT32, {1});
  SG_OK(SG_RUN(Abs, self, out));
  ExpectRefusal(Launch(0, SG_CALL(aclnnAbs)), 561000, "destroyed");
  control.Fail("aclnnAbsGetWorkspaceSize", 0, 561103);
  control.Fail("aclnnAbs", 0, 361001);
  EXPECT_EQ(SG_PLAN(Abs, self, out), 561103);
  SG_OK(SG_PLAN(Abs, self, out));
  EXPECT_THAT(control.Live(), Contains("1 executor"));
  EXPECT_EQ(Launch(0, SG_CALL(aclnnAbs)), 361001);
  EXPECT_THAT(control.Live(), Not(Contains("1 executor")));
  ExpectRefusal(Launch(SG_PLAN(Abs, self, out), SG_CALL(aclnnExp)), 561000, "is for aclnnAbs");
}

TEST_F(DoubleTest, DescriptorsMustLastUntilTheLastLaunch) {
  const Tensor out = New(ACL_INT32, {1});
  for (const bool repeatable : {false, true}) {
    SG_OK(Synchronize());
    const Tensor self = Of<int>({-3});
    const auto destroy_self = std::move(releases.back());
    releases.pop_back();
    SG_OK(SG_PLAN(Abs, self, out));
    if (repeatable) {
      SG_OK(SG_CALL(aclSetAclOpExecutorRepeatable)(executor));
      for (int i = 0; i < 2; ++i) SG_OK(Launch(0, SG_CALL(aclnnAbs)));
    }
    destroy_self();
    ExpectRefusal(Launch(0, SG_CALL(aclnnAbs)), 561000, "destroyed before the launch");
  }
  SG_OK(SG_CALL(aclDestroyAclOpExecutor)(executor));
  Expect<int>(out, {3});
}

TEST_F(DoubleTest, NotEveryExecutorRepeats) {
  const Tensor f32 = Of<float>({1}), out = New(ACL_FLOAT, {1});
  const auto repeat = SG_CALL(aclSetAclOpExecutorRepeatable);
  const auto serves_once = [&](int planned, decltype(&aclnnAbs) second_phase) {
    EXPECT_EQ(repeat(executor), 561000);
    SG_OK(Launch(planned, second_phase));
  };
  serves_once(SG_PLAN(InplaceCopy, out, f32), SG_CALL(aclnnInplaceCopy));
  serves_once(SG_PLAN(Abs, Of<double>({1}), New(ACL_DOUBLE, {1})), SG_CALL(aclnnAbs));
  serves_once(SG_PLAN(SearchSorted, f32, f32, true, true, nullptr, New(ACL_INT32, {1})),
              SG_CALL(aclnnSearchSorted));
  Use({.repeatable = false});
  serves_once(SG_PLAN(Abs, f32, out), SG_CALL(aclnnAbs));
  Use({});
  SG_OK(SG_PLAN(Abs, f32, out));
  std::thread([&] { ExpectRefusal(repeat(executor), 561000, "same thread"); }).join();
  SG_OK(SG_CALL(aclDestroyAclOpExecutor)(executor));
  ExpectRefusal(repeat(nullptr), 561103, "null");
}

TEST_F(DoubleTest, AListOwnsItsMembers) {
  const auto list_of_copies = [](int copies) {
    const std::vector<const aclTensor*> members(
        copies, SG_CALL(aclCreateTensor)(nullptr, 0, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, nullptr,
                                         0, nullptr));
    return std::pair(SG_CALL(aclCreateTensorList)(members.data(), copies), members[0]);
  };
  const auto [list, member] = list_of_copies(1);
  EXPECT_THAT(control.Live(), testing::IsSupersetOf({"1 tensor", "1 tensor list"}));
  SG_OK(SG_CALL(aclDestroyTensorList)(list));
  ExpectRefusal(SG_CALL(aclDestroyTensor)(member), 561000, "destroyed");
  ExpectRefusal(SG_CALL(aclDestroyTensorList)(list_of_copies(2).first), 561000, "twice");
  SG_OK(SG_CALL(aclDestroyTensor)(nullptr));
}

TEST_F(DoubleTest, ServesSeveralThreads) {
  constexpr int kThreads = 4;
  aclrtContext context = nullptr;
  SG_OK(SG_CALL(aclrtGetCurrentContext)(&context));
  std::vector<std::pair<Tensor, Tensor>> operands;
  operands.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) operands.emplace_back(Of<int>({-i}), New(ACL_INT32, {1}));
  const auto plan = SG_CALL(aclnnAbsGetWorkspaceSize);
  const auto launch = SG_CALL(aclnnAbs);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (const auto& pair : operands) {
    threads.emplace_back([&] {
      SG_OK(SG_CALL(aclrtSetCurrentContext)(context));
      for (int round = 0; round < 200; ++round) {
        uint64_t size = 0;
        aclOpExecutor* own = nullptr;
        SG_OK(plan(pair.first, pair.second, &size, &own));
        SG_OK(launch(nullptr, size, own, stream));
        SG_OK(Synchronize());
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (int i = 0; i < kThreads; ++i) Expect<int>(operands[i].second, {i});
}

}  // namespace
}  // namespace stillgraph::test
