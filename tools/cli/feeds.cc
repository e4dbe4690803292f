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

absl::Status AddNamedFeeds(const Graph& graph, const FeedFlags& flags, const std::string& path,
                           NamedTensors& feeds) {
  const internal::GraphData& data = *internal::GraphAccess::Data(graph);
  absl::flat_hash_set<int> given_singly;
  for (const std::string_view value : flags.values) {
    SG_ASSIGN_OR_RETURN(const FeedSource source, SplitAssignment(graph, "-i", value));
    SG_ASSIGN_OR_RETURN(const int index, data.FindPlaceholder(source.name));
    given_singly.insert(index);
  }
  SG_ASSIGN_OR_RETURN(const NamedTensors tensors, ReadNamedTensors(path));
  for (const auto& [name, given] : tensors) {
    SG_ASSIGN_OR_RETURN(const int index, Within(path, data.FindPlaceholder(name)));
    if (given_singly.contains(index)) continue;
    SG_ASSIGN_OR_RETURN(Tensor tensor,
                        Within(absl::StrCat(path, ": feed ", Quoted(name)),
                               Converted(given, data.placeholders[index].type, flags.cast)));
    feeds.Add(name, std::move(tensor));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Flag> FeedFlags::Flags() {
  return {
      {"-i,--input", &values, "NAME=VALUE", "Feed a placeholder a literal or a file"},
      {"--inputs", &files, "FILE", "Feed every tensor of a file, by name"},
      {"--cast", &cast, "", "Convert fed files to their placeholders' dtypes, even with loss"},
  };
}

absl::StatusOr<Tensor> ReadValue(std::string_view text, const TensorType& type,
                                 const FeedFlags& flags, std::string_view) {
  const absl::StatusOr<Literal> literal = ParseLiteral(text);
  if (literal.ok()) return LiteralAs(*literal, type);
  if (std::error_code ignored; text.starts_with("[") && !std::filesystem::exists(text, ignored)) {
    return Within("malformed literal", literal.status());
  }
  SG_ASSIGN_OR_RETURN(const Tensor tensor, LoadTensor(text));
  return Converted(tensor, type, flags.cast);
}

absl::StatusOr<NamedTensors> ReadNamedTensors(const std::string& path) { return LoadTensors(path); }

absl::StatusOr<FeedSource> SplitAssignment(const Graph& graph, std::string_view flag,
                                           std::string_view assignment) {
  const auto& names = internal::GraphAccess::Data(graph)->by_name;
  constexpr size_t kNone = std::string_view::npos;
  size_t at = assignment.find('=');
  while (at != kNone && !names.contains(assignment.substr(0, at)))
    at = assignment.find('=', at + 1);
  if (at == kNone) at = assignment.find('=');
  if (at == kNone || at + 1 == assignment.size())
    return WrongUsage(flag, " takes NAME=FILE or NAME=LITERAL, not ", Quoted(assignment));
  return FeedSource{std::string(assignment.substr(0, at)), std::string(assignment.substr(at + 1))};
}

absl::StatusOr<std::vector<FeedSource>> SourcesOf(const Graph& graph, const FeedFlags& flags) {
  std::vector<FeedSource> sources;
  for (const std::string_view value : flags.values) {
    SG_ASSIGN_OR_RETURN(sources.emplace_back(), SplitAssignment(graph, "-i", value));
    SG_RETURN_IF_ERROR(
        internal::GraphAccess::Data(graph)->FindPlaceholder(sources.back().name).status());
  }
  for (const std::string& path : flags.files) sources.push_back({"", path});
  return sources;
}

absl::Status AddFeeds(const Graph& graph, const FeedFlags& flags, const FeedSource& source,
                      NamedTensors& feeds) {
  if (source.name.empty()) return AddNamedFeeds(graph, flags, source.text, feeds);
  SG_ASSIGN_OR_RETURN(const TensorType type, graph.TypeOf(source.name));
  SG_ASSIGN_OR_RETURN(Tensor tensor, Within("feed " + Quoted(source.name),
                                            ReadValue(source.text, type, flags, source.name)));
  feeds.Add(source.name, std::move(tensor));
  return absl::OkStatus();
}

absl::StatusOr<NamedTensors> ReadFeeds(const Graph& graph, const FeedFlags& flags) {
  SG_ASSIGN_OR_RETURN(const std::vector<FeedSource> sources, SourcesOf(graph, flags));
  NamedTensors feeds;
  for (const FeedSource& source : sources)
    SG_RETURN_IF_ERROR(AddFeeds(graph, flags, source, feeds));
  return feeds;
}

}  // namespace stillgraph::cli
