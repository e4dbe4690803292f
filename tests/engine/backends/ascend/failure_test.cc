// Fails each call that a scenario makes, one at a time, and each operator on the device.
#include <algorithm>
#include <map>
#include <set>

#include "stillgraph/engine/backends/ascend/api.h"
#include "stillgraph/tests/engine/backends/ascend/fixture.h"
#include "stillgraph/tests/engine/backends/scenario_steps.h"

namespace stillgraph::test {
namespace {

using enum DType;

struct Scenario {
  const char* name;
  void (*play)(Attempt);
  AscendControl::Settings settings;
  bool has_caller = false;  // Whose own context is current, and must stay so.

  friend void PrintTo(const Scenario& scenario, std::ostream* out) { *out << scenario.name; }
};

Device Open(Attempt attempt) {
  return Get<Device>(attempt, [] { return Device::Ascend(0, {.pool_bytes = 0}); });
}

// As one step, since a fault on the device loses all that was queued.
absl::Status ExpectOnStream(Context& context, const Tensor& x, const Stream& stream,
                            std::string_view text) {
  SG_ASSIGN_OR_RETURN(const Tensor y, RunOne(context, x, stream));
  SG_RETURN_IF_ERROR(stream.Synchronize());
  return Expect(y, text);
}

void Copies(Attempt attempt) {
  attempt([] { return Device::AscendCount().status(); });
  const Device npu = Open(attempt);
  const Tensor x = Upload(attempt, "i32 [1, 2, 3, 4]", npu);
  const Stream stream = Get<Stream>(attempt, [&] { return Stream::Wrap(npu, nullptr); });
  const Tensor pinned = Get<Tensor>(attempt, [&] { return Tensor::Pinned(kI32, {2}, npu); });
  attempt([&]() -> absl::Status {
    SG_ASSIGN_OR_RETURN(const Tensor view,
                        Tensor::WrapOnDevice(npu, kI32, x.device_data(), {2}, {2}));
    SG_ASSIGN_OR_RETURN(const Tensor copy, view.Copy());
    return Expect(copy, "i32 [1, 3]");
  });
  attempt([&]() -> absl::Status {
    SG_ASSIGN_OR_RETURN(const Tensor copy, x.Copy());
    SG_RETURN_IF_ERROR(Must(copy.Slice(0, 0, 2)).CopyTo(pinned, stream));
    SG_RETURN_IF_ERROR(pinned.CopyTo(Must(copy.Slice(0, 1, 3)), stream));
    SG_RETURN_IF_ERROR(stream.Synchronize());
    return Expect(copy, "i32 [1, 1, 2, 4]");
  });
}

// One of the constants is folded on the device.
void RepeatedProducts(Attempt attempt) {
  static const Graph graph = [] {
    Builder b;
    const Value weights = b.Constant(T("f32 [[0, 1], [2, 3]]")) + 1;
    b.Fetch("y", MatMul(b.Placeholder("x", kF32, {"n", 2}), weights) + 1);
    return Must(b.Build());
  }();
  const Device npu = Open(attempt);
  Context context = NewContext(attempt, graph, npu);
  const Tensor x = Upload(attempt, "f32 [[1, 1]]", npu);
  Tensor y;
  for (int i = 0; i < 3; ++i) {
    attempt([&] { return T(i % 2 ? "f32 [[1, 0]]" : "f32 [[1, 1]]").CopyTo(x); });
    attempt([&] { return context.Run({x}, {&y, 1}); });
    attempt([&] { return Expect(y, i % 2 ? "f32 [[2, 3]]" : "f32 [[5, 7]]"); });
  }
}

void ChecksOnStreams(Attempt attempt) {
  static const Graph graph = Lookup();
  const Device npu = Open(attempt);
  Context context = NewContext(attempt, graph, npu);
  const Tensor good = Upload(attempt, "i32 [1, 3]", npu), bad = Upload(attempt, "i32 [4]", npu);
  const auto new_stream = [&] { return Stream::Create(npu); };
  const Stream first = Get<Stream>(attempt, new_stream), second = Get<Stream>(attempt, new_stream);
  attempt([&]() -> absl::Status {
    SG_RETURN_IF_ERROR(RunOne(context, good, first).status());
    return ExpectOnStream(context, good, first, "f32 [10, 30]");
  });
  attempt([&] { return ExpectOnStream(context, good, second, "f32 [10, 30]"); });
  attempt([&] { return ExpectRefusal(RunOne(context, bad).status()); });
  attempt([&]() -> absl::Status {
    SG_RETURN_IF_ERROR(RunOne(context, bad, first).status());
    return ExpectRefusal(first.Synchronize());
  });
  attempt([&] { return ExpectOnStream(context, good, second, "f32 [10, 30]"); });
}

void MeasuredSizes(Attempt attempt) {
  static const Graph graph = Positives();
  const Device npu = Open(attempt);
  Context context = NewContext(attempt, graph, npu);
  const Stream stream = Get<Stream>(attempt, [&] { return Stream::Create(npu); });
  const Tensor x = Upload(attempt, "f32 [1, 0, 2]", npu);
  attempt([&] { return context.Reserve({{"n", 3}}); });
  attempt([&] { return ExpectOnStream(context, x, stream, "f32 [2, 4]"); });
}

void LoopWithADeadline(Attempt attempt) {
  static const Graph graph = Tally();
  Executor executor(Open(attempt));
  const RunOptions options{.deadline = std::chrono::steady_clock::time_point::max()};
  attempt([&]() -> absl::Status {
    SG_ASSIGN_OR_RETURN(const NamedTensors fetched,
                        executor.Run(graph, {{"x", T("i32 [2, 0, 2]")}}, {"y"}, options));
    return Expect(fetched["y"], "f32 [1, 0, 2]");
  });
}

void LoopOnAStream(Attempt attempt) {
  static const Graph graph = Tally();
  const Device npu = Open(attempt);
  Context context = NewContext(attempt, graph, npu);
  const Stream stream = Get<Stream>(attempt, [&] { return Stream::Create(npu); });
  const Tensor x = Upload(attempt, "i32 [2, 0, 2]", npu);
  attempt([&] { return ExpectOnStream(context, x, stream, "f32 [1, 0, 2]"); });
}

const std::vector<Scenario>& Scenarios() {
  static const std::vector<Scenario> scenarios = {
      {"Copies", Copies},
      {"CopiesBesideACaller", Copies, {}, true},
      {"RepeatedProducts", RepeatedProducts},
      {"OneShotProductsBesideACaller", RepeatedProducts, {.repeatable = false}, true},
      {"ChecksOnStreams", ChecksOnStreams},
      {"MeasuredSizes", MeasuredSizes},
      {"LoopWithADeadline", LoopWithADeadline},
      {"OneShotLoopOnAStream", LoopOnAStream, {.repeatable = false}}};
  return scenarios;
}

// Gives the errors of its steps, each of which must succeed when it is done again.
std::vector<absl::Status> Play(const Scenario& scenario, absl::FunctionRef<void()> inject,
                               Strings* calls = nullptr) {
  std::vector<absl::Status> errors;
  {
    std::optional<Caller> caller;
    if (scenario.has_caller) caller.emplace(1, Caller::kCreatedContext);
    Restart(scenario.settings);
    inject();
    scenario.play([&](auto step) {
      if (const absl::Status status = step(); !status.ok()) {
        errors.push_back(status);
        EXPECT_OK(step());
      }
    });
    if (calls != nullptr) *calls = AscendDouble().Calls();
    Restart();
    if (caller) EXPECT_EQ(CurrentContext(), caller->context());
  }
  EXPECT_EQ(AscendDouble().Live(), Strings());
  return errors;
}

std::map<std::string, int> CallsIn(const Scenario& scenario) {
  Strings calls;
  EXPECT_EQ(Play(scenario, [] {}, &calls), std::vector<absl::Status>());
  std::map<std::string, int> counts;
  for (const std::string& call : calls) ++counts[call];
  return counts;
}

bool HasAnyOf(std::string_view symbol, std::initializer_list<const char*> parts) {
  return std::ranges::any_of(parts,
                             [&](const char* part) { return absl::StrContains(symbol, part); });
}

// Releases have no caller to tell, and the engine can do without an answer from the others.
bool IsNeverReported(std::string_view symbol) {
  return HasAnyOf(symbol, {"Destroy", "Free", "Reset", "Repeatable", "CaptureGetInfo", "ErrMsg"});
}

// Destructors make these calls too.
bool MayGoUnreported(std::string_view symbol) {
  return HasAnyOf(symbol, {"CurrentContext", "SynchronizeStream"});
}

absl::StatusCode KindOfFailure(std::string_view symbol) {
  using enum absl::StatusCode;
  if (symbol == "aclrtPointerGetAttributes") return kInvalidArgument;
  return HasAnyOf(symbol, {"aclInit", "DeviceCount", "SocName"}) ? kUnavailable : kInternal;
}

void ExpectReport(const absl::Status& status, const std::string& symbol) {
  const bool returns_pointer = HasAnyOf(symbol, {"aclCreate", "SocName"});
  EXPECT_TRUE(IsFailureOf(status, symbol, returns_pointer ? 0 : kDriverError));
  EXPECT_TRUE(Fails(status, absl::StrCat("(", symbol, ": the test injected this failure)")));
  // A check that could not be quoted has failed all the same.
  if (!Fails(status, "quoting it failed"))
    EXPECT_EQ(status.code(), KindOfFailure(symbol)) << status;
  // A node is named by where it was built.
  if (HasAnyOf(symbol, {"aclnn", "aclCreate"})) EXPECT_TRUE(Fails(status, ".cc:"));
}

class EachCall : public AscendTest, public ::testing::WithParamInterface<Scenario> {};

TEST_P(EachCall, MayFailWithoutHarm) {
  constexpr int kMaxOfASymbol = 60;
  int injected = 0;
  for (const auto& [symbol, count] : CallsIn(GetParam())) {
    for (int nth = 0; nth < count && !HasFailure(); nth += count / kMaxOfASymbol + 1, ++injected) {
      SCOPED_TRACE(absl::StrCat("call ", nth, " of ", symbol));
      const auto errors = Play(GetParam(), [&] { AscendDouble().Fail(symbol, nth, kDriverError); });
      EXPECT_LE(errors.size(), IsNeverReported(symbol) ? 0 : 1);
      EXPECT_GE(errors.size(), IsNeverReported(symbol) || MayGoUnreported(symbol) ? 0 : 1);
      for (const absl::Status& status : errors) ExpectReport(status, symbol);
    }
  }
  RecordProperty("failures_injected", injected);
}

using EachOperator = EachCall;

TEST_P(EachOperator, MayFaultOnTheDeviceWithoutHarm) {
  int operators = 0;
  for (const auto& [symbol, count] : CallsIn(GetParam())) {
    if (symbol.starts_with("aclnn") && !symbol.ends_with("GetWorkspaceSize")) operators += count;
  }
  EXPECT_GT(operators, 0);
  for (int nth = 0; nth < operators && !HasFailure(); ++nth) {
    SCOPED_TRACE(absl::StrCat("operator ", nth));
    const auto errors = Play(GetParam(), [&] { AscendDouble().FailOnDevice(nth, kCoreException); });
    ASSERT_EQ(errors.size(), 1);
    EXPECT_TRUE(IsFailureOf(errors[0], "aclrtSynchronizeStream", kCoreException) ||
                IsFailureOf(errors[0], "aclrtSynchronizeEvent", kCoreException))
        << errors[0];
    EXPECT_TRUE(Fails(errors[0], "faulted on the device"));
  }
  RecordProperty("failures_injected", operators);
}

INSTANTIATE_TEST_SUITE_P(Failure, EachCall, ::testing::ValuesIn(Scenarios()),
                         ::testing::PrintToStringParamName());
// The first two only copy.
INSTANTIATE_TEST_SUITE_P(Failure, EachOperator,
                         ::testing::ValuesIn(Scenarios().begin() + 2, Scenarios().end()),
                         ::testing::PrintToStringParamName());

using Failure = AscendTest;

TEST_F(Failure, TheScenariosCallEveryFunction) {
#define SG_NAME(symbol, ...) #symbol,
  std::set<std::string> left = {"aclrtGetSocName", "aclGetRecentErrMsg"};
  left.insert({SG_ACL_FUNCTIONS(SG_NAME) SG_ACL_OPTIONAL_FUNCTIONS(SG_NAME)});
  left.insert({SG_ACLNN_FUNCTIONS(SG_NAME) SG_ACLNN_FACTORIES(SG_NAME)});
#undef SG_NAME
  for (const Scenario& scenario : Scenarios()) {
    for (const auto& [symbol, count] : CallsIn(scenario)) left.erase(symbol);
  }
  EXPECT_EQ(left, std::set<std::string>());
}

}  // namespace
}  // namespace stillgraph::test
