#include "stillgraph/engine/compiler/segments.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace stillgraph::internal {
namespace {

constexpr int kNone = -1;

// Numbers sets of demands. A demand is the fetches, or one part of a control node's operands.
class DemandSets {
 public:
  int NewDemand() { return NumberOf({demands_++}); }

  int Union(int a, int b) {
    if (a == kNone || a == b) return b;
    std::vector<int> both;
    std::ranges::set_union(sets_[a], sets_[b], std::back_inserter(both));
    return NumberOf(std::move(both));
  }

 private:
  int NumberOf(std::vector<int> set) {
    const auto [entry, is_new] = numbers_.try_emplace(set, sets_.size());
    // A large set counts as one new demand, or a long chain of Ifs would take quadratic memory.
    // That can only cut segments finer.
    constexpr size_t kMaxSize = 64;
    if (is_new) sets_.push_back(set.size() > kMaxSize ? std::vector{demands_++} : std::move(set));
    return entry->second;
  }

  std::vector<std::vector<int>> sets_;
  std::map<std::vector<int>, int> numbers_;
  int demands_ = 0;
};

class SegmentFinder {
 public:
  explicit SegmentFinder(const GraphData& graph)
      : graph_(graph), needed_by_(graph.nodes.size(), kNone), segment_of_(needed_by_) {}

  std::vector<Segment> Find(absl::Span<const ValueId> fetches) && {
    const int root = NewPart(kOmitted);
    for (const ValueId fetch : fetches) NeedValue(root, fetch);
    // Each node's users come after it, so its set is complete when it is reached.
    for (int node = static_cast<int>(graph_.nodes.size()); node-- > 0;) {
      if (needed_by_[node] != kNone) Place(node);
    }
    std::ranges::sort(uses_);
    std::vector<int> last_user(segments_.size(), kNone);
    for (const auto& [user, node] : uses_) {
      const int needed = segment_of_[node];
      if (needed != user && std::exchange(last_user[needed], user) != user)
        segments_[user].needs.push_back(needed);
    }
    for (Segment& segment : segments_) std::ranges::sort(segment.nodes);
    return std::move(segments_);
  }

 private:
  // Returns the segment's number, and whether it is new. `condition` is kOmitted but for an If.
  std::pair<int, bool> SegmentFor(Segment::Kind kind, ValueId loop, int set, ValueId condition) {
    const auto [entry, is_new] = numbers_.try_emplace({loop, set, condition}, segments_.size());
    if (is_new) {
      segments_.push_back({kind, loop});
      set_of_.push_back(set);
    }
    return {entry->second, is_new};
  }

  int NewPart(ValueId loop) {
    return SegmentFor(Segment::kCompute, loop, sets_.NewDemand(), kOmitted).first;
  }

  void NeedNode(int user, int node) {
    // A body runs only while its loop does, which then has given what the beginning gives.
    if (node < 0 || graph_.nodes[node].op->loop_part == OpDef::kLoopBegin) return;
    needed_by_[node] = sets_.Union(needed_by_[node], set_of_[user]);
    uses_.emplace_back(user, node);
  }
  void NeedValue(int user, ValueId value) {
    if (value != kOmitted) NeedNode(user, graph_.values[value].node);
  }
  void NeedInputs(int user, const Node& node) {
    for (int i = 0; i < node.inputs.size(); ++i) {
      if (i != node.unused) NeedValue(user, node.inputs[i]);
    }
  }
  void NeedSizes(int user, const Node& node) {
    for (const ValueId value : node.relies_on) NeedValue(user, value);
    for (const std::string& symbol : node.symbols) NeedNode(user, graph_.symbols.at(symbol).node);
  }

  void Place(int index) {
    const Node& node = graph_.nodes[index];
    const Segment::Kind kind = !node.is_control() ? Segment::kCompute
                               : node.op->chooses ? Segment::kIf
                                                  : Segment::kLoop;
    // An If that feeds another has that one's demand in its set, so the two never share a segment.
    const auto [own, is_new] = SegmentFor(kind, node.loop, needed_by_[index],
                                          kind == Segment::kCompute ? kOmitted : node.inputs[0]);
    segments_[segment_of_[index] = own].nodes.push_back(index);
    if (kind == Segment::kCompute) {
      NeedInputs(own, node);
      NeedSizes(own, node);
    } else if (kind == Segment::kIf) {
      if (is_new) {
        const std::vector parts = {NewPart(node.loop), NewPart(node.loop), NewPart(node.loop)};
        segments_[own].needs = parts;
      }
      for (int i = 0; i < 3; ++i) NeedValue(segments_[own].needs[i], node.inputs[i]);
    } else {
      const int begin = graph_.values[node.inputs[0]].node;
      const int entry = NewPart(node.loop), body = NewPart(node.inputs[0]);
      segments_[own].nodes.push_back(begin);
      segments_[own].needs = {entry, body};
      // The beginning's guards, and the cast of its count, belong to what runs before the loop.
      segments_[entry].nodes.push_back(begin);
      NeedInputs(entry, graph_.nodes[begin]);
      NeedSizes(entry, node);
      NeedInputs(body, node);
    }
  }

  const GraphData& graph_;
  DemandSets sets_;
  std::vector<int> needed_by_, segment_of_;  // By node.
  std::vector<Segment> segments_;
  std::vector<int> set_of_;  // By segment.
  std::map<std::tuple<ValueId, int, ValueId>, int> numbers_;
  std::vector<std::pair<int, int>> uses_;  // A segment, and a node that it needs.
};

}  // namespace

std::vector<Segment> FindSegments(const GraphData& graph, absl::Span<const ValueId> fetches) {
  return SegmentFinder(graph).Find(fetches);
}

}  // namespace stillgraph::internal
