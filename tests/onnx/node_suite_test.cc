// ONNX's own node tests, at their own tolerances. Each must pass, or be refused in the words that a
// list gives for it.
#include <cmath>
#include <fstream>
#include <map>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/io/safetensors/safetensors.h"
#include "stillgraph/ops/onnx/model.pb.h"
#include "stillgraph/ops/onnx/onnx.h"
#include "stillgraph/tests/support/devices.h"

namespace stillgraph::test {
namespace {

using ::testing::HasSubstr;

struct NodeCase {
  bool is_plain() const { return !tolerance.is_null(); }

  std::string model;
  Tensor tolerance;
  NamedTensors feeds, expected;
};

const std::map<std::string, NodeCase>& Suite() {
  return internal::MadeOnce([] {
    std::map<std::string, NodeCase> cases;
    const NamedTensors all = LoadSafetensors("tests/onnx/node_suite.safetensors").value();
    for (const auto& [path, tensor] : all) {
      const std::vector<std::string> parts = absl::StrSplit(path, absl::MaxSplits('/', 2));
      NodeCase& each = cases[parts[0]];
      if (parts[1] == "model")
        each.model.assign(static_cast<const char*>(tensor.data()), tensor.element_count());
      if (parts[1] == "tolerance") each.tolerance = tensor;
      if (parts.size() == 3) (parts[1] == "in" ? each.feeds : each.expected).Add(parts[2], tensor);
    }
    return cases;
  });
}

// From a test's name to words of its error.
std::map<std::string, std::string> Refusals(const std::string& list) {
  std::map<std::string, std::string> refusals;
  std::ifstream file("tests/onnx/" + list);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with('#')) refusals.insert(absl::StrSplit(line, absl::MaxSplits(": ", 1)));
  }
  return refusals;
}

// The suite feeds everything, in fixed shapes. Real models have symbols, and constants.
enum class Posing { kAsGiven, kSymbolForEachSize, kSymbolForEachAxis, kConstants };

void Pose(Posing posing, proto::onnx::GraphProto& graph, NamedTensors& feeds) {
  for (proto::onnx::ValueInfoProto& input : *graph.mutable_input()) {
    const Tensor feed = feeds[input.name()];
    if (posing == Posing::kConstants) {
      proto::onnx::TensorProto& constant = *graph.add_initializer();
      constant.set_name(input.name());
      constant.set_data_type(input.type().tensor_type().elem_type());
      constant.mutable_dims()->Add(feed.sizes().begin(), feed.sizes().end());
      constant.set_raw_data(std::string_view(static_cast<const char*>(feed.data()),
                                             feed.element_count() * ByteSize(feed.dtype())));
    } else if (feed.rank() > 1 && IsFloat(feed.dtype())) {
      for (auto& dim :
           *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
        if (posing == Posing::kSymbolForEachSize)
          dim.set_dim_param(absl::StrCat("n", dim.dim_value()));
        dim.clear_dim_value();
      }
    }
  }
  if (posing != Posing::kConstants) return;
  graph.clear_input();
  feeds = {};
}

NodeCase Posed(NodeCase each, Posing posing) {
  if (posing == Posing::kAsGiven) return each;
  proto::onnx::ModelProto model;
  EXPECT_TRUE(model.ParseFromString(each.model));
  Pose(posing, *model.mutable_graph(), each.feeds);
  each.model = model.SerializeAsString();
  return each;
}

// As numpy.testing.assert_allclose, but integers must be equal.
std::string Difference(const Tensor& got, const Tensor& wanted, const Tensor& tolerance) {
  if (got.type() != wanted.type()) return absl::StrCat("is ", got.type(), ", not ", wanted.type());
  const double relative = internal::ElementAt<double>(tolerance, 0);
  for (int64_t i = 0; i < got.element_count(); ++i) {
    const Scalar a = internal::ScalarAt(got, i), b = internal::ScalarAt(wanted, i);
    if (a.value() == b.value()) continue;
    if (IsFloat(got.dtype())) {
      const double x = std::get<double>(a.value()), y = std::get<double>(b.value());
      const double allowed = internal::ElementAt<double>(tolerance, 1) + relative * std::abs(y);
      if (std::isfinite(y) ? std::abs(x - y) <= allowed : std::isnan(x) && std::isnan(y)) continue;
    }
    return absl::StrCat("has ", a.ToString(), " for ", b.ToString(), " at element ", i);
  }
  return "";
}

// Whether its op needs some size as a number.
bool IsUnrolled(std::string_view name) {
  constexpr std::string_view kOps[] = {"det",  "gridsample", "gru",   "linear_attention",
                                       "lstm", "rnn",        "unique"};
  return std::ranges::any_of(kOps,
                             [&](std::string_view op) { return absl::StrContains(name, op); });
}

// Whether it expects the very numbers that NumPy's generator drew, which ONNX does not specify.
// Such a test does not count as passed, and random_test.py checks the op's distribution.
bool IsRandom(std::string_view name) {
  return name.starts_with("test_bernoulli") ||
         (name.starts_with("test_training_dropout") && !absl::StrContains(name, "zero_ratio"));
}

// For the tests that differ from us only by rounding, the most that it explains; otherwise 0. They
// do not count as passed. docs/onnx.md has the proof for each.
double RoundingNoiseOf(std::string_view name) {
  if (name.starts_with("test_dft_inverse")) return 3e-7;
  if (name == "test_attention_4d_causal_fp16_expanded") return 0x1p-11;
  if (!name.starts_with("test_logsoftmax_small_log_probability") ||
      !(name.ends_with("_expanded") || name.ends_with("_expanded_ver18")))
    return 0;
  // The most that a sum just above 1 can lose.
  if (absl::StrContains(name, "float16")) return 0x1p-11;
  return absl::StrContains(name, "float32") ? 0x1p-24 : 0x1p-53;
}

TEST(NodeSuite, IsAllThere) {
  EXPECT_EQ(Suite().size(), 2228);
  EXPECT_EQ(std::ranges::count_if(Suite(), [](const auto& each) { return each.second.is_plain(); }),
            2009);
}

// Lower these numbers as the lists shrink. Only new tests in a new onnx may raise them.
TEST(NodeSuite, RefusalsOnlyShrink) {
  for (const auto& [list, most] : {std::pair("refusals.txt", 32), {"ascend_refusals.txt", 11}}) {
    EXPECT_EQ(Refusals(list).size(), most);
    for (const auto& [name, words] : Refusals(list)) {
      EXPECT_TRUE(Suite().contains(name) && Suite().at(name).is_plain() && !words.empty()) << name;
    }
  }
}

TEST(NodeSuite, OtherTypesAreRefusedByName) {
  for (const auto& [name, each] : Suite()) {
    if (each.is_plain()) continue;
    const absl::Status status = ParseOnnx(each.model).status();
    // These are fed strings, which ml_test does for such encoders.
    if (name.starts_with("test_ai_onnx_ml_label_encoder")) {
      EXPECT_EQ(status, absl::OkStatus());
      continue;
    }
    EXPECT_TRUE(absl::IsUnimplemented(status)) << name << ": " << status;
    EXPECT_THAT(status.message(), HasSubstr("not supported"));
  }
}

class NodeTests : public OnIeeeDevice {
 protected:
  static constexpr int kParts = 8;

  absl::StatusOr<NamedTensors> Run(const NodeCase& each) {
    SG_ASSIGN_OR_RETURN(Graph graph, ParseOnnx(each.model));
    if (is_reference()) {
      // What is imported must also survive our own format.
      SG_ASSIGN_OR_RETURN(const std::string text, SerializeGraph(graph, GraphFormat::kText));
      SG_ASSIGN_OR_RETURN(graph, ParseGraph(text));
    }
    return Executor(device_).Run(graph, each.feeds);
  }

  // The suite is cut into parts so that shards can share it.
  void RunPart(int part) {
    std::vector<std::string> names;
    for (int index = 0; const auto& [name, each] : Suite()) {
      if (each.is_plain() && index++ % kParts == part) names.push_back(name);
    }
    Expect(names, Posing::kAsGiven);
    // They test the importer more than the device.
    if (is_accelerator()) return;
    for (const Posing posing :
         {Posing::kSymbolForEachSize, Posing::kSymbolForEachAxis, Posing::kConstants}) {
      SCOPED_TRACE(static_cast<int>(posing));
      Expect(names, posing);
    }
  }

  void Expect(const std::vector<std::string>& names, Posing posing) {
    std::map<std::string, std::string> refusals = Refusals("refusals.txt");
    if (chip_) refusals.merge(Refusals("ascend_refusals.txt"));
    for (const std::string& name : names) {
      const NodeCase& each = Suite().at(name);
      const absl::StatusOr<NamedTensors> fetched = Run(Posed(each, posing));
      const bool has_symbols = posing != Posing::kAsGiven && posing != Posing::kConstants;
      if (has_symbols && IsUnrolled(name) &&
          absl::StrContains(fetched.status().message(), "not a number"))
        continue;
      if (const auto refusal = refusals.find(name); refusal != refusals.end()) {
        EXPECT_THAT(fetched.status().message(), HasSubstr(refusal->second)) << name;
      } else if (!fetched.ok()) {
        ADD_FAILURE() << name << ": " << fetched.status().message();
      } else if (IsRandom(name)) {
        for (const auto& [output, wanted] : each.expected)
          EXPECT_EQ((*fetched)[output].type(), wanted.type()) << name;
      } else if (const double noise = RoundingNoiseOf(name); noise > 0) {
        const auto& [output, wanted] = *each.expected.begin();
        const Tensor& got = (*fetched)[output];
        if (is_reference()) EXPECT_NE(Difference(got, wanted, each.tolerance), "") << name;
        const double relative = internal::ElementAt<double>(each.tolerance, 0);
        EXPECT_EQ(Difference(got, wanted, Tensor::Of<double>({relative, noise})), "") << name;
      } else {
        for (const auto& [output, wanted] : each.expected) {
          const std::string difference = Difference((*fetched)[output], wanted, each.tolerance);
          if (!difference.empty()) ADD_FAILURE() << name << ": " << output << " " << difference;
        }
      }
    }
  }
};

// For where the whole would take too long.
TEST_P(NodeTests, Sample) {
  Expect({"test_bitcast_float32_to_int32", "test_conv_with_strides_padding", "test_if",
          "test_nonmaxsuppression_two_classes", "test_slice_neg_steps"},
         Posing::kAsGiven);
}
TEST_P(NodeTests, Part0) { RunPart(0); }
TEST_P(NodeTests, Part1) { RunPart(1); }
TEST_P(NodeTests, Part2) { RunPart(2); }
TEST_P(NodeTests, Part3) { RunPart(3); }
TEST_P(NodeTests, Part4) { RunPart(4); }
TEST_P(NodeTests, Part5) { RunPart(5); }
TEST_P(NodeTests, Part6) { RunPart(6); }
TEST_P(NodeTests, Part7) { RunPart(7); }

INSTANTIATE_TEST_SUITE_P(, NodeTests, ::testing::ValuesIn(AllDevices()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace stillgraph::test
