// Where a tensor's elements lie.
#pragma once

#include "stillgraph/tests/fakes/ascend/operators/descriptors.h"

namespace stillgraph::test::ascend {

// The other functions are only for tensors that have passed this.
void RequireValidView(const Tensor& tensor, const char* name);

bool IsDense(const Tensor& tensor);

// Whether the view is its whole storage, and so claims the padding of an arena's piece.
bool IsPiece(const Tensor& tensor);

uint64_t ViewBytes(const Tensor& tensor);
uint64_t StorageBytes(const Tensor& tensor);

// From its first element to the end of its last, or of its padding if that counts.
struct Span {
  uintptr_t start;
  uint64_t bytes;
};
Span SpanOf(const Tensor& tensor, bool with_padding);

// Both are exact: views may interleave.
bool OverlapsItself(const Tensor& tensor);
bool Overlaps(const Tensor& output, const Tensor& other);

Array ArrayAt(char* first_element, const Tensor& tensor);

}  // namespace stillgraph::test::ascend
