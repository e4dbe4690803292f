#include "stillgraph/tools/cli/commands/node_case.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/assembler.h"
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/ops/graph_file.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/outputs/fetch_files.h"

namespace stillgraph::cli {
namespace {

using internal::GraphData;
using internal::ValueId;

std::string ShellWord(const std::string& path) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-./", c);
  };
  std::string word = path.starts_with('-') ? "./" + path : path;
  if (std::ranges::all_of(word, is_plain)) return word;
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}), "'");
}

struct CaseFiles {
  explicit CaseFiles(const std::filesystem::path& folder)
      : graph(folder / "graph.txtpb"),
        feeds(folder / "inputs.npz"),
        expected(folder / "expected.npz") {}

  std::string graph, feeds, expected;
};

// What was known at construction stays so: the op may need that, and a kernel may differ by it.
bool IsKnown(const GraphData& graph, ValueId value) {
  const internal::Primitive& primitive = graph.primitives[graph.values[value].primitive];
  return primitive.As<internal::prim::Constant>() || primitive.As<internal::prim::Symbolic>();
}

}  // namespace

absl::StatusOr<NodeCase> NodeCase::Of(const Graph& graph, int node, const internal::Bindings& sizes,
                                      const NamedTensors& feeds, Executor& executor) {
  const GraphData& data = *internal::GraphAccess::Data(graph);
  const internal::Node& original = data.nodes[node];
  std::vector<std::string> inputs;
  for (const ValueId input : original.inputs) {
    if (input >= 0) inputs.push_back(data.values[input].name);
  }
  std::ranges::sort(inputs);
  inputs.erase(std::ranges::unique(inputs).begin(), inputs.end());
  NamedTensors given;
  if (!inputs.empty()) {
    SG_ASSIGN_OR_RETURN(given, executor.Run(graph, feeds, inputs));
  }

  internal::Assembler alone;
  NamedTensors own_feeds;
  for (const auto& [name, tensor] : given) {
    const ValueId input = data.by_name.at(name);
    if (const std::optional<Scalar>& scalar = data.values[input].scalar) {
      alone.AddName(name, alone.AddScalar(*scalar), "");
    } else if (IsKnown(data, input)) {
      alone.AddName(name, alone.AddConstant(tensor, ""), "");
    } else {
      alone.AddPlaceholder({name, tensor.type()}, "");
      own_feeds.Add(name, tensor);
    }
  }
  SG_RETURN_IF_ERROR(alone.status());
  internal::Node copy{original.op, original.inputs, original.attrs, original.place};
  for (ValueId& input : copy.inputs) {
    if (input >= 0) input = alone.data().by_name.at(data.values[input].name);
  }
  for (internal::Attr& attr : copy.attrs) {
    if (auto* dims = std::get_if<std::vector<Dim>>(&attr.value)) {
      for (Dim& dim : *dims) dim = internal::Substitute(dim, sizes);
    }
  }
  for (size_t i = 0; const ValueId output : alone.AddNode(std::move(copy))) {
    const std::string& name = data.values[original.outputs[i++]].name;
    if (alone.AddName(name, output, "")) alone.AddFetch(name);
  }
  SG_RETURN_IF_ERROR(alone.status());
  const Graph own = alone.Snapshot();
  SG_ASSIGN_OR_RETURN(NamedTensors expected, executor.Run(own, own_feeds));
  return NodeCase{own, std::move(own_feeds), std::move(expected)};
}

absl::Status NodeCase::CheckFolder(const std::string& folder) {
  if (folder.empty()) return WrongUsage("--save-case takes a folder, and this one is empty");
  const CaseFiles files(folder);
  for (const std::string& path :
       {files.graph, files.graph + ".safetensors", files.feeds, files.expected}) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored))
      return WrongUsage("--save-case would replace ", path, "; remove it, or name another folder");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> NodeCase::Save(const std::string& folder) const {
  const CaseFiles files(folder);
  SG_RETURN_IF_ERROR(MakeFolder(folder));
  SG_RETURN_IF_ERROR(SaveTensors(feeds, files.feeds));
  SG_RETURN_IF_ERROR(SaveTensors(expected, files.expected));
  SG_RETURN_IF_ERROR(SaveGraph(graph, files.graph));
  return absl::StrCat(ShellWord(files.graph), " --inputs ", ShellWord(files.feeds), " --expect ",
                      ShellWord(files.expected));
}

}  // namespace stillgraph::cli
