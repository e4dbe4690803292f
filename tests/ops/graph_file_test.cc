#include <filesystem>

#include "absl/strings/str_cat.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;

constexpr std::string_view kX = "placeholder { name: 'x' dtype: F32 dim { size: 2 } }\n";

Tensor Fetch(const Graph& graph, const std::string& name, const NamedTensors& feeds = {}) {
  return Must(Executor(Device::Reference()).Run(graph, feeds, {name}))[name];
}

TEST(GraphFile, TextMayBeUtf16OrUtf32InEitherByteOrder) {
  const auto bytes_of = [](const auto& text, bool big_endian) {
    constexpr size_t kWidth = sizeof(text[0]);
    std::string bytes(reinterpret_cast<const char*>(text), sizeof(text) - kWidth);
    for (size_t i = 0; big_endian && i < bytes.size(); i += kWidth)
      std::reverse(bytes.begin() + i, bytes.begin() + i + kWidth);
    return bytes;
  };
  for (const bool big_endian : {false, true}) {
    for (const std::string& bytes :
         {bytes_of(u"\uFEFFplaceholder { name: '\u00E9\U0001F600' dtype: F32 }\r\n", big_endian),
          bytes_of(U"\uFEFFplaceholder { name: '\u00E9\U0001F600' dtype: F32 }\r\n", big_endian)}) {
      EXPECT_EQ(Must(ParseGraph(bytes)).placeholders()[0].name, "\u00E9\U0001F600");
    }
    EXPECT_TRUE(Fails(ParseGraph(bytes_of(u"\uFEFF\r\n\r\n#\xD800x", big_endian)),
                      "line 3: malformed UTF-16"));
  }
}

TEST(GraphFile, ReadsTextAsPeopleWriteIt) {
  const Graph graph = Must(ParseGraph(
      "\xEF\xBB\xBF# No version, and the nodes backwards.\r"
      "alias { name: 'größe' value: 'y' }\r\n"
      "node { op: 'Sum' input: 'half' output: 'y' attr { name: 'axes' } }\r\n"
      "node { op: 'Reshape' input: ['scaled', ''] output: 'half' attr { name: 'shape' ints: [2, "
      "-1] } }\r\n"
      "node { op: 'Divide' input: ['c', 'two'] output: 'scaled' }\r\n"
      "constant { name: 'two' scalar { u: 2 } }\r\n"
      "constant { name: 'c' tensor { dtype: F16 shape: 4 floats: [-0, inf, nan, 3] } }\r\n"));
  EXPECT_TRUE(Same(Fetch(graph, "größe"), T("f16 [[0, inf], [nan, 1.5]]")));
  EXPECT_TRUE(Same(Fetch(graph, "half"), T("f16 [[-0.0, inf], [nan, 1.5]]")));
}

TEST(GraphFile, SavingKeepsEveryBitAndIsStable) {
  Builder b;
  Random random(5);
  NamedTensors constants;
  for (const DType dtype : internal::kAllDTypes) {
    for (const int64_t count : {0, 1, 2, 3, 5, 300, 5000}) {
      const std::string name = absl::StrCat(dtype, " \"é\\ ", count);
      constants.Add(name, RandomTensor(dtype, {count}, random));
      b.Fetch(name, b.Constant(constants[name]));
    }
  }
  const Value x = b.Placeholder("x", kF32, {"n", 4}, T("f32 [[1, 2, 3, 4]]"));
  b.Fetch("again", b.Fetch("y", Reshape(x * -0.0, {(Dim("n") * 4 + 1) / 2 - 1, -1})));
  const Graph graph = Must(b.Build());

  for (const GraphFormat format : {GraphFormat::kText, GraphFormat::kBinary}) {
    const std::string bytes = Must(SerializeGraph(graph, format));
    const Graph loaded = Must(ParseGraph(bytes));
    EXPECT_EQ(Must(SerializeGraph(loaded, format)), bytes);
    EXPECT_EQ(loaded.fetches(), graph.fetches());
    EXPECT_EQ(Must(loaded.TypeOf("y")), Must(graph.TypeOf("y")));
    EXPECT_TRUE(Same(Fetch(loaded, "again"), T("f32 [[-0.0, -0.0, -0.0, -0.0]]")));
    for (const auto& [name, tensor] : constants) {
      const size_t size = tensor.element_count() * ByteSize(tensor.dtype());
      EXPECT_EQ(std::memcmp(Fetch(loaded, name).data(), tensor.data(), size), 0) << name;
    }
  }
}

TEST(GraphFile, SavesByExtensionAndLoadsByContent) {
  const std::string folder = ::testing::TempDir();
  const Graph graph = Must(ParseGraph(kX));
  ASSERT_EQ(SaveGraph(graph, folder + "/g.BINPB"), absl::OkStatus());
  std::filesystem::rename(folder + "/g.BINPB", folder + "/misnamed.txtpb");
  EXPECT_EQ(Must(LoadGraph(folder + "/misnamed.txtpb")).placeholders()[0].name, "x");
  EXPECT_TRUE(Fails(SaveGraph(graph, folder + "/g.json"), "name a graph file .txtpb for text"));
  EXPECT_TRUE(
      Fails(SaveGraph(graph, folder + "/nowhere/g.pb"), "g.pb: cannot write: No such file"));
  EXPECT_EQ(LoadGraph(folder + "/absent.pb").status().code(), absl::StatusCode::kNotFound);
  EXPECT_TRUE(Fails(LoadGraph(folder), "Is a directory"));
}

TEST(GraphFile, EachMistakeIsNamedWithItsPlace) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"node { op: 'Abs' inputs: 'x' }",
       R"(g:2:18: unknown field "inputs" in node; did you mean "input"?)"},
      {"nodes\n# Why.\n{}", R"(g:2:1: unknown field "nodes" in graph; did you mean "node"?)"},
      {"placeholder { dtype: f32 }", R"(g:2:22: unknown dtype "f32"; did you mean "F32"?)"},
      {"node { op: 'Add' output: 'y' input: ['x', 'x' 'x'] }", R"(g:2:43: unknown input "xx")"},
      {"node { op: 'Add' input: 'x' output: 'y' input: 'z' }", R"(g:2:48: unknown input "z")"},
      {"node { output: 'y' } node { op: 'Abs' input: 'x' output: 'z' }", R"(g:2:1: unknown op "")"},
      {"node { op: 'Abs'", "g:2:6: this { is not closed"},
      {"  node { op: 'Ads' input: 'x' output: 'y' }",
       R"(g:2:14: unknown op "Ads"; did you mean "Add"?)"},
      {"node { op: 'Abs' input: 'X' output: 'y' }",
       R"(g:2:25: unknown input "X"; did you mean "x"?)"},
      {"node { op: 'Add' input: 'x' output: 'y' }",
       "g:2:1: Add: takes 2 inputs (x, y), not 1 (node \"y\")"},
      {"node { op: 'Add' input: ['x', ''] output: 'y' }", "Add: input y cannot be omitted"},
      {"node { op: 'Abs' input: 'x' }", "Abs: has 1 output (result), but the node names 0"},
      {"node { op: 'Abs' input: 'x' output: 'x' }", "g:2:37: the name \"x\" is already taken"},
      {"node { op: 'Cast' input: 'x' output: 'y' }", "Cast: attribute \"dtype\" is required"},
      {"node { op: 'Sum' input: 'x' output: 'y' attr { name: 'axis' i: 0 } }",
       R"(Sum: unknown attribute "axis"; did you mean "axes"?)"},
      {"node { op: 'Sum' input: 'x' output: 'y' attr { name: 'axes' } attr { name: 'axes' } }",
       "attribute \"axes\" is given twice"},
      {"node { op: 'Sum' input: 'x' output: 'y' attr { name: 'axes' i: 0 } }",
       "attribute \"axes\" must be a list of integers (ints), not an integer (i)"},
      {"node { op: 'Sum' input: 'x' output: 'y' attr { name: 'axes' i: 0 b: true } }",
       "more than one kind of value"},
      {"node { op: 'Divide' input: ['x', 'x'] output: 'y' attr { name: 'mode' s: 'up' } }",
       R"(attribute "mode" must be one of "true", "trunc", "floor", not "up")"},
      {"node { op: 'Reshape' input: 'x' output: 'y' }",
       "either as the attribute \"shape\" or as an input"},
      {"node { op: 'Abs' input: 'y' output: 'y' }", R"(the graph has a cycle: "y" -> "y")"},
      {"node { op: 'Abs' input: 'c' output: 'a' } node { op: 'Abs' input: 'a' output: 'b' } alias "
       "{ name: 'c' value: 'b' }",
       R"(the graph has a cycle: "a" -> "b" -> "c" -> "a")"},
      {"fetch: 'z'", "g:2:8: unknown fetch \"z\""},
      {"fetch: [] fetch: ['x', 'x'], fetch: ['x',\n 'z']", "g:3:2: unknown fetch \"z\""},
      {"alias: [{ name: 'a' value: 'x' },\n< name: 'b' value: 'z' >]",
       "g:3:20: unknown value \"z\""},
      {"placeholder { name: 'p' }", "g:2:1: placeholder \"p\": dtype is missing"},
      {"placeholder { name: 'p' dtype: F32 dim {} }", "a dim needs a size or a symbol"},
      {"constant { name: 'c' }", "g:2:1: constant \"c\": needs a tensor or a scalar"},
      {"constant { name: 'c' scalar {} }", "a scalar needs one of b, i, u and f"},
      {"constant { name: 'c' tensor { dtype: F32 shape: 4000000000000 floats: 1 } }",
       "takes 4000000000000 values, not 1"},
      {"constant { name: 'c' tensor { dtype: U8 ints: 256 } }", "256 does not fit u8"},
      {"constant { name: 'c' tensor { dtype: I32 floats: 1.5 } }", "1.5 does not fit i32"},
      {"constant { name: 'c' tensor { dtype: F16 floats: 1e5 } }", "100000.0 does not fit f16"},
      {"constant { name: 'c' tensor { dtype: I8 ints: 1 raw: 'a' } }",
       "just one of floats, ints, uints and raw"},
      {"constant { name: 'c' tensor { dtype: I16 raw: 'a' } }", "i16[] takes 2 raw bytes, not 1"},
      {"constant { name: 'c' tensor { dtype: BOOL raw: 'a' } }", "must be 0 or 1"},
      {"fetch: \x1b[1m'x'", R"(g:2:8: the text has the control character "\033")"},
      {"format_version: 0", "format_version must be at least 1"},
  };
  for (const auto& [text, words] : cases) {
    const absl::Status status = ParseGraph(absl::StrCat(kX, text), "g").status();
    EXPECT_TRUE(Fails(status, words));
    EXPECT_EQ(std::ranges::count(status.message(), '\n'), 0) << status;
  }
}

TEST(GraphFile, ListsIndependentErrorsAtOnceButNotTheirConsequences) {
  const absl::Status status = ParseGraph(absl::StrCat(kX, R"(node { op: "Nope" output: "a" }
node { op: "Abs" input: "a" output: "b" }
node { op: "Max" input: "x" output: "c" attr { name: "axes" ints: 1 } }
fetch: ["b", "c"])"),
                                         "g")
                                  .status();
  EXPECT_TRUE(Fails(status, "g:2:12: unknown op"));
  EXPECT_TRUE(
      Fails(status, "\ng:4:1: Max: axis 1 is out of range for rank 1; x is f32[2] (node \"c\")"));
  EXPECT_EQ(std::ranges::count(status.message(), '\n'), 1);
}

TEST(GraphFile, ANewerVersionIsRefusedBeforeItsUnknownFields) {
  for (const char* bytes :
       {"format_version: 2 novel: 1", "novel { a: 1 } format_version: 2", "\x78\x01\x08\x02"}) {
    EXPECT_EQ(ParseGraph(bytes, "g").status(),
              absl::UnimplementedError("g: format_version 2 is newer than this stillgraph, which "
                                       "reads up to version 1"));
  }
}

TEST(GraphFile, RefusesWhatIsNoGraph) {
  const std::string binary = Must(SerializeGraph(Must(ParseGraph(kX)), GraphFormat::kBinary));
  EXPECT_TRUE(Fails(ParseGraph(binary.substr(0, binary.size() - 1)), "truncated"));
  EXPECT_TRUE(
      Fails(ParseGraph(binary + "\x78\x01"), "field 15 of stillgraph.proto.Graph is unknown"));
  EXPECT_TRUE(Fails(ParseGraph(""), "the file is empty"));
  EXPECT_TRUE(Fails(ParseGraph("\xFF\xFE#"), "malformed UTF-16"));
  std::string nested = "placeholder { dim {";
  for (int i = 0; i < 100000; ++i) nested += " sum { dim {";
  EXPECT_TRUE(Fails(ParseGraph(nested), "limit of 100 levels of nesting"));
}

TEST(GraphFile, NoPartOfASavedFileReadsAsAGraph) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {2});
  b.Fetch("again", b.Fetch("y", x + 1));
  b.Name("spare", Abs(x));
  for (const GraphFormat format : {GraphFormat::kText, GraphFormat::kBinary}) {
    const std::string whole = Must(SerializeGraph(Must(b.Build()), format));
    // Text may lose its last line feed.
    for (size_t size = 0; size + (format == GraphFormat::kText) < whole.size(); ++size) {
      const absl::Status status = ParseGraph(whole.substr(0, size)).status();
      EXPECT_TRUE(Fails(status, "truncated") || Fails(status, "empty")) << size << ": " << status;
    }
  }
}

TEST(GraphFile, SavedTextMayBeEdited) {
  const std::string text = Must(SerializeGraph(Must(ParseGraph(kX)), GraphFormat::kText));
  EXPECT_EQ(Must(ParseGraph(text + "fetch: 'x'")).fetches().size(), 1);
  const size_t second_line = text.find('\n') + 1;
  EXPECT_TRUE(ParseGraph(text.substr(second_line, text.rfind('#') - second_line)).ok());
}

TEST(GraphFile, ReadsALongChainWrittenBackwards) {
  std::string text = "placeholder { name: 'v0' dtype: U8 }";
  for (int i = 50000; i > 0; --i)
    absl::StrAppend(&text, "node { op: 'Abs' input: 'v", i - 1, "' output: 'v", i, "' }");
  EXPECT_TRUE(Same(Fetch(Must(ParseGraph(text)), "v50000", {{"v0", T("u8 7")}}), T("u8 7")));
}

TEST(GraphFile, SeededDamageGivesAGraphThatRunsOrAnErrorThatNamesTheFile) {
  Builder b;
  const Value x = b.Placeholder("x", kI64, {"n", 2}, T("i64 [[1, 2], [0, 1]]"));
  const Value flat = SparseReshape(x, T("i64 [2, 3]"), T("i64 [-1]")).indices;
  b.Fetch("y",
          MinMaxLoc(Cast(Bucketize(Reshape(flat, {1, "n"}), T("i32 [1, 4]")), kU8) / 3).max_loc);
  b.Fetch("z", Sum(Divide(x, 2, {.mode = DivideMode::kFloor}), {.axes = {0}}));
  Random random(9);
  for (const GraphFormat format : {GraphFormat::kText, GraphFormat::kBinary}) {
    const std::string sound = Must(SerializeGraph(Must(b.Build()), format));
    for (int round = 0; round < 3000; ++round) {
      std::string bytes = sound;
      bytes[random() % bytes.size()] ^= 1 << random() % 4;
      const absl::StatusOr<Graph> graph = ParseGraph(bytes, "damaged");
      if (!graph.ok()) {
        ASSERT_TRUE(graph.status().message().starts_with("damaged:")) << graph.status();
        continue;
      }
      ASSERT_EQ(Executor(Device::Cpu()).Run(*graph, {}).status(),
                Executor(Device::Reference()).Run(*graph, {}).status());
    }
  }
}

TEST(GraphFile, ACommonSlipGetsItsSpellingAndItsColumn) {
  // The @ marks where the message must point.
  for (const auto& [marked, words] : std::vector<std::pair<std::string, std::string>>{
           {R"(node { op: @Add })", R"(write "Add" in quotes)"},
           {R"(node { input: ["x", @y] })", R"(write "y" in quotes)"},
           {R"(node { input: ["x", @255] })", R"(write "255" in quotes)"},
           {R"(node { op @"Add" })", R"(write a colon after "op")"},
           {R"(node { op @= "Add" })", R"(write "op:", with no =)"},
           {R"(node { @"op": "Add" })", "a field's name has no quotes"},
           {R"(node { input: @("x", "y") })", "a list goes in square brackets"},
           {R"(node { input: ["x"@,] })", "a list has no comma at its end"},
           {R"(node { op: @["Add"] })", "op takes one value, not a list"},
           {R"(node { @name: "y" })", R"(unknown field "name" in node; a node goes by its output)"},
           {R"(node { attr { name: "axis" @value: 1 } })",
            R"(unknown field "value" in attr; a value goes by its kind)"},
           {R"(node { attr { i: -@0.5 } })", "i takes whole numbers; for 0.5, write f"},
           {R"(node { attr { i: @"1" } })", "write 1 with no quotes"},
           {R"(node { attr { i: @"one" } })", "i takes no text"},
           {R"(placeholder { dim { size: @"3" } })", "write 3 with no quotes"},
           {R"(placeholder { dim: @-1 })", "give an unknown size a name: dim { symbol:"},
           {R"(placeholder { dtype: @})", "dtype has no value"},
           {R"(placeholder { name: @dtype: F32 })", "name has no value"},
           {"node { op: @\"Add }\n", "this quote is not closed on its line"},
           {R"(node { input: @["x", "y" output: "z" })", "this [ is not closed"},
           {R"(node { attr: @3 })", "attr takes its fields in braces"},
           {R"(placeholder { dtype: @float32 })",
            R"(unknown dtype "float32"; did you mean "F32"?)"},
           {R"(placeholder { dtype: @"uint8" })", R"(unknown dtype "uint8"; did you mean "U8"?)"},
           {R"(placeholder { dtype: @"F32" })", "write F32 with no quotes"},
           {R"(placeholder { @shape: [2, 3] })",
            R"(unknown field "shape" in placeholder; write each axis as dim {)"},
           {R"(placeholder { dim: @3 })", "write each axis as dim { size: 3 }"},
           {R"(placeholder { dim: [@"rows", 3] })", R"(write each axis as dim { symbol: "rows" })"},
           {R"(placeholder { dim { size: @rows } })",
            R"(a size is a number; for a name, write symbol: "rows")"},
           {R"(constant { tensor { floats: [@[1], [2]] } })", "a list is flat"},
           {R"(constant { tensor { floats: [1 @2] } })", "expected , or ] in the list of floats"},
           {R"(fetch @{ name: "y" })", R"(write "fetch:" and a value, with no braces)"},
           {R"(@output: "y")", R"(unknown field "output" in graph; did you mean "fetch"?)"},
           {R"(@// The input.)", "a comment begins with #"},
           {R"(node @{ op: "Add")", "this { is not closed"},
           {"node @{ op: 'Add'\nfetch: 'y'", "this { is not closed before the fetch on line 3"},
           {R"(node { } @})", "this } closes nothing"}}) {
    std::string text = marked;
    const size_t column = text.find('@');
    EXPECT_TRUE(Fails(ParseGraph("placeholder { name: 'x' dtype: F32 }\n" + text.erase(column, 1)),
                      absl::StrCat("graph:2:", column + 1, ": ", words)));
  }
}

TEST(GraphFile, ASizeOfAFailedNodeMakesNoFurtherError) {
  const absl::Status status = ParseGraph(R"(placeholder { name: "x" dtype: F32 }
node { op: "a.Dedupe" input: "x" output: "y" attr { name: "symbol" s: "count" } }
node { op: "BroadcastTo" input: "x" output: "z" attr { name: "shape" dim { symbol: "count.1" } } })")
                                  .status();
  EXPECT_TRUE(Fails(status, "unknown op \"a.Dedupe\""));
  EXPECT_EQ(status.message().find('\n'), std::string_view::npos) << status;
}

TEST(GraphFile, ANumberMayStandAsAnInput) {
  const auto adding = [](std::string_view dtype, std::string_view number,
                         std::string_view more = "") {
    return ParseGraph(absl::StrCat("placeholder { name: 'x' dtype: ", dtype, " } ", more,
                                   " node { op: 'Add' input: ['x', '", number, "'] output: 'y' }"));
  };
  for (const auto& [dtype, number, x, y] :
       {std::tuple{"F32", "-0.5", "f32 2", "f32 1.5"},
        {"F32", "1e2", "f32 2", "f32 102"},
        {"F16", "-inf", "f16 2", "f16 -inf"},
        {"U8", "253", "u8 2", "u8 255"},
        {"I64", "9007199254740993", "i64 0", "i64 9007199254740993"},
        {"U64", "18446744073709551615", "u64 0", "u64 18446744073709551615"}}) {
    const Graph saved =
        Must(ParseGraph(Must(SerializeGraph(Must(adding(dtype, number)), GraphFormat::kText))));
    EXPECT_TRUE(Same(Fetch(saved, "y", {{"x", T(x)}}), T(y)));
  }
  EXPECT_TRUE(Fails(adding("U8", "300"), "300 does not fit u8"));
  for (const char* other : {"1.5x", "1e999", "18446744073709551616", "-", "1,5", " 1"})
    EXPECT_TRUE(Fails(adding("F64", other), "unknown input"));

  constexpr std::string_view kNumbered = "node { op: 'Negative' input: 'x' output: '7' }";
  EXPECT_TRUE(
      Same(Fetch(Must(adding("F32", "7", kNumbered)), "y", {{"x", T("f32 2")}}), T("f32 0")));
  EXPECT_TRUE(
      Fails(adding("F32", "8", kNumbered), R"(it cannot be a number, since "7" is a name)"));
}

TEST(GraphFile, TheNamesOfOtherLibrariesLeadToOurs) {
  for (const auto& [theirs, ours] : {std::pair{"Mul", "Multiply"},
                                     {"Unsqueeze", "ExpandDims"},
                                     {"ReduceMax", "Max"},
                                     {"arctan2", "Atan2"},
                                     {"conv2d", "Conv"},
                                     {"avg_pool2d", "AveragePool"},
                                     {"log_softmax", "LogSoftmax"},
                                     {"cat", "Concat"},
                                     {"LayerNormalization", "LayerNorm"},
                                     {"filter2d", "Filter2D"},
                                     {"GreaterOrEqual", "GreaterEqual"}}) {
    EXPECT_TRUE(Fails(ParseGraph(absl::StrCat("node { op: '", theirs, "' output: 'y' }")),
                      absl::StrCat("; did you mean \"", ours, "\"?")));
  }
}

}  // namespace
}  // namespace stillgraph::test
