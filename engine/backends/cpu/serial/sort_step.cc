// Each element becomes one integer, its key above its position, so that any sort of those is stable
// and none needs to know the dtype or the direction.
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "stillgraph/engine/backends/cpu/serial/serial_steps.h"
#include "stillgraph/engine/core/internal/element.h"

namespace stillgraph::internal {
namespace {

using Wide = unsigned __int128;

// An unsigned key that orders as SortsBefore does.
template <class T>
auto KeyOf(T value) {
  if constexpr (Float<T>) {
    using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
    // Adding +0 turns -0 into +0, so that the zeros tie.
    const Key bits = std::bit_cast<Key>(value + T{0});
    return std::isnan(value) ? ~Key{0} : (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value ^ std::numeric_limits<T>::min());
  } else {
    return +value;
  }
}

template <class Item>
constexpr int kPositionBits = 4 * sizeof(Item);

template <class Item>
int64_t PositionOf(Item item) {
  return static_cast<int64_t>(item << kPositionBits<Item> >> kPositionBits<Item>);
}

// Makes the sort items for the elements of a row from `begin` to `end`.
template <class T, class Item>
void MakeItems(const void* row, int64_t begin, int64_t end, bool descending, Item* items) {
  const Item flip = descending ? ~Item{0} << kPositionBits<Item> : 0;
  for (int64_t i = begin; i < end; ++i) {
    *items++ =
        (static_cast<Item>(KeyOf(static_cast<const T*>(row)[i])) << kPositionBits<Item> | i) ^ flip;
  }
}

// Leaves the items of a row's first `kept` elements at the front of `items`, in any order. Most
// elements are only compared with the worst of those kept so far, a block at a time, in a loop that
// the compiler vectorises. `items` must have room for the row, or for 2 * kept + kBlock.
template <bool kDescending, class T, class Item>
void SelectItems(const T* row, int64_t length, int64_t kept, Item* items,
                 Interruption& interruption) {
  constexpr int64_t kBlock = 32;
  int64_t count = kept;
  MakeItems<T>(row, 0, kept, kDescending, items);
  // A few items are cheaper to keep sorted than to select from now and then.
  constexpr int64_t kMaxInserted = 16;
  if (kept <= kMaxInserted) std::sort(items, items + kept);
  T worst;
  const auto trim = [&] {
    const int64_t all = std::exchange(count, kept);
    if (kept > kMaxInserted) std::nth_element(items, items + kept - 1, items + all);
    worst = row[PositionOf(items[kept - 1])];
  };
  // A later element loses a tie. A NaN on either side is left to the comparison of the items.
  const auto may_win = [&worst](T x) { return !(kDescending ? x <= worst : x >= worst); };
  trim();
  for (int64_t begin = kept; begin < length; begin += kBlock) {
    if (begin % kElementsBetweenPolls < kBlock && begin > kept && interruption.Poll()) break;
    const int64_t end = std::min(length, begin + kBlock);
    int any = end - begin < kBlock;
    if (!any) {
#pragma clang loop unroll(disable)
      for (int64_t i = 0; i < kBlock; ++i) any |= may_win(row[begin + i]);
    }
    if (!any) continue;
    for (int64_t i = begin; i < end; ++i) {
      if (!may_win(row[i])) continue;
      MakeItems<T>(row, i, i + 1, kDescending, items + count++);
      if (kept > kMaxInserted) continue;
      for (int64_t j = kept; j > 0 && items[j] < items[j - 1]; --j)
        std::swap(items[j], items[j - 1]);
      trim();
    }
    if (count >= 2 * kept) trim();
  }
  if (count > kept) trim();
}

// An LSD radix sort, one byte of the key at a time. Returns whichever array ends up sorted.
template <class Item>
Item* RadixSort(Item* items, Item* spare, int64_t count, int key_bytes,
                Interruption& interruption) {
  for (int byte = 0; byte < key_bytes; ++byte) {
    const auto digit = [shift = kPositionBits<Item> + 8 * byte](Item item) {
      return static_cast<uint8_t>(item >> shift);
    };
    std::array<int64_t, 256> next = {};
    const auto each = [&](const auto& visit) {
      for (int64_t begin = 0; begin < count; begin += kElementsBetweenPolls) {
        if (begin > 0 && interruption.Poll()) return false;
        std::for_each(items + begin, items + std::min(count, begin + kElementsBetweenPolls), visit);
      }
      return true;
    };
    if (!each([&](Item item) { ++next[digit(item)]; })) break;
    if (next[digit(items[0])] == count) continue;
    std::exclusive_scan(next.begin(), next.end(), next.begin(), int64_t{0});
    if (!each([&](Item item) { spare[next[digit(item)]++] = item; })) break;
    std::swap(items, spare);
  }
  return items;
}

class SortStep : public Step {
 public:
  SortStep(const KernelCall& call, const prim::Sort& sort)
      : values_(call.inputs[0]), result_(call.result), descending_(sort.descending) {}

  ResourceUsage Bind(Sizer& size_of) override {
    values_.Bind(size_of);
    result_.Bind(size_of);
    length_ = values_.sizes[1];
    kept_ = result_.sizes[1];
    wide_ = values_.width == 8 || length_ > UINT32_MAX;
    work_ = CappedProduct(values_.sizes[0] * length_, FewAreKept() ? 16 : 128);
    const int64_t sorted = kept_ > kMaxFew ? length_ : std::min(length_, kFewRatio * kMaxFew);
    const int64_t bytes = CappedProduct(sorted, wide_ ? 2 * sizeof(Wide) : 2 * sizeof(uint64_t));
    // A single row is sorted by one thread, so it uses shared scratch instead of scratch in every
    // worker.
    in_shared_ = values_.sizes[0] <= 1 && !size_of.alone;
    return {.scratch_per_worker = in_shared_ ? 0 : bytes,
            .shared = size_of.alone ? 0 : bytes,
            .work = work_};
  }

  void Run(const RunState& state) const override {
    if (kept_ == 0) return;
    state.Share(work_, values_.sizes[0], [&](int64_t begin, int64_t end, int worker) {
      for (int64_t row = begin; row < end; ++row) {
        wide_ ? SortRow<Wide>(row, state, worker) : SortRow<uint64_t>(row, state, worker);
      }
    });
  }

 private:
  static constexpr int64_t kMaxFew = 1024, kFewRatio = 4;

  bool FewAreKept() const { return kept_ <= std::min(length_ / kFewRatio, kMaxFew); }

  template <class Item>
  void SortRow(int64_t row, const RunState& state, int worker) const {
    constexpr int64_t kMinForRadix = 128;
    Item* items =
        reinterpret_cast<Item*>(in_shared_ ? state.shared_scratch : state.ScratchOf(worker));
    VisitDType(values_.dtype, [&]<class T>() {
      if constexpr (!Half<T> && 2 * sizeof(T) <= sizeof(Item)) {
        const T* const values = values_.At<T>(state, row * length_);
        if (FewAreKept()) {
          return (descending_ ? SelectItems<true, T, Item>
                              : SelectItems<false, T, Item>)(values, length_, kept_, items,
                                                             state.interruption);
        }
        for (int64_t at = 0; at < length_ && (at == 0 || !state.interruption.Poll());
             at += kElementsBetweenPolls)
          MakeItems<T>(values, at, std::min(length_, at + kElementsBetweenPolls), descending_,
                       items + at);
      }
    });
    if (state.interruption.happened()) return;
    // Selection loses the order of the positions, which a radix sort of the keys would rely on.
    if (FewAreKept() || length_ < kMinForRadix) {
      std::sort(items, items + (FewAreKept() ? kept_ : length_));
    } else {
      items = RadixSort(items, items + length_, length_, values_.width, state.interruption);
    }
    std::transform(items, items + kept_, result_.At<int64_t>(state, row * kept_), PositionOf<Item>);
  }

  BoundOperand values_, result_;
  const bool descending_;
  int64_t length_ = 0, kept_ = 0, work_ = 0;
  bool wide_ = false, in_shared_ = false;
};

}  // namespace

std::unique_ptr<Step> NewSortStep(const KernelCall& call, const prim::Sort& sort) {
  return std::make_unique<SortStep>(call, sort);
}

}  // namespace stillgraph::internal
