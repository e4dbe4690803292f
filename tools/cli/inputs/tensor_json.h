// Named tensors as JSON: {"x": {"dtype": "f32", "shape": [2], "values": [0.5, "nan"]}}.
// JSON has no words for them, so NaN and the infinities are the strings "nan", "inf" and "-inf".
// The bare NaN, Infinity and -Infinity that Python writes are read too.
#pragma once

#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/named_tensors.h"
#include "stillgraph/engine/graph/graph.h"
#include "stillgraph/tools/cli/inputs/literal.h"

namespace stillgraph::cli {

// "f32".
absl::StatusOr<DType> DTypeNamed(std::string_view name);

// In quotes. Bytes that are not UTF-8, as a path may have, become U+FFFD.
std::string JsonString(std::string_view text);

// Nested lists. An empty tensor is one empty list, however long its other axes are.
// An id that has a category is written as that.
void WriteValuesJson(const Tensor& tensor, std::ostream& out, const Labels& labels = {});
// With no line end. A tensor that has categories in the graph gets "labels" beside its "values".
void WriteTensorsJson(const NamedTensors& tensors, std::ostream& out, const Graph* graph = nullptr);

// Whether it begins as a JSON object does.
bool IsJson(std::string_view text);

// The error for text that is read as f64 only because no dtype was given, if that rounds an id.
absl::Status RoundedIntegerError();
// Gives that error if f64 would round one of the literal's integers.
absl::Status CheckFitsF64(const Literal& literal);

// A tensor may also be just its values: {"x": [0.5, 1]}. It then has the type that `type_of` gives
// for its name, or else is f64, which must not round its integers. Where `labels_of` gives
// categories, values may be strings.
using TypeOfName = std::function<std::optional<TensorType>(std::string_view)>;
using LabelsOfName = std::function<const Labels&(std::string_view)>;
absl::StatusOr<NamedTensors> ParseTensorsJson(std::string_view text,
                                              const TypeOfName& type_of = nullptr,
                                              const LabelsOfName& labels_of = nullptr);

}  // namespace stillgraph::cli
