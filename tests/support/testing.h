// What most tests need: tensors from text, and assertions on tensors and errors.
#pragma once

#include <cstdint>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "stillgraph/stillgraph.h"

namespace stillgraph::test {

using ::testing::AssertionResult;
using Random = std::mt19937_64;

// An error ends the test, and fails it.
template <class T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// "f32 [[1, 2], [3, nan]]" or "u8 7"; or with sizes, for an empty tensor, "f32[0,3]".
Tensor T(std::string_view text);

// The same type and the same bits, but that any NaN equals any other.
AssertionResult Same(const Tensor& actual, const Tensor& expected);

// An error whose message contains `words`.
AssertionResult Fails(const absl::Status& status, std::string_view words);
template <class Result>
AssertionResult Fails(const absl::StatusOr<Result>& result, std::string_view words) {
  return Fails(result.status(), words);
}

// Arbitrary bits, small numbers that often tie, and the values at which arithmetic goes wrong.
Tensor RandomTensor(DType dtype, const Sizes& sizes, Random& random);

// Whole numbers from 0 to 99, which sum exactly in any order.
Tensor SmallNumbers(DType dtype, const Sizes& sizes, Random& random);

// The same elements in memory whose axes are shuffled, spaced out and reversed.
Tensor Scrambled(const Tensor& tensor, Random& random);

// The rows of a dense tensor over and over, until there are `rows`.
Tensor Repeated(const Tensor& tensor, int64_t rows);

}  // namespace stillgraph::test
