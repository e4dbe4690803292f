#include "stillgraph/engine/io/csv/csv.h"

#include <algorithm>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/unicode.h"
#include "stillgraph/engine/io/csv/csv_text.h"
#include "stillgraph/engine/io/csv/read.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/new_file.h"

namespace stillgraph {
namespace {

std::string SetOption(internal::csv::Remedy remedy) {
  using enum internal::csv::Remedy;
  // clang-format off
  switch (remedy) {
    case kColumns:       return "set the option columns";
    case kSeparator:     return "set the option separator";
    case kDecimalPoint:  return "set decimal = '.'";
    case kDecimalComma:  return "set decimal = ','";
    case kHeader:        return "set header = true";
    case kNoHeader:      return "set header = false";
    case kSkipBlankRows: return "set keep_blank_rows = false";
    case kSkipComments:  return "set keep_comments = false";
    case kKeepComments:  return "set keep_comments = true";
    default:             return "set keep_blank_rows = true";
  }
  // clang-format on
}

}  // namespace

absl::StatusOr<Tensor> ParseCsv(std::string_view text, const CsvOptions& options) {
  std::string storage;
  SG_ASSIGN_OR_RETURN(text, internal::DecodeText(text, storage));
  SG_ASSIGN_OR_RETURN(internal::csv::Table table,
                      internal::csv::ReadTable(text, options, SetOption));
  return std::move(table.values);
}

absl::StatusOr<Tensor> LoadCsv(std::string_view path, const CsvOptions& options) {
  SG_ASSIGN_OR_RETURN(const internal::FileBytes file, internal::ReadFile(path));
  return internal::Within(path, ParseCsv(file.bytes, options));
}

absl::Status SaveCsv(const Tensor& tensor, std::string_view path) {
  constexpr int64_t kCellsAtOnce = 4096;
  constexpr size_t kBytesAtOnce = 1 << 16;
  if (tensor.is_null())
    return internal::Invalid(path, ": the tensor is null", internal::TensorAccess::WhyNull(tensor));
  if (tensor.rank() > 2) {
    return internal::Invalid(path, ": a table has at most two axes, and this is ", tensor.type());
  }
  SG_ASSIGN_OR_RETURN(const Tensor table, internal::Within(path, tensor.ToHost()));
  const char separator = internal::ExtensionOf(path) == ".tsv" ? '\t' : ',';
  const int64_t columns = table.rank() == 2 ? table.sizes()[1] : 1;

  SG_ASSIGN_OR_RETURN(const auto file, internal::NewFile::Create(path));
  std::string text;
  for (int64_t begin = 0, end = 0; begin < table.element_count(); begin = end) {
    end = begin + std::min(columns - begin % columns, kCellsAtOnce);
    internal::AppendCsvElements(table, begin, end, separator, text);
    text += end % columns == 0 ? '\n' : separator;
    if (text.size() < kBytesAtOnce) continue;
    SG_RETURN_IF_ERROR(file->Append(text));
    text.clear();
  }
  SG_RETURN_IF_ERROR(file->Append(text));
  return file->Commit();
}

}  // namespace stillgraph
