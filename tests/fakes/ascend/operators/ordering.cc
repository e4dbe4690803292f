// Sorting and searching. Normally NaN is above everything, and the zeros tie.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "stillgraph/tests/fakes/ascend/operators/plan.h"
#include "stillgraph/tests/fakes/ascend/operators/views.h"

namespace stillgraph::test::ascend {
namespace {

int64_t Key(double value, bool contrary) {
  if (std::isnan(value)) return contrary ? INT64_MIN : INT64_MAX;
  const int64_t bits = std::bit_cast<int64_t>(value == 0 && !contrary ? 0.0 : value);
  return bits < 0 ? bits ^ INT64_MAX : bits;
}

// Fills `keys` with integers in the order of the next elements.
void ReadKeys(Cursor& from, aclDataType dtype, bool contrary, std::vector<int64_t>& keys) {
  if (!IsFloat(dtype)) return from.Read(keys.data(), keys.size());
  double numbers[kBatch];
  int64_t* key = keys.data();
  InBatches(keys.size(), [&](int64_t count) {
    from.Read(numbers, count);
    for (int64_t i = 0; i < count; ++i) *key++ = Key(numbers[i], contrary);
  });
}

void Sort(bool stable, int axis, bool descending, Operands operands, const Quirks& quirks) {
  const Array self = operands[0].WithLast(1U << axis);
  Cursor keyed(self), moved(self);
  Cursor values(operands[1].WithLast(1U << axis)), indices(operands[2].WithLast(1U << axis));
  const int64_t length = operands[0].dims[axis];
  const int size = Facts(self.dtype).size;
  // A complement reverses the order of integers.
  const int64_t key_flip = descending ? -1 : 0, tie_flip = quirks.contrary && !stable ? -1 : 0;
  std::vector<int64_t> keys(length), order(length);
  std::vector<std::pair<int64_t, int64_t>> pairs(length);
  std::vector<char> row(length * size), sorted(length * size);
  for (int64_t left = self.Count(); left > 0; left -= length) {
    ReadKeys(keyed, self.dtype, quirks.contrary, keys);
    for (int64_t i = 0; i < length; ++i) pairs[i] = {keys[i] ^ key_flip, i ^ tie_flip};
    std::sort(pairs.begin(), pairs.end());
    moved.ReadPacked(row.data(), length);
    for (int64_t i = 0; i < length; ++i) {
      order[i] = pairs[i].second ^ tie_flip;
      std::memcpy(&sorted[i * size], &row[order[i] * size], size);
    }
    values.WritePacked(sorted.data(), length);
    indices.Write(order.data(), length);
  }
}

Kernel PlanSort(Plan& plan, const aclTensor* self, bool stable, int64_t axis, bool descending,
                const aclTensor* values, const aclTensor* indices) {
  const Tensor& input = plan.Input("self", self, kUsual & ~kF64);
  Check(input.rank() > 0, "self must have an axis");
  RequireSameDtype(input, plan.Output("values", values, kUsual, input.dims));
  plan.NeedWorkspace(ViewBytes(plan.Output("indices", indices, kI64, input.dims)));
  const int along = CheckAxis(axis, input);
  Check(input.dtype != ACL_BF16 || input.dims[along] > 1,
        "bf16 needs more than one element to sort");
  if (!IsFloat(input.dtype)) plan.ForbidRepeating();
  return std::bind_front(Sort, stable, along, descending);
}

// The operands are sorted, self, perhaps sorter, and out.
void Search(bool right, Operands operands, const Quirks& quirks) {
  const Array &table = operands[0], &self = operands[1];
  const int64_t length = table.dims[table.rank - 1];
  std::vector<int64_t> keys(length), order(operands.size() == 4 ? length : 0);
  std::vector<int64_t> wanted(table.rank == 1 ? self.Count() : self.dims[self.rank - 1]);
  Cursor sorted(table), values(self), sorter(operands[2]), out(operands.back());
  for (int64_t left = self.Count(); left > 0; left -= wanted.size()) {
    ReadKeys(sorted, table.dtype, quirks.contrary, keys);
    sorter.Read(order.data(), order.size());
    for (int64_t& index : order) {
      Require(index >= 0 && index < length, kCoreException, "sorter holds the index ", index);
      index = keys[index];
    }
    const std::vector<int64_t>& row = order.empty() ? keys : order;
    ReadKeys(values, self.dtype, quirks.contrary, wanted);
    for (int64_t& key : wanted) {
      // The row need not be in this order, which the standard's searches would demand.
      int64_t low = 0, high = length;
      while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (right ? row[middle] <= key : row[middle] < key) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      key = low;
    }
    out.Write(wanted.data(), wanted.size());
  }
}

Kernel PlanSearch(Plan& plan, const aclTensor* sorted, const aclTensor* self, bool out_int32,
                  bool right, const aclTensor* sorter, const aclTensor* out) {
  constexpr Dtypes kDtypes = (kFloats & ~Only(ACL_BF16)) | kIntegers;
  plan.AllowEmpty();
  const Tensor& table = plan.Input("sorted", sorted, kDtypes);
  const Tensor& values = plan.Input("self", self, kDtypes);
  Check(Count(values.dims) > 0, "self is empty");
  RequireSameDtype(table, values);
  Check(table.rank() == 1 ||
            (table.rank() > 1 && table.rank() == values.rank() &&
             std::equal(table.dims.begin(), table.dims.end() - 1, values.dims.begin())),
        "sorted ", table.dims, " must have one axis, or match all but the last of ", values.dims);
  if (sorter != nullptr) {
    Check(plan.Input("sorter", sorter, kI64).dims == table.dims,
          "sorter is not shaped like sorted");
  }
  plan.Output("out", out, out_int32 ? Only(ACL_INT32) : kI64, values.dims);
  plan.ForbidRepeating();
  return std::bind_front(Search, right);
}

}  // namespace

SG_OPERATOR(Sort,
            (const aclTensor* self, bool stable, int64_t axis, bool descending, aclTensor* values,
             aclTensor* indices),
            PlanSort(plan, self, stable, axis, descending, values, indices))
SG_OPERATOR(SearchSorted,
            (const aclTensor* sorted, const aclTensor* self, bool out_int32, bool right,
             const aclTensor* sorter, aclTensor* out),
            PlanSearch(plan, sorted, self, out_int32, right, sorter, out))

}  // namespace stillgraph::test::ascend
