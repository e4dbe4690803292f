#include "stillgraph/tools/cli/outputs/batch_output.h"

#include <filesystem>
#include <optional>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/io/csv/csv_text.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/tensor_json.h"
#include "stillgraph/tools/cli/outputs/fetch_files.h"
#include "stillgraph/tools/cli/outputs/file_stream.h"

namespace stillgraph::cli {
namespace {

class Files : public BatchOutput {
 public:
  Files(const Graph& graph, std::string pattern) : graph_(graph), pattern_(std::move(pattern)) {}

  bool has_file_for_each() const override { return true; }
  std::string PathFor(std::string_view name) const override {
    return absl::StrReplaceAll(pattern_, {{kName, name}});
  }

  absl::Status Write(const Input& input, const NamedTensors& fetched) override {
    const std::string path = PathFor(input.name);
    SG_RETURN_IF_ERROR(MakeFolder(std::filesystem::path(path).parent_path()));
    return SaveFetches(fetched, path, &graph_);
  }

 private:
  const Graph graph_;
  std::string pattern_;
};

class Rows : public BatchOutput {
 public:
  // With no path, the rows go to `out`.
  absl::Status Open(const std::string& path, std::ostream& out) {
    path_ = path;
    out_ = &out;
    if (path.empty()) return absl::OkStatus();
    SG_ASSIGN_OR_RETURN(auto file, internal::NewFile::Create(path));
    out_ = &file_.emplace(std::move(file));
    return absl::OkStatus();
  }

  std::string PathFor(std::string_view /*name*/) const override { return path_; }
  absl::Status Finish() override { return file_ ? file_->Commit() : absl::OkStatus(); }

 protected:
  std::ostream& out() { return *out_; }

  // The next command in a pipeline gets each row at once.
  absl::Status EndRow() {
    if (file_) return file_->status();
    return out_->flush() ? absl::OkStatus() : CannotWriteOutput();
  }

 private:
  std::string path_;
  std::optional<FileStream> file_;
  std::ostream* out_ = nullptr;
};

class CsvRows : public Rows {
 public:
  CsvRows(const Graph& graph, const std::vector<std::string>& fetches, char separator)
      : graph_(graph), separator_(separator), line_{"file" + std::string(1, separator)} {
    constexpr int64_t kMaxColumns = 4096;
    for (const std::string& name : fetches) {
      const auto sizes = internal::Evaluate(graph.TypeOf(name)->shape, {});
      const int64_t count = sizes ? internal::CountOf(*sizes) : 0;
      is_list_.push_back(count == 0 || count > kMaxColumns);
      AppendColumnNames(name, is_list_.back() ? Sizes() : *sizes, separator, graph.LabelsOf(name),
                        line_);
    }
    line_.back() = '\n';
  }

  absl::Status Write(const Input& input, const NamedTensors& fetched) override {
    internal::AppendCsvText(input.path, separator_, line_);
    for (size_t i = 0; const auto& [name, tensor] : fetched) {
      line_ += separator_;
      if (is_list_[i++]) {
        std::ostringstream list;
        WriteValuesJson(tensor, list, graph_.LabelsOf(name));
        internal::AppendCsvText(list.view(), separator_, line_);
      } else {
        internal::AppendCsvElements(tensor, 0, tensor.element_count(), separator_, line_,
                                    graph_.LabelsOf(name));
      }
    }
    out() << std::exchange(line_, "") << '\n';
    return EndRow();
  }

  absl::Status Finish() override {
    out() << line_;
    return Rows::Finish();
  }

 private:
  const Graph graph_;
  char separator_;
  std::string line_;  // At first, the header.
  // A fetch whose shape varies, or is large, is one cell that holds a JSON list.
  std::vector<bool> is_list_;
};

// An object to a line. In a .json file they make up a list.
class JsonRows : public Rows {
 public:
  JsonRows(const Graph& graph, bool as_list) : graph_(graph), as_list_(as_list) {}

  absl::Status Write(const Input& input, const NamedTensors& fetched) override {
    WriteTensorsJson(fetched, Begin(input) << R"("fetches":)", &graph_);
    out() << (as_list_ ? "}" : "}\n");
    return EndRow();
  }

  void WriteFailure(const Input& input, const absl::Status& error) override {
    Begin(input) << R"("error":)" << JsonString(error.message()) << (as_list_ ? "}" : "}\n");
    EndRow().IgnoreError();  // A stream that has failed stays so.
  }

  absl::Status Finish() override {
    if (as_list_) out() << "\n]\n";
    return Rows::Finish();
  }

 private:
  std::ostream& Begin(const Input& input) {
    if (as_list_) out() << (std::exchange(is_first_, false) ? "[\n" : ",\n");
    return out() << R"({"file":)" << JsonString(input.path) << ',';
  }

  const Graph graph_;
  bool as_list_, is_first_ = true;
};

}  // namespace

absl::StatusOr<std::unique_ptr<BatchOutput>> BatchOutput::Open(
    const Graph& graph, const std::vector<std::string>& fetches, std::string path, bool json,
    std::ostream& out) {
  std::error_code ignored;
  const bool is_folder = path.ends_with('/') || std::filesystem::is_directory(path, ignored);
  if (is_folder) path = std::filesystem::path(path) / absl::StrCat(kName, ".npz");
  if (absl::StrContains(path, kName)) {
    SG_RETURN_IF_ERROR(CheckFetchFile(path, fetches.size()));
    return std::make_unique<Files>(graph, path);
  }
  if (path.find('{') < path.rfind('}') && absl::StrContains(path, '}'))
    return WrongUsage(path, ": the only field that -o fills in is {name}");
  const std::string extension = internal::ExtensionOf(path);
  std::unique_ptr<Rows> rows;
  if (json || extension == ".json" || extension == ".jsonl") {
    rows = std::make_unique<JsonRows>(graph, extension == ".json");
  } else if (path.empty() || extension == ".csv" || extension == ".tsv") {
    rows = std::make_unique<CsvRows>(graph, fetches, SeparatorFor(path));
  } else {
    return WrongUsage(path, ": for many inputs, -o writes rows to .csv, .tsv, .json or .jsonl, or ",
                      "files to a folder/ or to a path such as 'out/{name}.npy'");
  }
  SG_RETURN_IF_ERROR(rows->Open(path, out));
  return rows;
}

}  // namespace stillgraph::cli
