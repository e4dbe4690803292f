#include "stillgraph/tests/fakes/ascend/state/error.h"

#include <utility>

namespace stillgraph::test::ascend {

void Append(std::string& text, int64_t number) { text += std::to_string(number); }

void Append(std::string& text, const std::vector<int64_t>& shape) {
  text += '[';
  for (size_t i = 0; i < shape.size(); ++i) text += Words(i > 0 ? ", " : "", shape[i]);
  text += ']';
}

void Decline(int code, std::string message) { throw Error{code, std::move(message), false}; }

}  // namespace stillgraph::test::ascend
