#include "stillgraph/ops/internal/einsum_order.h"

#include <algorithm>
#include <optional>

namespace stillgraph::internal {
namespace {

// What multiplying one pair would take: its multiplications, and the elements that it adds to those
// held in all.
struct Costs {
  double work, growth;
};
using Score = std::pair<double, double> (*)(const Costs&);

struct Order {
  std::vector<std::pair<int, int>> pairs;
  double work = 0;
};

// Takes the pair with the lowest score each time, and of equals the first.
Order Greedy(std::vector<LabelSet> operands, const LabelSet& result, const LabelSizes& sizes,
             Score score) {
  std::vector<int> used;
  LabelSet all;
  for (const LabelSet& operand : operands) all |= operand;
  for (int label = 0; label < all.size(); ++label) {
    if (all[label]) used.push_back(label);
  }
  const auto elements = [&](const LabelSet& labels) {
    double count = 1;
    for (const int label : used) count *= labels[label] ? sizes[label] : 1;
    return count;
  };
  struct Choice {
    int first, second;
    LabelSet product;
    Costs costs;
  };
  Order order;
  while (operands.size() > 1) {
    // The labels that at least one, two and three operands have. The result's are always needed.
    LabelSet once = result, twice = result, thrice = result;
    for (const LabelSet& operand : operands) {
      thrice |= twice & operand;
      twice |= once & operand;
      once |= operand;
    }
    std::optional<Choice> best;
    for (int i = 0; i < operands.size(); ++i) {
      for (int j = i + 1; j < operands.size(); ++j) {
        const LabelSet &x = operands[i], &y = operands[j];
        const LabelSet product = (x & y & thrice) | ((x ^ y) & twice);
        const Costs costs{elements(product | (x & y)),
                          elements(product) - elements(x) - elements(y)};
        if (!best || score(costs) < score(best->costs)) best = {i, j, product, costs};
      }
    }
    order.pairs.emplace_back(best->first, best->second);
    order.work += best->costs.work;
    operands[best->first] = best->product;
    operands.erase(operands.begin() + best->second);
  }
  return order;
}

}  // namespace

std::vector<std::pair<int, int>> ContractionOrder(const std::vector<LabelSet>& operands,
                                                  const LabelSet& result, const LabelSizes& sizes) {
  // The best order takes exponential time to find, and each greedy rule has cases that it gets
  // badly wrong. So these all run, and the cheapest wins. The first goes from left to right.
  constexpr Score kScores[] = {
      [](const Costs&) { return std::pair(0.0, 0.0); },
      [](const Costs& costs) { return std::pair(costs.growth, costs.work); },
      [](const Costs& costs) { return std::pair(costs.work, costs.growth); },
  };
  std::vector<Order> orders;
  for (const Score score : kScores) orders.push_back(Greedy(operands, result, sizes, score));
  return std::ranges::min_element(orders, {}, &Order::work)->pairs;
}

}  // namespace stillgraph::internal
