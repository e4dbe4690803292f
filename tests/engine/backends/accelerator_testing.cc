#include "stillgraph/tests/engine/backends/accelerator_testing.h"

#include <cstdlib>
#include <thread>

#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::test {

using enum DType;

int64_t CountIn(const Strings& live, std::string_view noun) {
  for (const std::string& words : live) {
    if (words.substr(words.find(' ') + 1).starts_with(noun)) return std::stoll(words);
  }
  return 0;
}

Tensor On(const Device& device, std::string_view text) { return Must(T(text).ToDevice(device)); }

Tensor PinnedFor(const Device& device, std::string_view text) {
  const Tensor values = T(text);
  Tensor pinned = Must(Tensor::Pinned(values.dtype(), values.sizes(), device));
  EXPECT_OK(values.CopyTo(pinned));
  return pinned;
}

AssertionResult Holds(const Tensor& tensor, std::string_view text) {
  return Same(Must(tensor.ToHost()), T(text));
}

Tensor Filled(int64_t count, float value) {
  return Must(Tensor::Of<float>({count}, std::vector<float>(count, value)));
}

absl::StatusOr<Tensor> RunOne(Context& context, const Tensor& feed) {
  Tensor output;
  SG_RETURN_IF_ERROR(context.Run({feed}, {&output, 1}));
  return output;
}

absl::StatusOr<Tensor> RunOne(Context& context, const Tensor& feed, const Stream& stream) {
  Tensor output;
  SG_RETURN_IF_ERROR(context.Run({feed}, {&output, 1}, stream));
  return output;
}

Graph Affine() {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"});
  b.Fetch("y", 2 * x + b.Placeholder("offset", kF32, {}, T("f32 1")));
  return Must(b.Build());
}

Graph Running() {
  Builder b;
  b.Fetch("y", 2 * CumulativeSum(b.Placeholder("x", kF32, {"n"})));
  return Must(b.Build());
}

Graph Lookup() {
  Builder b;
  b.Fetch("y", Gather(T("f32 [0, 10, 20, 30]"), b.Placeholder("x", kI32, {"n"})));
  return Must(b.Build());
}

Graph Product() {
  Builder b;
  b.Fetch("y", MatMul(b.Placeholder("x", kF32, {"n", 2}), T("f32 [[1, 2], [3, 4]]")) + 1);
  return Must(b.Build());
}

Graph Positives() {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n"});
  b.Fetch("y", 2 * Gather(x, Gather(NonZero(x > 0), 0)));
  return Must(b.Build());
}

Value SumOfLookUps(Builder& b, const Value& x) {
  const Value table = b.Constant(T("i64 [10, 20, 30]"));
  return Loop(b, {.state = {T("i64 0")}, .sliced = {x}},
              [&](const Iteration& now) {
                return LoopStep{.state = {now.state[0] + Gather(table, Gather(x, now.index))}};
              })
      .state[0];
}

void OnFourThreads(const std::function<void(int thread)>& work) {
  std::jthread threads[4];
  for (int i = 0; i < 4; ++i) threads[i] = std::jthread(work, i);
}

ScopedVariable::ScopedVariable(const char* name, const std::optional<std::string>& value)
    : name_(name) {
  if (const char* const old = std::getenv(name)) old_ = old;
  Set(value);
}

void ScopedVariable::Set(const std::optional<std::string>& value) const {
  EXPECT_EQ(value ? setenv(name_, value->c_str(), 1) : unsetenv(name_), 0);
}

}  // namespace stillgraph::test
