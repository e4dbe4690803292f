// Each element becomes one integer, its key above its position, so that any sort of those is stable
// and none needs to know the dtype or the direction.
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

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

// Makes the sort items for the elements of a row from `begin` to `end`.
template <class T, class Item>
void MakeItems(const void* row, int64_t begin, int64_t end, bool descending, Item* items) {
  const Item flip = descending ? ~Item{0} << kPositionBits<Item> : 0;
  for (int64_t i = begin; i < end; ++i) {
    *items++ =
        (static_cast<Item>(KeyOf(static_cast<const T*>(row)[i])) << kPositionBits<Item> | i) ^ flip;
  }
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
  static constexpr int64_t kMaxFew = 1024, kFewRatio = 16;
  static constexpr int64_t kChunk = 4096;

  // When few are kept, as in a top-k, most elements need only one comparison, with the worst of
  // those kept so far.
  bool FewAreKept() const { return kept_ <= std::min(length_ / kFewRatio, kMaxFew); }

  template <class Item>
  void SortRow(int64_t row, const RunState& state, int worker) const {
    constexpr int64_t kMinForRadix = 128;
    Item* items =
        reinterpret_cast<Item*>(in_shared_ ? state.shared_scratch : state.ScratchOf(worker));
    int64_t count = 0;
    for (int64_t begin = 0; begin < length_; begin += kChunk) {
      if (begin > 0 && state.interruption.Poll()) return;
      const int64_t size = std::min(kChunk, length_ - begin);
      Item* const fresh = items + count;
      VisitDType(values_.dtype, [&]<class T>() {
        if constexpr (!Half<T> && 2 * sizeof(T) <= sizeof(Item)) {
          MakeItems<T>(values_.At(state, row * length_), begin, begin + size, descending_, fresh);
        }
      });
      count += size;
      if (!FewAreKept()) continue;
      Item* end = fresh + size;
      if (begin > 0)
        end = std::remove_if(fresh, end, [worst = fresh[-1]](Item item) { return item > worst; });
      if (end != fresh) std::partial_sort(items, items + kept_, end);
      count = kept_;
    }
    if (!FewAreKept() && count < kMinForRadix) std::sort(items, items + count);
    if (!FewAreKept() && count >= kMinForRadix) {
      items = RadixSort(items, items + count, count, values_.width, state.interruption);
    }
    std::transform(items, items + kept_, result_.At<int64_t>(state, row * kept_), [](Item item) {
      return static_cast<int64_t>(item << kPositionBits<Item> >> kPositionBits<Item>);
    });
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
