#include "stillgraph/ops/onnx/import/node_context.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/ops/onnx/model.pb.h"

namespace stillgraph::importer {
namespace {

using internal::Quoted;

// ONNX's number for a kind of attribute, and our words for it.
struct Kind {
  int code;
  std::string_view name;
};
constexpr Kind kReal{1, "a float"}, kInt{2, "an integer"}, kText{3, "a string"},
    kTensor{4, "a tensor"}, kGraph{5, "a graph"}, kReals{6, "a list of floats"},
    kInts{7, "a list of integers"}, kTexts{8, "a list of strings"}, kSparse{11, "a sparse tensor"};

const pb::AttributeProto* Find(const NodeContext& call, std::string_view name, Kind kind,
                               bool required) {
  const auto found = call.attributes.find(name);
  if (found == call.attributes.end()) {
    if (required) Malformed("attribute ", Quoted(name), " is required");
    return nullptr;
  }
  if (found->second->type() != kind.code)
    Malformed("attribute ", Quoted(name), " must be ", kind.name);
  return found->second;
}

}  // namespace

Value NodeContext::Input(int i) const {
  if (!Has(i)) Malformed("input ", i, " is required");
  return inputs[i];
}

std::vector<Value> NodeContext::AllInputs() const {
  std::vector<Value> all = {Input(0)};
  for (int i = 1; i < inputs.size(); ++i) all.push_back(Input(i));
  return all;
}

Value NodeContext::Input(int i, int rank) const {
  Value x = Input(i);
  if (Rank(x) != rank) Fail("input ", i, " must have rank ", rank, ", but is ", x.type());
  return x;
}

Value NodeContext::Channels(int i, int further) const {
  Value x = Input(i);
  if (Rank(x) < 2 + further)
    Fail("input ", i, " must have rank ", 2 + further, " or more, but is ", x.type());
  return x;
}

Value NodeContext::Single(int i) const { return Reshaped(Input(i), {}); }

int64_t NodeContext::Int(std::string_view name, std::optional<int64_t> usual) const {
  const pb::AttributeProto* found = Find(*this, name, kInt, !usual);
  return found ? found->i() : *usual;
}

bool NodeContext::Flag(std::string_view name, bool usual) const {
  const int64_t number = Int(name, usual);
  if (number != 0 && number != 1)
    Malformed("attribute ", Quoted(name), " must be 0 or 1, not ", number);
  return number == 1;
}

double NodeContext::Real(std::string_view name, std::optional<float> usual) const {
  const pb::AttributeProto* found = Find(*this, name, kReal, !usual);
  return found ? found->f() : *usual;
}

std::string NodeContext::Text(std::string_view name, std::optional<std::string_view> usual) const {
  const pb::AttributeProto* found = Find(*this, name, kText, !usual);
  return found ? found->s() : std::string(*usual);
}

std::string_view NodeContext::Choice(std::string_view name,
                                     std::initializer_list<std::string_view> choices) const {
  const std::string text = Text(name, *choices.begin());
  if (const auto* found = std::ranges::find(choices, text); found != choices.end()) return *found;
  Malformed("attribute ", Quoted(name), " must be one of \"", absl::StrJoin(choices, "\", \""),
            "\", not ", Quoted(text));
}

DType NodeContext::Type(std::string_view name, std::optional<DType> usual) const {
  return usual && Int(name, 0) == 0 ? *usual : DTypeFromCode(Int(name));
}

int NodeContext::Axis(const Value& x, std::optional<int64_t> usual) const {
  return AxisIn(Rank(x), Int("axis", usual));
}

Ints NodeContext::IntList(std::string_view name) const {
  const pb::AttributeProto* found = Find(*this, name, kInts, false);
  return found ? Ints(found->ints().begin(), found->ints().end()) : Ints();
}

std::vector<float> NodeContext::RealList(std::string_view name) const {
  const pb::AttributeProto* found = Find(*this, name, kReals, false);
  if (found == nullptr) return {};
  return {found->floats().begin(), found->floats().end()};
}

std::vector<std::string> NodeContext::TextList(std::string_view name) const {
  const pb::AttributeProto* found = Find(*this, name, kTexts, false);
  if (found == nullptr) return {};
  return {found->strings().begin(), found->strings().end()};
}

const pb::TensorProto& NodeContext::TensorMessage(std::string_view name) const {
  return Find(*this, name, kTensor, true)->t();
}

Value NodeContext::TensorAttribute(std::string_view name) const {
  if (name == "sparse_value")
    return Densified(builder, tensors, Find(*this, name, kSparse, true)->sparse_tensor());
  return tensors.ReadInto(builder, TensorMessage(name));
}

const pb::GraphProto& NodeContext::GraphAttribute(std::string_view name) const {
  return Find(*this, name, kGraph, true)->g();
}

std::optional<Value> NodeContext::List(std::string_view name, int i) const {
  if (Has(name)) return ListOf(builder, IntList(name));
  if (!Has(i)) return std::nullopt;
  if (!IsInteger(inputs[i].dtype()) || Rank(inputs[i]) > 1) {
    Fail(name, " must be a list of integers, not ", inputs[i].type());
  }
  return Flat(CastTo(inputs[i], DType::kI64));
}

Ints NodeContext::Axes(const Value& list, int rank, bool ordered) const {
  const int64_t count = FixedSize(list, 0, "a list of axes");
  if (count > rank) Fail(count, " axes are too many for rank ", rank);
  Ints axes;
  if (const std::optional<Ints> known = KnownInts(list)) {
    for (const int64_t axis : *known) {
      const int from_start = AxisIn(rank, axis);
      if (std::ranges::count(axes, from_start) > 0) Fail("axis ", from_start, " is listed twice");
      axes.push_back(from_start);
    }
    return axes;
  }
  const Value from_start = Where(list < 0, list + rank, list);
  const Value entries = ordered ? from_start : Sort(from_start);
  for (int64_t i = 0; i < count; ++i) {
    const Value entry = At(entries, 0, i);
    const int64_t end = ordered ? rank : rank - (count - 1 - i);
    int64_t axis = ordered || i == 0 ? 0 : axes.back() + 1;
    while (axis < end && (std::ranges::count(axes, axis) > 0 || !decide(entry == axis))) ++axis;
    if (axis == end) Fail("an axis is listed twice, or is out of range for rank ", rank);
    axes.push_back(axis);
  }
  return axes;
}

Results ConvertInF32(const NodeContext& call, Results (*convert)(const NodeContext&)) {
  NodeContext wide = call;
  for (Value& input : wide.inputs) {
    if (input.ok()) input = Wide(input);
  }
  const DType dtype = call.Input(0).dtype();
  const bool is_narrow = dtype == kF16 || dtype == kBF16;
  Results results = convert(wide);
  for (Value& result : results) {
    if (is_narrow && result.dtype() == kF32) result = Cast(result, dtype);
  }
  return results;
}

Value Densified(Builder& builder, TensorReader& tensors, const pb::SparseTensorProto& sparse) {
  const Shape shape(sparse.dims().begin(), sparse.dims().end());
  const Value values = builder.Constant(tensors.Read(sparse.values()));
  Value places = builder.Constant(tensors.Read(sparse.indices()));
  if (Rank(places) == 2) places = FlatIndices(builder, Columns(places), shape);
  const Value zeros = Filled(builder, 0, values.dtype(), {Count(shape)});
  return Reshape(Scatter(zeros, places, values), shape);
}

}  // namespace stillgraph::importer
