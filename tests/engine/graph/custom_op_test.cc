#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;
using Call = CustomOp::Call;

CustomOp Unary(std::string name, std::function<CustomOp::Result(const Call&)> body) {
  return CustomOp(
      {.name = std::move(name), .inputs = {"x"}, .outputs = {"y"}, .body = std::move(body)});
}

CustomOp Lookup() {
  return CustomOp({.name = "test.Lookup",
                   .inputs = {"table", "ids", "bias"},
                   .outputs = {"found", "large"},
                   .attributes = {{"scale", 1.0}},
                   .body = [](const Call& call) {
                     const double scale = std::get<double>(call.attributes.at("scale"));
                     const Value found =
                         Gather(call.inputs[0], call.inputs[1]) * scale + call.inputs[2];
                     return std::vector{found, NonZero(found > 10)};
                   }});
}

Graph UsingLookup() {
  Builder b;
  const std::vector<Value> outputs = Lookup()(
      {T("f32 [1, 2, 3]"), b.Placeholder("ids", kI32, {"n"}), b.Placeholder("bias", kF32, {"m"})},
      {{"scale", 5}});
  b.Fetch("found", outputs[0]);
  b.Fetch("large", outputs[1]);
  return Must(b.Build());
}

TEST(CustomOp, IsOneNodeInAFileAndRunsLikeItsParts) {
  const std::string text = Must(SerializeGraph(UsingLookup(), GraphFormat::kText));
  EXPECT_TRUE(
      Fails(ParseGraph(text, "g", {{Lookup(), Lookup()}}), "two ops are named \"test.Lookup\""));
  const Graph loaded = Must(ParseGraph(text, "g", {.custom_ops = {Lookup()}}));
  EXPECT_EQ(Must(SerializeGraph(loaded, GraphFormat::kText)), text);
  // A bias of one element has the Executor run the body anew.
  for (const char* bias : {"f32 [0.5, 0.5]", "f32 [0.5]"}) {
    const NamedTensors fetched =
        Must(Executor(Device::Cpu()).Run(loaded, {{"ids", T("i32 [0, 2]")}, {"bias", T(bias)}}));
    EXPECT_TRUE(Same(fetched["found"], T("f32 [5.5, 15.5]")));
    EXPECT_TRUE(Same(fetched["large"], T("i64 [[1]]")));
  }
}

TEST(CustomOp, ItsSavedBodyOpensWhereItIsUnknown) {
  Random random(1);
  const Tensor table = SmallNumbers(kF32, {1000}, random);
  const CustomOp lookup = Lookup();
  const CustomOp odd(
      {.name = "test.Odd",
       .inputs = {"ids", "number"},
       .outputs = {"same", "typed", "one", "found", "again", "flat"},
       .body = [&](const Call& call) {
         const Value found = lookup({table, call.inputs[0], call.inputs[1]})[0];
         const Value large = lookup({table, call.inputs[0], 0}, {{"scale", 0.25}})[1];
         return std::vector{call.inputs[0], call.inputs[1], call.builder.Constant(1),
                            found,          found,          Reshape(large, {large.shape()[1]})};
       }});
  Builder b;
  const Value ids = b.Placeholder("body_0", kI32, {"n"});
  const std::vector<Value> results = odd({ids, 2});
  for (size_t i = 0; i < results.size(); ++i)
    b.Fetch(absl::StrCat("body_", i + 1), results[i] + results[i]);
  b.Fetch("sized", Arange(b, {.stop = results[5].shape()[0]}));
  b.Fetch("looped", Loop(b, {.count = 2, .state = {ids}}, [&](const Iteration& step) {
                      return LoopStep{.state = {Cast(odd({step.state[0], 1})[3], kI32)}};
                    }).state[0]);
  const Graph graph = Must(b.Build());
  const NamedTensors feeds = {{"body_0", T("i32 [0, 5, 999, 17, 4]")}};
  Executor executor(Device::Cpu());
  const NamedTensors expected = Must(executor.Run(graph, feeds));
  for (const std::string name : {"/odd.txtpb", "/odd.binpb"}) {
    for (const SaveOptions::Weights weights : {SaveOptions::kInline, SaveOptions::kSide}) {
      const std::string path = ::testing::TempDir() + name;
      ASSERT_EQ(SaveGraph(graph, path, {weights}), absl::OkStatus());
      for (const LoadOptions& options :
           {LoadOptions(), LoadOptions{{odd}}, LoadOptions{{lookup}}}) {
        const NamedTensors fetched = Must(executor.Run(Must(LoadGraph(path, options)), feeds));
        for (const auto& [fetch, tensor] : expected)
          EXPECT_TRUE(Same(fetched[fetch], tensor)) << fetch;
      }
    }
  }
}

TEST(CustomOp, AFileSavedWithoutItsBodyNeedsTheOp) {
  constexpr std::string_view kText = R"(placeholder { name: "x" dtype: F32 }
node { op: "a.Twice" input: "x" output: "y" body { node { op: "Add" input: ["x", "x"] output: "y" } result: "y" } }
node { op: "a.Same" input: "y" output: "z" }
node { op: "If" input: "x" output: "w" branch { node { op: "Nope" output: "v" } result: "v" } branch { result: "x" } })";
  const CustomOp twice = Unary("a.Twice", [](const Call& call) { return call.inputs; });
  EXPECT_TRUE(Fails(ParseGraph(kText), "graph:3:12: unknown op \"a.Same\"; give it in custom_ops"));
  // A body that is passed over must not shift the places of later errors.
  EXPECT_TRUE(Fails(ParseGraph(kText, "graph", {{twice}}), "graph:4:60: unknown op \"Nope\""));
  EXPECT_TRUE(
      Fails(ParseGraph(R"(node { op: "a.b" output: "y" body {} })"), "a result for each output"));
}

TEST(CustomOp, ANanAttributeIsTheSameInTextAndBinary) {
  Builder b;
  Lookup()({T("f32 [1]"), T("i32 [0]"), 0}, {{"scale", -std::nan("7")}});
  const Graph graph = Must(b.Build());
  const std::string text = Must(SerializeGraph(graph, GraphFormat::kText));
  EXPECT_EQ(Must(SerializeGraph(Must(ParseGraph(text, "g", {{Lookup()}})), GraphFormat::kBinary)),
            Must(SerializeGraph(graph, GraphFormat::kBinary)));
}

TEST(CustomOp, ErrorsOfItsPartsNameIt) {
  Executor executor(Device::Cpu());
  EXPECT_TRUE(
      Fails(executor.Run(UsingLookup(), {{"ids", T("i32 [0, 3]")}, {"bias", T("f32 [0, 0]")}}),
            "test.Lookup: index 3 at indices[1] is out of range for size 3; table is f32[3], ids "
            "is i32[2]"));
  EXPECT_TRUE(
      Fails(executor.Run(UsingLookup(), {{"ids", T("i32 [0, 1]")}, {"bias", T("f32 [0, 0, 0]")}}),
            "test.Lookup: Add: shapes do not broadcast"));
  Builder b;
  const Value x = b.Placeholder("x", kF32, {2});
  Lookup()({x, x, 0});
  Lookup()({x});
  Lookup()({x, 0, 0}, {{"scales", 2.0}});
  Lookup()({x, 0, 0}, {{"scale", true}});
  for (const char* words :
       {"Gather: indices must be integers", "test.Lookup: takes 3 inputs (table, ids, bias), not 1",
        "did you mean \"scale\"?", "must be a float (f), not a bool (b)"}) {
    EXPECT_TRUE(Fails(b.status(), words));
  }
}

TEST(CustomOp, MayUseOthersAndTheGraphsSymbols) {
  const CustomOp ramp = Unary("test.Ramp", [](const Call& call) {
    return std::vector{call.inputs[0] + Arange(call.builder, {.stop = call.inputs[0].shape()[0]})};
  });
  const CustomOp twice =
      Unary("test.Twice", [&](const Call& call) { return ramp(ramp(call.inputs)); });
  Builder b;
  b.Fetch("y", twice({b.Placeholder("x", kI64, {"n"})})[0]);
  EXPECT_TRUE(
      Same(Must(Executor(Device::Cpu()).Run(Must(b.Build()), {{"x", T("i64 [5, 5, 5]")}}))["y"],
           T("i64 [5, 7, 9]")));
}

TEST(CustomOp, ABodyCanEvalOnlyWhatIsMadeOfConstants) {
  std::vector<Value> constant, fed;
  const auto check = [&] {
    for (const Value& value : constant)
      EXPECT_TRUE(Same(Must(Eval(value, Device::Cpu())), T("i64 2")));
    for (const Value& value : fed)
      EXPECT_TRUE(Fails(Eval(value, Device::Cpu()), "is not known until the graph runs"));
  };
  const auto body = [&](const Call& call) {
    const Value x = call.inputs[0], table = call.inputs[1], counted = call.inputs[2];
    const Value ramp = Arange(call.builder, {.stop = 100});
    constant = {call.inputs[3], Max(table), Sum(ramp < 2), Max(ShapeOf(x)),
                Sum(Arange(call.builder, {.stop = NonZero(ramp < 2).shape()[1]}) + 1) - 1};
    fed = {x, x + table, counted, call.inputs[4], Arange(call.builder, {.stop = "n"})};
    check();
    EXPECT_TRUE(Fails(call.builder.Build(), "not a graph to Build"));
    // A Slice asks where the symbols of its bounds come from.
    const Value part =
        Slice(counted, {.axis = 1, .begin = 1, .end = counted.shape()[1] - 1, .inside = true});
    return std::vector{call.builder.Name("part", part)};
  };
  const CustomOp op({.name = "a.b",
                     .inputs = {"x", "table", "counted", "number", "sizes"},
                     .outputs = {"y"},
                     .body = body});
  {
    Builder b;
    Value mask = b.Placeholder("mask", kBool, {"n"});
    for (int i = 0; i < 100; ++i) mask = ~mask;
    b.Fetch("y", op({b.Placeholder("x", kI64, {2}), T("i64 [1, 2]"), NonZero(mask), 2,
                     ShapeOf(mask)})[0]);
    const NamedTensors feeds = {{"x", T("i64 [0, 0]")}, {"mask", T("bool [1, 0, 1, 1]")}};
    EXPECT_TRUE(
        Same(Must(Executor(Device::Cpu()).Run(Must(b.Build()), feeds))["y"], T("i64 [[2]]")));
  }
  // The values outlive the call and the graph, but go into no other.
  check();
  Builder other;
  other.Fetch("kept", fed[0] + 1);
  EXPECT_TRUE(Fails(other.status(), "belongs to another Builder"));
}

TEST(CustomOp, ABodyCannotAddToTheGraphAroundIt) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {2});
  Unary("a.b", [&](const Call& call) {
    EXPECT_FALSE((x * 2).ok());
    return call.inputs;
  })({x});
  EXPECT_TRUE(Fails(b.status(),
                    "Multiply: the body of a custom op cannot use a Value of the graph around it"));
}

TEST(CustomOp, AFaultyDefinitionIsAnError) {
  const auto status_of = [](const CustomOp& op) {
    Builder b;
    EXPECT_FALSE(op({b.Placeholder("x", kF32, {2})})[0].ok());
    return b.status();
  };
  const auto same = [](const Call& call) { return call.inputs; };
  const auto throws = [](const Call& call) { return std::vector{call.inputs.at(1)}; };
  EXPECT_TRUE(Fails(status_of(Unary("a.b", throws)), "a.b: the body threw"));
  const auto fetches = [](const Call& call) {
    return std::vector{call.builder.Fetch("y", call.inputs[0])};
  };
  EXPECT_TRUE(Fails(status_of(Unary("a.b", fetches)), "a.b: the body cannot add a fetch"));
  Builder other;
  EXPECT_TRUE(Fails(status_of(Unary("Same", same)), "must have a dot in it"));
  EXPECT_TRUE(Fails(status_of(Unary("a.b", nullptr)), "needs a body"));
  EXPECT_TRUE(Fails(status_of(CustomOp({.name = "a.b", .inputs = {"x"}, .body = same})),
                    "at least one output"));
  EXPECT_TRUE(Fails(status_of(Unary("a.b", [](const Call&) { return std::vector<Value>(); })),
                    "gave 0 outputs, not 1"));
  EXPECT_TRUE(Fails(
      status_of(Unary("a.b", [](const Call&) { return absl::InvalidArgumentError("too short"); })),
      "a.b: too short; x is f32[2]"));
  EXPECT_TRUE(
      Fails(status_of(Unary("a.b", [&](const Call&) { return std::vector{other.Constant(1)}; })),
            "belongs to another Builder"));
  EXPECT_TRUE(Fails(status_of(Unary("a.b",
                                    [](const Call& call) {
                                      return std::vector{call.builder.Placeholder("z", kF32, {})};
                                    })),
                    "cannot add a placeholder"));
}

}  // namespace
}  // namespace stillgraph::test
