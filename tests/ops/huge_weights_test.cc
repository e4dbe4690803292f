// A graph with more weights than protobuf can hold.
#include <filesystem>
#include <numeric>

#include "stillgraph/tests/support/memory.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

TEST(HugeWeights, SaveLoadAndRun) {
  // Nine tables of 256 MiB, in each of which element i is i plus the table's number.
  constexpr int64_t kTables = 9, kLength = int64_t{1} << 26;
  const std::string path = ::testing::TempDir() + "/huge.binpb";
  {
    std::vector<int32_t> numbers(kLength + kTables);
    std::iota(numbers.begin(), numbers.end(), 0);
    Builder b;
    const Value at = b.Placeholder("at", DType::kI64, {"n"});
    std::vector<Value> picked;
    for (int64_t table = 0; table < kTables; ++table) {
      picked.push_back(Gather(b.Constant(Tensor::Wrap(&numbers[table], {kLength})), at));
    }
    Value total = picked[0];
    for (int64_t table = 1; table < kTables; ++table) total = total + picked[table];
    b.Fetch("total", total);
    const Graph graph = Must(b.Build());
    EXPECT_TRUE(Fails(SaveGraph(graph, path, {SaveOptions::kInline}), "holds 2 GiB"));
    ASSERT_EQ(SaveGraph(graph, path), absl::OkStatus());
  }
  EXPECT_GT(std::filesystem::file_size(path + ".safetensors"), kTables * kLength * 4);

  const int64_t before = ResidentBytes();
  const Graph graph = Must(LoadGraph(path, {.map_weights = true}));
  const Graph copying = Must(LoadGraph(path));
  std::filesystem::remove(path + ".safetensors");
  const int64_t loaded = ResidentBytes();
  EXPECT_LT(loaded - before, 16 << 20);

  const NamedTensors fetched = Must(Executor(Device::Cpu()).Run(graph, {{"at", T("i64 [0, -1]")}}));
  constexpr int32_t kOffsets = kTables * (kTables - 1) / 2;
  EXPECT_TRUE(
      Same(fetched["total"], Tensor::Of<int32_t>({kOffsets, kOffsets + kTables * (kLength - 1)})));
  // Less than one table: compiling and running copied none.
  EXPECT_LT(ResidentBytes() - before, 128 << 20);
  RecordProperty("bytes_to_load", loaded - before);
  RecordProperty("bytes_to_run", ResidentBytes() - before);

  // By default the tables are read, once.
  Executor executor(Device::Cpu());
  EXPECT_TRUE(
      Same(Must(executor.Run(copying, {{"at", T("i64 [0, -1]")}}))["total"], fetched["total"]));
  EXPECT_LT(ResidentBytes() - before, kTables * kLength * 4 + (128 << 20));
}

}  // namespace
}  // namespace stillgraph::test
