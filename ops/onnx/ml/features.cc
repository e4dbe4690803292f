// What prepares the features of a table: scaling, imputing, encoding and picking.
#include <algorithm>
#include <cmath>

#include "stillgraph/ops/import/forest_builder.h"
#include "stillgraph/ops/onnx/ml/scores.h"
#include "stillgraph/ops/ranking.h"

namespace stillgraph::importer {
namespace {

// One number, or one for each feature.
Value PerFeature(const NodeContext& n, const Value& list) {
  const Dim count = SizeOf(list, 0);
  if (count == 1) return Reshape(list, {});
  if (Rank(n.Input(0)) == 0) Fail("input 0 must have an axis of features");
  return RequireEqual(n.builder, count, SizeOf(n.Input(0), -1), list,
                      "an attribute must have one number, or one for each feature");
}

Value RealsPerFeature(const NodeContext& n, std::string_view name, DType dtype) {
  return PerFeature(n, CastTo(n.builder.Constant(ListTensor(n.RealList(name))), dtype));
}

Results ConvertScaler(const NodeContext& n) {
  const Value x = CastTo(n.Input(0), n.Input(0).dtype() == kF64 ? kF64 : kF32);
  return CastTo(
      (x - RealsPerFeature(n, "offset", x.dtype())) * RealsPerFeature(n, "scale", x.dtype()), kF32);
}

Results ConvertImputer(const NodeContext& n) {
  const Value x = n.Input(0);
  if (!IsFloat(x.dtype())) {
    const Value imputed = PerFeature(n, ListOf(n.builder, n.IntList("imputed_value_int64s")));
    return Where(CastTo(x, kI64) == n.Int("replaced_value_int64", 0), CastTo(imputed, x.dtype()),
                 x);
  }
  const double replaced = n.Real("replaced_value_float", 0);
  return Where(std::isnan(replaced) ? IsNan(x) : x == replaced,
               RealsPerFeature(n, "imputed_value_floats", x.dtype()), x);
}

Results ConvertNormalizer(const NodeContext& n) {
  const Value x = CastTo(n.Input(0), kF64);
  const ReduceOptions rows{{-1}, /*keepdims=*/true};
  const std::string_view norm = n.Choice("norm", {"MAX", "L1", "L2"});
  const Value divisor = norm == "MAX" ? Max(x, rows) : Norm(x, norm == "L1" ? 1 : 2, rows);
  return CastTo(x / Where(divisor == 0, 1, divisor), kF32);
}

Results ConvertBinarizer(const NodeContext& n) {
  return CastTo(n.Input(0) > n.Real("threshold", 0), n.Input(0).dtype());
}

Results ConvertArrayFeatureExtractor(const NodeContext& n) {
  const Value x = n.Input(0);
  return Gather(Rank(x) == 1 ? ExpandDims(x, 0) : x, Flat(n.Input(1)),
                {.axis = -1, .refuse_negative = true});
}

Results ConvertFeatureVectorizer(const NodeContext& n) {
  const Ints widths = n.IntList("inputdimensions");
  std::vector<Value> pieces = n.AllInputs();
  if (widths.size() != pieces.size()) Malformed("inputdimensions must have a size for each input");
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Value x = CastTo(Rank(pieces[i]) < 2 ? Reshape(pieces[i], {1, -1}) : pieces[i], kF32);
    if (widths[i] < 0) Malformed("inputdimensions cannot be negative");
    const Value row = Reshaped(x, {SizeOf(x, 0), Count(ShapeFrom(x, 1))});
    const Value kept = Slice(row, {.axis = 1, .end = widths[i]});
    pieces[i] = PadAxis(kept, 1, 0, widths[i] - SizeOf(kept, 1));
  }
  return Concat(pieces, {1});
}

Outcome TextsOf(const NodeContext& n, const std::vector<std::string>& texts) {
  return {.value = ListOf(n.builder, n.tensors.IdsOf(texts)), .text = Outcome::kOwnText};
}

void RequireSameKind(const Outcomes& inputs, const Outcome& keys) {
  if (inputs.empty() || !inputs[0].is_tensor()) Malformed("input 0 must be a tensor");
  if (inputs[0].is_text() != keys.is_text())
    Fail(keys.is_text() ? "its keys are text, but its input is not"
                        : "its input is text, but its keys are not");
}

Outcomes ConvertOneHotEncoder(const NodeContext& n, const Outcomes& inputs) {
  const std::vector<std::string> texts = n.TextList("cats_strings");
  const Outcome keys =
      texts.empty() ? Outcome{ListOf(n.builder, n.IntList("cats_int64s"))} : TextsOf(n, texts);
  RequireSameKind(inputs, keys);
  const Value x = n.Input(0);
  Value positions = Lookup(CastTo(x, kI64), keys.value);
  if (IsFloat(x.dtype())) positions = Where(IsNan(x), -1, positions);
  if (!n.Flag("zeros", true))
    positions = Assert(positions >= 0, positions, "a value is none of the encoder's categories");
  return {{CastTo(Trailing(positions, 1) == Iota(n.builder, SizeOf(keys.value, 0)), kF32)}};
}

// Of equal keys, the last counts.
Outcomes Mapped(const NodeContext& n, const Outcomes& inputs, const Outcome& keys,
                const Outcome& values, const Value& unknown) {
  RequireSameKind(inputs, keys);
  const Value found =
      Lookup(n.Input(0), Flip(CastTo(keys.value, n.Input(0).dtype())),
             {Flip(values.value), Reshape(CastTo(unknown, values.value.dtype()), {})});
  return {{.value = found, .text = values.text}};
}

Value DefaultFor(const NodeContext& n, const Outcome& values) {
  if (n.Has("default_tensor"))
    return n.tensors.ReadAny(n.builder, n.TensorMessage("default_tensor")).value;
  if (values.is_text()) return TextsOf(n, {n.Text("default_string", "_Unused")}).value;
  if (IsFloat(values.value.dtype())) return Filled(n.builder, n.Real("default_float", -0.0F), kF32);
  return Filled(n.builder, n.Int("default_int64", -1), kI64);
}

// From text to numbers if the input is text, and otherwise back.
Outcomes MappedEitherWay(const NodeContext& n, const Outcomes& inputs, Outcome texts,
                         Outcome numbers) {
  if (inputs.empty() || !inputs[0].is_text()) std::swap(texts, numbers);
  return Mapped(n, inputs, texts, numbers, DefaultFor(n, numbers));
}

Outcomes ConvertCategoryMapper(const NodeContext& n, const Outcomes& inputs) {
  return MappedEitherWay(n, inputs, TextsOf(n, n.TextList("cats_strings")),
                         {ListOf(n.builder, n.IntList("cats_int64s"))});
}

Outcomes ConvertFirstLabelEncoder(const NodeContext& n, const Outcomes& inputs) {
  const std::vector<std::string> texts = n.TextList("classes_strings");
  return MappedEitherWay(n, inputs, TextsOf(n, texts), {Iota(n.builder, std::ssize(texts))});
}

Outcomes ConvertLabelEncoder(const NodeContext& n, const Outcomes& inputs) {
  const auto list = [&](const std::string& role) -> Outcome {
    if (n.Has(role + "_tensor"))
      return n.tensors.ReadAny(n.builder, n.TensorMessage(role + "_tensor"));
    if (n.Has(role + "_strings")) return TextsOf(n, n.TextList(role + "_strings"));
    if (n.Has(role + "_floats"))
      return {n.builder.Constant(ListTensor(n.RealList(role + "_floats")))};
    if (n.Has(role + "_int64s")) return {ListOf(n.builder, n.IntList(role + "_int64s"))};
    Malformed("it has no ", role);
  };
  const Outcome keys = list("keys"), values = list("values");
  return Mapped(n, inputs, keys, values, DefaultFor(n, values));
}

// The tensor itself, with the keys of the maps as the names of its columns.
Outcomes ConvertZipMap(const NodeContext& n, const Outcomes&) {
  std::vector<std::string> names = n.TextList("classlabels_strings");
  for (const int64_t label : n.IntList("classlabels_int64s")) names.push_back(absl::StrCat(label));
  const Value x = n.Input(0);
  if (Rank(x) != 1 && Rank(x) != 2) Fail("input 0 must have rank 1 or 2, but is ", x.type());
  const Value table = Reshape(x, {Rank(x) == 2 ? SizeOf(x, 0) : 1, std::ssize(names)});
  return {{.value = table, .columns = std::move(names)}};
}

constexpr Converter kConverters[] = {
    {"ArrayFeatureExtractor", 1, 2, "", ConvertArrayFeatureExtractor},
    {"Binarizer", 1, 1, "threshold", ConvertBinarizer},
    {"CategoryMapper", 1, 1, "cats_int64s cats_strings default_int64 default_string", nullptr,
     ConvertCategoryMapper},
    {"FeatureVectorizer", 1, Converter::kAny, "inputdimensions", ConvertFeatureVectorizer},
    {"Imputer", 1, 1,
     "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64",
     ConvertImputer},
    {"LabelEncoder", 1, 1, "classes_strings default_int64 default_string", nullptr,
     ConvertFirstLabelEncoder},
    {"LabelEncoder", 2, 1,
     "default_float default_int64 default_string default_tensor keys_floats keys_int64s "
     "keys_strings keys_tensor values_floats values_int64s values_strings values_tensor",
     nullptr, ConvertLabelEncoder},
    {"Normalizer", 1, 1, "norm", ConvertNormalizer},
    {"OneHotEncoder", 1, 1, "cats_int64s cats_strings zeros", nullptr, ConvertOneHotEncoder},
    {"Scaler", 1, 1, "offset scale", ConvertScaler},
    {"ZipMap", 1, 1, "classlabels_int64s classlabels_strings", nullptr, ConvertZipMap},
};

}  // namespace

Converters FeatureConverters() { return kConverters; }

}  // namespace stillgraph::importer
