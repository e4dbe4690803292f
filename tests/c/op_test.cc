// Ops that are defined in C.
#include <cstring>

#include "gmock/gmock.h"
#include "stillgraph/tests/c/testing.h"

namespace stillgraph::test {
namespace {

class COp : public ::testing::Test {
 protected:
  ~COp() override { stillgraph_graph_free(graph); }

  stillgraph_error* Load(std::string_view attributes = "") {
    const std::string text =
        absl::StrCat(R"(placeholder { name: "x" dtype: F32 dim { symbol: "n" } }
      fetch: "y" node { op: "a.b" input: "x" output: "y" )",
                     attributes, "}");
    const stillgraph_op* const ops[] = {&op, nullptr};
    stillgraph_graph_free(graph);
    return stillgraph_graph_parse_with_ops(text.data(), text.size(), ops, &graph);
  }

  stillgraph_error* Compute(DLManagedTensorVersioned** result) const {
    float x[] = {1, 2};
    int64_t size = 2;
    const stillgraph_feed feed{"x", {x, {kDLCPU, 0}, 1, kFloat, &size}};
    stillgraph_executor* executor = nullptr;
    EXPECT_TRUE(Gives(stillgraph_executor_new("cpu", 1, 0, &executor), 0));
    stillgraph_error* const error =
        stillgraph_executor_run(executor, graph, &feed, 1, nullptr, 1, result);
    stillgraph_executor_free(executor);
    return error;
  }

  stillgraph_op op{.version = STILLGRAPH_OP_VERSION,
                   .name = "a.b",
                   .inputs = "x",
                   .outputs = "y",
                   .host = [](stillgraph_call*) { return 0; }};
  stillgraph_graph* graph = nullptr;
};

TEST_F(COp, GetsItsAttributesInItsOwnOrderAndCombinesSizes) {
  const int64_t ints[] = {5, 6};
  const stillgraph_attribute attributes[] = {
      {.name = "z", .kind = STILLGRAPH_INT, .i = 1},
      {.name = "f", .kind = STILLGRAPH_FLOAT, .f = 0.5},
      {.name = "s", .kind = STILLGRAPH_STRING, .s = "four"},
      {.name = "a", .kind = STILLGRAPH_INTS, .ints = ints, .count = 2},
      {.name = "l", .kind = STILLGRAPH_FLOATS}};
  float own = 9;
  op.attributes = attributes;
  op.attribute_count = std::size(attributes);
  op.user = &own;
  op.types = [](stillgraph_signature* call) {
    call->outputs[0].sizes[0] =
        call->combine(call, call->inputs[0].sizes[0], '*', call->attributes[0].i);
    return 0;
  };
  op.host = [](stillgraph_call* call) {
    const stillgraph_attribute* a = call->attributes;
    const std::vector<double> all = {static_cast<double>(a[0].i),
                                     a[1].f,
                                     static_cast<double>(std::strlen(a[2].s)),
                                     static_cast<double>(a[3].ints[a[3].count - 1]),
                                     a[4].floats[0],
                                     *static_cast<float*>(call->user)};
    std::ranges::copy(all, static_cast<float*>(call->outputs[0].data));
    return 0;
  };
  ASSERT_TRUE(Gives(Load(R"(attr { name: "z" i: 3 } attr { name: "l" floats: 7 })"), 0));
  EXPECT_STREQ(stillgraph_graph_fetch(graph, 0)->symbols[0], "3*n");
  DLManagedTensorVersioned* result = nullptr;
  ASSERT_TRUE(Gives(Compute(&result), 0));
  EXPECT_THAT(Take<float>(result), ::testing::ElementsAre(3, 0.5, 4, 6, 7, 9));
}

TEST_F(COp, ItsErrorsComeBackWithTheirCodes) {
  DLManagedTensorVersioned* result = nullptr;
  op.host = [](stillgraph_call* call) {
    std::memset(call->message, 'x', sizeof call->message);
    return int{STILLGRAPH_NOT_FOUND};
  };
  ASSERT_TRUE(Gives(Load(), 0));
  EXPECT_TRUE(Gives(Compute(&result), STILLGRAPH_NOT_FOUND,
                    "a.b: " + std::string(256, 'x') + "; x is f32[2]"));
  op.host = [](stillgraph_call*) { return -1; };
  ASSERT_TRUE(Gives(Load(), 0));
  EXPECT_TRUE(Gives(Compute(&result), 2, "it returned -1"));
}

TEST_F(COp, AFaultyOneIsRefused) {
  const auto with_rule = [&](int (*types)(stillgraph_signature*)) {
    op.types = types;
    return Load();
  };
  constexpr int kInvalid = STILLGRAPH_INVALID_ARGUMENT;
  EXPECT_TRUE(
      Gives(with_rule([](stillgraph_signature* call) { return call->outputs[0].sizes[0] *= 2, 0; }),
            kInvalid, "use combine"));
  EXPECT_TRUE(
      Gives(with_rule([](stillgraph_signature* call) { return --call->outputs[0].sizes[0], 0; }),
            kInvalid, "use combine"));
  EXPECT_TRUE(Gives(with_rule([](stillgraph_signature* call) {
                      return call->outputs[0].sizes[0] = INT64_MIN, 0;
                    }),
                    kInvalid, "use combine"));
  EXPECT_TRUE(
      Gives(with_rule([](stillgraph_signature* call) { return call->combine(call, 1, '%', 2), 0; }),
            kInvalid, "not \"%\""));
  EXPECT_TRUE(
      Gives(with_rule([](stillgraph_signature* call) { return call->outputs[0].rank = 33, 0; }),
            kInvalid, "the rank 33"));
  EXPECT_TRUE(Gives(
      with_rule([](stillgraph_signature* call) { return call->outputs[0].dtype.bits = 7, 0; }),
      kInvalid, "no dtype matches"));
  op.host = nullptr;
  EXPECT_TRUE(Gives(with_rule(nullptr), kInvalid, "needs a body or a kernel"));
  op.attribute_count = 1;
  EXPECT_TRUE(Gives(Load(), kInvalid, "attributes is a null pointer"));
  op.name = nullptr;
  EXPECT_TRUE(Gives(Load(), kInvalid, "op 0 has no name"));
  op.version = 0;
  EXPECT_TRUE(Gives(Load(), kInvalid, "op 0 has the version 0"));
}

}  // namespace
}  // namespace stillgraph::test
