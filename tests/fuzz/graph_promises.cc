#include "stillgraph/tests/fuzz/graph_promises.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "stillgraph/engine/core/internal/memory.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/runtime/executor.h"
#include "stillgraph/ops/graph_file.h"
#include "stillgraph/tests/fuzz/made_up_feeds.h"
#include "stillgraph/tests/fuzz/target.h"
#include "stillgraph/tests/fuzz/tensors.h"

namespace stillgraph::fuzz {
namespace {

using internal::GraphData;
using internal::MapFn;
using internal::Primitive;
using internal::ReduceFn;
namespace prim = internal::prim;

constexpr int64_t kMemoryLimit = 16 << 20;
constexpr std::chrono::milliseconds kTimeLimit(50);
// The reference heeds neither limit within a primitive, so it gets only graphs of so many steps.
constexpr int64_t kMaxReferenceSteps = 1 << 17;

void RequireRoundTrip(const Graph& graph) {
  const std::string binary = Must(SerializeGraph(graph, GraphFormat::kBinary));
  const std::string text = Must(SerializeGraph(graph, GraphFormat::kText));
  for (const std::string& saved : {binary, text}) {
    if (Must(SerializeGraph(Must(ParseGraph(saved)), GraphFormat::kBinary)) != binary) {
      Broken("the graph changes when it is saved and loaded:\n", text);
    }
  }
}

bool IsExact(const Primitive& primitive) {
  if (primitive.As<prim::Search>()) return false;  // Its table is unlikely to be sorted.
  const auto* map = primitive.As<prim::Map>();
  if (map && map->fn == MapFn::kBitCast) return false;  // It may show a NaN's payload.
  if (!IsFloat(primitive.type.dtype)) return true;
  if (map) {
    // CopySign is exact, but may take its sign from a NaN.
    return map->fn != MapFn::kCopySign && !IsTranscendental(map->fn);
  }
  const auto* reduce = primitive.As<prim::Reduce>();
  return reduce ? reduce->fn == ReduceFn::kMin || reduce->fn == ReduceFn::kMax
                : !primitive.As<prim::MatMul>() && !primitive.As<prim::Composite>();
}

// The fetches on which devices must agree. Nothing if a check or a size rests on an inexact value.
std::optional<std::vector<std::string>> ExactFetches(const GraphData& graph) {
  std::vector<bool> exact;
  for (const Primitive& primitive : graph.primitives) {
    exact.push_back(
        IsExact(primitive) &&
        std::ranges::all_of(primitive.inputs, [&](int id) -> bool { return exact[id]; }));
    if (primitive.is_effect() && !exact.back()) return std::nullopt;
  }
  std::vector<std::string> fetches = graph.fetches;
  std::erase_if(fetches, [&](const std::string& name) {
    return !exact[graph.values[graph.by_name.at(name)].primitive];
  });
  return fetches;
}

int64_t ReferenceSteps(const std::deque<Primitive>& primitives, internal::Bindings sizes) {
  int64_t total = 0;
  for (const Primitive& primitive : primitives) {
    if (const auto* composite = primitive.As<prim::Composite>())
      total = internal::CappedSum(total, ReferenceSteps(*composite->decomposition, sizes));
    if (const auto* measure = primitive.As<prim::Measure>()) {
      sizes[measure->symbol] =
          internal::Evaluate(measure->most, sizes).value_or(internal::kMaxBytes);
    }
    Shape loops = primitive.type.shape;
    if (primitive.As<prim::MatMul>()) {
      loops.push_back(primitives[primitive.inputs[0]].type.shape.back());
    }
    int64_t steps = 1;
    for (const Dim& loop : loops) {
      const int64_t size = internal::Evaluate(loop, sizes).value_or(0);
      steps = internal::CappedProduct(steps, std::max<int64_t>(size, 0));
    }
    total = internal::CappedSum(total, steps);
  }
  return total;
}

bool RanOut(const absl::Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsDeadlineExceeded(status);
}

absl::StatusOr<NamedTensors> Run(Executor& executor, const Graph& graph, const MadeUpFeeds& feeds) {
  auto fetched =
      executor.Run(graph, feeds.tensors, Names::Default(),
                   {.deadline = std::chrono::steady_clock::now() + kTimeLimit, .seed = 0});
  Accepted(fetched.status());
  return fetched;
}

void RequireAgreement(const Graph& graph) {
  const GraphData& data = *internal::GraphAccess::Data(graph);
  const std::optional<std::vector<std::string>> exact = ExactFetches(data);
  static const Device one_thread = Device::Cpu({.threads = 1});
  Executor cpu(one_thread, {.memory_limit = kMemoryLimit});
  Executor reference(Device::Reference(), {.memory_limit = kMemoryLimit});
  for (const Round round : {Round::kPlain, Round::kAwkward}) {
    const MadeUpFeeds feeds = MakeUpFeeds(graph, round);
    const auto actual = Run(cpu, graph, feeds);
    // Where values decide, neither the work nor what is exact can be told beforehand.
    const auto decides = [](const internal::Node& node) {
      return node.is_value_dependent() || node.is_control();
    };
    if (std::ranges::any_of(data.nodes, decides)) continue;
    if (RanOut(actual.status()) ||
        ReferenceSteps(data.primitives, feeds.sizes) > kMaxReferenceSteps)
      continue;
    const auto expected = Run(reference, graph, feeds);
    if (!exact || RanOut(expected.status())) continue;
    if (actual.ok() != expected.ok()) {
      Broken("the CPU says ", actual.status().ToString(), ", and the reference ",
             expected.status().ToString());
    }
    if (!actual.ok()) continue;
    for (const std::string& name : *exact) RequireSame((*actual)[name], (*expected)[name], name);
  }
}

}  // namespace

void RequirePromisesOf(const Graph& graph) {
  // A Split can make far more, and each of the steps below would be slow without being wrong.
  constexpr size_t kMaxValues = 2000;
  if (internal::GraphAccess::Data(graph)->values.size() > kMaxValues) return;
  RequireRoundTrip(graph);
  RequireAgreement(graph);
}

}  // namespace stillgraph::fuzz
