// Ops with kernels of the user's own, on every device.
#include <atomic>
#include <cstring>

#include "absl/strings/match.h"
#include "stillgraph/tests/support/devices.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;
using Signature = CustomOp::Signature;

// Runs a host's kernel for a device, with copies that are queued on the stream that it is given.
CustomOp::Kernel ThroughHost(const CustomOp::Kernel& kernel, const Device& device) {
  return [=](const CustomOp::Run& run) {
    const Stream stream = Must(Stream::Wrap(device, run.stream));
    std::vector<Tensor> inputs, outputs;
    absl::Status status;
    for (const Tensor& input : run.inputs) {
      EXPECT_EQ(input.place(), device.name());
      inputs.push_back(Must(Tensor::Empty(input.dtype(), input.sizes())));
      status.Update(input.CopyTo(inputs.back(), stream));
    }
    for (const Tensor& output : run.outputs) {
      outputs.push_back(Must(Tensor::Empty(output.dtype(), output.sizes())));
      std::memset(outputs.back().mutable_data(), 0,
                  output.element_count() * ByteSize(output.dtype()));
    }
    status.Update(stream.Synchronize());
    status.Update(kernel({inputs, outputs, run.attributes, run.sizes, nullptr}));
    for (size_t i = 0; i < outputs.size(); ++i)
      status.Update(outputs[i].CopyTo(run.outputs[i], stream));
    return status;
  };
}

class Kernel : public OnDevice {
 protected:
  CustomOp Make(CustomOp::Definition definition) {
    const CustomOp::Kernel counted = [this, kernel = definition.host](const CustomOp::Run& run) {
      ++calls_;
      return kernel(run);
    };
    definition.host = counted;
    definition.cuda = definition.ascend = ThroughHost(counted, device_);
    return CustomOp(std::move(definition));
  }

  // x * scale + y, for i32 of one shape.
  CustomOp Axpy() {
    return Make({.name = "test.Axpy",
                 .inputs = {"x", "y"},
                 .outputs = {"z"},
                 .attributes = {{"scale", int64_t{1}}},
                 .host = [](const CustomOp::Run& run) {
                   const int64_t scale = std::get<int64_t>(run.attributes.at("scale"));
                   for (int64_t i = 0; i < run.outputs[0].element_count(); ++i) {
                     run.outputs[0].mutable_data<int32_t>()[i] =
                         static_cast<int32_t>(run.inputs[0].data<int32_t>()[i] * scale +
                                              run.inputs[1].data<int32_t>()[i]);
                   }
                   return absl::OkStatus();
                 }});
  }

  // The runs of equal numbers: their values, and in two rows where they begin and their lengths.
  CustomOp Runs() {
    return Make({.name = "test.Runs",
                 .inputs = {"x"},
                 .outputs = {"values", "spans"},
                 .types =
                     [](Signature& call) {
                       const Dim count = call.NewSize(call.inputs[0].shape[0]);
                       return std::vector<TensorType>{{kI32, {count}}, {kI64, {2, count}}};
                     },
                 .host =
                     [](const CustomOp::Run& run) {
                       const int32_t* const x = run.inputs[0].data<int32_t>();
                       int64_t *begins = run.outputs[1].mutable_data<int64_t>(),
                               *lengths = begins + run.sizes[0], count = 0;
                       for (int64_t i = 0; i < run.inputs[0].element_count(); ++i) {
                         if (i == 0 || x[i] != x[i - 1]) {
                           run.outputs[0].mutable_data<int32_t>()[count] = x[i];
                           begins[count++] = i;
                         }
                         lengths[count - 1] = i + 1 - begins[count - 1];
                       }
                       run.sizes[0] = count;
                       return absl::OkStatus();
                     }});
  }

  // Each number, that many times. Nothing bounds the result.
  CustomOp Expand() {
    return Make(
        {.name = "test.Expand",
         .inputs = {"x"},
         .outputs = {"y"},
         .types = [](Signature& call) { return std::vector<TensorType>{{kI32, {call.NewSize()}}}; },
         .host =
             [](const CustomOp::Run& run) {
               std::vector<int32_t> all;
               for (const int32_t x : Must(run.inputs[0].ToVector<int32_t>()))
                 all.insert(all.end(), x, x);
               if (std::exchange(run.sizes[0], std::ssize(all)) >= std::ssize(all))
                 std::ranges::copy(all, run.outputs[0].mutable_data<int32_t>());
               return absl::OkStatus();
             }});
  }

  absl::StatusOr<NamedTensors> Try(const NamedTensors& feeds,
                                   const Names& fetches = Names::Default()) {
    return Executor(device_).Run(Must(b_.Build()), feeds, fetches);
  }

  Builder b_;
  const Value x_ = b_.Placeholder("x", kI32, {"n"});
  std::atomic<int> calls_ = 0;
};

INSTANTIATE_TEST_SUITE_P(, Kernel, ::testing::ValuesIn(AllDevices()),
                         ::testing::PrintToStringParamName());

TEST_P(Kernel, RunsBetweenOtherOpsAndBesideItself) {
  const CustomOp axpy = Axpy();
  const Value first = axpy({x_ + 1, x_}, {{"scale", 10}})[0], second = axpy({x_, x_})[0];
  b_.Fetch("y", axpy({first, second})[0] * 2);
  b_.Fetch("second", second);
  b_.Fetch("again", second);
  b_.Name("unneeded", axpy({x_, x_})[0]);
  Context context(Must(Compile(Must(b_.Build()), device_)));
  for (const auto& [x, y, twice] : {std::tuple("i32 [1, 2]", "i32 [46, 72]", "i32 [2, 4]"),
                                    {"i32 [0, 1, 3]", "i32 [20, 46, 98]", "i32 [0, 2, 6]"},
                                    {"i32[0]", "i32[0]", "i32[0]"}}) {
    calls_ = 0;
    Tensor outputs[3];
    ASSERT_EQ(context.Run({Must(T(x).ToDevice(device_))}, outputs), absl::OkStatus());
    EXPECT_TRUE(Same(Must(outputs[0].ToHost()), T(y)));
    EXPECT_TRUE(Same(Must(outputs[1].ToHost()), T(twice)));
    EXPECT_TRUE(Same(Must(outputs[2].ToHost()), T(twice)));
    EXPECT_EQ(calls_, 3);
  }
}

TEST_P(Kernel, GetsDenseInputsWhateverTheyWere) {
  const Value square = b_.Placeholder("square", kI32, {2, 2}),
              table = b_.Constant(T("i32 [[10, 20], [30, 40]]"));
  const CustomOp axpy = Axpy();
  b_.Fetch("fed", axpy({square, table})[0]);
  b_.Fetch("views", axpy({Transpose(square), Transpose(table)})[0]);
  b_.Fetch("constants", axpy({table, BroadcastTo(b_.Constant(T("i32 1")), {2, 2})})[0]);
  Random random(3);
  const NamedTensors fetched =
      Must(Try({{"square", AsItLies(Scrambled(T("i32 [[1, 2], [3, 4]]"), random), device_)}}));
  EXPECT_TRUE(Same(fetched["fed"], T("i32 [[11, 22], [33, 44]]")));
  EXPECT_TRUE(Same(fetched["views"], T("i32 [[11, 33], [22, 44]]")));
  EXPECT_TRUE(Same(fetched["constants"], T("i32 [[11, 21], [31, 41]]")));
}

TEST_P(Kernel, DecidesSizesWithinABound) {
  const std::vector<Value> runs = Runs()({x_});
  EXPECT_EQ(runs[0].shape()[0], runs[1].shape()[1]);
  b_.Fetch("values", runs[0]);
  b_.Fetch("spans", runs[1]);
  b_.Fetch("total", Sum(Cast(runs[0], kI64) * runs[1][1]));
  b_.Fetch("twice", Runs()({FloorDivide(runs[0], 10)})[0]);
  const Graph graph = Must(b_.Build());
  const Graph loaded =
      Must(ParseGraph(Must(SerializeGraph(graph, GraphFormat::kText)), "g", {{Runs()}}));
  Executor executor(device_);
  for (const Graph& each : {graph, loaded}) {
    const NamedTensors fetched = Must(executor.Run(each, {{"x", T("i32 [7, 7, 5, 15, 15, 15]")}}));
    EXPECT_TRUE(Same(fetched["values"], T("i32 [7, 5, 15]")));
    EXPECT_TRUE(Same(fetched["spans"], T("i64 [[0, 2, 3], [2, 1, 3]]")));
    EXPECT_TRUE(Same(fetched["total"], T("i64 64")));
    EXPECT_TRUE(Same(fetched["twice"], T("i32 [0, 1]")));
    EXPECT_TRUE(Same(Must(executor.Run(each, {{"x", T("i32 [1, 1, 1, 1, 1, 1]")}}))["spans"],
                     T("i64 [[0], [6]]")));
    EXPECT_TRUE(Same(Must(executor.Run(each, {{"x", T("i32[0]")}}))["spans"], T("i64[2,0]")));
  }
}

TEST_P(Kernel, IsAskedFirstForASizeWithNoBound) {
  b_.Fetch("y", Expand()({x_})[0] + 1);
  EXPECT_TRUE(Same(Must(Try({{"x", T("i32 [3, 0, 2]")}}))["y"], T("i32 [4, 4, 4, 3, 3]")));
  EXPECT_EQ(calls_, 2);
  EXPECT_TRUE(Fails(Executor(device_, {.memory_limit = 1 << 16})
                        .Run(Must(b_.Build()), {{"x", T("i32 [100000]")}}),
                    "the memory limit is"));
}

TEST_P(Kernel, RunsInLoopsInBranchesAndInBodies) {
  const CustomOp axpy = Axpy(), runs = Runs();
  const CustomOp outer({.name = "test.Outer",
                        .inputs = {"x"},
                        .outputs = {"y"},
                        .body = [&](const CustomOp::Call& call) {
                          const Value values = runs({call.inputs[0] * 2})[0];
                          return axpy({values, values});
                        }});
  b_.Fetch("loop", Loop(b_, {.count = 3, .state = {x_}}, [&](const Iteration& step) {
                     return LoopStep{.state = axpy({step.state[0], x_}, {{"scale", 2}})};
                   }).state[0]);
  b_.Fetch("branch", If(b_.Placeholder("choice", kBool, {}), outer({x_})[0], x_));
  const std::string file = Must(SerializeGraph(Must(b_.Build()), GraphFormat::kBinary));
  EXPECT_TRUE(
      Fails(ParseGraph(file, "g", {{axpy}}), "unknown op \"test.Runs\"; give it in custom_ops"));
  for (const Graph& graph : {Must(b_.Build()), Must(ParseGraph(file, "g", {{axpy, runs}}))}) {
    for (const bool choice : {true, false}) {
      calls_ = 0;
      const NamedTensors fetched = Must(Executor(device_).Run(
          graph, {{"x", T("i32 [1, 1, 2]")}, {"choice", Tensor::OfScalar(choice)}}));
      EXPECT_TRUE(Same(fetched["loop"], T("i32 [15, 15, 30]")));
      EXPECT_TRUE(Same(fetched["branch"], T(choice ? "i32 [4, 8]" : "i32 [1, 1, 2]")));
      EXPECT_EQ(calls_, choice ? 5 : 3);
    }
  }
}

TEST_P(Kernel, RunsOnAStream) {
  b_.Fetch("y", Axpy()({x_ * 3, x_})[0] + 1);
  Context context(Must(Compile(Must(b_.Build()), device_)));
  const Stream stream = Must(Stream::Create(device_));
  Tensor outputs[2];
  ASSERT_EQ(context.Run({Must(T("i32 [1, 2]").ToDevice(device_))}, {&outputs[0], 1}, stream),
            absl::OkStatus());
  ASSERT_EQ(context.Run({outputs[0]}, {&outputs[1], 1}, stream), absl::OkStatus());
  ASSERT_EQ(stream.Synchronize(), absl::OkStatus());
  EXPECT_TRUE(Same(Must(outputs[1].ToHost()), T("i32 [21, 37]")));
}

TEST_P(Kernel, ItsErrorsKeepTheirCodeAndNameTheNode) {
  const CustomOp picky = Make(
      {.name = "test.Picky",
       .inputs = {"x"},
       .outputs = {"y"},
       .types = [](Signature& call) { return std::vector<TensorType>{{kI32, {call.NewSize(2)}}}; },
       .host =
           [](const CustomOp::Run& run) {
             const int32_t first = run.inputs[0].data<int32_t>()[0];
             if (first == 7) throw std::runtime_error("seven");
             run.sizes[0] = first;
             return first == 8 ? absl::DataLossError("eight") : absl::OkStatus();
           }});
  b_.Fetch("y", picky({x_})[0]);
  const absl::Status status = Try({{"x", T("i32 [8]")}}).status();
  EXPECT_TRUE(absl::IsDataLoss(status));
  EXPECT_TRUE(Fails(status, "test.Picky: eight; x is i32[1] (node \"y\")"));
  EXPECT_TRUE(absl::IsUnknown(Try({{"x", T("i32 [7]")}}).status()));
  EXPECT_TRUE(Fails(Try({{"x", T("i32 [7]")}}), "the kernel threw \"seven\""));
  EXPECT_TRUE(
      Fails(Try({{"x", T("i32 [3]")}}), "set new size 0 to 3, where there is room for 0 to 2"));
  EXPECT_TRUE(Fails(Try({{"x", T("i32 [-1]")}}), "set new size 0 to -1"));
  EXPECT_TRUE(Same(Must(Try({{"x", T("i32 [0]")}}))["y"], T("i32[0]")));
}

TEST_P(Kernel, IsNotRunAgainToQuoteAValueThatALaterOpRefuses) {
  b_.Fetch("y", Gather(T("f32 [1, 2, 3]"), Axpy()({x_, x_})[0] + 1));
  const absl::Status status = Try({{"x", T("i32 [0, 20]")}}).status();
  EXPECT_TRUE(Fails(status, "41"));
  EXPECT_EQ(DetailsOf(status).op, "Gather");
  EXPECT_EQ(calls_, 1);
}

TEST_P(Kernel, IsRefusedByADeviceForWhichItHasNone) {
  CustomOp::Definition definition{.name = "test.Elsewhere", .inputs = {"x"}, .outputs = {"y"}};
  (is_accelerator() ? definition.host : definition.cuda) = [](const CustomOp::Run&) {
    return absl::OkStatus();
  };
  b_.Fetch("y", CustomOp(definition)({x_})[0]);
  b_.Name("other", x_ + 1);
  const absl::Status status = Compile(Must(b_.Build()), device_).status();
  EXPECT_TRUE(absl::IsUnimplemented(status));
  EXPECT_TRUE(Fails(status, ": it has no kernel for "));
  EXPECT_TRUE(Same(Must(Try({{"x", T("i32 [1]")}}, {"other"}))["other"], T("i32 [2]")));
}

TEST_P(Kernel, IsAStepOfTheProfile) {
  b_.Fetch("y", Axpy()({b_.Name("more", x_ + 1), x_})[0]);
  const Executable executable = Must(Compile(Must(b_.Build()), device_));
  constexpr std::string_view kLine = "test.Axpy [n]; reads more, x; writes y";
  EXPECT_TRUE(absl::StrContains(executable.Plan(), kLine)) << executable.Plan();
  Profile profile;
  Tensor y;
  ASSERT_EQ(Context(executable)
                .Run({Must(T("i32 [1, 2]").ToDevice(device_))}, {&y, 1}, {.profile = &profile}),
            absl::OkStatus());
  ASSERT_EQ(profile.steps.back().ToString(), kLine);
  EXPECT_EQ(profile.steps.back().bytes, 24);
  EXPECT_GT(profile.steps.back().microseconds, 0);
  EXPECT_EQ(std::ranges::count(profile.ByOp(), "Add", &std::pair<std::string, double>::first), 1);
}

TEST(KernelOnHost, CannotWriteItsInputsAndAnyByteIsATrueBool) {
  const CustomOp truth(
      {.name = "test.Truth",
       .inputs = {"x", "table"},
       .outputs = {"y"},
       .types =
           [](Signature& call) { return std::vector<TensorType>{{kBool, call.inputs[0].shape}}; },
       .host =
           [](const CustomOp::Run& run) {
             EXPECT_FALSE(run.inputs[0].is_writable() || run.inputs[1].is_writable());
             std::memcpy(run.outputs[0].mutable_data(), run.inputs[0].data(), 3);
             return absl::OkStatus();
           }});
  Builder b;
  b.Fetch("count", Sum(truth({b.Placeholder("x", kU8, {3}), T("f32 [1]")})[0]));
  EXPECT_TRUE(Same(
      Must(Executor(Device::Cpu()).Run(Must(b.Build()), {{"x", T("u8 [255, 0, 2]")}}))["count"],
      T("i64 2")));
}

TEST(KernelOnHost, AChainOfThemNeedsNoMoreMemoryThanAFew) {
  const CustomOp negate({.name = "test.Negate",
                         .inputs = {"x"},
                         .outputs = {"y"},
                         .host = [](const CustomOp::Run& run) {
                           for (int64_t i = 0; i < run.inputs[0].element_count(); ++i)
                             run.outputs[0].mutable_data<int64_t>()[i] =
                                 -run.inputs[0].data<int64_t>()[i];
                           return absl::OkStatus();
                         }});
  // Each round takes x to i - x at the index i, so an even number of them gives x again.
  const auto rounds = [&](Builder& b, Value x) {
    const Value first = negate({x})[0];
    for (int round = 0; round < 40; ++round) x = negate({x})[0] + Arange(b, {.stop = "n"});
    return x - first;
  };
  for (const bool loops : {false, true}) {
    Builder b;
    const Value x = b.Placeholder("x", kI64, {"n"});
    b.Fetch("y",
            !loops ? rounds(b, x) : Loop(b, {.count = 2, .state = {x}}, [&](const Iteration& step) {
                                      return LoopStep{.state = {rounds(b, step.state[0])}};
                                    }).state[0]);
    constexpr int64_t kCount = 1 << 16;
    Context context(
        Must(Compile(Must(b.Build()), Device::Cpu(), {.memory_limit = 12 * 8 * kCount})));
    for (const int64_t count : {int64_t{3}, kCount, kCount, int64_t{5}}) {
      Tensor y;
      ASSERT_EQ(context.Run({Tensor::Of(std::vector<int64_t>(count, 7))}, {&y, 1}),
                absl::OkStatus());
      EXPECT_TRUE(Same(y, Tensor::Of(std::vector<int64_t>(count, loops ? 28 : 14))));
    }
  }
}

TEST(KernelRule, ItsMistakesAreErrorsAtConstruction) {
  const auto status_of = [](const std::function<CustomOp::Types(Signature&)>& types) {
    Builder b;
    b.Placeholder("other", kF32, {"m"});
    const CustomOp op({.name = "a.b",
                       .inputs = {"x"},
                       .outputs = {"y"},
                       .types = types,
                       .host = [](const CustomOp::Run&) { return absl::OkStatus(); }});
    EXPECT_FALSE(op({b.Placeholder("x", kF32, {"n"})})[0].ok());
    return b.status();
  };
  const auto shaped = [&](const std::function<Shape(Signature&)>& shape) {
    return status_of([&](Signature& call) { return std::vector<TensorType>{{kF32, shape(call)}}; });
  };
  EXPECT_TRUE(Fails(status_of([](Signature&) { return absl::InvalidArgumentError("too flat"); }),
                    "a.b: too flat; x is f32[n]"));
  EXPECT_TRUE(Fails(status_of([](Signature&) { return std::vector<TensorType>(); }),
                    "gave 0 types, not 1"));
  EXPECT_TRUE(Fails(status_of([](Signature& call) { return std::vector{call.inputs.at(1)}; }),
                    "the rule threw"));
  EXPECT_TRUE(
      Fails(shaped([](Signature&) { return Shape{"m"}; }), "the symbol \"m\", which no input has"));
  EXPECT_TRUE(Fails(shaped([](Signature& call) { return Shape{call.NewSize("m")}; }),
                    "which no input has"));
  EXPECT_TRUE(
      Fails(shaped([](Signature& call) { return Shape{call.NewSize(3) * 2}; }), "a whole axis"));
  EXPECT_TRUE(Fails(shaped([](Signature&) { return Shape{-2}; }), "negative"));
  EXPECT_TRUE(Fails(shaped([](Signature& call) { return Shape{call.NewSize(-1)}; }), "negative"));
}

}  // namespace
}  // namespace stillgraph::test
