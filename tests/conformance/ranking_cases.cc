#include "stillgraph/tests/conformance/cases.h"

namespace stillgraph::test {
namespace {

Out Both(const SegmentTopKResult& result) { return {result.values, result.indices}; }

}  // namespace

// clang-format off
std::vector<Case> RankingCases() {
  const std::string table = "f32 [[1, -2], [3, -4], [5, -6]]";
  return ByRowsOnlyIfMarked({
    // The first and second outputs of SplitMix64 from the states 0 and 1234567.
    {OP(Hash(x[0])), {"i32 [0, 1234567]"}, {"u64 [16294208416658607535, 6457827717110365317]"}, 0b1},
    {OP(Hash(x[0], {.seed = 1})), {"u64 [0, 1234567]"}, {"u64 [7960286522194355700, 3203168211198807973]"}, 0b1},
    {OP(Hash(x[0], {.buckets = 1000})), {"i64 [0, 1234567]"}, {"i64 [535, 317]"}, 0b1},

    {OP(Lookup(x[0], x[1])), {"i64 [[7, 8], [-1, 99]]", "i64 [99, 7, -1, 7]"}, {"i64 [[1, -1], [2, 0]]"}, 0b01},
    {OP(Lookup(x[0], x[1])), {"u8 [0, 3]", "u8[0]"}, {"i64 [-1, -1]"}, 0b01},
    {OP(Lookup(x[0], x[1], {.unknown = 3})), {"f32 [nan, -0.0, 1, inf]", "f32 [0, nan, 2]"}, {"i64 [1, 0, 3, 3]"}, 0b01},
    {OP(Lookup(x[0], x[1], {x[2], x[3]})), {"i32 [30, 5]", "i32 [10, 20, 30]", table, "f32 [8, 9]"}, {"f32 [[5, -6], [8, 9]]"}, 0b0001},

    {OP(SegmentIds(x[0], 5)), {"i32 [0, 0, 2, 2, 5, 5]"}, {"i64 [1, 1, 3, 3, 3]"}},
    {OP(SegmentIds(x[0], 0)), {"u8 [0]"}, {"i64[0]"}},

    {OP(EmbeddingBag(x[0], x[1], x[2])), {table, "i64 [2, 0, 1]", "i64 [0, 2, 2, 3]"}, {"f32 [[6, -8], [0, 0], [3, -4]]"}},
    {OP(EmbeddingBag(x[0], x[1], x[2], {.mode = BagMode::kMean})), {table, "u8 [2, 0, 1]", "i32 [0, 2, 2, 3]"}, {"f32 [[3, -4], [0, 0], [3, -4]]"}},
    {OP(EmbeddingBag(x[0], x[1], x[2], {.mode = BagMode::kMax})), {table, "i32 [2, 0, 1]", "i32 [0, 2, 2, 3]"}, {"f32 [[5, -2], [0, 0], [3, -4]]"}},
    {OP(EmbeddingBag(x[0], x[1], x[2], {x[3]})), {table, "i32 [2, 0]", "i32 [0, 2]", "f32 [0.5, 2]"}, {"f32 [[4.5, -7]]"}},

    {OP(Both(SegmentTopK(x[0], x[1], 2))), {"f32 [1, 3, 3, 9]", "i64 [0, 3, 3, 4]"}, {"f32 [[3, 3], [-inf, -inf], [9, -inf]]", "i64 [[1, 2], [-1, -1], [3, -1]]"}},
    {OP(Both(SegmentTopK(x[0], x[1], 2, {.smallest = true}))), {"i16 [5, 3, 4, 9]", "u8 [0, 1, 4]"}, {"i16 [[5, 32767], [3, 4]]", "i64 [[0, -1], [1, 2]]"}},
    {OP(Both(SegmentTopK(x[0], x[1], 1))), {"f32[0]", "i64 [0, 0]"}, {"f32 [[-inf]]", "i64 [[-1]]"}},

    {OP(Gather(x[0], x[1], {.fill = 7})), {table, "i32 [-1, 2, 3]"}, {"f32 [[7, 7], [5, -6], [7, 7]]"}, 0b10},
    {OP(Gather(x[0], x[1], {.axis = 1, .fill = -1})), {"i8 [[1, 2]]", "u64 [1, 18446744073709551615]"}, {"i8 [[2, -1]]"}},
    {OP(Gather(x[0], x[1], {.fill = 0})), {"f32[0]", "i64 [0]"}, {"f32 [0]"}, 0b10},
  });
}

std::vector<ErrorCase> RankingErrors() {
  return {
    {OP(SegmentIds(x[0], 3)), {"i64 [1, 3]"}, "SegmentIds: offsets must begin with 0, not 1"},
    {OP(SegmentIds(x[0], 3)), {"i64 [0, 9, 3]"}, "SegmentIds: offsets fall from 9 to 3 at offsets[2]"},
    {OP(EmbeddingBag(x[0], x[1], x[2])), {"f32 [1]", "i32 [0, 0, 0]", "i32 [0, 2]"}, "offsets must end with the length of all the lists, 3, not 2"},
    {OP(EmbeddingBag(x[0], x[1], x[2])), {"f32 [1]", "i32 [-1]", "i32 [0, 1]"}, "index -1 at ids[0] is out of range for size 1"},
    {OP(Gather(x[0], x[1], {.refuse_negative = true})), {"f32 [1, 2]", "i32 [0, -1]"}, "index -1 at indices[1] is out of range for size 2"},
  };
}
// clang-format on

}  // namespace stillgraph::test
