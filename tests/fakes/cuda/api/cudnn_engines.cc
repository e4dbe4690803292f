// The graphs that the double's cuDNN takes, and its engines for them. As in the real one, those are
// a convolution and perhaps a bias, with one dtype for all that is in memory.
#include <algorithm>
#include <optional>

#include "stillgraph/tests/fakes/cuda/api/cudnn_descriptor.h"
#include "stillgraph/tests/fakes/cuda/api/device_range.h"
#include "stillgraph/tests/fakes/cuda/device/convolution.h"

namespace stillgraph::test::cuda {
namespace {

using namespace dnn;  // NOLINT(google-build-using-namespace): this file is about nothing else.

constexpr int kEngineGraph = 1300, kEngineIndex = 1301;

struct Engine {
  const char* flaw;  // Why the engine under test must not run it; or null.
  std::vector<int> numerical_notes, behavior_notes;
  int64_t workspace_bytes = 0;  // If negative, no plan can be made of it.
};

// In the order of the heuristics, which put the only fit one last. The notes are the manual's.
std::vector<Engine> Engines() {
  return {{"narrows its operands", {0, 1}},
          {"narrows its sums", {0, 2}},
          {"uses the FFT", {3}},
          {"is not deterministic", {0, 4}},
          {"uses Winograd's method", {0, 5, 7}},
          {"has a note from a later version", {0, 20}},
          {"compiles for each size", {0}, {0}},
          {"has no plan", {0}, {}, -1},
          {"needs a huge workspace", {0}, {}, int64_t{1} << 30},
          {nullptr, {0}, {3}, 4096}};
}

Numbers NumbersOf(const Descriptor& descriptor, int name, size_t count, int64_t least) {
  Numbers list = descriptor.List<int64_t>(name, kTypeInt64);
  Require(list.size() == count && std::ranges::min(list) >= least, kBadParam, "attribute ", name,
          " must be ", count, " numbers from ", least, " up");
  return list;
}

struct Tensor {
  explicit Tensor(const Descriptor& d)
      : id(d.One<int64_t>(kTensorId, kTypeInt64)),
        alignment(d.One<int64_t>(kTensorAlignment, kTypeInt64)),
        type(d.One<int>(kTensorDataType, kTypeDataType)),
        is_virtual(d.attributes.contains(kTensorIsVirtual) &&
                   d.One<char>(kTensorIsVirtual, kTypeBool) != 0) {
    const size_t rank = d.List<int64_t>(kTensorSizes, kTypeInt64).size();
    Require(rank == 4 || rank == 5, kNotSupported, "the double has no tensors of rank ", rank);
    layout = {NumbersOf(d, kTensorSizes, rank, 1), NumbersOf(d, kTensorStrides, rank, 1)};
  }

  DeviceRange In(const Descriptor& pack) const {
    const auto ids = pack.List<int64_t>(kPackIds, kTypeInt64);
    const auto pointers = pack.List<uintptr_t>(kPackPointers, kTypePointer);
    Require(ids.size() == pointers.size() && std::ranges::count(ids, id) == 1, kBadParam,
            "the variant pack must have one pointer for tensor ", id);
    const uintptr_t address = pointers[std::ranges::find(ids, id) - ids.begin()];
    Require(address % alignment == 0, kBadParam, "tensor ", id, " is misaligned");
    return DeviceRange("a tensor of cuDNN's", address, layout.Extent() * (type == kF32 ? 4 : 2),
                       kBadParam);
  }

  int64_t id, alignment;
  int type;
  bool is_virtual;
  ImageLayout layout;
};

struct Graph {
  explicit Graph(const std::vector<Descriptor>& ops)
      : x(ops.at(0).Part(kConvOpX, kTensor)),
        w(ops[0].Part(kConvOpW, kTensor)),
        y(ops[0].Part(kConvOpY, kTensor)) {
    ReadConvolution(ops[0]);
    Require(ops.size() <= 2, kNotSupported, "the double has no longer graphs");
    if (ops.size() == 2) ReadBias(ops[1]);
    Require(!x.is_virtual && !w.is_virtual && !y.is_virtual, kBadParam, "an operand is virtual");
    has_engines &= w.type == x.type && y.type == x.type;
    convolution.x = x.layout;
    convolution.w = w.layout;
    convolution.y = y.layout;
  }

  void ReadConvolution(const Descriptor& op) {
    const Descriptor& conv = op.Part(kConvOpConv, kConv);
    Require(conv.One<int>(kConvComputeType, kTypeDataType) == kF32 &&
                conv.One<int>(kConvMode, kTypeConvMode) == kCrossCorrelation &&
                op.One<float>(kConvOpAlpha, kTypeFloat) == 1 &&
                op.One<float>(kConvOpBeta, kTypeFloat) == 0,
            kNotSupported, "the double has no such convolution");
    Convolution& c = convolution;
    const auto &in = x.layout.sizes, &taps = w.layout.sizes;
    const size_t axes = conv.One<int64_t>(kConvAxes, kTypeInt64);
    Require(in.size() == axes + 2 && taps.size() == axes + 2, kBadParam, "the ranks differ");
    c.stride = NumbersOf(conv, kConvStrides, axes, 1);
    c.dilation = NumbersOf(conv, kConvDilations, axes, 1);
    c.before = NumbersOf(conv, kConvBefore, axes, 0);
    const Numbers after = NumbersOf(conv, kConvAfter, axes, 0);
    Numbers out = {in[0], taps[0]};
    for (size_t i = 0; i < axes; ++i) {
      const int64_t padded = c.before[i] + in[i + 2] + after[i];
      out.push_back(1 + (padded - ((taps[i + 2] - 1) * c.dilation[i] + 1)) / c.stride[i]);
    }
    Require(in[1] % taps[1] == 0 && taps[0] % (in[1] / taps[1]) == 0 && y.layout.sizes == out,
            kBadParam, "the tensors do not make a convolution");
    // Real engines decline cases too. This one gives the suites both ways.
    has_engines = c.before == after;
  }

  void ReadBias(const Descriptor& op) {
    const Descriptor& add = op.Part(kPointwiseOpPointwise, kPointwise);
    const Tensor sums = std::exchange(y, Tensor(op.Part(kPointwiseOpY, kTensor)));
    bias.emplace(op.Part(kPointwiseOpB, kTensor));
    Numbers one_pixel(y.layout.sizes.size(), 1);
    one_pixel[1] = y.layout.sizes[1];
    Require(add.One<int>(kPointwiseMode, kTypePointwiseMode) == kAdd &&
                add.One<int>(kPointwiseComputeType, kTypeDataType) == kF32 && sums.is_virtual &&
                sums.type == kF32 && Tensor(op.Part(kPointwiseOpX, kTensor)).id == sums.id &&
                y.layout.sizes == sums.layout.sizes && bias->layout.sizes == one_pixel,
            kNotSupported, "the double has no such addition");
    has_engines &= bias->type == x.type;
    convolution.bias = bias->layout;
  }

  Tensor x, w, y;
  std::optional<Tensor> bias;
  Convolution convolution{};
  bool has_engines = false;
};

Graph GraphOf(const Descriptor& graph) {
  graph.At(kGraphHandle, kTypeHandle);
  return Graph(graph.At(kGraphOps, kTypeDescriptor).descriptors);
}

std::vector<Descriptor> ConfigsFor(const Descriptor& graph) {
  std::vector<Descriptor> configs;
  if (!GraphOf(graph).has_engines) return configs;
  for (const Engine& each : Engines()) {
    Descriptor engine;
    engine.kind = kEngine;
    engine.SetParts(kEngineGraph, {graph});
    engine.Set<int64_t>(kEngineIndex, kTypeInt64, {std::ssize(configs)});
    engine.Set(kEngineNumericalNotes, kTypeNumericalNote, each.numerical_notes);
    engine.Set(kEngineBehaviorNotes, kTypeBehaviorNote, each.behavior_notes);
    configs.emplace_back().kind = kConfig;
    configs.back().SetParts(kConfigEngine, {engine});
  }
  return configs;
}

const Descriptor& EngineIn(const Descriptor& plan) {
  return plan.Part(kPlanConfig, kConfig).Part(kConfigEngine, kEngine);
}

Engine TraitsOf(const Descriptor& plan) {
  return Engines()[EngineIn(plan).One<int64_t>(kEngineIndex, kTypeInt64)];
}

}  // namespace

void Finalize(Descriptor& d) {
  if (d.kind == kGraph) GraphOf(d);
  if (d.kind == kHeuristics) {
    d.One<int>(kHeuristicsMode, kTypeHeuristicMode);
    d.SetParts(kHeuristicsResults, ConfigsFor(d.Part(kHeuristicsGraph, kGraph)));
  }
  if (d.kind == kPlan) {
    d.At(kPlanHandle, kTypeHandle);
    Require(TraitsOf(d).workspace_bytes >= 0, kNotSupported);
    d.Set<int64_t>(kPlanWorkspaceBytes, kTypeInt64, {TraitsOf(d).workspace_bytes});
  }
  d.finalized = true;
}

std::function<void()> WorkOf(const std::shared_ptr<Descriptor>& plan, const Descriptor& pack) {
  const Engine engine = TraitsOf(*plan);
  if (engine.flaw != nullptr) throw Error{kBadParam, Words("the engine ", engine.flaw)};
  const Graph graph = GraphOf(EngineIn(*plan).Part(kEngineGraph, kGraph));
  const DeviceRange x = graph.x.In(pack), w = graph.w.In(pack), y = graph.y.In(pack),
                    bias = graph.bias ? graph.bias->In(pack) : DeviceRange("no bias", 0, 0),
                    workspace("cuDNN's workspace",
                              pack.One<uintptr_t>(kPackWorkspace, kTypePointer),
                              engine.workspace_bytes, kBadParam);
  return [=] {
    Require(!plan->destroyed, CUDA_ERROR_ILLEGAL_ADDRESS, "cuDNN's plan has been destroyed");
    std::memset(workspace.Open(), kPoison, workspace.size());
    const auto run = [&]<class T>(T* result) {
      const auto in = [](const DeviceRange& range) {
        return reinterpret_cast<const T*>(range.Open());
      };
      Convolve(graph.convolution, in(x), in(w), in(bias), result);
    };
    if (graph.x.type == kF32) run(reinterpret_cast<float*>(y.Open()));
    if (graph.x.type == kF16) run(reinterpret_cast<Half*>(y.Open()));
    if (graph.x.type == kBF16) run(reinterpret_cast<Brain*>(y.Open()));
  };
}

}  // namespace stillgraph::test::cuda
