// The steps of scenarios in which a test makes the calls of a device's library fail, one at a time.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "stillgraph/engine/core/device_failure.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/tests/engine/backends/accelerator_testing.h"

namespace stillgraph::test {

// Is given a scenario's steps in turn. A step can be done again after it has failed.
using Attempt = absl::FunctionRef<void(absl::FunctionRef<absl::Status()> step)>;

template <class Result>
Result Get(Attempt attempt, const std::function<absl::StatusOr<Result>()>& make) {
  std::optional<Result> result;
  attempt([&]() -> absl::Status {
    SG_ASSIGN_OR_RETURN(result, make());
    return absl::OkStatus();
  });
  return result.value();
}

inline Context NewContext(Attempt attempt, const Graph& graph, const Device& device) {
  return Context(Get<Executable>(attempt, [&] { return Compile(graph, device); }));
}

inline Tensor Upload(Attempt attempt, std::string_view text, const Device& device) {
  return Get<Tensor>(attempt, [&] { return T(text).ToDevice(device); });
}

inline absl::Status Expect(const Tensor& tensor, std::string_view text) {
  SG_ASSIGN_OR_RETURN(const Tensor here, tensor.ToHost());
  EXPECT_TRUE(Same(here, T(text)));
  return absl::OkStatus();
}

// For a run of Lookup that was fed a 4.
inline absl::Status ExpectRefusal(const absl::Status& status) {
  EXPECT_FALSE(status.ok());
  return absl::StrContains(status.message(), "index 4") ? absl::OkStatus() : status;
}

// Whether both a program and a reader of the message learn the call and the code.
inline AssertionResult IsFailureOf(const absl::Status& status, std::string_view call, int code) {
  const std::optional<DeviceFailure> failure = DeviceFailureOf(status);
  if (!failure || failure->call != call || failure->code != code) {
    return ::testing::AssertionFailure() << "expected " << call << " " << code << " in " << status;
  }
  return Fails(status, code == 0 ? absl::StrCat(call, " failed (")
                                 : absl::StrCat(call, " failed with code ", code, " ("));
}

}  // namespace stillgraph::test
