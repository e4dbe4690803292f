// Ids, and ragged lists of them.
//
// Lists lie end to end along one axis. Their offsets, of any integer dtype, are where each begins,
// and then where the last ends: {0, 2, 2, 5} stands for lists of 2, 0 and 3. A run fails unless
// they go from 0 to the length of that axis, and never fall.
#pragma once

#include <cstdint>
#include <optional>

#include "stillgraph/engine/graph/builder.h"

namespace stillgraph {

struct HashOptions {
  std::optional<Dim> buckets{};
  int64_t seed = 0;
};

// Mixes each integer into a u64, which never depends on its dtype, the device or the release. With
// `buckets` it gives the remainder by that, as i64.
Value Hash(const Operand& ids, const HashOptions& options = {});

struct LookupOptions {
  Operand values = std::nullopt;   // A slice for each key.
  Operand unknown = std::nullopt;  // For an id that is no key; by default -1, or with values 0.
};

// The i64 position of each id among `keys`, which are in any order; or the slice of `values` at it.
// Of equal keys the first counts, and NaN equals NaN.
Value Lookup(const Operand& ids, const Operand& keys, const LookupOptions& options = {});

// The i64 number of the list that each of `count` positions lies in.
Value SegmentIds(const Operand& offsets, const Dim& count);

enum class BagMode { kSum, kMean, kMax };

struct EmbeddingBagOptions {
  Operand weights = std::nullopt;  // A factor for each id.
  BagMode mode = BagMode::kSum;
};

// Combines the rows of a table of floats at each list of ids: table[n,8] gives [lists,8]. An empty
// list gives zeros. A negative id is an error.
Value EmbeddingBag(const Operand& table, const Operand& ids, const Operand& offsets,
                   const EmbeddingBagOptions& options = {});

struct SegmentTopKOptions {
  bool smallest = false;
};

struct SegmentTopKResult {
  Value values;   // [lists, k].
  Value indices;  // Their i64 positions in x.
};

// TopK within each list of a rank-1 x. After a short list the indices are -1, and the values the
// worst of their dtype.
SegmentTopKResult SegmentTopK(const Operand& x, const Operand& offsets, const Dim& k,
                              const SegmentTopKOptions& options = {});

}  // namespace stillgraph
