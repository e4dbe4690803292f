#include "stillgraph/engine/compiler/pipeline.h"

#include "gmock/gmock.h"
#include "stillgraph/engine/compiler/extract.h"
#include "stillgraph/engine/ir/printer.h"
#include "stillgraph/engine/ir/verifier.h"
#include "stillgraph/engine/runtime/backend/backend.h"
#include "stillgraph/tests/support/testing.h"

namespace stillgraph::test {
namespace {

using enum DType;
using internal::MapFn;
using internal::Program;
using internal::TargetDescription;
using ::testing::HasSubstr;
using ::testing::Not;
namespace prim = internal::prim;

// The text of the program that computes `y`, after the passes for a target.
std::string Compiled(Builder& b, const Value& y, const TargetDescription& target) {
  b.Fetch("y", y);
  const Graph graph = Must(b.Build());
  const internal::GraphData& data = *internal::GraphAccess::Data(graph);
  std::vector<internal::PrimitiveId> inputs;
  inputs.reserve(data.placeholder_values.size());
  for (const internal::ValueId id : data.placeholder_values)
    inputs.push_back(data.values[id].primitive);
  Program program = ExtractProgram(data, inputs, {data.values[data.by_name.at("y")].primitive}, {});
  EXPECT_EQ(RunPipeline(program, target, std::nullopt), absl::OkStatus());
  return Print(program);
}

TEST(Pipeline, ACompositeStaysOnlyIfTheTargetHasItsKernel) {
  Builder b;
  const Value y = Softmax(RmsNorm(b.Placeholder("x", kF32, {"n", 16})));
  EXPECT_EQ(Compiled(b, y, Device::Cpu().backend().target()),
            "%0: f32[n,16] = input\n"
            "%1: f32[n,16] = rms_norm epsilon=1e-05 %0\n"
            "%2: f32[n,16] = softmax %1\n"
            "return %2\n");
  const std::string some =
      Compiled(b, y, {.has_kernel = [](const prim::Composite& composite, const Shape&) {
                 return composite.name == "softmax";
               }});
  EXPECT_THAT(some, HasSubstr("= softmax"));
  EXPECT_THAT(some, Not(HasSubstr("rms_norm")));
  EXPECT_THAT(Compiled(b, y, {}), Not(HasSubstr("softmax")));
}

TEST(Pipeline, DecompositionsShareWhatTheyHaveInCommon) {
  Builder b;
  const Value x = b.Placeholder("x", kF32, {"n", 8});
  const std::string text = Compiled(b, Softmax(x) + LogSoftmax(x), {});
  EXPECT_THAT(text, HasSubstr("= exp"));
  EXPECT_EQ(text.find("= exp"), text.rfind("= exp")) << text;
}

TEST(Pipeline, TheRowsOfAnIntegerProductAreSummedOnlyIfItsWeightsHaveAZeroPoint) {
  for (const auto& [zero, is_summed] :
       {std::pair("i8 [0]", false), {"u8 [128]", false}, {"u8 [0]", true}, {"i8 [0, 1]", true}}) {
    Builder b;
    const Tensor zeros = Repeated(T(zero), 100);
    const Value x = b.Placeholder("x", kU8, {"n", 8});
    const Value y = IntegerMatMul(x, b.Placeholder("weights", zeros.dtype(), {8, 100}), 3, zeros);
    EXPECT_EQ(absl::StrContains(Compiled(b, y, {}), "i64[n] = "), is_summed) << zero;
  }
}

TEST(Pipeline, AMatMulOfHalvesLosesTheCastsThatTheTargetDoesNotNeed) {
  using enum TargetDescription::HalfMatMul;
  Builder b;
  Random random(1);
  const Value y = MatMul(b.Placeholder("x", kF16, {2, 30}), SmallNumbers(kF16, {30, 9}, random));
  const auto casts = [&](TargetDescription::HalfMatMul half) {
    const std::string text = Compiled(b, y, {.half_matmul = half});
    int count = 0;
    for (size_t at = 0; (at = text.find("= cast", at + 1)) != std::string::npos;) ++count;
    return count;
  };
  EXPECT_EQ(casts(kNone), 3);
  EXPECT_EQ(casts(kWeights), 2);
  EXPECT_EQ(casts(kAll), 0);
}

TEST(Verifier, NamesThePrimitiveThatBreaksARule) {
  const auto verify = [](internal::Primitive last) {
    Program program{.inputs = {0, 1}, .outputs = {2}};
    program.Append({prim::Input{}, {kF32, {4}}});
    program.Append({prim::Input{}, {kI32, {4}}});
    program.Append(std::move(last));
    return Verify(program);
  };
  const TensorType floats{kF32, {4}};
  EXPECT_EQ(verify({prim::Map{MapFn::kAdd}, floats, {0, 0}}), absl::OkStatus());
  EXPECT_TRUE(Fails(verify({prim::Map{MapFn::kAdd}, floats, {0, 1}}), "%2: f32[4] = add %0 %1: "));
  EXPECT_TRUE(Fails(verify({prim::Map{MapFn::kAdd}, floats, {0, 2}}), "does not come before it"));
  for (const internal::Primitive& wrong : std::vector<internal::Primitive>{
           {prim::Map{MapFn::kAdd}, floats, {0}},
           {prim::Map{MapFn::kExp}, {kI32, {4}}, {1}},
           {prim::Map{MapFn::kLess}, floats, {0, 0}},
           {prim::Map{MapFn::kAbs}, {kF32, {5}}, {0}},
           {prim::View{{0}, {1}, {1}}, floats, {0}},
           {prim::Reduce{internal::ReduceFn::kMax, 1}, floats, {0}},
           {prim::MatMul{}, floats, {0, 0}},
       }) {
    EXPECT_TRUE(Fails(verify(wrong), "break the rule of its kind")) << wrong.name();
  }
}

}  // namespace
}  // namespace stillgraph::test
