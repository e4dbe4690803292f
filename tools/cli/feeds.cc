#include "stillgraph/tools/cli/feeds.h"

#include <filesystem>

#include "absl/container/flat_hash_set.h"
#include "stillgraph/engine/core/element.h"
#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_elements.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/graph/graph_data.h"
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/stillgraph.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/literal.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;
using internal::Quoted;
using internal::Within;

// NumPy makes these unless it is told otherwise, and has no bf16.
bool StandsIn(DType given, DType wanted) {
  return given == DType::kF64 || given == DType::kI64 ||
         (given == DType::kF32 && wanted == DType::kBF16);
}

absl::Status CheckSurvival(const Tensor& given, const Tensor& converted) {
  const auto exactly = [](const Scalar& number) {
    return std::visit([](auto value) { return static_cast<long double>(value); }, number.value());
  };
  for (int64_t i = 0; i < given.element_count(); ++i) {
    const long double before = exactly(internal::ScalarAt(given, i));
    const long double after = exactly(internal::ScalarAt(converted, i));
    if (before == after || (std::isnan(before) && std::isnan(after))) continue;
    return Invalid("the file holds ", given.type(), ", and its value ",
                   internal::ScalarAt(given, i).ToString(), " would change as ", converted.dtype(),
                   "; pass --cast to convert it anyway");
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Converted(const Tensor& given, const TensorType& wanted, bool cast) {
  if (given.dtype() == wanted.dtype) return given;
  if (!cast && !StandsIn(given.dtype(), wanted.dtype)) {
    return Invalid("expected ", wanted, ", got ", given.type(), "; pass --cast to convert it");
  }
  Builder builder;
  SG_ASSIGN_OR_RETURN(Tensor converted,
                      Eval(Cast(builder.Constant(given), wanted.dtype, {.saturate = true}),
                           Device::Cpu({.threads = 1})));
  if (!cast) SG_RETURN_IF_ERROR(CheckSurvival(given, converted));
  return converted;
}

absl::StatusOr<Tensor> ReadValue(std::string_view text, const TensorType& type, bool cast) {
  const absl::StatusOr<Literal> literal = ParseLiteral(text);
  if (literal.ok()) return LiteralAs(*literal, type);
  if (std::error_code ignored; text.starts_with("[") && !std::filesystem::exists(text, ignored)) {
    return Within("malformed literal", literal.status());
  }
  SG_ASSIGN_OR_RETURN(const Tensor tensor, LoadTensor(text));
  return Converted(tensor, type, cast);
}

// Names and paths may both hold "=", so the split is at the first that ends a known name.
size_t FindSplit(const internal::GraphData& graph, std::string_view feed) {
  for (size_t at = feed.find('='); at != std::string_view::npos; at = feed.find('=', at + 1)) {
    if (graph.by_name.contains(feed.substr(0, at))) return at;
  }
  return feed.find('=');
}

}  // namespace

absl::StatusOr<NamedTensors> ReadFeeds(const Graph& graph, const Arguments& arguments) {
  const internal::GraphData& data = *internal::GraphAccess::Data(graph);
  NamedTensors feeds;
  absl::flat_hash_set<int> given_singly;
  for (const std::string_view feed : arguments.feeds) {
    const size_t split = FindSplit(data, feed);
    if (split == std::string_view::npos || split + 1 == feed.size()) {
      return WithExitCode(kWrongUsage,
                          Invalid("-i takes NAME=FILE or NAME=LITERAL, not ", Quoted(feed)));
    }
    const std::string name(feed.substr(0, split));
    SG_ASSIGN_OR_RETURN(const int index, data.FindPlaceholder(name));
    const TensorType& type = data.placeholders[index].type;
    SG_ASSIGN_OR_RETURN(
        Tensor tensor,
        Within("feed " + Quoted(name), ReadValue(feed.substr(split + 1), type, arguments.cast)));
    feeds.Add(name, std::move(tensor));
    given_singly.insert(index);
  }
  for (const std::string& path : arguments.feed_files) {
    SG_ASSIGN_OR_RETURN(const NamedTensors tensors, LoadTensors(path));
    for (const auto& [name, given] : tensors) {
      SG_ASSIGN_OR_RETURN(const int index, Within(path, data.FindPlaceholder(name)));
      if (given_singly.contains(index)) continue;
      SG_ASSIGN_OR_RETURN(Tensor tensor,
                          Within(absl::StrCat(path, ": feed ", Quoted(name)),
                                 Converted(given, data.placeholders[index].type, arguments.cast)));
      feeds.Add(name, std::move(tensor));
    }
  }
  return feeds;
}

}  // namespace stillgraph::cli
