#include "stillgraph/ops/onnx/import/text.h"

#include <algorithm>

#include "stillgraph/ops/import/lists.h"

namespace stillgraph::importer {

Outcome::Text TextThrough(std::string_view op, const Outcomes& inputs) {
  Outcome::Text text = Outcome::kNoText;
  for (const Outcome& input : inputs) text = std::max(text, input.text);
  if (text == Outcome::kNoText) return text;
  if (IsAmong(op,
              "ArrayFeatureExtractor Concat Expand Flatten Gather Reshape Slice Split Squeeze "
              "Tile Transpose Unsqueeze Where"))
    return text;
  // Two fed texts that the model does not know would pass for equal.
  const bool compares =
      op == "Equal" && std::ranges::count(inputs, Outcome::kFedText, &Outcome::text) < 2;
  if (compares || IsAmong(op, "CategoryMapper LabelEncoder OneHotEncoder Shape Size"))
    return Outcome::kNoText;
  Refuse("text, in this op,");
}

}  // namespace stillgraph::importer
