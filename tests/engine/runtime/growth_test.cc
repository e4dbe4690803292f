// Outputs that grow where their feeds lie.
#include <sys/mman.h>
#include <unistd.h>

#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

Graph Appender() {
  Builder b;
  const Value past = b.Placeholder("past", kF32, {2, "length"});
  const Value next = b.Placeholder("next", kF32, {2, "count"});
  const Value present = Concat({past, next * 10}, {.axis = 1});
  b.Fetch("present", present);
  b.Fetch("sums", Sum(present, {.axes = {1}}));
  b.Fetch("flat", Reshape(present, {-1}));
  return Must(b.Build());
}

const CompileOptions kInPlace{.in_place = {{"past", "present"}}};

TEST(Growth, EachRunAddsToTheLast) {
  for (const Device& device : {Device::Cpu(), Device::Reference()}) {
    Context context(Must(Compile(Appender(), device, kInPlace)));
    const Tensor room = Must(T("f32 [[9, 9, 9, 9, 9], [9, 9, 9, 9, 9]]").Copy());
    int64_t length = 0;
    std::vector<Tensor> outputs;
    for (const Tensor& next : {T("f32 [[1, 2], [3, 4]]"), T("f32[2,0]"), T("f32 [[5], [6]]")}) {
      const Tensor past = Must(room.Slice(1, 0, length));
      outputs = {Must(room.Slice(1, 0, length += next.sizes()[1])), {}, {}};
      ASSERT_EQ(context.Run({past, next}, absl::MakeSpan(outputs)), absl::OkStatus());
    }
    EXPECT_TRUE(Same(room, T("f32 [[10, 20, 50, 9, 9], [30, 40, 60, 9, 9]]")));
    EXPECT_TRUE(Same(outputs[1], T("f32 [80, 130]")));
    EXPECT_TRUE(Same(outputs[2], T("f32 [10, 20, 50, 30, 40, 60]")));
  }
}

TEST(Growth, WhatIsThereIsNeitherReadNorWritten) {
  Builder b;
  b.Fetch("present",
          Concat({b.Placeholder("past", kU8, {"length"}), b.Placeholder("next", kU8, {1})}));
  Context context(Must(Compile(Must(b.Build()), Device::Cpu(), kInPlace)));
  const int64_t page = getpagesize();
  void* const memory = mmap(nullptr, 2 * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_EQ(mprotect(memory, page, PROT_NONE), 0);
  Tensor present = Must(Tensor::Wrap(kU8, memory, {page + 1}));
  EXPECT_EQ(context.Run({Must(present.Slice(0, 0, page)), T("u8 [7]")}, {&present, 1}),
            absl::OkStatus());
  EXPECT_EQ(present.data<uint8_t>()[page], 7);
  munmap(memory, 2 * page);
}

TEST(Growth, AlsoWhereAConvolutionGivesWhatIsNew) {
  Builder b;
  const Value past = b.Placeholder("past", kF32, {1, 1, "length"});
  const Value next = Conv(b.Placeholder("next", kF32, {1, 2, 1}), T("f32 [[[2], [3]]]"));
  b.Fetch("present", Concat({past, next}, {.axis = 2}));
  Context context(Must(Compile(Must(b.Build()), Device::Cpu(), kInPlace)));
  const int64_t page = getpagesize(), length = page / 4;
  void* const memory = mmap(nullptr, 2 * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_EQ(mprotect(memory, page, PROT_NONE), 0);
  Tensor present = Must(Tensor::Wrap(kF32, memory, {1, 1, length + 1}));
  EXPECT_EQ(context.Run({Must(present.Slice(2, 0, length)), T("f32 [[[10], [1]]]")}, {&present, 1}),
            absl::OkStatus());
  EXPECT_EQ(present.data<float>()[length], 23);
  munmap(memory, 2 * page);
}

TEST(Growth, WhatCannotGrow) {
  const auto compile = [](const std::vector<Growth>& asked) {
    return Compile(Appender(), Device::Cpu(), {.in_place = asked});
  };
  EXPECT_TRUE(Fails(compile({{"pass", "present"}}),
                    R"("pass" is not among the feeds; did you mean "past"?)"));
  EXPECT_TRUE(Fails(compile({{"past", "nothing"}}), "is not among the fetches"));
  EXPECT_TRUE(Fails(compile({{"next", "present"}}),
                    R"("present" is not a Concat that begins with "next")"));
  EXPECT_TRUE(Fails(compile({{"past", "flat"}}), "is not a Concat"));
  EXPECT_TRUE(Fails(compile({{"past", "present"}, {"past", "present"}}), "is listed twice"));

  Builder b;
  const Value past = b.Placeholder("past", kI64, {1, "length"});
  b.Fetch("present", Concat({past, NonZero(b.Placeholder("x", kBool, {"n"}))}, {.axis = 1}));
  EXPECT_TRUE(Fails(Compile(Must(b.Build()), Device::Cpu(), kInPlace), "may depend on values"));
}

TEST(Growth, OutputsThatAreNotInPlace) {
  Context context(Must(Compile(Appender(), Device::Cpu(), kInPlace)));
  const Tensor room = Must(T("f32 [[1, 2, 3, 4], [5, 6, 7, 8]]").Copy());
  const auto run = [&](const Tensor& past, const Tensor& next, const Tensor& present) {
    std::vector<Tensor> outputs = {present, {}, {}};
    return context.Run({past, next}, absl::MakeSpan(outputs));
  };
  const Tensor past = Must(room.Slice(1, 0, 2)), next = T("f32 [[1], [2]]");
  const Tensor packed = Must(Tensor::Wrap(kF32, room.mutable_data(), {2, 3}));
  for (const Tensor& present : {Tensor(), Must(room.Slice(1, 1, 4)), packed}) {
    EXPECT_TRUE(
        Fails(run(past, next, present), "must have the address and the strides of its feed"));
  }
  EXPECT_TRUE(Fails(run(past, next, room), "expected f32[2,3], got f32[2,4]"));
  EXPECT_TRUE(Fails(run(past, Must(room.Slice(1, 2, 3)), Must(room.Slice(1, 0, 3))),
                    R"(overlaps feed "next")"));
  const Tensor crowded = Must(Tensor::Wrap(kF32, room.mutable_data(), {2, 3}, {2, 1}));
  EXPECT_TRUE(Fails(run(Must(crowded.Slice(1, 0, 2)), next, crowded), "its elements overlap"));
}

}  // namespace
}  // namespace stillgraph::test
