#include "stillgraph/engine/runtime/internal/compilation.h"

#include <algorithm>
#include <climits>
#include <numeric>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/compiler/cut_segments.h"
#include "stillgraph/engine/compiler/extract.h"
#include "stillgraph/engine/compiler/pipeline.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/match_type.h"
#include "stillgraph/engine/graph/internal/with_feeds.h"
#include "stillgraph/engine/runtime/internal/faults.h"
#include "stillgraph/engine/runtime/internal/growth.h"
#include "stillgraph/engine/runtime/internal/kernel_module.h"

namespace stillgraph::internal {
namespace {

// An attribute may use a symbol of a placeholder whose values the fetches do not need. Unless a
// feed binds that symbol anyway, the placeholder is needed for its size.
void NeedSymbols(const GraphData& graph, const std::vector<bool>& fed, Needed& needed) {
  absl::flat_hash_set<std::string> bound;
  for (size_t i = 0; i < fed.size(); ++i) {
    if (!fed[i] && !needed.placeholders[i]) continue;
    for (const Dim& dim : graph.placeholders[i].type.shape) {
      // An expression of one symbol, such as `n+1`, binds it too.
      if (const std::vector<std::string> symbols = SymbolsOf(dim); symbols.size() == 1)
        bound.insert(symbols[0]);
    }
  }
  const auto need = [&](absl::Span<const std::string> symbols) {
    for (const std::string& symbol : symbols) {
      const int source = graph.symbols.at(symbol).placeholder;
      if (source >= 0 && !bound.contains(symbol)) needed.placeholders[source] = true;
    }
  };
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    if (needed.nodes[node]) need(graph.nodes[node].symbols);
  }
  for (size_t i = fed.size(); i-- > 0;) {
    for (const Dim& dim : graph.placeholders[i].type.shape) {
      if (needed.placeholders[i]) need(SymbolsOf(dim));
    }
  }
}

absl::Status ChooseInputs(const CompileOptions& options, absl::Span<const ValueId> fetched,
                          Needed& needed, Compilation& result) {
  const GraphData& graph = *result.graph;
  Needed always = FindNeeded(graph, fetched, Sides::kCertain);
  std::vector<bool> fed(graph.placeholders.size());
  const auto& listed = options.feeds.list();
  if (listed) result.feeds = *listed;
  for (const std::string& name : result.feeds) {
    SG_ASSIGN_OR_RETURN(const int index, graph.FindPlaceholder(name));
    if (fed[index]) return Invalid("feed ", Quoted(name), " is given twice");
    fed[index] = true;
    result.placeholders.push_back(index);
  }
  NeedSymbols(graph, fed, needed);
  NeedSymbols(graph, fed, always);
  for (int index = 0; index < fed.size(); ++index) {
    if (fed[index] || !needed.placeholders[index]) continue;
    const PlaceholderInfo& placeholder = graph.placeholders[index];
    if (listed && placeholder.default_value.is_null() && always.placeholders[index])
      return MissingFeed(placeholder);
    if (!listed) result.feeds.push_back(placeholder.name);
    const bool is_fixed = listed && HasFixedDefault(placeholder);
    (is_fixed ? result.fixed : result.placeholders).push_back(index);
  }
  for (const int index : result.placeholders)
    result.optional.push_back(needed.placeholders[index] && !always.placeholders[index]);
  return absl::OkStatus();
}

absl::Status PlaceDefaults(Compilation& result) {
  result.defaults.resize(result.placeholders.size());
  for (size_t i = 0; i < result.defaults.size(); ++i) {
    const PlaceholderInfo& placeholder = result.placeholder(i);
    if (placeholder.default_value.is_null()) continue;
    const auto place = [&] { return placeholder.default_value.ToDevice(result.device); };
    SG_ASSIGN_OR_RETURN(
        result.defaults[i],
        Within("the default of " + Quoted(placeholder.name),
               result.device.accelerator() == nullptr
                   ? placeholder.default_value
                   : result.weights.Share({"default", placeholder.default_value}, place)));
  }
  return absl::OkStatus();
}

std::vector<PrimitiveId> SizedPrimitives(const Program& program) {
  std::vector<PrimitiveId> sized;
  absl::flat_hash_set<std::pair<DType, Shape>> seen;
  for (PrimitiveId id = 0; id < program.primitives.size(); ++id) {
    const Primitive& primitive = program.primitives[id];
    const bool is_static =
        std::ranges::all_of(primitive.type.shape, [](const Dim& dim) { return !!dim.size(); });
    const bool is_new =
        !is_static && seen.emplace(primitive.type.dtype, primitive.type.shape).second;
    // An input needs no validating, since it has the sizes of a tensor that exists.
    if (primitive.As<prim::Symbolic>() || (is_new && !primitive.As<prim::Input>())) {
      sized.push_back(id);
    }
  }
  return sized;
}

ExtentSet ConstantMemory(const GraphData& graph) {
  std::vector<Extent> extents;
  extents.reserve(graph.placeholders.size() + graph.values.size());
  for (const PlaceholderInfo& placeholder : graph.placeholders)
    extents.emplace_back(placeholder.default_value);
  for (const ValueData& value : graph.values)
    extents.emplace_back(graph.primitives[value.primitive].known);
  return ExtentSet(std::move(extents));
}

absl::StatusOr<std::unique_ptr<Module>> CompileOn(const Compilation& compilation,
                                                  const Program& program, Weights& weights) {
  return compilation.device.backend().Compile(
      program, weights, [graph = compilation.graph](int node, const absl::Status& error) {
        return graph->Blame(node, error, {});
      });
}

void ListSymbols(const GraphData& graph, CompiledPhase& phase) {
  const std::vector<std::string> symbols = SymbolsOf(phase);
  phase.derived = graph.derived.NeededFor(symbols);
  for (std::string& symbol : graph.derived.RootsOf(symbols)) {
    const bool is_fed = graph.symbols.at(symbol).node < 0;
    (is_fed ? phase.fed_symbols : phase.measured_symbols).push_back(std::move(symbol));
  }
}

// Compiles a graph in which the fetches need no If whose sides differ in rank.
absl::StatusOr<std::shared_ptr<Compilation>> CompileVariant(const Graph& original,
                                                            const Graph& graph,
                                                            const Device& device,
                                                            const CompileOptions& options) {
  auto result = std::make_shared<Compilation>(original, graph, device);
  const GraphData& data = *result->graph;
  result->fetches = FetchesOf(graph, options.fetches);
  if (result->fetches.empty()) {
    return Invalid("nothing to fetch: the graph lists no fetches, and none were asked for");
  }
  std::vector<ValueId> fetched;
  std::vector<PrimitiveId> effects;
  for (const std::string& name : result->fetches) {
    SG_ASSIGN_OR_RETURN(fetched.emplace_back(), data.FindFetch(name));
    result->results.push_back(data.values[fetched.back()].primitive);
  }
  Needed needed = FindNeeded(data, fetched);
  SG_RETURN_IF_ERROR(ChooseInputs(options, fetched, needed, *result));
  for (int index = 0; index < data.nodes.size(); ++index) {
    if (!needed.nodes[index]) continue;
    effects.insert(effects.end(), data.nodes[index].effects.begin(),
                   data.nodes[index].effects.end());
  }
  result->seeds = SeedsOf(data, needed.nodes);
  result->memory_limit = options.memory_limit;
  if (device.accelerator() == nullptr) result->constants = ConstantMemory(data);

  Interruption never;
  CompileLock& lock = result->weights.lock();
  lock.Lock(never);
  const absl::Cleanup unlock = [&] { lock.Unlock(); };
  SG_RETURN_IF_ERROR(PlaceDefaults(*result));

  result->segments = FindSegments(data, fetched);
  std::vector<PrimitiveId> outputs = result->results;
  std::ranges::copy(ControlOperands(data, result->segments), std::back_inserter(outputs));
  const auto optimise = [&](Program& part) { return result->Optimise(part, result->weights); };
  SG_ASSIGN_OR_RETURN(std::vector<Phase> phases,
                      CutSegments(result->Extract(result->placeholders, outputs, effects),
                                  std::ssize(result->placeholders), std::ssize(fetched), data,
                                  result->segments, optimise));
  for (Phase& phase : phases) result->phases.push_back({std::move(phase)});
  SG_RETURN_IF_ERROR(PlanGrowth(options.in_place, *result));
  for (CompiledPhase& phase : result->phases) {
    ListSymbols(data, phase);
    phase.sized_primitives = SizedPrimitives(phase.program);
    phase.checks = std::ssize(ChecksOf(phase.program));
    SG_ASSIGN_OR_RETURN(phase.module, phase.kernel >= 0
                                          ? CompileKernel(*result, phase)
                                          : CompileOn(*result, phase.program, result->weights));
  }
  return result;
}

absl::StatusOr<Specialised> MakeVariant(const Specialisation& known, const Graph& graph,
                                        const CompileOptions& options) {
  const GraphData& data = *GraphAccess::Data(graph);
  // A default that is not fed may decide a shape or a branch, which then costs the runs nothing.
  const auto& feeds = options.feeds.list();
  const auto is_fixed = [&](const PlaceholderInfo& placeholder) {
    return feeds && HasFixedDefault(placeholder) &&
           std::ranges::count(*feeds, placeholder.name) == 0;
  };
  const bool gains = std::ranges::any_of(data.nodes, &Node::is_value_dependent) &&
                     (std::ranges::any_of(data.nodes, &Node::any_rank) ||
                      std::ranges::any_of(data.placeholders, is_fixed));
  if (!gains && known == Specialisation()) return Specialised{graph};
  return Specialise(graph, FetchesOf(graph, options.fetches), options.feeds.list(), known);
}

absl::Status NeedsRecompiling(const GraphData& graph, int index) {
  const Node& node = graph.nodes[index];
  const absl::Status error = absl::FailedPreconditionError(
      absl::StrCat(node.op->InputName(node.deciding_input),
                   node.any_rank ? " decides the rank" : " may choose a side that breaks a rule",
                   ", and this Executable may not recompile; run the graph with an Executor"));
  return graph.Blame(index, WithDetails(error, {.kind = ErrorDetails::kNeedsRecompiling}), {});
}

}  // namespace

const std::vector<std::string>& FetchesOf(const Graph& graph, const Names& asked) {
  return asked.list() && !asked.list()->empty() ? *asked.list() : graph.fetches();
}

absl::StatusOr<Graph> AsFed(const Graph& graph, const Names& feeds) {
  return feeds.list() ? WithFeeds(graph, *feeds.list()) : graph;
}

absl::Status MissingFeed(const PlaceholderInfo& placeholder) {
  return Invalid("missing feed ", Quoted(placeholder.name), ": expected ", placeholder.type);
}

absl::StatusOr<std::vector<std::string>> FeedsFor(const Graph& graph,
                                                  absl::Span<const std::string> fetches) {
  const GraphData& data = *GraphAccess::Data(graph);
  std::vector<ValueId> fetched;
  for (const std::string& name : fetches) {
    SG_ASSIGN_OR_RETURN(fetched.emplace_back(), data.FindFetch(name));
  }
  Needed needed = FindNeeded(data, fetched);
  NeedSymbols(data, std::vector<bool>(data.placeholders.size()), needed);
  std::vector<std::string> names;
  for (size_t i = 0; i < data.placeholders.size(); ++i) {
    if (needed.placeholders[i]) names.push_back(data.placeholders[i].name);
  }
  return names;
}

absl::StatusOr<std::shared_ptr<const Compilation>> Compilation::Make(const Graph& original,
                                                                     const Device& device,
                                                                     const CompileOptions& options,
                                                                     const Specialisation& known) {
  SG_ASSIGN_OR_RETURN(const Graph graph, AsFed(original, options.feeds));
  SG_ASSIGN_OR_RETURN(const Specialised variant, MakeVariant(known, graph, options));
  if (variant.questions.empty()) {
    return CompileVariant(
        original, variant.graph, device,
        {options.feeds, FetchesOf(graph, options.fetches), options.memory_limit, options.in_place});
  }
  if (!options.recompile)
    return NeedsRecompiling(*GraphAccess::Data(graph), variant.questions[0].node);
  std::vector<std::string> fetches;
  fetches.reserve(variant.questions.size());
  for (const Question& question : variant.questions) fetches.push_back(question.value);
  SG_ASSIGN_OR_RETURN(std::shared_ptr<Compilation> result,
                      CompileVariant(original, variant.graph, device,
                                     {options.feeds, fetches, options.memory_limit}));
  for (const Question& question : variant.questions) result->questions.push_back(question.node);
  return result;
}

Compilation::Compilation(const Graph& original, const Graph& graph, const Device& device)
    : graph(GraphAccess::Data(graph)),
      owns_graph(this->graph != GraphAccess::Data(original)),
      device(device),
      weights(GraphAccess::Data(original), device.backend().weights_home()) {}

int64_t Compilation::Headroom(int64_t needed) const {
  constexpr int64_t kMost = 32 << 20;
  return memory_limit || !device.backend().allocates_lazily() ? 0 : std::min(needed / 2, kMost);
}

std::vector<int> Compilation::PhasesInOrder() const {
  std::vector<int> last_nodes, order(phases.size());
  for (const Segment& segment : segments)
    last_nodes.push_back(segment.nodes.empty() ? 0 : std::ranges::max(segment.nodes));
  last_nodes[0] = INT_MAX;  // It gives the fetches.
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) { return last_nodes[phases[i].segment]; });
  return order;
}

// For chains of maps, reductions and layers, malloc reports between half and all of this.
int64_t Compilation::EstimateBytes() const {
  int64_t bytes = 4096;
  for (const CompiledPhase& phase : phases) bytes += int64_t{phase.program.size()} * 2048;
  if (owns_graph) bytes += std::ssize(graph->primitives) * 1024;
  return bytes;
}

Program Compilation::Extract(absl::Span<const int> fed, absl::Span<const PrimitiveId> outputs,
                             absl::Span<const PrimitiveId> effects) const {
  std::vector<PrimitiveId> inputs;
  for (const absl::Span<const int> list : {fed, absl::MakeConstSpan(fixed)}) {
    for (const int index : list)
      inputs.push_back(graph->values[graph->placeholder_values[index]].primitive);
  }
  Program program = ExtractProgram(*graph, inputs, outputs, effects);
  for (size_t i = 0; i < fixed.size(); ++i) {
    Primitive& input = program.primitives[program.inputs[fed.size() + i]];
    input.kind = prim::Constant{};
    input.known = graph->placeholders[fixed[i]].default_value;
  }
  program.inputs.resize(fed.size());
  const absl::flat_hash_set<PrimitiveId> listed(program.inputs.begin(), program.inputs.end());
  for (PrimitiveId id = 0; id < program.size(); ++id) {
    if (program[id].As<prim::Input>() && !listed.contains(id)) program.inputs.push_back(id);
  }
  return program;
}

absl::Status Compilation::Optimise(Program& program, Weights& folded) const {
  const auto compute = [&](const Program& part) -> absl::StatusOr<std::vector<Tensor>> {
    Interruption never;
    SG_ASSIGN_OR_RETURN(Outcome outcome, RunOnce(part, {}, {}, INT64_MAX, never));
    return std::move(outcome.outputs);
  };
  const auto fold = [&](const Program& part) { return folded.Fold(part, compute); };
  return RunPipeline(program, device.backend().target(), ConstantEvaluator(fold));
}

absl::StatusOr<Compilation::Outcome> Compilation::RunOnce(const Program& program, Bindings bindings,
                                                          TensorList inputs, int64_t max_bytes,
                                                          Interruption& interruption) const {
  Weights borrowed = weights.Sibling();
  SG_ASSIGN_OR_RETURN(const std::unique_ptr<Module> module, CompileOn(*this, program, borrowed));
  const std::unique_ptr<Instance> instance = module->NewInstance();
  SG_ASSIGN_OR_RETURN(const Footprint footprint, instance->Bind(bindings, inputs));
  int64_t room = max_bytes - footprint.bytes;
  for (size_t i = 0; i < program.outputs.size() && room >= 0; ++i) {
    const TensorType& type = program[program.outputs[i]].type;
    room -= CountOf(*Evaluate(type.shape, bindings)) * ByteSize(type.dtype);
  }
  if (room < 0) return absl::ResourceExhaustedError("that would pass the memory limit");
  const auto arena = device.backend().Allocate(footprint.bytes);
  if (!arena.ok()) return graph->Blame(footprint.largest_node, arena.status(), bindings);
  instance->Place(arena->get());

  std::vector<Tensor> outputs(program.outputs.size());
  std::vector<const Tensor*> pointers(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Primitive& value = program[program.outputs[i]];
    const auto output = TensorAccess::Empty(
        value.type.dtype, *Evaluate(value.type.shape, bindings), device.accelerator(),
        [&](int64_t bytes) { return device.backend().AllocateWeights(bytes); });
    if (!output.ok()) return graph->Blame(value.node, output.status(), bindings);
    pointers[i] = &(outputs[i] = *output);
  }
  Fault fault;
  if (Accelerator* const accelerator = device.accelerator().get()) {
    std::vector<uint64_t> record(ChecksOf(program).size());
    SG_RETURN_IF_ERROR(accelerator->RunAndWait([&](WorkQueue& work) -> absl::Status {
      SG_RETURN_IF_ERROR(instance->Run(inputs, pointers, interruption, &work).status());
      SG_ASSIGN_OR_RETURN(fault, ReadFault(program, *instance, work, absl::MakeSpan(record)));
      return absl::OkStatus();
    }));
  } else {
    SG_ASSIGN_OR_RETURN(fault, instance->Run(inputs, pointers, interruption, nullptr));
  }
  if (interruption.happened()) return interruption.status();
  for (Tensor& output : outputs) {
    SG_ASSIGN_OR_RETURN(output, output.ToHost());
  }
  return Outcome{std::move(outputs), fault};
}

absl::StatusOr<Tensor> Compilation::NewTensor(DType dtype, const Sizes& sizes) const {
  return TensorAccess::Empty(dtype, sizes, device.accelerator(),
                             [&](int64_t bytes) { return device.backend().Allocate(bytes); });
}

Bindings Compilation::BoundIn(const CompiledPhase& phase, Bindings bindings) const {
  for (ptrdiff_t later = &phase - phases.data(); later < segments[phase.segment].end_phase;
       ++later) {
    for (const auto& [measure, output] : phases[later].measured) bindings.erase(measure.symbol);
  }
  absl::erase_if(bindings, [](const auto& binding) { return binding.second == kUnbound; });
  for (int i = 0; i < graph->derived.entries().size(); ++i) graph->derived.Bind(i, bindings);
  return bindings;
}

std::string Compilation::WrongPlace(const Tensor& tensor) const {
  return absl::StrCat("expected a tensor on ", PlaceName(device.accelerator().get()),
                      ", got one on ", PlaceName(TensorAccess::Where(tensor)));
}

}  // namespace stillgraph::internal
