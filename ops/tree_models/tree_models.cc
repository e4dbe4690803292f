#include "stillgraph/ops/tree_models/tree_models.h"

#include <string>

#include "absl/strings/ascii.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/unicode.h"
#include "stillgraph/engine/graph/internal/value_access.h"
#include "stillgraph/engine/io/file.h"
#include "stillgraph/engine/io/side_path.h"
#include "stillgraph/ops/import/failure.h"
#include "stillgraph/ops/shape.h"
#include "stillgraph/ops/tree_models/readers.h"

namespace stillgraph {
namespace importer {
namespace {

constexpr int64_t kMaxFileBytes = int64_t{1} << 31;

std::string TextAtStart(std::string_view start) {
  std::string storage;
  return std::string(absl::StripLeadingAsciiWhitespace(
      internal::DecodeText(start.substr(0, 64), storage).value_or("")));
}

absl::StatusOr<Graph> Parse(std::string_view bytes, std::string_view source,
                            void (*read)(std::string_view, Builder&)) {
  SG_RETURN_IF_ERROR(internal::Within(source, internal::RefuseLfsPointer(bytes)));
  Builder builder;
  internal::ValueAccess::AssemblerOf(builder)->OverridePlace(std::string(source));
  try {
    std::string storage;
    if (bytes.empty()) Malformed("the file is empty");
    read(OrThrow(internal::DecodeText(bytes, storage)), builder);
  } catch (const Failure& failure) {
    return internal::Within(source, failure.status);
  }
  return builder.Build();
}

}  // namespace

bool LooksLikeXgboost(std::string_view start) { return TextAtStart(start).starts_with('{'); }

bool LooksLikeLightGbm(std::string_view start) {
  const std::string text = TextAtStart(start);
  return absl::StripTrailingAsciiWhitespace(text.substr(0, text.find_first_of("\r\n"))) == "tree";
}

Value AddForest(Builder& builder, const ForestBuilder& forest, DType dtype, int64_t features,
                const Labels& labels) {
  const Value x = builder.Placeholder("x", dtype, {"rows", features});
  if (!labels.empty()) builder.Label(x, labels);
  const TreeEnsembleResult result = forest.Apply(x);
  builder.Name("leaves", forest.NumbersOf(result.leaves));
  return result.sums;
}

void AddResults(Builder& builder, const Value& margins, const Value& scores) {
  const auto plain = [](const Value& x) { return x.shape().back() == 1 ? Squeeze(x, -1) : x; };
  builder.Name("margins", plain(margins));
  builder.Fetch("scores", plain(scores));
}

}  // namespace importer

absl::StatusOr<Graph> LoadXgboost(std::string_view path) {
  SG_ASSIGN_OR_RETURN(const auto file, internal::ReadFile(path, importer::kMaxFileBytes));
  return ParseXgboost(file.bytes, path);
}

absl::StatusOr<Graph> LoadLightGbm(std::string_view path) {
  SG_ASSIGN_OR_RETURN(const auto file, internal::ReadFile(path, importer::kMaxFileBytes));
  return ParseLightGbm(file.bytes, path);
}

absl::StatusOr<Graph> ParseXgboost(std::string_view bytes, std::string_view source) {
  return importer::Parse(bytes, source, importer::ReadXgboost);
}

absl::StatusOr<Graph> ParseLightGbm(std::string_view bytes, std::string_view source) {
  return importer::Parse(bytes, source, importer::ReadLightGbm);
}

}  // namespace stillgraph
