#include "stillgraph/ops/onnx/converters/attention_products.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/engine/graph/internal/value_access.h"

namespace stillgraph::importer {
namespace {

using internal::ValueAccess;

Shape MatrixOf(const Value& x) { return ShapeFrom(x, Rank(x) - 2); }
Shape BatchOf(const Value& x) { return ShapePart(x, 0, Rank(x) - 2); }

// The other operand and the factor, if `y` is a product by a number as small as a scale of keys is.
// So moving it to the queries cannot make them overflow.
std::optional<std::pair<Value, Value>> Unscaled(const Value& y) {
  const std::optional<Producer> product = ProducerOf(y, "Multiply");
  for (int i = 0; product && i < 2; ++i) {
    const Value &other = product->inputs[1 - i], &factor = product->inputs[i];
    if (other.type() != y.type() || factor.dtype() != y.dtype() || Count(factor.shape()) != 1)
      continue;
    const std::optional<std::vector<double>> known = KnownReals(factor);
    if (known && known->front() >= 0x1p-8 && known->front() <= 1)
      return std::pair(other, Reshaped(factor, {}));
  }
  return std::nullopt;
}

// Passes over a Reshape that leaves the matrices as they are.
Value BeforeBatchReshape(const Value& x) {
  const std::optional<Producer> reshape = ProducerOf(x, "Reshape");
  if (!reshape || Rank(reshape->inputs[0]) < 2) return x;
  return MatrixOf(reshape->inputs[0]) == MatrixOf(x) ? reshape->inputs[0] : x;
}

// The matrices that `y` has the transposes of, with the batch axes of `y`.
std::optional<Value> Untransposed(const Value& y) {
  const Value transposed = BeforeBatchReshape(y);
  const std::optional<Producer> transpose = ProducerOf(transposed, "Transpose");
  const auto* const axes = transpose ? internal::FindAttr<Ints>(transpose->attrs, "axes") : nullptr;
  Ints swap = AxisRange(0, Rank(transposed));
  std::swap(swap.end()[-2], swap.back());
  if (axes == nullptr || *axes != swap) return std::nullopt;
  for (const Value& source : {transpose->inputs[0], BeforeBatchReshape(transpose->inputs[0])}) {
    if (BatchOf(source) == BatchOf(y)) return source;
  }
  return std::nullopt;
}

// [..., groups, 1, rows, columns], if `y` repeats each of those matrices for the heads of a group.
std::optional<Value> Unrepeated(const Value& y) {
  const std::optional<Producer> reshape = ProducerOf(y, "Reshape");
  const std::optional<Producer> repeat =
      reshape ? ProducerOf(reshape->inputs[0], "BroadcastTo") : std::nullopt;
  if (!repeat || Rank(reshape->inputs[0]) != Rank(y) + 1) return std::nullopt;
  Shape once = reshape->inputs[0].shape(), merged = once;
  once.end()[-3] = 1;
  merged.end()[-4] = merged.end()[-4] * merged.end()[-3];
  merged.erase(merged.end() - 3);
  if (repeat->inputs[0].shape() != once || merged != y.shape() || !once.end()[-4].size() ||
      !SizeOf(y, -3).size() || SizeOf(y, -3) == 0)
    return std::nullopt;
  return repeat->inputs[0];
}

// Splits the axis of the heads, as the product by the keys has it. All that leads from there to the
// product by the values is written again in that shape, so that the compiler can fuse it.
class Regrouper {
 public:
  Regrouper(const Dim& groups, const Dim& heads) : groups_(groups), heads_(heads) {}

  Value Regrouped(const Value& x, int depth = 0) {
    const std::optional<Value> again = Again(x, depth);
    return again ? *again : Reshape(x, GroupedShape(x));
  }

 private:
  Shape GroupedShape(const Value& x) const {
    const Shape heads = SizeOf(x, -3) == 1 ? Shape{1, 1} : Shape{groups_, heads_ / groups_};
    return Joined({ShapePart(x, 0, Rank(x) - 3), heads, MatrixOf(x)});
  }

  // Nothing unless a grouped product lies a few steps before `x`.
  std::optional<Value> Again(const Value& x, int depth) {
    constexpr int kMaxDepth = 10;
    if (depth > kMaxDepth || Rank(x) < 3 || SizeOf(x, -3) != heads_) return std::nullopt;
    const auto known = done_.find(ValueAccess::IdOf(x));
    if (known != done_.end()) return known->second;
    std::optional<Value> again = Rewritten(x, depth);
    return done_[ValueAccess::IdOf(x)] = again;
  }

  std::optional<Value> Rewritten(const Value& x, int depth) {
    constexpr std::string_view kElementWise[] = {
        "Add", "Cast", "Divide", "IsNan", "Maximum", "Multiply", "Subtract", "Tanh", "Where"};
    std::optional<Producer> node = ProducerOf(x);
    if (!node) return std::nullopt;
    if (node->op->name == "Reshape" && node->inputs[0].shape() == GroupedShape(x))
      return node->inputs[0];
    if (node->op->name == "Softmax" &&
        AxisIn(Rank(x), node->Int("axis").value_or(-1)) == Rank(x) - 1) {
      node->attrs.clear();
    } else if (std::ranges::count(kElementWise, node->op->name) == 0) {
      return std::nullopt;
    }
    const auto leads_on = [&](const Value& input) { return Again(input, depth + 1).has_value(); };
    const auto fits = [&](const Value& input) {
      return Rank(input) < 3 || SizeOf(input, -3) == 1 || SizeOf(input, -3) == heads_;
    };
    if (!std::ranges::all_of(node->inputs, fits) || std::ranges::none_of(node->inputs, leads_on))
      return std::nullopt;
    std::vector<Value> inputs;
    for (const Value& input : node->inputs)
      inputs.push_back(Rank(input) < 3 ? input : Regrouped(input, depth + 1));
    return ApplyToAll(*node->op, inputs, node->attrs)[0];
  }

  const Dim groups_, heads_;
  absl::flat_hash_map<internal::ValueId, std::optional<Value>> done_;
};

}  // namespace

Value ProductInPlace(Value x, Value y) {
  if (Rank(x) < 3 || Rank(y) != Rank(x) || x.dtype() != y.dtype() || !IsFloat(y.dtype()))
    return MatMul(x, y);
  if (const auto unscaled = Unscaled(y)) {
    x = x * unscaled->second;
    y = unscaled->first;
  }
  const std::optional<Value> keys = Untransposed(y);
  const std::optional<Value> shared = Unrepeated(keys.value_or(y));
  if (!shared || SizeOf(x, -3) != SizeOf(y, -3))
    return MatMul(x, keys ? MoveAxis(*keys, -1, -2) : y);
  const Value product = MatMul(Regrouper(SizeOf(*shared, -4), SizeOf(x, -3)).Regrouped(x),
                               keys ? MoveAxis(*shared, -1, -2) : *shared);
  return Reshape(
      product,
      Joined({ShapePart(product, 0, Rank(product) - 4), {SizeOf(x, -3)}, MatrixOf(product)}));
}

}  // namespace stillgraph::importer
