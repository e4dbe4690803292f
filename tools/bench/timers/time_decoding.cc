// Measures a language model that writes a token at a time, each the likeliest, and saves the tokens
// and the last logits. The model takes `input_ids` and caches `past_N` [1, heads, length, depth],
// and gives `logits` and `present_N`.
//
//   time_decoding MODEL.onnx PROMPT.npz OUTPUTS.npz MODE TOKENS SECONDS
//
// MODE is median, for the milliseconds of a token, or footprint, as in time_graph.
#include <algorithm>
#include <iostream>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/ops/onnx/onnx.h"
#include "stillgraph/stillgraph.h"
#include "stillgraph/tools/bench/timers/footprint.h"
#include "stillgraph/tools/bench/timers/timing.h"

namespace stillgraph::bench {
namespace {

constexpr int kLengthAxis = 2;

struct Decoder {
  // Reads tokens after the `length` that the caches hold, and gives the next.
  absl::StatusOr<int64_t> Step(const Tensor& tokens, int64_t length) {
    feeds[0] = tokens;
    const int64_t count = tokens.element_count();
    if (!outputs[0].is_null() && outputs[0].sizes()[1] != count) outputs[0] = {};
    for (size_t i = 0; i < caches.size(); ++i) {
      SG_ASSIGN_OR_RETURN(feeds[i + 1], caches[i].Slice(kLengthAxis, 0, length));
      SG_ASSIGN_OR_RETURN(outputs[i + 1], caches[i].Slice(kLengthAxis, 0, length + count));
    }
    SG_RETURN_IF_ERROR(context.Run(feeds, absl::MakeSpan(outputs)));
    const float* const end = outputs[0].data<float>() + outputs[0].element_count();
    const float* const last = end - outputs[0].sizes().back();
    return std::max_element(last, end) - last;
  }

  // Fills `written` from its first token on.
  absl::Status Write(int64_t length, std::vector<int64_t>& written) {
    for (size_t i = 1; i < written.size(); ++i) {
      SG_ASSIGN_OR_RETURN(const Tensor token, Tensor::Of<int64_t>({1, 1}, {written[i - 1]}));
      SG_ASSIGN_OR_RETURN(written[i], Step(token, length++));
    }
    return absl::OkStatus();
  }

  Context context;
  std::vector<Tensor> caches;
  std::vector<Tensor> feeds = std::vector<Tensor>(caches.size() + 1), outputs = feeds;
};

absl::StatusOr<Decoder> Load(std::string_view path, int64_t room) {
  SG_ASSIGN_OR_RETURN(const Graph graph, LoadOnnx(path));
  CompileOptions options;
  std::vector<Tensor> caches;
  for (const PlaceholderInfo& feed : graph.placeholders()) {
    if (!feed.name.starts_with("past_")) continue;
    options.in_place.push_back({feed.name, absl::StrCat("present_", caches.size())});
    const Sizes sizes = {1, feed.type.shape[1].size().value_or(0), room,
                         feed.type.shape[3].size().value_or(0)};
    SG_ASSIGN_OR_RETURN(caches.emplace_back(), Tensor::Empty(DType::kF32, sizes));
  }
  SG_ASSIGN_OR_RETURN(const Executable executable,
                      Compile(graph, Device::Cpu({.threads = kThreads}), options));
  return Decoder{Context(executable), std::move(caches)};
}

absl::Status Main(int argc, char** argv) {
  int count;
  double seconds;
  if (argc != 7 || !absl::SimpleAtoi(argv[5], &count) || count < 1 ||
      !absl::SimpleAtod(argv[6], &seconds)) {
    return internal::Invalid(
        "usage: time_decoding MODEL.onnx PROMPT.npz OUTPUTS.npz MODE TOKENS SECONDS");
  }
  SG_ASSIGN_OR_RETURN(const NamedTensors feeds, LoadTensors(argv[2]));
  const Tensor prompt = feeds["input_ids"];
  const int64_t length = prompt.element_count();

  const Footprint footprint;
  SG_ASSIGN_OR_RETURN(Decoder decoder, Load(argv[1], length + count));
  std::vector<int64_t> written(count + 1);
  SG_ASSIGN_OR_RETURN(written[0], decoder.Step(prompt, 0));
  absl::Status status;
  const auto write = [&] { status.Update(decoder.Write(length, written)); };
  if (std::string_view(argv[4]) == "footprint") {
    std::cout << footprint.Milliseconds() << ' ';
    write();
    std::cout << footprint.Growth() << '\n';
  } else {
    std::cout << BestMedianMilliseconds(seconds, write) / count << '\n';
  }
  SG_RETURN_IF_ERROR(status);
  SG_ASSIGN_OR_RETURN(const Tensor tokens, Tensor::Of<int64_t>({count + 1}, written));
  return SaveTensors({{"tokens", tokens}, {"logits", decoder.outputs[0]}}, argv[3]);
}

}  // namespace
}  // namespace stillgraph::bench

int main(int argc, char** argv) {
  const absl::Status status = stillgraph::bench::Main(argc, argv);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
