// A graph as a part of another, and feeds for values that are no placeholders.
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

// It has a default, a size in an attribute, a size that depends on values, and a loop.
Graph Model() {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {"n", 2});
  const Value scaled = b.Name("scaled", x * b.Placeholder("scale", kI32, {}, T("i32 10")));
  const Value flat = b.Fetch("flat", Reshape(scaled, {Dim("n") * 2}));
  const Value kept = b.Name("kept", Gather(flat, Reshape(NonZero(flat > 10), {-1})));
  b.Fetch("ranked", Cast(kept, kI64) + Arange(b, {.stop = kept.shape()[0]}));
  b.Name("grown",
         Loop(b, {.count = 2, .state = {flat}, .varying = {{0, 0}}}, [&](const Iteration& step) {
           return LoopStep{.state = {Concat({b.Name("inside", step.state[0] + 1), T("i32 [0]")})}};
         }).state[0]);
  b.Name("chosen", If(b.Constant(T("bool true")), flat, flat * 2));
  return Must(b.Build());
}

NamedTensors Fetched(const Graph& graph, const NamedTensors& feeds,
                     const Names& fetches = Names::Default()) {
  return Must(Executor(Device::Cpu()).Run(graph, feeds, fetches));
}

TEST(CallGraph, EachCallHasSizesOfItsOwn) {
  const Graph model = Model();
  Builder b;
  // The caller's "n" is not the model's.
  const Value x = b.Placeholder("x", kI32, {"rows", 2}), y = b.Placeholder("y", kI32, {"n"});
  const std::vector<std::string> names = {"ranked", "grown", "chosen"};
  const std::vector<Value> first = CallGraph(b, model, {{"x", x}}, names),
                           second = CallGraph(
                               b, model,
                               {{"x", Reshape(y, {-1, 2})}, {"scale", b.Constant(T("i32 100"))}},
                               names);
  for (size_t i = 0; i < names.size(); ++i) b.Fetch(names[i], Concat({first[i], second[i]}));
  b.Fetch("flat", CallGraph(b, model, {{"x", x}})[0]);
  const Graph whole = Must(b.Build());
  for (const Graph& graph :
       {whole, Must(ParseGraph(Must(SerializeGraph(whole, GraphFormat::kText))))}) {
    const NamedTensors fetched =
        Fetched(graph, {{"x", T("i32 [[1, 2], [3, 0]]")}, {"y", T("i32 [0, 5]")}});
    EXPECT_TRUE(Same(fetched["ranked"], T("i64 [20, 31, 500]")));
    EXPECT_TRUE(Same(fetched["grown"], T("i32 [12, 22, 32, 2, 1, 0, 2, 502, 1, 0]")));
    EXPECT_TRUE(Same(fetched["chosen"], T("i32 [10, 20, 30, 0, 0, 500]")));
    EXPECT_TRUE(Same(fetched["flat"], T("i32 [10, 20, 30, 0]")));
  }
}

TEST(CallGraph, ItsValuesKeepTheirNamesWhereThoseAreFree) {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {1, 2});
  b.Fetch("flat", -CallGraph(b, Model(), {{"x", x}})[0]);
  const NamedTensors fetched =
      Fetched(Must(b.Build()), {{"x", T("i32 [[1, 2]]")}}, {"flat", "scaled"});
  EXPECT_TRUE(Same(fetched["flat"], T("i32 [-10, -20]")));
  EXPECT_TRUE(Same(fetched["scaled"], T("i32 [[10, 20]]")));
}

TEST(CallGraph, WorksInALoopAndFromTheMiddleOfTheGraph) {
  const Graph model = Model();
  Builder b;
  const Value rows = b.Placeholder("rows", kI32, {"count", 1, 2});
  b.Fetch("each",
          Loop(b, {.sliced = {rows}}, [&](const Iteration& step) {
            return LoopStep{.joined = CallGraph(b, model, {{"x", step.slices[0]}}, {"ranked"})};
          }).joined[0]);
  b.Fetch("tail", CallGraph(b, model, {{"kept", Reshape(rows, {-1})}}, {"ranked"})[0]);
  const NamedTensors fetched = Fetched(Must(b.Build()), {{"rows", T("i32 [[[1, 2]], [[3, 4]]]")}});
  EXPECT_TRUE(Same(fetched["each"], T("i64 [20, 30, 41]")));
  EXPECT_TRUE(Same(fetched["tail"], T("i64 [1, 3, 5, 7]")));
}

TEST(CallGraph, HoldsEachFeedToItsType) {
  const Graph model = Model();
  const auto status_of = [&](std::string name, DType dtype, Shape shape,
                             std::string fetch = "flat") {
    Builder b;
    EXPECT_FALSE(CallGraph(b, model,
                           {{std::move(name), b.Placeholder("v", dtype, std::move(shape))}},
                           {std::move(fetch)})[0]
                     .ok());
    return b.status();
  };
  EXPECT_TRUE(Fails(status_of("x", kF32, {1, 2}),
                    "CallGraph: feed \"x\": expected i32[n,2], got f32[1,2]"));
  EXPECT_TRUE(Fails(status_of("x", kI32, {2, 3}), "expected i32[n,2], got i32[2,3]"));
  EXPECT_TRUE(Fails(status_of("scale", kI32, {}), "missing feed \"x\""));
  EXPECT_TRUE(Fails(status_of("scal", kI32, {}), "did you mean \"scale\""));
  EXPECT_TRUE(Fails(status_of("x", kI32, {1, 2}, "flatt"), "did you mean \"flat\""));
  EXPECT_TRUE(Fails(status_of("x", kF32, {1, 2}), "call_graph_test.cc:"));

  Builder b;
  b.Fetch("y", CallGraph(b, model, {{"x", b.Placeholder("x", kI32, {"a", "b"})}})[0]);
  EXPECT_TRUE(Fails(Executor(Device::Cpu()).Run(Must(b.Build()), {{"x", T("i32 [[1], [2]]")}}),
                    "x as [a,2]"));
}

TEST(CallGraph, NeverTakesTheCallersSymbolForItsOwn) {
  Builder inner;
  inner.Placeholder("sizer", kF32, {"n"});
  inner.Fetch("y", inner.Placeholder("x", kI64, {}) + Arange(inner, {.stop = "n"}));
  Builder b;
  b.Placeholder("other", kF32, {"n"});
  CallGraph(b, Must(inner.Build()), {{"x", b.Constant(1)}});
  EXPECT_TRUE(Fails(b.status(), "missing feed \"sizer\""));
}

TEST(NamedFeed, StandsForWhatWouldBeComputed) {
  const Graph model = Model();
  EXPECT_TRUE(Same(Fetched(model, {{"scaled", T("i32 [[11, 3]]")}})["ranked"], T("i64 [11]")));
  EXPECT_TRUE(
      Same(Fetched(model, {{"flat", T("i32 [11, 3, 12, 13]")}})["ranked"], T("i64 [11, 13, 15]")));
  const NamedTensors both =
      Fetched(model, {{"x", T("i32 [[1, 2]]")}, {"kept", T("i32 [5, 5, 5]")}});
  EXPECT_TRUE(Same(both["flat"], T("i32 [10, 20]")));
  EXPECT_TRUE(Same(both["ranked"], T("i64 [5, 6, 7]")));

  const Executable tail =
      Must(Compile(model, Device::Cpu(), {.feeds = {"kept"}, .fetches = {"ranked"}}));
  EXPECT_EQ(tail.feed_types()[0].ToString(), "i32[kept.0]");
  Context context(tail);
  EXPECT_EQ(context.Reserve({{"kept.0", 9}}), absl::OkStatus());
  Tensor ranked;
  ASSERT_EQ(context.Run({T("i32 [1, 1]")}, {&ranked, 1}), absl::OkStatus());
  EXPECT_TRUE(Same(ranked, T("i64 [1, 2]")));

  Executor executor(Device::Cpu());
  EXPECT_TRUE(Fails(executor.Run(model, {{"flat", T("i32 [1, 2, 3]")}}), "2*n cannot be 3"));
  EXPECT_TRUE(
      Fails(executor.Run(model, {{"flat", T("f32 [1, 2]")}}), "feed \"flat\": expected i32[2*n]"));
  EXPECT_TRUE(
      Fails(executor.Run(model, {{"inside", T("i32 [1]")}}), "it belongs to the body of a loop"));
}

TEST(NamedFeed, SharesTheWeightsOfTheWholeGraph) {
  Random random(1);
  Builder b;
  const Value hidden = b.Name("hidden", Relu(b.Placeholder("x", kF32, {"n", 512})));
  b.Fetch("y", MatMul(hidden, SmallNumbers(kF32, {512, 512}, random)));
  const Graph graph = Must(b.Build());
  struct Counting : std::pmr::memory_resource {
    void* do_allocate(size_t size, size_t alignment) override {
      bytes += size;
      return std::pmr::new_delete_resource()->allocate(size, alignment);
    }
    void do_deallocate(void* memory, size_t size, size_t alignment) override {
      std::pmr::new_delete_resource()->deallocate(memory, size, alignment);
    }
    bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }
    size_t bytes = 0;
  };
  const auto memory = std::make_shared<Counting>();
  const Device device = Device::Cpu({.memory = memory});
  const Executable whole = Must(Compile(graph, device));
  const size_t packed = memory->bytes;
  ASSERT_GE(packed, 1 << 20);
  Must(Compile(graph, device, {.feeds = {"hidden"}}));
  EXPECT_EQ(memory->bytes, packed);
}

TEST(NamedFeed, IsRefusedWhereANodeCouldMissIt) {
  Builder b;
  const Value x = b.Placeholder("x", kI32, {"n"});
  const Value first = b.Name("first", x * b.Name("factor", b.Constant(T("i32 2"))));
  b.Name("second", first);
  b.Name("unread", -x);
  b.Fetch("y", Cast(first, kI64) + b.Name("shape", ShapeOf(x)));
  const Graph graph = Must(b.Build());
  for (const auto& [name, words] : {std::pair{"factor", "it is a constant or a shape"},
                                    {"shape", "it is a constant or a shape"},
                                    {"second", "it is another name for \"first\""},
                                    {"unread", "no node reads it"}})
    EXPECT_TRUE(Fails(Compile(graph, Device::Cpu(), {.feeds = {"x", name}}), words));
}

TEST(NamedFeed, CannotDisagreeWithASizeThatOtherNodesUse) {
  Builder b;
  const Value x = b.Placeholder("x", kI64, {"n"});
  const Value even = b.Name("even", Slice(x, {.step = 2}));
  b.Fetch("sum", Sum(even));
  b.Fetch("count", Sum(even) * 0 + Sum(Arange(b, {.stop = even.shape()[0]}) * 0 + 1));
  const Value where = Reshape(NonZero(x > 0), {-1});
  b.Fetch("last", Max(b.Name("picked", Gather(x, where))));
  b.Fetch("where", where + Arange(b, {.stop = where.shape()[0]}));
  const Graph graph = Must(b.Build());
  const Tensor two = T("i64 [4, 5]"), three = T("i64 [1, 2, 3]");
  EXPECT_TRUE(Same(Fetched(graph, {{"even", three}}, {"sum"})["sum"], T("i64 6")));
  EXPECT_TRUE(Same(Fetched(graph, {{"x", three}, {"even", two}})["count"], T("i64 2")));
  EXPECT_TRUE(Same(Fetched(graph, {{"picked", two}}, {"last"})["last"], T("i64 5")));
  Executor executor(Device::Cpu());
  EXPECT_TRUE(Fails(executor.Run(graph, {{"x", three}, {"even", three}}), "feed \"even\""));
  EXPECT_TRUE(Fails(executor.Run(graph, {{"x", three}, {"picked", two}}),
                    "cannot feed \"picked\" beside the feeds that decide its size"));
}

}  // namespace
}  // namespace stillgraph::test
