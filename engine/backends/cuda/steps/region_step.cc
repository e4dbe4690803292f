#include "stillgraph/engine/backends/cuda/steps/region_step.h"

#include <bit>
#include <cstring>
#include <utility>

#include "stillgraph/engine/backends/cuda/steps/region_code.h"
#include "stillgraph/engine/backends/cuda/steps/tiling.h"
#include "stillgraph/engine/backends/cuda/steps/walks.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::cuda {
namespace {

// With a reduction over all axes, each block leaves a state, and a thread takes a few packs at
// least.
constexpr int64_t kMaxReducingBlocks = 4096, kMinPacks = 8;
// For a row instruction: enough threads to fill a large GPU, and enough blocks if each needs
// scratch.
constexpr int64_t kThreadsWanted = 1 << 17, kMaxSpillingBlocks = 512;

struct CompiledRegion {
  RegionCode code;
  const Kernel* kernel;
  std::vector<const Kernel*> second_stages;  // The second-stage kernel of each reduction.
  std::vector<i64> checks;                   // Each check's index in the error record.
};

// The bytes of a RegionArguments, whose type only the kernel knows.
class PackedArguments {
 public:
  explicit PackedArguments(const RegionCode& code)
      : tables_(sizeof(RegionSizes) + (code.region->reductions.size() + 1) * sizeof(Reduced)),
        checks_(tables_ + (code.region->gathers.size() + 1) * sizeof(Table)),
        walks_(checks_ + (code.region->checks.size() + 1) * sizeof(i64)),
        walk_bytes_(WalkBytes(code.rank)),
        bytes_(walks_ + code.accesses.size() * walk_bytes_) {}

  const void* data() const { return bytes_.data(); }
  void Set(const RegionSizes& sizes) { Put(0, sizes); }
  void Set(size_t i, const Reduced& reduced) {
    Put(sizeof(RegionSizes) + i * sizeof(Reduced), reduced);
  }
  void Set(size_t i, const Table& table) { Put(tables_ + i * sizeof(Table), table); }
  void Set(size_t i, const AnyWalk& walk) {
    std::memcpy(&bytes_[walks_ + i * walk_bytes_], &walk, walk_bytes_);
  }
  void SetCheck(size_t i, i64 place) { Put(checks_ + i * sizeof(i64), place); }
  void SetAddress(size_t walk, const void* first) { Put(walks_ + walk * walk_bytes_, first); }

 private:
  template <class T>
  void Put(size_t at, const T& value) {
    std::memcpy(&bytes_[at], static_cast<const void*>(&value), sizeof(T));
  }

  const size_t tables_, checks_, walks_, walk_bytes_;
  std::vector<std::byte> bytes_;
};

class RegionStep : public Step {
 public:
  explicit RegionStep(const CompiledRegion& compiled)
      : compiled_(compiled),
        code_(compiled.code),
        region_(*code_.region),
        arguments_(code_),
        origins_(code_.accesses.size()),
        stages_(region_.reductions.size()) {
    for (size_t i = 0; i < compiled.checks.size(); ++i) arguments_.SetCheck(i, compiled.checks[i]);
  }

  int64_t Bind(DimSizer& size_of) override {
    const Sizes sizes = size_of(region_.shape);
    BindWalks(sizes, size_of);
    sizes_.elements = CountOf(sizes);
    if (!region_.composites.empty()) return BindRows(sizes.back());
    const int64_t packs = DivideUp(sizes_.elements, code_.lanes);
    ReducedSpace space{};
    TiledSpace tiled{};
    if (code_.tiled) {
      space = SpaceOf(sizes);
      tiled = Tile(space);
      sizes_.tiling = tiled.tiling;
      blocks_ = BlocksFor(CappedProduct(DivideUp(tiled.tiling.tiles, tiled.tiling.groups), kBlock));
    } else {
      blocks_ = BlocksFor(stages_.empty() ? packs : DivideUp(packs, kMinPacks));
    }
    const auto is_whole = [&](const Region::Reduction& each) { return code_.IsWhole(each); };
    // A reduction over all axes has a result even if there are no elements.
    if (std::ranges::any_of(region_.reductions, is_whole))
      blocks_ = std::clamp<int64_t>(blocks_, 1, kMaxReducingBlocks);

    Offsets scratch(kAlignment);
    for (size_t i = 0; i < stages_.size(); ++i) {
      const Region::Reduction& reduction = region_.reductions[i];
      const bool whole = is_whole(reduction);
      FinishArguments& finish = stages_[i].finish;
      finish.outputs = whole ? 1 : space.runs * space.columns;
      finish.count = whole ? blocks_ : tiled.partials;
      finish.columns = DivideBy(whole ? 1 : space.columns);
      finish.group = std::bit_ceil<uint64_t>(std::min<int64_t>(DivideUp(finish.count, 8), kBlock));
      const int64_t states =
          std::max<int64_t>(whole ? kMaxReducingBlocks : tiled.max_states,
                            finish.count > 1 ? finish.outputs * finish.count : 0);
      stages_[i].result = {reduction.target, size_of};
      stages_[i].partial = scratch.Take(CappedProduct(states, StateBytes(region_, reduction)));
    }
    return scratch.bytes();
  }

  absl::Status Run(Launcher& launcher) override {
    sizes_.record = launcher.record;
    sizes_.rows.spill = sizes_.rows.spill_stride > 0 ? launcher.scratch : nullptr;
    arguments_.Set(sizes_);
    for (size_t i = 0; i < origins_.size(); ++i) {
      if (code_.accesses[i] != nullptr) arguments_.SetAddress(i, origins_[i].In(launcher));
    }
    for (size_t i = 0; i < stages_.size(); ++i) {
      auto& [finish, result, partial] = stages_[i];
      finish.reduced = {result.In(launcher),
                        finish.count > 1 ? launcher.scratch + partial : nullptr};
      arguments_.Set(i, finish.reduced);
    }
    SG_RETURN_IF_ERROR(launcher.Launch(compiled_.kernel, blocks_, arguments_.data()));
    for (size_t i = 0; i < stages_.size(); ++i) {
      const FinishArguments& finish = stages_[i].finish;
      const int64_t threads = finish.count > 1 ? finish.outputs * finish.group : 0;
      SG_RETURN_IF_ERROR(
          launcher.Launch(compiled_.second_stages[i], DivideUp(threads, kBlock), &finish));
    }
    return absl::OkStatus();
  }

 private:
  struct SecondStage {
    FinishArguments finish;
    Origin result;
    int64_t partial;  // The offset of its partial states in the scratch.
  };

  Sizes InOrder(const Sizes& of_axes) const {
    Sizes ordered;
    for (const int axis : code_.order) ordered.push_back(of_axes[axis]);
    return ordered;
  }

  void BindWalks(const Sizes& sizes, DimSizer& size_of) {
    const Sizes ordered = InOrder(sizes);
    AnyWalk walk{};
    for (size_t i = 0; const Access* access : code_.accesses) {
      SetWalk(walk, ordered,
              InOrder(access != nullptr ? size_of(access->strides) : ContiguousStrides(sizes)));
      arguments_.Set(i, walk);
      origins_[i++] = access != nullptr ? Origin(*access, size_of) : Origin();
    }
    for (size_t i = 0; const Region::Gather& gather : region_.gathers) {
      arguments_.Set(i++, Table{size_of(gather.size), size_of(gather.stride)});
    }
  }

  // Gives the bytes of scratch.
  int64_t BindRows(int64_t length) {
    Rows& rows = sizes_.rows;
    rows.length = length;
    rows.count = length == 0 ? 0 : sizes_.elements / length;
    const int64_t packs = DivideUp(length, code_.lanes), most = kKeptByThread / code_.lanes;
    // A thread takes as many packs as it can keep, unless that would leave the GPU short of work.
    const int64_t each = std::clamp<int64_t>(rows.count * packs / kThreadsWanted, 1, most);
    rows.group =
        static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(DivideUp(packs, each), kBlock)));
    blocks_ = BlocksFor(CappedProduct(rows.count, rows.group));
    rows.spill_stride = packs > most * kBlock ? DivideUp(packs, kBlock) * kBlock : 0;
    if (rows.spill_stride == 0) return 0;
    blocks_ = std::min(blocks_, kMaxSpillingBlocks);
    return CappedProduct(blocks_ * rows.spill_stride, code_.lanes * int64_t{sizeof(float)});
  }

  ReducedSpace SpaceOf(const Sizes& sizes) const {
    ReducedSpace space{1, 1, 1, code_.ends_reduced, code_.lanes};
    for (int axis = 0; axis < sizes.size(); ++axis) {
      const bool trails = region_.reduced_axes >> axis == 0;
      (trails                                 ? space.columns
       : Contains(region_.reduced_axes, axis) ? space.reduced
                                              : space.runs) *= sizes[axis];
    }
    return space;
  }

  const CompiledRegion& compiled_;
  const RegionCode& code_;
  const Region& region_;
  PackedArguments arguments_;
  RegionSizes sizes_{};
  int64_t blocks_ = 0;
  std::vector<Origin> origins_;
  std::vector<SecondStage> stages_;
};

}  // namespace

StepMaker CompileRegion(const Region& region, absl::Span<const PrimitiveId> checks,
                        KernelSet& kernels) {
  const auto compiled = std::make_shared<CompiledRegion>(CompiledRegion{RegionCode(region)});
  RegionCode& code = compiled->code;
  compiled->kernel =
      kernels.AddGenerated(code.files, code.arguments_type, std::exchange(code.body, {}));
  for (const Region::Reduction& reduction : region.reductions) {
    compiled->second_stages.push_back(kernels.AddStock(
        {"reduce.cuh"}, "Finish", ReducerOf(region, reduction), "FinishArguments"));
  }
  for (const Region::Check& check : region.checks) {
    compiled->checks.push_back(std::ranges::lower_bound(checks, check.id) - checks.begin());
  }
  StepMaker plain = [compiled] { return std::make_unique<RegionStep>(*compiled); };
  const bool only_copies = region.body.size() == 1 && region.stores.size() == 1 &&
                           region.reductions.empty() && region.checks.empty() &&
                           !region.loads.empty() && region.loads[0].literal == nullptr;
  return only_copies ? CompileCopy(region, std::move(plain), kernels) : plain;
}

}  // namespace stillgraph::internal::cuda
