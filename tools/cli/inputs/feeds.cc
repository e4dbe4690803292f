#include "stillgraph/tools/cli/inputs/feeds.h"

#include <algorithm>
#include <filesystem>
#include <functional>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/with_feeds.h"
#include "stillgraph/engine/inspect/names.h"
#include "stillgraph/engine/io/csv/read.h"
#include "stillgraph/engine/io/formats.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/stillgraph.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/category_ids.h"
#include "stillgraph/tools/cli/inputs/column_feeds.h"
#include "stillgraph/tools/cli/inputs/literal.h"
#include "stillgraph/tools/cli/inputs/tensor_json.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;
using internal::Quoted;
using internal::Within;

// The index of the first element that has changed, or the count of them all.
template <class From, class To>
int64_t CountSurvivors(const Tensor& given, const Tensor& converted) {
  // A long double holds every 64-bit integer, but is slower.
  using Exact =
      std::conditional_t<internal::Float<From> && internal::Float<To>, double, long double>;
  const auto exactly = []<class T>(T value) -> Exact {
    return internal::Convert<std::conditional_t<internal::Half<T>, float, T>>(value);
  };
  const From* const from = given.data<From>();
  const To* const to = converted.data<To>();
  for (int64_t i = 0; i < given.element_count(); ++i) {
    const Exact before = exactly(from[i]), after = exactly(to[i]);
    if (before != after && !(std::isnan(before) && std::isnan(after))) return i;
  }
  return given.element_count();
}

// A conversion that loses values comes second to a placeholder that holds them.
std::string CastAdvice(DType given, DType wanted) {
  if (internal::Holds(wanted, given)) return "; pass --cast to convert it";
  return absl::StrCat("; a placeholder of ", given,
                      " would keep its values, and --cast would round or clamp them");
}

absl::Status CheckSurvival(Tensor given, const Tensor& converted) {
  if (!given.is_dense()) {
    SG_ASSIGN_OR_RETURN(given, given.Copy());
  }
  const int64_t first = internal::VisitDType(converted.dtype(), [&]<class To>() {
    if (given.dtype() == DType::kF64) return CountSurvivors<double, To>(given, converted);
    if (given.dtype() == DType::kF32) return CountSurvivors<float, To>(given, converted);
    return CountSurvivors<int64_t, To>(given, converted);
  });
  if (first == given.element_count()) return absl::OkStatus();
  return Invalid("the file holds ", given.type(), ", and its value ",
                 internal::ScalarAt(given, first).ToString(), " would change as ",
                 converted.dtype(), CastAdvice(given.dtype(), converted.dtype()));
}

absl::StatusOr<Tensor> Converted(const Tensor& given, const TensorType& wanted, bool cast) {
  if (given.dtype() == wanted.dtype) return given;
  if (!cast && !StandsIn(given.dtype(), wanted.dtype)) {
    return Invalid("expected ", wanted, ", got ", given.type(),
                   CastAdvice(given.dtype(), wanted.dtype));
  }
  Builder builder;
  SG_ASSIGN_OR_RETURN(Tensor converted,
                      Eval(Cast(builder.Constant(given), wanted.dtype, {.saturate = true}),
                           Device::Cpu({.threads = 1})));
  if (!cast) SG_RETURN_IF_ERROR(CheckSurvival(given, converted));
  return converted;
}

bool IsListOfStrings(std::string_view text) {
  std::error_code ignored;
  return text.starts_with('[') && absl::StrContains(text, '"') &&
         !std::filesystem::exists(text, ignored);
}

bool IsFile(std::string_view text) { return !ParseLiteral(text).ok() && !IsListOfStrings(text); }

absl::StatusOr<Tensor> ListAs(std::string_view list, const TensorType& type, const Labels& labels) {
  std::string numbers;
  if (!labels.categories.empty()) {
    SG_ASSIGN_OR_RETURN(numbers, WithIds(list, labels, type.dtype));
    list = numbers;
  }
  SG_ASSIGN_OR_RETURN(const Literal literal, ParseLiteral(list));
  return LiteralAs(literal, type);
}

struct FileValue {
  Tensor tensor;
  std::optional<ColumnNames> columns;  // If it is a table.
};

absl::StatusOr<FileValue> DecodeValue(const internal::FileBytes& file, const TensorType& type,
                                      const Labels& labels, const FeedFlags& flags,
                                      const CsvFlags::Target& target) {
  Tensor tensor;
  std::string storage;
  if (internal::IsBinaryTensorFile(file.bytes)) {
    SG_ASSIGN_OR_RETURN(tensor, internal::DecodeTensor(file));
    SG_RETURN_IF_ERROR(flags.csv.CheckNoColumns(target));
    return FileValue{std::move(tensor)};
  }
  SG_ASSIGN_OR_RETURN(const std::string_view text, internal::DecodeText(file.bytes, storage));
  if (IsJson(text)) {
    SG_RETURN_IF_ERROR(flags.csv.CheckNoColumns(target));
    const auto type_of = [&](std::string_view) { return type; };
    const auto labels_of = [&](std::string_view) -> const Labels& { return labels; };
    SG_ASSIGN_OR_RETURN(const NamedTensors all, ParseTensorsJson(text, type_of, labels_of));
    if (all.size() == 1) return FileValue{all.begin()->second};
    return Invalid("holds ", internal::Counted(all.size(), "array"), " where one is wanted");
  }
  const std::string_view start = absl::StripLeadingAsciiWhitespace(text);
  const size_t first = start.find_first_not_of("[ \t\r\n");
  const bool has_strings =
      !labels.categories.empty() && first > 0 && first < start.size() && start[first] == '"';
  if (IsList(text) || has_strings) {
    SG_RETURN_IF_ERROR(flags.csv.CheckNoColumns(target));
    SG_ASSIGN_OR_RETURN(tensor, ListAs(text, type, labels));
    return FileValue{std::move(tensor)};
  }
  SG_ASSIGN_OR_RETURN(internal::csv::Table table, flags.csv.Read(text, type, target, labels));
  ReportUnused(table.unused);
  return FileValue{std::move(table.values), std::move(table.names)};
}

absl::StatusOr<FileValue> ReadAnyValue(std::string_view text, const TensorType& type,
                                       const Labels& labels, const FeedFlags& flags,
                                       const CsvFlags::Target& target) {
  const absl::StatusOr<Literal> literal = ParseLiteral(text);
  if (literal.ok() || (!labels.categories.empty() && IsListOfStrings(text))) {
    SG_ASSIGN_OR_RETURN(Tensor tensor, ListAs(text, type, labels));
    return FileValue{std::move(tensor)};
  }
  if (std::error_code ignored; text.starts_with("[") && !std::filesystem::exists(text, ignored)) {
    return Within("malformed literal", literal.status());
  }
  SG_ASSIGN_OR_RETURN(const internal::FileBytes file, internal::ReadFile(text));
  absl::StatusOr<FileValue> read = DecodeValue(file, type, labels, flags, target);
  // Text whose numbers do not fit the dtype goes by way of f64.
  if (!read.ok() && flags.cast && !internal::IsBinaryTensorFile(file.bytes)) {
    absl::StatusOr<FileValue> wide =
        DecodeValue(file, {DType::kF64, type.shape}, labels, flags, target);
    const bool loses_digits = wide.ok() && IsInteger(type.dtype) && ByteSize(type.dtype) == 8 &&
                              MayBeRoundedIntegers(wide->tensor);
    read = loses_digits ? Invalid(read.status().message(), "; --cast goes by way of f64, ",
                                  "which would round the whole numbers above 2^53")
                        : wide;
  }
  return Within(text, std::move(read));
}

absl::StatusOr<std::optional<ColumnNames>> AddFeed(const Graph& graph, const FeedFlags& flags,
                                                   const FeedSource& source, NamedTensors& feeds) {
  SG_ASSIGN_OR_RETURN(const TensorType type, graph.TypeOf(source.name));
  const std::string subject = "feed " + Quoted(source.name);
  SG_ASSIGN_OR_RETURN(FileValue value,
                      Within(subject, ReadAnyValue(source.text, type, graph.LabelsOf(source.name),
                                                   flags, FeedTarget(flags, source.name))));
  SG_ASSIGN_OR_RETURN(Tensor tensor, Within(subject, Converted(value.tensor, type, flags.cast)));
  feeds.Add(source.name, std::move(tensor));
  return std::move(value.columns);
}

// `files` are the sources that are, or may prove to be, tables.
absl::Status CheckCsvFlags(const FeedFlags& flags, absl::Span<const FeedSource> files) {
  std::vector<CsvFlags::Target> targets;
  for (const FeedSource& file : files) targets.push_back({file.name});
  for (const std::string& path : flags.files) {
    const std::string extension = internal::ExtensionOf(path);
    if (extension != ".npz" && extension != ".safetensors" && extension != ".json")
      targets.emplace_back();
  }
  for (const std::string& name : flags.also_read) targets.push_back({name, /*is_feed=*/false});
  return flags.csv.Check(targets);
}

absl::StatusOr<NamedTensors> ReadNamed(
    const Graph& graph, const std::string& path,
    absl::FunctionRef<absl::StatusOr<NamedTensors>(std::string_view)> read_table) {
  SG_ASSIGN_OR_RETURN(const internal::FileBytes file, internal::ReadFile(path));
  if (internal::IsBinaryTensorFile(file.bytes)) return Within(path, internal::DecodeTensors(file));
  std::string storage;
  SG_ASSIGN_OR_RETURN(const std::string_view text,
                      Within(path, internal::DecodeText(file.bytes, storage)));
  if (!IsJson(text)) return Within(path, read_table(text));
  const auto type_of = [&](std::string_view name) {
    return inspect::HasValue(graph, name) ? *graph.TypeOf(name) : TensorType{DType::kF64};
  };
  return Within(path, ParseTensorsJson(text, type_of, std::bind_front(&Graph::LabelsOf, &graph)));
}

absl::Status AddNamedFeeds(const Graph& graph, const FeedFlags& flags, const std::string& path,
                           NamedTensors& feeds) {
  absl::flat_hash_set<int> given_singly;
  for (const std::string_view value : flags.values) {
    SG_ASSIGN_OR_RETURN(const FeedSource source, SplitAssignment(graph, "-i", value));
    SG_ASSIGN_OR_RETURN(const int index, inspect::FindPlaceholder(graph, source.name));
    given_singly.insert(index);
  }
  const auto read_table = [&](std::string_view text) {
    std::vector<PlaceholderInfo> wanted;
    for (int index = 0; const PlaceholderInfo& each : graph.placeholders()) {
      if (!given_singly.contains(index++) && each.default_value.is_null()) wanted.push_back(each);
    }
    return ReadColumns(text, graph, wanted, flags.csv);
  };
  SG_ASSIGN_OR_RETURN(const NamedTensors tensors, ReadNamed(graph, path, read_table));
  for (const auto& [name, given] : tensors) {
    SG_ASSIGN_OR_RETURN(const int index, Within(path, inspect::FindPlaceholder(graph, name)));
    if (given_singly.contains(index)) continue;
    SG_ASSIGN_OR_RETURN(Tensor tensor,
                        Within(absl::StrCat(path, ": feed ", Quoted(name)),
                               Converted(given, graph.placeholders()[index].type, flags.cast)));
    feeds.Add(name, std::move(tensor));
  }
  return absl::OkStatus();
}

}  // namespace

bool StandsIn(DType given, DType wanted) {
  return given == DType::kF64 || given == DType::kI64 ||
         (given == DType::kF32 && wanted == DType::kBF16);
}

std::vector<Flag> FeedFlags::Flags() {
  std::vector<Flag> flags = {
      {"-i,--input", &values, "NAME=VALUE",
       "Feed a placeholder, or a named value, a literal or a file"},
      {"--inputs", &files, "FILE",
       "Feed every tensor of a file, or the columns of a table, by name"},
      {"--cast", &cast, "", "Convert fed files to their placeholders' dtypes, even with loss"},
      {"--by-position", &csv.by_position, "",
       "Take a table's columns as they come, whatever their names"},
  };
  std::ranges::move(csv.Flags(), std::back_inserter(flags));
  return flags;
}

absl::StatusOr<Tensor> ReadExpected(std::string_view text, const TensorType& type,
                                    const Labels& labels, const FeedFlags& flags,
                                    std::string_view name) {
  SG_ASSIGN_OR_RETURN(FileValue value,
                      ReadAnyValue(text, type, labels, flags, {name, /*is_feed=*/false}));
  return std::move(value.tensor);
}

absl::StatusOr<NamedTensors> ReadNamedTensors(const Graph& graph, const std::string& path) {
  return ReadNamed(graph, path, [](std::string_view) -> absl::StatusOr<NamedTensors> {
    return Invalid("not an npz, safetensors or JSON file");
  });
}

bool MayHoldNames(const std::string& text) {
  if (!IsFile(text)) return false;
  // A pipe cannot be looked at twice.
  if (std::error_code ignored; text == "-" || !std::filesystem::is_regular_file(text, ignored))
    return true;
  absl::StatusOr<internal::FileBytes> file = internal::MapFile(text);
  if (file.ok()) file = internal::ReadStart(*file, 1 << 16);
  if (!file.ok()) return true;
  using enum internal::Format;
  const internal::Format format = internal::FormatOf(file->bytes);
  std::string storage;
  return format == kText ? IsJson(internal::DecodeText(file->bytes, storage).value_or(""))
                         : format == kNpz || format == kSafetensors || format == kForeign;
}

absl::StatusOr<FeedSource> SplitAssignment(const Graph& graph, std::string_view flag,
                                           std::string_view assignment) {
  constexpr size_t kNone = std::string_view::npos;
  size_t at = assignment.find('=');
  while (at != kNone && !inspect::HasValue(graph, assignment.substr(0, at)))
    at = assignment.find('=', at + 1);
  if (at == kNone) at = assignment.find('=');
  if (at == kNone || at + 1 == assignment.size())
    return WrongUsage(flag, " takes NAME=FILE or NAME=LITERAL, not ", Quoted(assignment));
  return FeedSource{std::string(assignment.substr(0, at)), std::string(assignment.substr(at + 1))};
}

absl::StatusOr<Graph> AsFed(const Graph& graph, const FeedFlags& flags) {
  std::vector<std::string> names;
  for (const std::string_view value : flags.values) {
    SG_ASSIGN_OR_RETURN(const FeedSource source, SplitAssignment(graph, "-i", value));
    names.push_back(source.name);
  }
  return internal::WithFeeds(graph, names);
}

absl::StatusOr<std::vector<FeedSource>> SourcesOf(const Graph& graph, const FeedFlags& flags) {
  std::vector<FeedSource> sources;
  for (const std::string_view value : flags.values) {
    SG_ASSIGN_OR_RETURN(sources.emplace_back(), SplitAssignment(graph, "-i", value));
    SG_RETURN_IF_ERROR(inspect::FindPlaceholder(graph, sources.back().name).status());
    if (std::ranges::count(sources, sources.back().name, &FeedSource::name) > 1)
      return WrongUsage("-i gives ", Quoted(sources.back().name), " twice");
  }
  std::vector<FeedSource> files = sources;
  std::erase_if(files, [](const FeedSource& source) { return !IsFile(source.text); });
  SG_RETURN_IF_ERROR(CheckCsvFlags(flags, files));
  for (const std::string& path : flags.files) sources.push_back({"", path});
  return sources;
}

CsvFlags::Target FeedTarget(const FeedFlags& flags, std::string_view name) {
  const std::string prefix = absl::StrCat(name, "=");
  const auto is_other_file = [&](std::string_view value) {
    return !value.starts_with(prefix) && IsFile(value.substr(value.rfind('=') + 1));
  };
  return {name, /*is_feed=*/true, std::ranges::none_of(flags.values, is_other_file)};
}

absl::StatusOr<std::optional<ColumnNames>> AddFeeds(const Graph& graph, const FeedFlags& flags,
                                                    const FeedSource& source, NamedTensors& feeds) {
  if (!source.name.empty()) return AddFeed(graph, flags, source, feeds);
  SG_RETURN_IF_ERROR(AddNamedFeeds(graph, flags, source.text, feeds));
  return std::nullopt;
}

absl::StatusOr<NamedTensors> ReadFeeds(const Graph& graph, const FeedFlags& flags) {
  SG_ASSIGN_OR_RETURN(const std::vector<FeedSource> sources, SourcesOf(graph, flags));
  NamedTensors feeds;
  std::vector<FeedSource> tables;
  for (const FeedSource& source : sources) {
    SG_ASSIGN_OR_RETURN(const auto columns, AddFeeds(graph, flags, source, feeds));
    if (columns) tables.push_back(source);
  }
  SG_RETURN_IF_ERROR(CheckCsvFlags(flags, tables));
  return feeds;
}

}  // namespace stillgraph::cli
