// A loop grows backwards from its last region: a buffer that only the loop reads, and each time
// near the reader's own row, becomes local, and the regions that write it join the loop. What is
// near is judged at sample sizes. That can only affect the speed, since a back end works out the
// rows that each strip needs from the true sizes.
#include "stillgraph/engine/compiler/plan/strips.h"

#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"

namespace stillgraph::internal {
namespace {

using Instruction = Region::Instruction;

class SampleSizer {
 public:
  int64_t operator()(const Dim& dim) {
    // Far more than a halo, even for an image that has been halved a few times.
    constexpr int64_t kSample = 1 << 12;
    if (dim.size()) return *dim.size();
    if (const std::optional<int64_t> size = Evaluate(dim, bindings_)) return *size;
    for (const std::string& symbol : SymbolsOf(dim)) bindings_[symbol] = kSample;
    return Evaluate(dim, bindings_).value_or(0);
  }

 private:
  Bindings bindings_;
};

// The axis of a shape's rows is its first that is not 1, or else -1.
int RowAxisOf(const Shape& shape) {
  const auto found = std::ranges::find_if(shape, [](const Dim& dim) { return dim != 1; });
  return found == shape.end() ? -1 : static_cast<int>(found - shape.begin());
}

class StripFinder {
 public:
  StripFinder(const Program& program, std::vector<Buffer>& buffers)
      : program_(program), buffers_(buffers), uses_(buffers.size()) {}

  std::vector<PlanStep> Find(std::vector<FusionGroup> groups) && {
    if (std::ranges::none_of(groups, [&](const FusionGroup& group) { return IsStencil(group); }))
      return {std::move_iterator(groups.begin()), std::move_iterator(groups.end())};
    for (FusionGroup& group : groups) AddParts(group);
    for (int i = 0; i < parts_.size(); ++i) NoteUses(i);
    for (int i = 0; i < parts_.size(); ++i) NoteConcats(i);
    for (int i = static_cast<int>(parts_.size()) - 1; i >= 0; --i) Place(i);

    std::vector<PlanStep> steps;
    for (auto first = parts_.begin(); first != parts_.end();) {
      const auto end = std::find_if(first, parts_.end(),
                                    [&](const Part& part) { return part.whole != first->whole; });
      if (std::none_of(first, end, [&](const Part& part) { return IsInLoop(part); })) {
        steps.emplace_back(std::move(*first->whole));
        first = end;
      }
      for (; first != end; ++first) {
        if (!IsInLoop(*first)) {
          steps.emplace_back(std::move(first->group()));
        } else if (&*first == &parts_[loops_[first->loop].members[0]]) {
          steps.emplace_back(MakeLoop(loops_[first->loop]));
        }
      }
    }
    return steps;
  }

 private:
  static constexpr int kNone = -1;

  // A fusion group, or some of the copies that one makes.
  struct Part {
    FusionGroup& group() { return copies ? *copies : *whole; }

    FusionGroup* whole;
    std::optional<FusionGroup> copies;
    bool can_join = false;
    int axis = -1;  // As in RowLoop::Strips.
    int loop = kNone;
  };
  struct Uses {
    bool can_be_local = true, is_decided = false;
    int writers = 0, last_writer = kNone;
    int loop = kNone;  // That of its readers.
    int64_t halo = 0;  // The most by which the rows that they need outnumber the strip's.
  };
  struct Loop {
    std::vector<int> members;  // From the last part to the first.
    int64_t halo = 0;
  };

  const Shape& ShapeOf(int buffer) const { return program_[buffers_[buffer].value].type.shape; }
  Dim PitchOf(int buffer) const {
    return ElementCount(
        absl::MakeConstSpan(ShapeOf(buffer)).subspan(RowAxisOf(ShapeOf(buffer)) + 1));
  }
  int64_t RowsOf(const Shape& shape) {
    return RowAxisOf(shape) < 0 ? 1 : sample_(shape[RowAxisOf(shape)]);
  }
  RowRange Touched(const Region& region, const Access& access, int axis) {
    return RowsTouched(region.shape, access, axis, sample_(PitchOf(access.buffer)), sample_);
  }

  // Whether it loads from two places in one intermediate value.
  bool IsStencil(const FusionGroup& group) const {
    const auto* region = std::get_if<Region>(&group);
    absl::flat_hash_map<int, Dim> offsets;
    return region != nullptr && std::ranges::any_of(region->loads, [&](const Region::Load& load) {
             const auto& [buffer, dtype, offset, strides] = load.source;
             return buffers_[buffer].kind == Buffer::kArena &&
                    offsets.try_emplace(buffer, offset).first->second != offset;
           });
  }

  // Whether each of the region's rows is one row of the buffer, and it has nearly all of those.
  bool KeepsStep(const Region& region, const Access& access) {
    const int axis = RowAxisOf(region.shape);
    return axis >= 0 && access.strides[axis] == PitchOf(access.buffer) &&
           RowsOf(region.shape) > kMaxHalo &&
           RowsOf(ShapeOf(access.buffer)) - RowsOf(region.shape) <= kMaxHalo;
  }

  // Pieces of one shape share a region, though the top and the bottom margin of an image belong to
  // different strips, and the middles of two padded images perhaps to different loops.
  void AddParts(FusionGroup& group) {
    const auto* region = std::get_if<Region>(&group);
    const auto is_load = [](const Instruction& each) { return each.kind == Instruction::kLoad; };
    if (region == nullptr || region->stores.size() < 2 || !IsPlain(*region) ||
        !std::ranges::all_of(region->body, is_load))
      return parts_.push_back({&group});
    std::map<std::pair<int, int>, Region> copies;
    for (int index = 0; const Region::Store& store : region->stores) {
      const int key = KeepsStep(*region, store.target) ? kNone : index++;
      Region& part =
          copies.try_emplace({store.target.buffer, key}, Region{region->shape}).first->second;
      Instruction& load = part.body.emplace_back(region->body[store.value]);
      part.loads.push_back(region->loads[load.entry]);
      load.entry = static_cast<int>(part.stores.size());
      part.stores.push_back({load.entry, store.target});
    }
    for (auto& [key, part] : copies) parts_.push_back({&group, std::move(part)});
  }

  static bool IsPlain(const Region& region) {
    return region.reductions.empty() && region.checks.empty() && !region.only_packs &&
           !region.stores.empty();
  }

  // Rules out the buffers that this part uses in a way that no strip can.
  void NoteUses(int index) {
    Part& part = parts_[index];
    const auto* region = std::get_if<Region>(&part.group());
    RowRange written;
    const auto is_sampled = [&](const Access& access) {
      // The product of the samples must leave room for the arithmetic on offsets.
      const int64_t elements = sample_(ElementCount(ShapeOf(access.buffer)));
      return elements > 0 && elements < kMaxBytes;
    };
    if (region != nullptr && IsPlain(*region) &&
        std::ranges::all_of(region->stores, is_sampled, &Region::Store::target)) {
      const auto keeps_step = [&](const Access& access) { return KeepsStep(*region, access); };
      if (std::ranges::all_of(region->stores, keeps_step, &Region::Store::target)) {
        part.axis = RowAxisOf(region->shape);
      } else if (region->stores.size() == 1) {
        written = Touched(*region, region->stores[0].target, -1);
      }
      part.can_join = part.axis >= 0 || (!written.empty() && written.size() <= kMaxHalo);
      for (const Region::Gather& gather : region->gathers)
        uses_[gather.table.buffer].can_be_local = false;
    }
    ForEachAccess(part.group(), [&](const Access& access, bool writes) {
      Uses& uses = uses_[access.buffer];
      uses.can_be_local &=
          part.can_join && buffers_[access.buffer].kind == Buffer::kArena && is_sampled(access);
      if (writes) {
        uses.writers += std::exchange(uses.last_writer, index) != index;
      } else if (uses.can_be_local && part.axis >= 0) {
        uses.can_be_local = KeepsStep(*region, access);
      } else if (uses.can_be_local) {
        RowRange both = written;
        both.Cover(Touched(*region, access, -1));
        uses.can_be_local = both.size() <= kMaxHalo;
      }
    });
  }

  // The writers of a Concat go into a loop all together, or not at all. So none may write anything
  // else, and until the last of them no other part may read it.
  void NoteConcats(int index) {
    Part& part = parts_[index];
    if (!part.can_join) return;
    const auto& stores = std::get<Region>(part.group()).stores;
    ForEachAccess(part.group(), [&](const Access& access, bool) {
      Uses& uses = uses_[access.buffer];
      if (uses.writers < 2 || uses.last_writer < index) return;
      uses.can_be_local &= std::ranges::all_of(
          stores, [&](const Region::Store& store) { return store.target.buffer == access.buffer; });
    });
  }

  // Whether the writers of a buffer all go into the loop of its readers. They must all get the same
  // answer, so it is settled when the last of them asks.
  bool JoinsReaders(int buffer) {
    constexpr size_t kMaxMembers = 512;
    Uses& uses = uses_[buffer];
    if (!std::exchange(uses.is_decided, true)) {
      uses.can_be_local &= uses.loop != kNone && uses.halo <= kMaxHalo &&
                           loops_[uses.loop].members.size() < kMaxMembers;
    }
    return uses.can_be_local;
  }

  void Place(int index) {
    Part& part = parts_[index];
    if (!part.can_join) return;
    const auto& region = std::get<Region>(part.group());
    const int first = region.stores[0].target.buffer;
    bool joins = true;
    int64_t halo = 0;
    for (const Region::Store& store : region.stores) {
      joins &=
          JoinsReaders(store.target.buffer) && uses_[store.target.buffer].loop == uses_[first].loop;
      halo = std::max(halo, uses_[store.target.buffer].halo);
    }
    if (joins) {
      part.loop = uses_[first].loop;
      loops_[part.loop].halo = std::max(loops_[part.loop].halo, halo);
    } else {
      for (const Region::Store& store : region.stores)
        uses_[store.target.buffer].can_be_local = false;
      halo = 0;
      if (part.axis >= 0) {
        part.loop = static_cast<int>(loops_.size());
        loops_.emplace_back();
      }
    }
    if (part.loop != kNone) loops_[part.loop].members.push_back(index);

    absl::flat_hash_map<int, RowRange> read;
    ForEachAccess(part.group(), [&](const Access& access, bool writes) {
      Uses& uses = uses_[access.buffer];
      if (writes || !uses.can_be_local || uses.is_decided) return;
      uses.can_be_local = part.loop != kNone && (uses.loop == kNone || uses.loop == part.loop);
      uses.loop = part.loop;
      if (part.axis < 0) return;
      read[access.buffer].Cover(Touched(region, access, part.axis));
      uses.halo = std::max(uses.halo, halo + read[access.buffer].size() - 1);
    });
  }

  // Without a halo, an ordinary row loop does as well.
  bool IsInLoop(const Part& part) const { return part.loop != kNone && loops_[part.loop].halo > 0; }

  RowLoop MakeLoop(const Loop& found) {
    const Region& last = std::get<Region>(parts_[found.members[0]].group());
    RowLoop loop{.rows = {last.shape[RowAxisOf(last.shape)]}, .strips = {{.halo = found.halo}}};
    absl::flat_hash_map<std::pair<int, Dim>, int> windows;
    for (auto member = found.members.rbegin(); member != found.members.rend(); ++member) {
      Part& part = parts_[*member];
      ForEachAccess(part.group(), [&](Access& access, bool) {
        const Dim stride = part.axis < 0 ? 0 : access.strides[part.axis];
        const auto [window, added] = windows.try_emplace({access.buffer, stride}, windows.size());
        if (added) {
          const bool is_local = uses_[access.buffer].can_be_local;
          if (is_local) buffers_[access.buffer].kind = Buffer::kLocal;
          loop.windows.push_back({access.buffer, ByteSize(access.dtype), {stride}});
          loop.strips->pitches.push_back(is_local ? PitchOf(access.buffer) : 0);
        }
        access.buffer = window->second;
      });
      loop.strips->axes.push_back(part.axis);
      loop.groups.push_back(std::move(part.group()));
    }
    return loop;
  }

  const Program& program_;
  std::vector<Buffer>& buffers_;
  SampleSizer sample_;
  std::vector<Part> parts_;
  std::vector<Uses> uses_;  // For each buffer.
  std::vector<Loop> loops_;
};

}  // namespace

std::vector<PlanStep> GatherStrips(const Program& program, std::vector<FusionGroup> groups,
                                   std::vector<Buffer>& buffers) {
  return StripFinder(program, buffers).Find(std::move(groups));
}

}  // namespace stillgraph::internal
