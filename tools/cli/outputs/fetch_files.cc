#include "stillgraph/tools/cli/outputs/fetch_files.h"

#include <algorithm>
#include <filesystem>

#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/csv/csv_text.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/tensor_json.h"
#include "stillgraph/tools/cli/outputs/file_stream.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;
using internal::Quoted;

enum class Holds { kUnknown, kOne, kNamed, kTable, kJson };

Holds WhatItHolds(std::string_view path) {
  const std::string extension = internal::ExtensionOf(path);
  if (extension == ".npy" || extension == ".png") return Holds::kOne;
  if (extension == ".npz" || extension == ".safetensors") return Holds::kNamed;
  if (extension == ".csv" || extension == ".tsv") return Holds::kTable;
  return extension == ".json" ? Holds::kJson : Holds::kUnknown;
}

absl::Span<const int64_t> RowSizes(const Tensor& tensor) {
  return absl::MakeConstSpan(tensor.sizes()).subspan(tensor.rank() > 0 ? 1 : 0);
}

absl::StatusOr<int64_t> CountRows(const NamedTensors& fetched) {
  const auto leader =
      std::ranges::find_if(fetched, [](const auto& entry) { return entry.second.rank() > 0; });
  if (leader == fetched.end()) return 1;
  const int64_t rows = leader->second.sizes()[0];
  for (const auto& [name, tensor] : fetched) {
    if (tensor.rank() == 0 ? rows > 0 : tensor.sizes()[0] == rows) continue;
    return Invalid("the columns of a table have one length, but ", Quoted(leader->first), " is ",
                   leader->second.type(), " and ", Quoted(name), " is ", tensor.type(),
                   "; pick fetches with -f, or write .npz");
  }
  return rows;
}

const Labels& LabelsOf(const Graph* graph, std::string_view name) {
  return graph ? graph->LabelsOf(name) : internal::MadeOnce([] { return Labels(); });
}

// Side by side, under a header. One of rank 0 is repeated in every row.
absl::Status WriteTable(const NamedTensors& fetched, const Graph* graph, char separator,
                        std::ostream& out) {
  constexpr int64_t kMaxColumns = 1 << 24;  // With no rows, nothing else bounds the header.
  SG_ASSIGN_OR_RETURN(const int64_t rows, CountRows(fetched));
  std::string line;
  for (const auto& [name, tensor] : fetched) {
    if (internal::CountOf(RowSizes(tensor)) > kMaxColumns)
      return Invalid(Quoted(name), " passes the limit of ", kMaxColumns, " columns; write .npz");
    AppendColumnNames(name, RowSizes(tensor), separator, LabelsOf(graph, name), line);
  }
  for (int64_t row = 0; !line.empty() && out; ++row) {
    line.back() = '\n';
    out << std::exchange(line, "");
    for (const auto& [name, tensor] : fetched) {
      const int64_t width = internal::CountOf(RowSizes(tensor));
      if (width == 0 || row == rows) continue;
      const int64_t first = tensor.rank() == 0 ? 0 : row * width;
      internal::AppendCsvElements(tensor, first, first + width, separator, line,
                                  LabelsOf(graph, name));
      line += separator;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckFetchFile(std::string_view path, size_t fetches) {
  const Holds holds = WhatItHolds(path);
  if (holds == Holds::kUnknown)
    return WrongUsage(path, ": -o writes .npz, .safetensors, .npy, .csv, .tsv, .json or .png");
  if (holds != Holds::kOne || fetches == 1) return absl::OkStatus();
  return WrongUsage(path, ": such a file holds one tensor, not ", fetches,
                    "; pick one with -f, or write .npz");
}

absl::Status SaveFetches(const NamedTensors& fetched, std::string_view path, const Graph* graph) {
  const Holds holds = WhatItHolds(path);
  if (holds == Holds::kNamed) return SaveTensors(fetched, path);
  if (holds != Holds::kJson && fetched.size() == 1 &&
      (holds != Holds::kTable || LabelsOf(graph, fetched.begin()->first).empty()))
    return SaveTensor(fetched.begin()->second, path);
  SG_ASSIGN_OR_RETURN(auto file, internal::NewFile::Create(path));
  FileStream out(std::move(file));
  if (holds == Holds::kJson) {
    WriteTensorsJson(fetched, out, graph);
    out << '\n';
  } else {
    SG_RETURN_IF_ERROR(internal::Within(path, WriteTable(fetched, graph, SeparatorFor(path), out)));
  }
  return out.Commit();
}

absl::Status MakeFolder(const std::string& path) {
  std::error_code error;
  if (!path.empty()) std::filesystem::create_directories(path, error);
  return absl::ErrnoToStatus(error.value(), path + ": cannot make the folder");
}

char SeparatorFor(std::string_view path) {
  return internal::ExtensionOf(path) == ".tsv" ? '\t' : ',';
}

void AppendColumnNames(std::string_view name, absl::Span<const int64_t> sizes, char separator,
                       const Labels& labels, std::string& out) {
  const bool has_names = sizes.size() == 1 && sizes[0] == std::ssize(labels.columns);
  for (int64_t i = 0; i < internal::CountOf(sizes); ++i) {
    const std::string at = has_names       ? absl::StrCat("[", labels.columns[i], "]")
                           : sizes.empty() ? ""
                                           : internal::FormatList(internal::Unravel(i, sizes));
    internal::AppendCsvText(absl::StrCat(name, at), separator, out);
    out += separator;
  }
}

}  // namespace stillgraph::cli
