#include "stillgraph/ops/onnx/import/text.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "stillgraph/ops/import/failure.h"

namespace stillgraph::importer {

Outcome::Text TextThrough(std::string_view op, const Outcomes& inputs) {
  Outcome::Text text = Outcome::kNoText;
  for (const Outcome& input : inputs) text = std::max(text, input.text);
  if (text == Outcome::kNoText) return text;
  const auto is_among = [&](std::string_view ops) {
    return absl::StrContains(ops, absl::StrCat(" ", op, " "));
  };
  if (is_among(" ArrayFeatureExtractor Concat Expand Flatten Gather Reshape Slice Split Squeeze "
               "Tile Transpose Unsqueeze Where "))
    return text;
  // Two fed texts that the model does not know would pass for equal.
  const bool compares =
      op == "Equal" && std::ranges::count(inputs, Outcome::kFedText, &Outcome::text) < 2;
  if (compares || is_among(" CategoryMapper LabelEncoder OneHotEncoder Shape Size "))
    return Outcome::kNoText;
  Refuse("text, in this op,");
}

}  // namespace stillgraph::importer
