#include "stillgraph/c/api.h"

#include <fstream>
#include <thread>

#include "gmock/gmock.h"
#include "stillgraph/tests/c/testing.h"

namespace stillgraph::test {
namespace {

using ::testing::ElementsAre;

constexpr std::string_view kGraph = R"(
  placeholder { name: "x" dtype: F32 dim { symbol: "rows" } dim { size: 2 } }
  placeholder { name: "scale" dtype: F32 default { dtype: F32 floats: 10 } }
  node { op: "Multiply" input: ["x", "scale"] output: "scaled" }
  node { op: "Reshape" input: "scaled" output: "flat" attr { name: "shape" ints: -1 } }
  node { op: "ArgMax" input: "flat" output: "best" }
  fetch: ["flat", "best"])";

TEST(CApiLabels, GoBetweenTextsAndIds) {
  const std::string text = std::string(kGraph) + R"(
    labels { value: "x" column: ["size", "colour"] closed: true
             categories {} categories { name: ["blue", "red"] } })";
  stillgraph_graph* graph = nullptr;
  ASSERT_TRUE(Gives(stillgraph_graph_parse(text.data(), text.size(), &graph), 0));
  EXPECT_STREQ(stillgraph_graph_column_name(graph, "x", 1), "colour");
  EXPECT_EQ(stillgraph_graph_column_name(graph, "x", 2), nullptr);
  EXPECT_STREQ(stillgraph_graph_category_name(graph, "x", 1, 0), "blue");
  EXPECT_EQ(stillgraph_graph_category_name(graph, "x", 0, 0), nullptr);
  int64_t id = 0;
  EXPECT_TRUE(Gives(stillgraph_graph_category_id(graph, "x", 1, "red", &id), 0));
  EXPECT_EQ(id, 1);
  EXPECT_TRUE(Gives(stillgraph_graph_category_id(graph, "x", 1, "green", &id),
                    STILLGRAPH_INVALID_ARGUMENT, "\"green\" is not a known category"));
  EXPECT_TRUE(Gives(stillgraph_graph_category_id(graph, "y", 1, "red", &id), STILLGRAPH_NOT_FOUND));
  stillgraph_graph_free(graph);
}

class CApi : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(Gives(stillgraph_graph_parse(kGraph.data(), kGraph.size(), &graph), 0));
    ASSERT_TRUE(Gives(stillgraph_executor_new("cpu", 0, 0, &executor), 0));
  }
  ~CApi() override {
    stillgraph_executor_free(executor);
    stillgraph_graph_free(graph);
  }
  stillgraph_error* RunFeed() {
    return stillgraph_executor_run(executor, graph, &feed, 1, nullptr, 2, results);
  }

  stillgraph_graph* graph = nullptr;
  stillgraph_executor* executor = nullptr;
  float numbers[6] = {1, 7, 3, 4, 5, 6};
  int64_t shape[2] = {2, 2};
  stillgraph_feed feed{"x", {numbers, {kDLCPU, 0}, 2, kFloat, shape}};
  DLManagedTensorVersioned* results[2];
};

TEST_F(CApi, DescribesPlaceholdersAndFetches) {
  ASSERT_EQ(stillgraph_graph_placeholder_count(graph), 2);
  const stillgraph_value& x = *stillgraph_graph_placeholder(graph, 0);
  EXPECT_STREQ(x.name, "x");
  EXPECT_EQ(std::tuple(x.dtype.code, x.dtype.bits, x.dtype.lanes), std::tuple(kDLFloat, 32, 1));
  EXPECT_THAT(absl::MakeSpan(x.sizes, x.rank), ElementsAre(-1, 2));
  EXPECT_STREQ(x.symbols[0], "rows");
  EXPECT_EQ(x.symbols[1], nullptr);
  EXPECT_FALSE(x.has_default);
  EXPECT_TRUE(stillgraph_graph_placeholder(graph, 1)->has_default);
  EXPECT_EQ(stillgraph_graph_placeholder(graph, 2), nullptr);

  ASSERT_EQ(stillgraph_graph_fetch_count(graph), 2);
  EXPECT_STREQ(stillgraph_graph_fetch(graph, 0)->symbols[0], "2*rows");
  EXPECT_EQ(stillgraph_graph_fetch(graph, 1)->dtype.code, kDLInt);
  EXPECT_EQ(stillgraph_graph_fetch(graph, 2), nullptr);
}

TEST_F(CApi, ResultsOutliveTheGraphAndTheExecutor) {
  ASSERT_TRUE(Gives(RunFeed(), 0));
  stillgraph_executor_free(std::exchange(executor, nullptr));
  stillgraph_graph_free(std::exchange(graph, nullptr));
  EXPECT_EQ(results[0]->version.major, 1);
  EXPECT_EQ(results[0]->flags, 0);
  EXPECT_THAT(Take<float>(results[0]), ElementsAre(10, 70, 30, 40));
  EXPECT_THAT(Take<int64_t>(results[1]), ElementsAre(1));
}

TEST_F(CApi, TakesStridesAnOffsetAndNamedFetches) {
  int64_t strides[] = {-1, 3};
  feed.tensor.strides = strides;
  feed.tensor.byte_offset = 2 * sizeof(float);
  const char* fetches[] = {"scaled", "scaled"};
  ASSERT_TRUE(Gives(stillgraph_executor_run(executor, graph, &feed, 1, fetches, 2, results), 0));
  for (auto* result : results) EXPECT_THAT(Take<float>(result), ElementsAre(30, 60, 70, 50));
}

TEST_F(CApi, AnyByteButZeroIsTrue) {
  constexpr std::string_view kCount = R"(placeholder { name: "x" dtype: BOOL dim { size: 3 } }
                                         node { op: "Sum" input: "x" output: "n" } fetch: "n")";
  stillgraph_graph_free(graph);
  ASSERT_TRUE(Gives(stillgraph_graph_parse(kCount.data(), kCount.size(), &graph), 0));
  uint8_t bytes[] = {255, 0, 2};
  shape[0] = 3;
  feed.tensor = {bytes, {kDLCPU, 0}, 1, {kDLBool, 8, 1}, shape};
  ASSERT_TRUE(Gives(stillgraph_executor_run(executor, graph, &feed, 1, nullptr, 1, results), 0));
  EXPECT_THAT(Take<int64_t>(results[0]), ElementsAre(2));
}

TEST_F(CApi, RefusesTensorsThatMakeNoSense) {
  const auto refusal = [&](auto spoil, std::string_view words) {
    const stillgraph_feed sound = feed;
    spoil(feed.tensor);
    EXPECT_TRUE(Gives(RunFeed(), STILLGRAPH_INVALID_ARGUMENT, words));
    EXPECT_THAT(results, ElementsAre(nullptr, nullptr));
    feed = sound;
  };
  static int64_t negative[] = {-2, 2}, empty[] = {0, 2};
  refusal([](DLTensor& t) { t.dtype.code = kDLInt; }, "expected f32[rows,2], got i32[2,2]");
  refusal([](DLTensor& t) { t.dtype.code = kDLComplex; }, "feed \"x\": no dtype matches");
  refusal([](DLTensor& t) { t.dtype.lanes = 4; }, "32 bits and 4 lanes");
  refusal([](DLTensor& t) { t.ndim = -1; }, "from 0 to 32, not -1");
  refusal([](DLTensor& t) { t.shape = nullptr; }, "the shape is a null pointer");
  refusal([](DLTensor& t) { t.shape = negative; }, "-2");
  refusal([](DLTensor& t) { t.data = nullptr; }, "the pointer is null");
  refusal([](DLTensor& t) { t.byte_offset = 1; }, "not aligned to 4 bytes");
  refusal([](DLTensor& t) { t.device.device_type = kDLMetal; }, "device type 8");
  refusal([](DLTensor& t) { t.shape = empty; }, "ArgMax");
}

TEST_F(CApi, RefusesNullsAndWrongNames) {
  constexpr int kInvalid = STILLGRAPH_INVALID_ARGUMENT;
  const char *unknown = "flit", *none = nullptr;
  const auto run = stillgraph_executor_run;
  EXPECT_TRUE(Gives(run(nullptr, graph, &feed, 1, nullptr, 2, results), kInvalid, "executor is"));
  EXPECT_TRUE(Gives(run(executor, nullptr, &feed, 1, nullptr, 2, results), kInvalid, "graph is"));
  EXPECT_TRUE(Gives(run(executor, graph, nullptr, 1, nullptr, 2, results), kInvalid, "feeds is"));
  EXPECT_TRUE(Gives(run(executor, graph, &feed, 1, nullptr, 2, nullptr), kInvalid, "results is"));
  EXPECT_TRUE(Gives(run(executor, graph, &feed, 1, nullptr, 1, results), kInvalid, "number 2"));
  EXPECT_TRUE(Gives(run(executor, graph, &feed, 1, &unknown, 0, results), kInvalid, "nothing"));
  EXPECT_TRUE(Gives(run(executor, graph, &feed, 1, &none, 1, results), kInvalid, "the fetches"));
  EXPECT_TRUE(Gives(run(executor, graph, &feed, 1, &unknown, 1, results), STILLGRAPH_NOT_FOUND,
                    "did you mean \"flat\""));
  feed.name = nullptr;
  EXPECT_TRUE(Gives(RunFeed(), kInvalid, "the name of feed 0"));
  EXPECT_EQ(stillgraph_graph_fetch(nullptr, 0), nullptr);
}

TEST_F(CApi, LoadsFilesAndSaysWhatIsWrongWithThem) {
  const std::string path = ::testing::TempDir() + "/graph.txtpb";
  stillgraph_graph* loaded = graph;
  EXPECT_TRUE(Gives(stillgraph_graph_load(path.c_str(), &loaded), STILLGRAPH_NOT_FOUND, path));
  EXPECT_EQ(loaded, nullptr);
  EXPECT_TRUE(Gives(stillgraph_graph_load(nullptr, &loaded), STILLGRAPH_INVALID_ARGUMENT, "path"));
  EXPECT_TRUE(Gives(stillgraph_graph_parse("format_version: 99", 18, &loaded),
                    STILLGRAPH_UNIMPLEMENTED, "99"));
  std::ofstream(path) << kGraph;
  ASSERT_TRUE(Gives(stillgraph_graph_load(path.c_str(), &loaded), 0));
  EXPECT_STREQ(stillgraph_graph_fetch(loaded, 1)->name, "best");
  stillgraph_graph_free(loaded);
}

TEST_F(CApi, HeedsTheDeviceAndTheLimit) {
  stillgraph_executor_free(executor);
  constexpr int kInvalid = STILLGRAPH_INVALID_ARGUMENT;
  EXPECT_TRUE(Gives(stillgraph_executor_new("gpu", 0, 0, &executor), kInvalid, "unknown device"));
  EXPECT_EQ(executor, nullptr);
  EXPECT_TRUE(Gives(stillgraph_executor_new("cpu", -1, 0, &executor), kInvalid, "threads"));
  ASSERT_TRUE(Gives(stillgraph_executor_new("cpu", 1, 1, &executor), 0));
  EXPECT_TRUE(Gives(RunFeed(), STILLGRAPH_RESOURCE_EXHAUSTED, "limit"));
}

TEST_F(CApi, RunsAgainAfterTheCacheIsShrunkOrCleared) {
  for (const auto empty : {stillgraph_executor_clear_cache, +[](stillgraph_executor* each) {
                             stillgraph_executor_set_cache_bytes(each, 0);
                           }}) {
    empty(nullptr);
    for (int run = 0; run < 2; ++run) {
      ASSERT_TRUE(Gives(RunFeed(), 0));
      empty(executor);
      EXPECT_THAT(Take<float>(results[0]), ElementsAre(10, 70, 30, 40));
      EXPECT_THAT(Take<int64_t>(results[1]), ElementsAre(1));
    }
  }
}

TEST_F(CApi, ThreadsShareAnExecutor) {
  const auto work = [&] {
    for (int i = 0; i < 200; ++i) {
      const char* fetch = "best";
      DLManagedTensorVersioned* best;
      ASSERT_TRUE(Gives(stillgraph_executor_run(executor, graph, &feed, 1, &fetch, 1, &best), 0));
      EXPECT_THAT(Take<int64_t>(best), ElementsAre(1));
    }
  };
  const std::jthread other(work);
  work();
}

TEST_F(CApi, AContextKeepsAState) {
  constexpr std::string_view kCache = R"(
    placeholder { name: "x" dtype: F32 dim { size: 2 } dim { size: 2 } }
    placeholder { name: "past" dtype: F32 dim { symbol: "n" } dim { size: 2 } }
    node { op: "Concat" input: ["past", "x"] output: "present" }
    node { op: "Sum" input: "present" output: "total" }
    fetch: ["present", "total"])";
  stillgraph_graph_free(graph);
  ASSERT_TRUE(Gives(stillgraph_graph_parse(kCache.data(), kCache.size(), &graph), 0));
  const stillgraph_state state{"past", "present"};
  stillgraph_context* context = nullptr;
  EXPECT_TRUE(Gives(stillgraph_context_new(executor, graph, &state, 1, nullptr, 2, &context), 3));
  ASSERT_TRUE(Gives(stillgraph_context_new(executor, graph, &state, 1, nullptr, 1, &context), 0));
  const auto total = [&] {
    EXPECT_TRUE(Gives(stillgraph_context_run(context, &feed, 1, results), 0));
    return Take<float>(results[0])[0];
  };
  EXPECT_EQ(total(), 15);
  EXPECT_EQ(total(), 30);
  ASSERT_TRUE(Gives(stillgraph_context_truncate_state(context, 1), 0));
  ASSERT_TRUE(Gives(stillgraph_context_get_state(context, "past", results), 0));
  EXPECT_THAT(Take<float>(results[0]), ElementsAre(1, 7));
  stillgraph_context_reset_state(context);
  EXPECT_EQ(total(), 15);
  const stillgraph_feed past{"past", feed.tensor};
  ASSERT_TRUE(Gives(stillgraph_context_set_state(context, &past), 0));
  EXPECT_EQ(total(), 30);
  EXPECT_TRUE(Gives(stillgraph_context_get_state(context, "x", results), 5, "unknown state"));
  stillgraph_context_free(context);
}

}  // namespace
}  // namespace stillgraph::test
