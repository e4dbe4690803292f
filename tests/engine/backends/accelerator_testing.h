// What the tests of every accelerator's host code share.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {

using Strings = std::vector<std::string>;

// 2 for "stream" in a double's list of what is live, {"1 event", "2 streams"}.
int64_t CountIn(const Strings& live, std::string_view noun);

Tensor On(const Device& device, std::string_view text);
Tensor PinnedFor(const Device& device, std::string_view text);
// Same, wherever the tensor is.
AssertionResult Holds(const Tensor& tensor, std::string_view text);
// f32[count], all alike.
Tensor Filled(int64_t count, float value);
// The one output of a blocking run, or of a run on the stream.
absl::StatusOr<Tensor> RunOne(Context& context, const Tensor& feed);
absl::StatusOr<Tensor> RunOne(Context& context, const Tensor& feed, const Stream& stream);

// Each takes "x" and gives "y".
Graph Affine();     // 2 * x + offset, which is 1 by default.
Graph Running();    // 2 * CumulativeSum(x). Two steps, with working memory between them.
Graph Lookup();     // Gather([0, 10, 20, 30], x), for i32. It checks values.
Graph Product();    // MatMul(x, [[1, 2], [3, 4]]) + 1.
Graph Positives();  // The elements above 0, doubled. Its size depends on values.

// A loop that adds up [10, 20, 30][x[i]], for i64, with a check of both indices in each iteration.
Value SumOfLookUps(Builder& b, const Value& x);

void OnFourThreads(const std::function<void(int thread)>& work);

// Sets an environment variable, or unsets it, while this lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::optional<std::string>& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ~ScopedVariable() { Set(old_); }

 private:
  void Set(const std::optional<std::string>& value) const;

  const char* name_;
  std::optional<std::string> old_;
};

}  // namespace stillgraph::test

#define ASSERT_OK(status) ASSERT_EQ(status, absl::OkStatus())
#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())
