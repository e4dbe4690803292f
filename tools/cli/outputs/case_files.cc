#include "stillgraph/tools/cli/outputs/case_files.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/ops/graph_file.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/outputs/fetch_files.h"

namespace stillgraph::cli {
namespace {

struct CaseFiles {
  explicit CaseFiles(const std::filesystem::path& folder)
      : graph(folder / "graph.txtpb"),
        feeds(folder / "inputs.npz"),
        expected(folder / "expected.npz") {}

  std::string graph, feeds, expected;
};

}  // namespace

std::string ShellWord(const std::string& path) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-./", c);
  };
  std::string word = path.starts_with('-') ? "./" + path : path;
  if (std::ranges::all_of(word, is_plain)) return word;
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}), "'");
}

absl::Status CheckCaseFolder(const std::string& folder) {
  if (folder.empty()) return WrongUsage("--save-case takes a folder, and this one is empty");
  const CaseFiles files(folder);
  for (const std::string& path :
       {files.graph, files.graph + ".safetensors", files.feeds, files.expected}) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored))
      return WrongUsage("--save-case would replace ", path, "; remove it, or name another folder");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> SaveCase(const inspect::NodeCase& alone, const std::string& folder) {
  const CaseFiles files(folder);
  SG_RETURN_IF_ERROR(MakeFolder(folder));
  SG_RETURN_IF_ERROR(SaveTensors(alone.feeds, files.feeds));
  SG_RETURN_IF_ERROR(SaveTensors(alone.expected, files.expected));
  SG_RETURN_IF_ERROR(SaveGraph(alone.graph, files.graph));
  return absl::StrCat(ShellWord(files.graph), " --inputs ", ShellWord(files.feeds), " --expect ",
                      ShellWord(files.expected));
}

}  // namespace stillgraph::cli
