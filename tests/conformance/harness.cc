#include "stillgraph/tests/conformance/harness.h"

#include "absl/strings/match.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/tests/support/devices.h"

namespace stillgraph::test {
namespace {

// Twice before any wait, so that the results are those of a run that repeats another.
absl::StatusOr<std::vector<Tensor>> RunOnStream(const Graph& graph, const NamedTensors& feeds,
                                                const Device& device) {
  std::vector<std::string> names;
  std::vector<Tensor> inputs;
  for (const auto& [name, tensor] : feeds) {
    names.push_back(name);
    SG_ASSIGN_OR_RETURN(inputs.emplace_back(), tensor.ToDevice(device));
  }
  SG_ASSIGN_OR_RETURN(const Executable executable,
                      Compile(graph, device, {.feeds = names, .recompile = true}));
  SG_ASSIGN_OR_RETURN(const Stream stream, Stream::Create(device));
  Context context(executable);
  std::vector<Tensor> outputs;
  for (int run = 0; run < 2; ++run) {
    outputs.assign(executable.fetches().size(), {});
    SG_RETURN_IF_ERROR(context.Run(inputs, absl::MakeSpan(outputs), stream));
  }
  SG_RETURN_IF_ERROR(stream.Synchronize());
  for (Tensor& output : outputs) {
    SG_ASSIGN_OR_RETURN(output, output.ToHost());
  }
  return outputs;
}

}  // namespace

absl::StatusOr<Graph> BuildCase(const Op& op, const std::vector<Tensor>& tensors, Inputs inputs,
                                int fixed_inputs) {
  Builder builder;
  std::vector<Value> values;
  for (const Tensor& tensor : tensors) {
    const std::string name = absl::StrCat("x", values.size());
    Shape shape = tensor.type().shape;
    const bool fixed = shape.empty() || (fixed_inputs >> values.size() & 1) != 0;
    if (inputs == Inputs::kSymbolic && !fixed) shape[0] = "rows_of_" + name;
    for (size_t axis = 0; inputs == Inputs::kAllSymbolic && axis < shape.size(); ++axis) {
      shape[axis] = absl::StrCat(name, "_", axis);
    }
    values.push_back(inputs == Inputs::kConstants
                         ? builder.Constant(tensor)
                         : builder.Placeholder(name, tensor.dtype(), shape));
  }
  int index = 0;
  for (const Value& output : op(values)) builder.Fetch(absl::StrCat("y", index++), output);
  return builder.Build();
}

absl::StatusOr<std::vector<Tensor>> RunCase(const Graph& graph, const std::vector<Tensor>& tensors,
                                            const Device& device) {
  NamedTensors feeds;
  for (const PlaceholderInfo& placeholder : graph.placeholders()) {
    feeds.Add(placeholder.name, AsItLies(tensors[feeds.size()], device));
  }
  if (TestsStreams() && device.accelerator() != nullptr) return RunOnStream(graph, feeds, device);
  SG_ASSIGN_OR_RETURN(const NamedTensors fetched, Executor(device).Run(graph, feeds));
  std::vector<Tensor> outputs;
  for (const auto& [name, tensor] : fetched) outputs.push_back(tensor);
  return outputs;
}

AssertionResult AllSame(const absl::StatusOr<std::vector<Tensor>>& actual,
                        const std::vector<Tensor>& expected) {
  if (!actual.ok()) return ::testing::AssertionFailure() << actual.status();
  if (actual->size() != expected.size()) return ::testing::AssertionFailure() << "too few or many";
  for (size_t i = 0; i < expected.size(); ++i) {
    if (AssertionResult same = Same((*actual)[i], expected[i]); !same)
      return same << ", in output " << i;
  }
  return ::testing::AssertionSuccess();
}

AssertionResult HoldsAtLengths(const Op& op, const std::vector<Tensor>& inputs,
                               const std::vector<Tensor>& outputs, int row_inputs,
                               const std::vector<int64_t>& lengths, const Device& device) {
  const Graph graph = Must(BuildCase(op, inputs, Inputs::kSymbolic, ~row_inputs));
  for (const int64_t length : lengths) {
    std::vector<Tensor> fed = inputs, expected = outputs;
    for (size_t i = 0; i < fed.size(); ++i) {
      if ((row_inputs >> i & 1) != 0) fed[i] = Repeated(inputs[i], length);
    }
    for (Tensor& output : expected) {
      if (output.rank() == outputs[0].rank()) output = Repeated(output, length);
    }
    if (AssertionResult same = AllSame(RunCase(graph, fed, device), expected); !same) {
      return same << ", with " << length << " rows";
    }
  }
  return ::testing::AssertionSuccess();
}

std::vector<int64_t> BoundaryLengths() {
  std::vector<int64_t> lengths = {1, 2, 3, 70001};
  for (const int64_t boundary : {4, 8, 16, 32, 64, 128, 1024, 1536, 3072, 6144, 12288}) {
    lengths.insert(lengths.end(), {boundary - 1, boundary, boundary + 1});
  }
  return lengths;
}

}  // namespace stillgraph::test
