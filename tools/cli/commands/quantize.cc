#include <cmath>

#include "absl/strings/str_format.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/inspect/fetches.h"
#include "stillgraph/engine/runtime/executor.h"
#include "stillgraph/ops/quantize_graph.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/feeds.h"
#include "stillgraph/tools/cli/inputs/load_flags.h"
#include "stillgraph/tools/cli/outputs/graph_output.h"
#include "stillgraph/tools/cli/outputs/json.h"

namespace stillgraph::cli {
namespace {

// The root mean square of the difference, as a part of that of `exact`. Equal elements, such as two
// infinities of a mask, count for nothing in the one, and those that are not finite in the other.
double RelativeError(const Tensor& actual, const Tensor& exact) {
  if (actual.sizes() != exact.sizes()) return INFINITY;
  const auto at = [](const Tensor& tensor, int64_t i) {
    return std::visit([](auto number) { return static_cast<double>(number); },
                      internal::ScalarAt(tensor, i).value());
  };
  double differences = 0, squares = 0;
  for (int64_t i = 0; i < exact.element_count(); ++i) {
    const double x = at(actual, i), y = at(exact, i);
    if (x != y && !(std::isnan(x) && std::isnan(y))) differences += (x - y) * (x - y);
    if (std::isfinite(y)) squares += y * y;
  }
  return differences == 0 ? 0 : std::sqrt(differences / squares);
}

class Quantize : public Command {
  Usage Describe() override {
    Usage usage{
        "quantize",
        "Write a graph whose large weights are integers",
        {"model.onnx -o small.binpb", "model.onnx -o small.binpb --bits 4 --inputs feeds.npz"},
        {GraphFlag(&graph_),
         Flag{"-o,--output", &output_.path, "FILE", "The graph to write"}.Required(),
         {"--bits", Flag::Number<int64_t>{&bits_, 4, 8}, "N", "8, the default, or 4"},
         {"--block-size", Flag::Number<int64_t>{&block_size_, 2, 1024}, "N",
          "With 4 bits, the weights that share a scale; by default 32"},
         {"--keep", &options_.keep, "NAME",
          "Leave these weights, or the node with this result, as they are"},
         output_.WeightsFlag(),
         JsonFlag(&json_)}};
    return usage.Add(load_.Flags()).Add(feeds_.Flags());
  }

  absl::Status Execute(std::ostream& out) override {
    SG_RETURN_IF_ERROR(output_.CheckFlags());
    options_.bits = bits_.value_or(options_.bits);
    options_.block_size = block_size_.value_or(options_.block_size);
    if (options_.bits % 4 != 0) return WrongUsage("--bits must be 8 or 4");
    if (block_size_ && options_.bits != 4) return WrongUsage("--block-size is for --bits 4");
    InputFiles inputs;
    SG_ASSIGN_OR_RETURN(const Graph graph, load_.Open(graph_, inputs));
    SG_RETURN_IF_ERROR(output_.CheckSpares(inputs));
    SG_ASSIGN_OR_RETURN(const QuantizedGraph small, QuantizeGraph(graph, options_));
    Json errors = Json::array();
    if (!feeds_.values.empty() || !feeds_.files.empty()) {
      SG_ASSIGN_OR_RETURN(errors, ErrorsOf(small.graph, graph));
    }
    SG_ASSIGN_OR_RETURN(const std::vector<std::string> files, output_.Save(small.graph));
    if (json_) {
      WriteJson({{"files", files},
                 {"quantized", small.quantized},
                 {"bytes_before", small.bytes_before},
                 {"bytes_after", small.bytes_after},
                 {"errors", errors}},
                out);
      return absl::OkStatus();
    }
    out << "quantized " << internal::Counted(small.quantized.size(), "node") << ": "
        << small.bytes_before << " bytes of constants became " << small.bytes_after << '\n';
    for (const Json& each : errors)
      out << absl::StrFormat("%s: off by %.2f%%\n", each["name"].get<std::string>(),
                             100 * each["error"].get<double>());
    return absl::OkStatus();
  }

  absl::StatusOr<Json> ErrorsOf(const Graph& small, const Graph& graph) const {
    SG_ASSIGN_OR_RETURN(const std::vector<std::string> fetches, inspect::ChooseFetches(graph, {}));
    SG_ASSIGN_OR_RETURN(const NamedTensors feeds, ReadFeeds(graph, feeds_));
    SG_ASSIGN_OR_RETURN(const NamedTensors exact,
                        Executor(Device::Cpu()).Run(graph, feeds, fetches, {.seed = 0}));
    SG_ASSIGN_OR_RETURN(const NamedTensors actual,
                        Executor(Device::Cpu()).Run(small, feeds, fetches, {.seed = 0}));
    Json errors = Json::array();
    for (const auto& [name, tensor] : exact)
      errors.push_back({{"name", name}, {"error", RelativeError(actual[name], tensor)}});
    return errors;
  }

  std::string graph_;
  GraphOutput output_;
  std::optional<int64_t> bits_, block_size_;
  QuantizeGraphOptions options_;
  FeedFlags feeds_;
  LoadFlags load_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeQuantize() { return std::make_unique<Quantize>(); }

}  // namespace stillgraph::cli
