// A file of weights that changes under a loaded graph.
#include <filesystem>
#include <fstream>
#include <thread>

#include "stillgraph/tests/support/devices.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

namespace fs = std::filesystem;
using enum DType;

constexpr std::string_view kChanged =
    "g.binpb.safetensors: the file has changed since it was opened";

class WeightsFile : public OnIeeeDevice {
 protected:
  // "y" reads constants in every way that a back end has: packed, folded, gathered, sliced with
  // gaps, small, and as a default. "other" has one of its own.
  static Graph Model(int seed) {
    Random random(seed);
    Builder b;
    const auto weights = [&](const Sizes& sizes) {
      return b.Constant(SmallNumbers(kF32, sizes, random));
    };
    const Value x = b.Placeholder("x", kF32, {"n", 64});
    const Value offset =
        b.Placeholder("offset", kF32, {"k", 64}, SmallNumbers(kF32, {20, 64}, random));
    const Value wide = weights({64, 128});
    const Value rows = Gather(weights({300, 64}), Cast(Sum(x, {.axes = {1}}), kI64));
    const Value products =
        MatMul(x, weights({64, 64})) + MatMul(x, Transpose(weights({64, 64})) + 1);
    const Value slices = Sum(ExpandDims(x, 1) * Slice(wide, {.axis = 1, .end = 64}) +
                                 Slice(wide, {.axis = 1, .begin = 64}),
                             {.axes = {1}});
    const Value column = Squeeze(Slice(wide, {.axis = 1, .begin = 5, .end = 6}), 1);
    const Value image = BroadcastTo(Reshape(x, {"n", 64, 1, 1}), {"n", 64, 3, 3});
    const Value filtered = Reshape(Conv(image, weights({64, 64, 3, 3})), {"n", 64});
    b.Fetch("y", rows + products + slices + column + filtered + weights({64}) +
                     Sum(offset, {.axes = {0}}));
    b.Name("other", x + Sum(ExpandDims(x, 1) * weights({100, 64}), {.axes = {1}}));
    return Must(b.Build());
  }

  Graph Saved(const LoadOptions& options = {}) {
    EXPECT_EQ(SaveGraph(Model(1), path_, {SaveOptions::kSide}), absl::OkStatus());
    // Files have coarse clocks, and a real one is not changed within a tick of being written.
    fs::last_write_time(weights_, fs::last_write_time(weights_) - std::chrono::hours(1));
    return Must(LoadGraph(path_, options));
  }
  // As `cp` does it, in place.
  void Overwrite() const {
    const std::string other = ::testing::TempDir() + "/other.binpb";
    ASSERT_EQ(SaveGraph(Model(2), other, {SaveOptions::kSide}), absl::OkStatus());
    std::ofstream(weights_) << std::ifstream(other + ".safetensors").rdbuf();
  }

  absl::StatusOr<Tensor> Run(Executor& executor, const Graph& graph,
                             const char* fetch = "y") const {
    const auto fetched = executor.Run(graph, {{"x", x_}}, {fetch});
    if (!fetched.ok()) return fetched.status();
    return (*fetched)[fetch];
  }
  AssertionResult IsRight(Executor& executor, const Graph& graph) const {
    Executor judge(Device::Reference());
    return Same(Must(Run(executor, graph)), Must(Run(judge, Model(1))));
  }

  const std::string path_ = ::testing::TempDir() + "/g.binpb", weights_ = path_ + ".safetensors";
  const Tensor x_ = Must(Tensor::Of<float>({2, 64}, std::vector<float>(128, 1)));
};

TEST_P(WeightsFile, NoRunDependsOnItAndCompilingNoticesAChange) {
  const Graph graph = Saved();
  Executor executor(device_);
  EXPECT_TRUE(IsRight(executor, graph));
  for (const bool truncate : {false, true}) {
    truncate ? fs::resize_file(weights_, 0) : Overwrite();
    EXPECT_TRUE(IsRight(executor, graph));
    // A new compilation finds all these weights in the first.
    Executor second(device_);
    EXPECT_TRUE(IsRight(second, graph));

    const absl::Status status = Run(executor, graph, "other").status();
    EXPECT_TRUE(absl::IsFailedPrecondition(status));
    EXPECT_TRUE(Fails(status, kChanged));
    EXPECT_TRUE(Fails(SerializeGraph(graph, GraphFormat::kBinary), kChanged));
    EXPECT_TRUE(Fails(SaveGraph(graph, path_ + ".pb", {SaveOptions::kSide}), kChanged));
  }
}

TEST_P(WeightsFile, TruncatingItBeforeTheFirstRunIsAnError) {
  const Graph graph = Saved();
  fs::resize_file(weights_, 0);
  Executor executor(device_);
  EXPECT_TRUE(Fails(Run(executor, graph), kChanged));
  EXPECT_EQ(Must(graph.placeholders()[1].default_value.ToVector<float>()).size(), 20 * 64);
}

TEST_P(WeightsFile, AChangeThatKeepsItsSizeAndTimeIsNoticed) {
  const Graph graph = Saved();
  const auto time = fs::last_write_time(weights_);
  // The time of the status change cannot be set back, so its clock has to tick.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  Overwrite();
  fs::last_write_time(weights_, time);
  Executor executor(device_);
  EXPECT_TRUE(Fails(Run(executor, graph), kChanged));
  // `cp -p` also copies the mode, which must not explain the change away.
  fs::permissions(weights_, fs::perms::owner_all);
  EXPECT_TRUE(Fails(Run(executor, graph), kChanged));
}

TEST_P(WeightsFile, ItMayBeRenamedReplacedOrRemoved) {
  const Graph graph = Saved();
  const auto runs = [&] {
    Executor executor(device_);
    return IsRight(executor, graph);
  };
  fs::rename(weights_, weights_ + ".old");
  ASSERT_EQ(SaveGraph(Model(2), path_, {SaveOptions::kSide}), absl::OkStatus());
  EXPECT_TRUE(runs());
  fs::remove(weights_ + ".old");
  EXPECT_TRUE(runs());
}

TEST_P(WeightsFile, WithMapWeightsRunsOnTheHostReadItWhereItIs) {
  const Graph graph = Saved({.map_weights = true});
  Executor executor(device_);
  EXPECT_TRUE(IsRight(executor, graph));
  Overwrite();
  EXPECT_EQ(static_cast<bool>(IsRight(executor, graph)), is_accelerator());
}

INSTANTIATE_TEST_SUITE_P(, WeightsFile, ::testing::ValuesIn(AllDevices()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
