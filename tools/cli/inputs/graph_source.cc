#include "stillgraph/tools/cli/inputs/graph_source.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/ops/import/any_graph.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/outputs/terminal.h"

namespace stillgraph::cli {
namespace {

struct Source {
  // A file is read again only if there is an error. A pipe cannot be, so its bytes are kept.
  std::optional<std::string_view> Line(const std::string& path, size_t number) {
    if (!file) file = internal::ReadFile(path).value_or(internal::FileBytes());
    std::string_view rest;
    if (!is_split) rest = internal::DecodeText(file->bytes, decoded).value_or("");
    while (!is_split) {
      const size_t end = rest.find_first_of("\r\n");
      lines.push_back(rest.substr(0, end));
      is_split = end == std::string_view::npos;
      if (!is_split) rest.remove_prefix(end + (rest.substr(end).starts_with("\r\n") ? 2 : 1));
    }
    return number - 1 < lines.size() ? std::optional(lines[number - 1]) : std::nullopt;
  }

  std::optional<internal::FileBytes> file;
  std::string decoded;
  std::vector<std::string_view> lines;
  bool is_split = false;
};

std::map<std::string, Source>& Sources() {
  return internal::MadeOnce([] { return std::map<std::string, Source>(); });
}

bool Continues(char byte) { return (byte & 0xC0) == 0x80; }

// Protobuf's columns count bytes, with a tab stop at every eighth.
size_t OffsetOfColumn(std::string_view line, size_t column) {
  size_t offset = 0;
  for (size_t at = 0; offset < line.size() && at + 1 < column; ++offset)
    at += line[offset] == '\t' ? 8 - at % 8 : 1;
  return offset;
}

size_t TokenLength(std::string_view text) {
  if (text.starts_with('"') || text.starts_with('\'')) {
    size_t end = 1;
    while (end < text.size() && text[end] != text[0]) end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
  }
  const auto in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; };
  return std::ranges::find_if_not(text, in_word) - text.begin();
}

// On a terminal. Chinese, Japanese and Korean letters and emoji, which are double, begin so.
size_t WidthOf(std::string_view text) {
  size_t width = 0;
  for (const uint8_t byte : text)
    width += Continues(byte) ? 0 : (byte >= 0xE3 && byte <= 0xED) || byte >= 0xF0 ? 2 : 1;
  return width;
}

void PrintCaret(std::string_view line, size_t number, size_t column, std::ostream& out) {
  constexpr size_t kBefore = 60, kWidth = 110;  // A line of weights can be megabytes long.
  const size_t offset = OffsetOfColumn(line, column);
  size_t begin = line.size() > kWidth && offset > kBefore ? offset - kBefore : 0;
  size_t end = std::min(begin + kWidth, line.size());
  while (begin < offset && Continues(line[begin])) ++begin;
  while (end > offset && end < line.size() && Continues(line[end])) --end;

  std::string shown(line.substr(begin, end - begin));
  const bool is_utf8 = internal::IsUtf8(shown);
  for (char& c : shown) {
    if (absl::ascii_iscntrl(c) || (!is_utf8 && !absl::ascii_isascii(c))) c = c == '\t' ? ' ' : '?';
  }
  const std::string_view cut = begin > 0 ? "..." : "";
  const std::string_view token = std::string_view(shown).substr(offset - begin);
  std::string caret(std::max<size_t>(WidthOf(token.substr(0, TokenLength(token))), 1), '~');
  caret[0] = '^';
  const std::string margin = absl::StrFormat("%5d | ", number);
  out << Styled{Styled::kDim, margin} << cut << shown << (end < line.size() ? "...\n" : "\n")
      << Styled{Styled::kDim, absl::StrFormat("%*s", static_cast<int>(margin.size()), "| ")}
      << std::string(cut.size() + WidthOf(shown.substr(0, offset - begin)), ' ')
      << Styled{Styled::kBad, caret} << '\n';
}

// False if the error does not begin "path:line:column: ".
bool PrintAtPlace(std::string_view error, const std::string& path, Source& source, bool quote,
                  std::ostream& out) {
  std::string_view rest = error;
  if (!absl::ConsumePrefix(&rest, path + ":")) return false;
  const std::vector<std::string_view> parts = absl::StrSplit(rest, absl::MaxSplits(':', 2));
  size_t number, column;
  if (parts.size() < 3 || !absl::SimpleAtoi(parts[0], &number) ||
      !absl::SimpleAtoi(parts[1], &column))
    return false;
  out << Styled{Styled::kBold, error.substr(0, error.size() - parts[2].size())} << parts[2] << '\n';
  if (const auto line = source.Line(path, number); line && quote)
    PrintCaret(*line, number, column, out);
  return true;
}

}  // namespace

absl::StatusOr<Graph> OpenGraph(const std::string& path, const OnnxOptions& options) {
  Source& source = Sources()[path];
  if (std::error_code ignored; path != "-" && std::filesystem::is_regular_file(path, ignored))
    return internal::LoadGraphOrModel(path, options);
  if (!source.file) {
    SG_ASSIGN_OR_RETURN(source.file, internal::ReadFile(path, internal::kMaxProtobufBytes));
  }
  return internal::ParseGraphOrModel(source.file->bytes, path, options);
}

std::vector<std::string> FilesOfGraph(const std::string& path) {
  // The last two are where exporters put a model's external data.
  return {path, path + ".safetensors", path + ".data", path + "_data"};
}

absl::Status CheckSparesGraph(const std::string& graph, std::string_view flag,
                              const std::string& output) {
  for (const std::string& file : FilesOfGraph(graph)) {
    if (std::error_code ignored; std::filesystem::equivalent(file, output, ignored))
      return WrongUsage(file, " is part of the graph, and ", flag, " would replace it");
  }
  return absl::OkStatus();
}

void PrintErrors(std::string_view message, std::ostream& out) {
  int quotes_left = 100;  // Each may have to walk along a very long line.
  for (const std::string_view error : absl::StrSplit(message, '\n', absl::SkipEmpty())) {
    const bool printed = std::ranges::any_of(Sources(), [&](auto& entry) {
      return PrintAtPlace(error, entry.first, entry.second, quotes_left > 0, out);
    });
    if (printed) --quotes_left;
    if (!printed) out << error << '\n';
  }
}

}  // namespace stillgraph::cli
