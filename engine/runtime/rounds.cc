#include "stillgraph/engine/runtime/rounds.h"

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/tensor_elements.h"

namespace stillgraph::internal {

absl::StatusOr<Sizes> AnswerIn(const Tensor& fetched) {
  SG_ASSIGN_OR_RETURN(const Tensor answer, fetched.ToHost());
  return answer.dtype() == DType::kBool ? Sizes{ElementAt<bool>(answer, 0)} : IntegersOf(answer);
}

absl::StatusOr<Specialisation> NewsFrom(const Runner& runner, const absl::Status& status,
                                        absl::Span<const Tensor> outputs) {
  Specialisation news{runner.sizes_to_specialise()};
  if (!news.empty()) return news;
  SG_RETURN_IF_ERROR(status);
  for (size_t i = 0; const int node : runner.compilation().questions) {
    SG_ASSIGN_OR_RETURN(news.answers[node], AnswerIn(outputs[i++]));
  }
  return news;
}

}  // namespace stillgraph::internal
