// Each element becomes one integer, its key above its position, so that any sort of those is stable
// and none needs to know the dtype or the direction.
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "stillgraph/engine/backends/cpu/serial/serial_steps.h"
#include "stillgraph/engine/backends/cpu/serial/sort_key.h"
#include "stillgraph/engine/core/internal/element.h"

namespace stillgraph::internal {
namespace {

using Wide = unsigned __int128;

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

// Finds the smallest items one after another. For a short row that beats sorting, since it has no
// branch to mispredict.
template <class Item>
void PickPositions(const Item* items, int64_t length, int64_t kept, int64_t* positions) {
  Item floor = 0;  // The items below it have been picked, and their differences wrap around.
  for (int64_t k = 0; k < kept; ++k, ++floor) {
    Item least = ~Item{0};
#pragma clang loop vectorize(disable)  // Baseline x86 has no minimum of 64-bit lanes.
    for (int64_t i = 0; i < length; ++i) least = std::min(least, items[i] - floor);
    positions[k] = PositionOf(floor += least);
  }
}

// An LSD radix sort on as many of the keys' leading bits as tell most of them apart. It then sorts
// each run of items that tie in those. The items must be in the order of their positions.
template <class Item>
void RadixSort(Item* items, Item* other, int64_t count, Interruption& interruption) {
  constexpr int64_t kMinCount = 64;
  if (count < kMinCount) return std::sort(items, items + count);
  const auto each = [&](const Item* all, const auto& visit) {
    for (int64_t begin = 0; begin < count; begin += kElementsBetweenPolls) {
      if (begin > 0 && interruption.Poll()) return false;
      std::for_each(all + begin, all + std::min(count, begin + kElementsBetweenPolls), visit);
    }
    return true;
  };
  if (count <= kElementsBetweenPolls && std::is_sorted(items, items + count)) return;
  const auto key = [](Item item) { return static_cast<uint64_t>(item >> kPositionBits<Item>); };
  uint64_t low = UINT64_MAX, high = 0;
  if (!each(items,
            [&](Item item) { low = std::min(low, key(item)), high = std::max(high, key(item)); }))
    return;

  // The leading bits of a float are its sign and exponent, which tell few numbers apart.
  constexpr int kExtraBits = 12;
  const int bits = std::bit_width(high - low);
  const int ignored =
      std::max<int>(bits - RoundUp(std::bit_width<uint64_t>(count) + kExtraBits, 8), 0);
  Item *from = items, *to = other;
  for (int shift = ignored; shift < bits; shift += 8, std::swap(from, to)) {
    const auto digit = [=](Item item) { return static_cast<uint8_t>((key(item) - low) >> shift); };
    std::array<int64_t, 256> next = {};
    if (!each(from, [&](Item item) { ++next[digit(item)]; })) return;
    std::exclusive_scan(next.begin(), next.end(), next.begin(), int64_t{0});
    if (!each(from, [&, to](Item item) { to[next[digit(item)]++] = item; })) return;
  }
  if (from != items && !each(from, [&to](Item item) { *to++ = item; })) return;
  if (ignored == 0) return;

  const auto leading = [&](int64_t i) { return (key(items[i]) - low) >> ignored; };
  for (int64_t begin = 0, end = 1; end <= count; ++end) {
    if (end % (kElementsBetweenPolls / 16) == 0 && interruption.Poll()) return;
    if (end < count && leading(end) == leading(begin)) continue;
    if (end > begin + 1) RadixSort(items + begin, other, end - begin, interruption);
    begin = end;
  }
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
      std::byte* const scratch = in_shared_ ? state.shared_scratch : state.ScratchOf(worker);
      VisitDType(values_.dtype, [&]<class T>() {
        const auto sort = [&](auto* items) {
          if constexpr (!Half<T> && 2 * sizeof(T) <= sizeof(*items)) {
            for (int64_t row = begin; row < end; ++row)
              SortRow(values_.At<T>(state, row * length_), items,
                      result_.At<int64_t>(state, row * kept_), state.interruption);
          }
        };
        wide_ ? sort(reinterpret_cast<Wide*>(scratch)) : sort(reinterpret_cast<uint64_t*>(scratch));
      });
    });
  }

 private:
  static constexpr int64_t kMaxFew = 1024, kFewRatio = 4;

  bool FewAreKept() const { return kept_ <= std::min(length_ / kFewRatio, kMaxFew); }

  template <class T, class Item>
  void SortRow(const T* values, Item* items, int64_t* positions, Interruption& interruption) const {
    constexpr int64_t kMaxToPick = 32, kMaxComparisons = 1024 / sizeof(Item);
    if (length_ <= kMaxToPick && kept_ * length_ <= kMaxComparisons) {
      MakeItems<T>(values, 0, length_, descending_, items);
      return PickPositions(items, length_, kept_, positions);
    }
    if (FewAreKept()) {
      (descending_ ? SelectItems<true, T, Item>
                   : SelectItems<false, T, Item>)(values, length_, kept_, items, interruption);
      // Selection loses the order of the positions, which the radix sort would rely on.
      std::sort(items, items + kept_);
    } else {
      for (int64_t at = 0; at < length_; at += kElementsBetweenPolls) {
        if (at > 0 && interruption.Poll()) return;
        MakeItems<T>(values, at, std::min(length_, at + kElementsBetweenPolls), descending_,
                     items + at);
      }
      RadixSort(items, items + length_, length_, interruption);
    }
    if (!interruption.happened()) std::transform(items, items + kept_, positions, PositionOf<Item>);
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
