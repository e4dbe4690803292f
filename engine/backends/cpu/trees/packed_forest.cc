#include "stillgraph/engine/backends/cpu/trees/packed_forest.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>
#include <tuple>
#include <vector>

#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/runtime/backend/weights.h"

namespace stillgraph::internal {
namespace {

template <class T>
using Vector = std::vector<T>;
using Tables = ForestTables<Vector>;

// The composite's operands, as in ops/trees.cc.
enum Operand : uint8_t {
  kRoots = 1,
  kSplits,
  kThresholds,
  kSetSplits,
  kSetValues,
  kGroups,
  kValues
};

double NumberAt(const Tensor& floats, int64_t i) {
  return floats.dtype() == DType::kF32 ? floats.data<float>()[i] : floats.data<double>()[i];
}

class Packer {
 public:
  explicit Packer(absl::Span<const Tensor> operands)
      : in_(operands),
        splits_(in_[kSplits].data<int32_t>()),
        tests_(in_[kThresholds].element_count()) {}

  [[gnu::cold]] Tables Pack() && {
    AddFeatures(SortedMarks());
    AddTrees();
    return std::move(out_);
  }

 private:
  // Something that a split needs of a feature.
  struct Mark {
    enum Kind : uint8_t { kSet, kNoNumber, kThreshold, kBelowMember, kMember };
    double value;
    int32_t column, split : 28;
    uint32_t kind : 3;
  };
  // What a split becomes. For a set, `limit` is the number of its bit.
  struct Test {
    uint32_t key = 0, limit = 0;
    bool is_set = false;
  };

  int32_t ColumnOf(int64_t split) const { return splits_[4 * split]; }
  bool NanGoesLeft(int64_t split) const { return splits_[4 * split + 3] != 0; }

  bool IsF32() const { return in_[kThresholds].dtype() == DType::kF32; }
  double JustBelow(double x) const {
    return IsF32() ? std::nextafter(static_cast<float>(x), -HUGE_VALF)
                   : std::nextafter(x, -HUGE_VAL);
  }

  std::vector<Mark> SortedMarks() {
    std::vector<Mark> marks;
    marks.reserve(tests_.size() + 2 * in_[kSetSplits].element_count());
    for (int64_t i = 0; i < in_[kSetSplits].element_count(); ++i) {
      const int32_t split = in_[kSetSplits].data<int32_t>()[i];
      const double value = NumberAt(in_[kSetValues], i);
      tests_[split].is_set = true;
      // With a cut just below it, a member has a rank to itself.
      marks.push_back({JustBelow(value), ColumnOf(split), split, Mark::kBelowMember});
      marks.push_back({value, ColumnOf(split), split, Mark::kMember});
    }
    for (int32_t split = 0; split < std::ssize(tests_); ++split) {
      const double threshold = NumberAt(in_[kThresholds], split);
      const Mark::Kind kind = tests_[split].is_set    ? Mark::kSet
                              : std::isnan(threshold) ? Mark::kNoNumber
                                                      : Mark::kThreshold;
      marks.push_back(
          {kind == Mark::kThreshold ? threshold : -HUGE_VAL, ColumnOf(split), split, kind});
    }
    std::ranges::sort(marks, {}, [](const Mark& mark) {
      return std::tuple<int32_t, double, int32_t>(mark.column, mark.value, mark.split);
    });
    return marks;
  }

  void AddFeatures(absl::Span<const Mark> marks) {
    std::vector<size_t> starts;
    for (size_t i = 0; i < marks.size(); ++i) {
      if (i == 0 || marks[i].column != marks[i - 1].column) starts.push_back(i);
    }
    keys_ = 2 * starts.size();
    starts.push_back(marks.size());
    for (size_t i = 0; i + 1 < starts.size(); ++i)
      AddFeature(marks.subspan(starts[i], starts[i + 1] - starts[i]));
  }

  void AddFeature(absl::Span<const Mark> marks) {
    const uint32_t own_key = 2 * out_.features.size();
    const auto first_rank = static_cast<uint32_t>(out_.flips_from.size());
    std::vector<double> cuts;
    uint32_t sets = 0;
    const auto begin_rank = [&] { out_.flips_from.push_back(out_.flips.size()); };
    for (const Mark& mark : marks) {
      if (mark.kind != Mark::kSet) continue;
      if (sets == 0) begin_rank();
      tests_[mark.split] = {keys_ + sets / 32, sets % 32, true};
      if (NanGoesLeft(mark.split)) AddFlip(tests_[mark.split]);
      ++sets;
    }
    for (const Mark& mark : marks) {
      if (mark.kind >= Mark::kThreshold && (cuts.empty() || cuts.back() != mark.value)) {
        cuts.push_back(mark.value);
        if (sets > 0) begin_rank();
      }
      if (mark.kind == Mark::kMember) AddFlip(tests_[mark.split]);
      if (mark.kind == Mark::kThreshold || mark.kind == Mark::kNoNumber) {
        tests_[mark.split] = {
            own_key + !NanGoesLeft(mark.split),
            mark.kind == Mark::kThreshold ? static_cast<uint32_t>(cuts.size()) : 0};
      }
    }
    AddSearchTree(marks[0].column, std::move(cuts));
    if (sets == 0) return;
    // The rank above all the cuts begins, and ends.
    out_.flips_from.insert(out_.flips_from.end(), 2, out_.flips.size());
    out_.sets.push_back({own_key, keys_, (sets + 31) / 32, first_rank});
    keys_ += out_.sets.back().words;
  }

  void AddSearchTree(uint32_t column, std::vector<double> level) {
    constexpr int kFanOut = CutFeature::kFanOut;
    CutFeature& feature = out_.features.emplace_back(CutFeature{column});
    const size_t width = IsF32() ? sizeof(float) : sizeof(double);
    for (level.push_back(HUGE_VAL); feature.levels == 0 || level.size() > 1;) {
      level.resize(RoundUp(std::ssize(level), kFanOut), HUGE_VAL);
      std::shift_right(feature.starts, std::end(feature.starts), 1);
      feature.starts[0] = out_.cuts.size() / width;
      ++feature.levels;
      for (const double cut : level) {
        const auto narrow = static_cast<float>(IsF32() ? cut : 0);
        const auto* const bytes = IsF32() ? reinterpret_cast<const uint8_t*>(&narrow)
                                          : reinterpret_cast<const uint8_t*>(&cut);
        out_.cuts.insert(out_.cuts.end(), bytes, bytes + width);
      }
      for (size_t i = 0; i < level.size() / kFanOut; ++i) level[i] = level[(i + 1) * kFanOut - 1];
      level.resize(level.size() / kFanOut);
    }
  }

  void AddFlip(const Test& test) {
    if (out_.flips.size() == out_.flips_from.back() || out_.flips.back().key != test.key)
      out_.flips.push_back({test.key, 0});
    out_.flips.back().bits |= uint32_t{1} << test.limit;
  }

  void AddTrees() {
    const int64_t count = in_[kRoots].element_count();
    const int32_t* const groups = in_.size() > kGroups ? in_[kGroups].data<int32_t>() : nullptr;
    std::vector<int64_t> order(count);
    for (int64_t i = 0; i < count; ++i) order[i] = (groups ? int64_t{groups[i]} << 32 : 0) + i;
    std::ranges::sort(order);
    out_.splits.reserve(tests_.size());
    for (const int64_t entry : order)
      AddTree(static_cast<int32_t>(entry), static_cast<int32_t>(entry >> 32));

    // Planes and their keys must stay in a cache, and a tree's leaves fit a byte.
    constexpr int64_t kMaxPlaneBytes = 4 << 20;
    const bool has_planes =
        std::ranges::all_of(out_.trees, [](const auto& tree) { return tree.splits <= 255; }) &&
        (out_.planes.size() + keys_ * sizeof(uint32_t)) * kPlaneRows <= kMaxPlaneBytes;
    if (!has_planes) out_.planes = {}, out_.byte_splits = {};
    if (has_planes && out_.planes.size() <= ByteSplits::kMaxPlanes) AddSplitsAcrossTrees();
    out_.totals = {{keys_, steps_, in_[kSetSplits].element_count() > 0, has_planes}};
  }

  // A split that is all zeros moves no row, and so pads the shorter trees.
  void AddSplitsAcrossTrees() {
    for (size_t i = 0; i < out_.trees.size(); ++i) {
      const Tables::Tree& tree = out_.trees[i];
      const size_t lane = i % ByteSplits::kTrees;
      if (lane == 0) out_.across_from.push_back(out_.across.size());
      const size_t first = out_.across_from.back();
      out_.across.resize(std::max(out_.across.size(), first + tree.splits));
      for (int32_t j = 0; j < tree.splits; ++j) {
        const ByteSplit& from = out_.byte_splits[tree.first_split + j];
        ByteSplits& to = out_.across[first + j];
        to.plane[lane] = static_cast<uint8_t>(from.plane);
        to.mask[lane] = from.mask;
        to.limit[lane] = from.limit;
        to.first[lane] = from.first;
        to.middle[lane] = from.middle;
      }
    }
    out_.across_from.push_back(out_.across.size());
  }

  void AddTree(int32_t number, int32_t group) {
    Tables::Tree tree{.root = 0,
                      .first_split = static_cast<int32_t>(out_.splits.size()),
                      .splits = 0,
                      .first_leaf = leaves_,
                      .number = number,
                      .group = group,
                      .has_sets = false};
    struct Link {
      int32_t node, parent, side, depth;
    };
    std::vector<Link> pending = {{in_[kRoots].data<int32_t>()[number], -1, 0, 0}};
    double depths = 0;
    while (!pending.empty()) {
      const auto [node, parent, side, depth] = pending.back();
      pending.pop_back();
      const auto own = static_cast<int32_t>(node < 0 ? ~leaves_ : std::ssize(out_.splits));
      const auto next_leaf = static_cast<uint8_t>(leaves_ - tree.first_leaf);
      (parent < 0 ? tree.root : out_.splits[parent].children[side]) = own;
      if (side == 1) out_.byte_splits[parent].middle = next_leaf;
      if (node < 0) {
        AddLeaf(~node);
        depths += depth;
        continue;
      }
      AddSplit(tests_[node], next_leaf);
      tree.has_sets |= tests_[node].is_set;
      ++tree.splits;
      for (int child = 1; child >= 0; --child)
        pending.push_back({splits_[4 * int64_t{node} + 1 + child], own, child, depth + 1});
    }
    steps_ += depths / (tree.splits + 1);
    out_.trees.push_back(tree);
  }

  void AddLeaf(int64_t leaf) {
    ++leaves_;
    if (in_.size() <= kValues) return out_.leaves.push_back(static_cast<int32_t>(leaf));
    const int64_t width = in_[kValues].sizes()[1];
    for (int64_t i = 0; i < width; ++i)
      out_.values.push_back(NumberAt(in_[kValues], leaf * width + i));
  }

  void AddSplit(const Test& test, uint8_t first_leaf) {
    // A plane has 8 bits of a set's key, or 255 limits of a rank.
    const uint32_t part = test.is_set ? test.limit / 8 : test.limit / 255;
    plane_of_.resize(keys_);
    std::vector<int32_t>& known = plane_of_[test.key];
    if (known.size() <= part) known.resize(part + 1, -1);
    if (known[part] < 0) {
      known[part] = static_cast<int32_t>(out_.planes.size());
      out_.planes.push_back(test.is_set ? KeyPlane{test.key, 8 * part, 255, 0}
                                        : KeyPlane{test.key, 0, UINT32_MAX, 255 * part});
    }
    const auto plane = static_cast<uint32_t>(known[part]);
    if (test.is_set) {
      const auto bit = static_cast<uint8_t>(1 << test.limit % 8);
      out_.splits.push_back({test.key << 5 | (31 - test.limit), INT32_MAX});
      // The top bit of a plane is inverted, and is the sign.
      out_.byte_splits.push_back({plane, bit, static_cast<uint8_t>(bit & 128), first_leaf});
    } else {
      out_.splits.push_back({test.key << 5, test.limit});
      out_.byte_splits.push_back(
          {plane, 255, static_cast<uint8_t>(test.limit % 255 ^ 128), first_leaf});
    }
  }

  const absl::Span<const Tensor> in_;
  const int32_t* const splits_;
  std::vector<Test> tests_;
  std::vector<std::vector<int32_t>> plane_of_;  // By key and part.
  uint32_t keys_ = 0;
  int32_t leaves_ = 0;
  double steps_ = 0;
  Tables out_;
};

using Bytes = absl::Span<const uint8_t>;

absl::StatusOr<Tensor> CopyOf(Bytes table, const Backend& backend) {
  SG_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory,
                      backend.AllocateWeights(std::ssize(table)));
  std::ranges::copy(table, reinterpret_cast<uint8_t*>(memory.get()));
  return Tensor::Wrap(DType::kU8, memory.get(), {std::ssize(table)}, {}, memory);
}

}  // namespace

absl::StatusOr<PackedForest> PackForest(CompositeCall& use) {
  WeightKey key(use.composite.name);
  for (size_t i = kRoots; i < use.inputs.size(); ++i) {
    key.With(*use.inputs[i].constant);
    use.inputs[i].packed = true;
  }
  std::optional<Tables> made;
  std::vector<Bytes> tables;
  const auto make = [&](int64_t index) -> absl::StatusOr<Tensor> {
    if (!made) {
      std::vector<Tensor> operands(use.inputs.size());
      for (size_t i = kRoots; i < operands.size(); ++i) {
        SG_ASSIGN_OR_RETURN(operands[i], InMemory(*use.inputs[i].constant));
      }
      made.emplace(Packer(operands).Pack()).ForEach([&](const auto& table) {
        tables.emplace_back(reinterpret_cast<const uint8_t*>(table.data()),
                            table.size() * sizeof(table[0]));
      });
    }
    return CopyOf(tables[index], use.backend);
  };
  std::vector<Tensor> shared;
  for (int64_t index = 0; index < Tables::kCount; ++index) {
    SG_ASSIGN_OR_RETURN(shared.emplace_back(), use.weights.Share(WeightKey(key).With({index}),
                                                                 [&] { return make(index); }));
  }
  PackedForest forest;
  forest.ForEach([next = shared.begin()]<class T>(ConstSpan<T>& table) mutable {
    table = {static_cast<const T*>(next->data()), next->element_count() / sizeof(T)};
    ++next;
  });
  return forest;
}

}  // namespace stillgraph::internal
