// A literal must, in each dtype that it fits, be printed and read again as the same. So must the
// tensors of a JSON file.
#include <sstream>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/tests/fuzz/target.h"
#include "stillgraph/tests/fuzz/tensors.h"
#include "stillgraph/tools/cli/inputs/literal.h"
#include "stillgraph/tools/cli/inputs/tensor_json.h"

namespace stillgraph::fuzz {
namespace {

bool TryJson(std::string_view bytes) {
  const Labels labels{.categories = {Categories({"a", "nan"}), Categories()}};
  const auto labels_of = [&](std::string_view) -> const Labels& { return labels; };
  Accepted(cli::ParseTensorsJson(bytes, nullptr, labels_of).status());
  const absl::StatusOr<NamedTensors> tensors = cli::ParseTensorsJson(bytes);
  if (!Accepted(tensors.status())) return false;
  std::ostringstream printed;
  cli::WriteTensorsJson(*tensors, printed);
  const NamedTensors again = Must(cli::ParseTensorsJson(printed.view()));
  for (const auto& [name, tensor] : *tensors) RequireSame(again[name], tensor, printed.view());
  return true;
}

}  // namespace

bool TryInput(std::string_view bytes) {
  if (cli::IsJson(bytes)) return TryJson(bytes);
  const absl::StatusOr<cli::Literal> literal = cli::ParseLiteral(bytes);
  if (!Accepted(literal.status())) return false;
  for (const DType dtype : internal::kAllDTypes) {
    const absl::StatusOr<Tensor> tensor = cli::LiteralAs(*literal, {dtype, {"rows", 3}});
    if (!Accepted(tensor.status()) || tensor->element_count() == 0) continue;
    if (tensor->element_count() != literal->numbers.size()) Broken("numbers were left out");
    const std::string printed = internal::FormatElements(*tensor, INT64_MAX);
    RequireSame(Must(cli::LiteralAs(Must(cli::ParseLiteral(printed)), tensor->type())), *tensor,
                printed);
  }
  return true;
}

}  // namespace stillgraph::fuzz
