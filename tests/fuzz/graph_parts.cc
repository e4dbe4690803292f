#include "stillgraph/tests/fuzz/graph_parts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace stillgraph::fuzz {

using internal::AttrKind;

proto::Dim Number(int64_t size) {
  proto::Dim dim;
  dim.set_size(size);
  return dim;
}

int64_t GraphParts::AnyInteger() {
  if (!OneIn(4)) return Pick({0, 0, 1, 1, 2, 2, 3, 4, -1, -1, -2});
  if (OneIn(2)) return Below(140) - 10;
  const uint64_t power = uint64_t{1}
                         << Pick({7, 8, 15, 16, 20, 31, 32, 40, 56, 59, 60, 62, 63, 63});
  return static_cast<int64_t>((OneIn(4) ? -power : power) + Pick({0, 0, -1, 1}));
}

double GraphParts::AnyFloat() {
  if (OneIn(2)) return static_cast<double>(AnyInteger());
  return Pick<double>(
      {-0.0, 0.5, -1.5, 0.1, 1e-5, 1e-40, 5e-324, 65504, 1e38, 1e308, INFINITY, -INFINITY, NAN});
}

proto::DType GraphParts::AnyDType() {
  return OneIn(2) ? Pick({proto::F32, proto::I64})
                  : static_cast<proto::DType>(1 + Below(proto::DType_MAX));
}

proto::Dim GraphParts::AnySize() {
  if (OneIn(8)) return Number(AnyInteger());
  if (!OneIn(3)) return Number(Pick({0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 8, 17, 65, 300, 1100}));
  proto::Dim dim;
  dim.set_symbol(Pick({"a", "b", "c", "d", "f", "b37", "c300", "r1100"}));
  return dim;
}

Type GraphParts::AnyType() {
  Type type{AnyDType(), Dims(Pick({0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 7}))};
  for (proto::Dim& dim : type.dims) dim = AnySize();
  // At and around the limit on rank.
  if (OneIn(40)) type.dims.resize(30 + Below(4), Number(1));
  return type;
}

Type GraphParts::TypeBeside(const Type& first) {
  Type type = first;
  if (OneIn(4)) type.dtype = Pick({proto::I64, proto::I64, proto::BOOL, AnyDType()});
  if (type.dims.empty()) return OneIn(2) ? type : Type{type.dtype, AnyType().dims};
  if (OneIn(3)) type.dims = OneIn(4) ? Dims() : Dims{Pick(type.dims)};
  if (OneIn(4) && !type.dims.empty()) Pick(type.dims) = OneIn(2) ? Number(1) : AnySize();
  if (OneIn(8)) std::ranges::reverse(type.dims);
  return type;
}

proto::Scalar GraphParts::AnyScalar() {
  proto::Scalar scalar;
  scalar.set_i(AnyInteger());
  if (OneIn(4)) scalar.set_f(AnyFloat());
  if (OneIn(12)) scalar.set_u(AnyInteger());
  if (OneIn(12)) scalar.set_b(OneIn(2));
  return scalar;
}

proto::Tensor GraphParts::TensorOf(const Type& type) {
  constexpr int64_t kMaxElements = 130;  // Past the 64 that the builder folds.
  proto::Tensor tensor;
  tensor.set_dtype(type.dtype);
  int64_t count = std::ranges::none_of(
      type.dims, [](const proto::Dim& dim) { return dim.has_size() && dim.size() == 0; });
  for (const proto::Dim& dim : type.dims) {
    int64_t size = dim.has_size() ? dim.size() : 4;
    if (count > 0 && (size < 0 || size > kMaxElements / count)) size = 1;
    tensor.add_shape(size);
    count *= size;
  }
  const bool plain = OneIn(2);
  for (int64_t i = 0; i < count; ++i) {
    if (type.dtype >= proto::F16) {
      tensor.add_floats(plain || !OneIn(count) ? Below(8) / 2.0 : AnyFloat());
    } else {
      tensor.add_ints(type.dtype == proto::BOOL ? Below(2)
                      : plain || !OneIn(count)  ? Below(4)
                                                : AnyInteger());
    }
  }
  return tensor;
}

proto::Dim GraphParts::SizeFrom(const Dims& known) {
  if (!OneIn(5)) return known.empty() || OneIn(2) ? Number(AnyInteger()) : Pick(known);
  proto::Dim dim;
  proto::Dims& operands = *(OneIn(4)   ? dim.mutable_sum()
                            : OneIn(3) ? dim.mutable_product()
                            : OneIn(2) ? dim.mutable_quotient()
                                       : dim.mutable_minimum());
  for (int i = 0; i < 2; ++i) *operands.add_dim() = SizeFrom(known);
  return dim;
}

proto::Attr GraphParts::AttrFor(const internal::AttrDef& def, const Dims& of_input) {
  proto::Attr attr;
  attr.set_name(def.name);
  const int rank = static_cast<int>(of_input.size());
  switch (OneIn(60) ? static_cast<AttrKind>(Below(8)) : def.kind) {
    case AttrKind::kBool:
      attr.set_b(!OneIn(4));
      break;
    case AttrKind::kInt:
      attr.set_i(AnyInteger());
      break;
    case AttrKind::kFloat:
      attr.set_f(AnyFloat());
      break;
    case AttrKind::kString:
      attr.set_s(def.choices.size() > 0 ? def.choices.begin()[Below(def.choices.size())]
                                        : Pick({"found", "a", ""}));
      break;
    case AttrKind::kDType:
      attr.set_dtype(AnyDType());
      break;
    case AttrKind::kFloats:
      for (int i = Below(4); i > 0; --i) attr.add_floats(AnyFloat());
      break;
    case AttrKind::kInts: {  // Most such lists are of axes.
      std::vector<int> axes(rank);
      std::iota(axes.begin(), axes.end(), OneIn(4) ? -rank : 0);
      std::ranges::shuffle(axes, random_);
      attr.mutable_ints()->Add(axes.begin(), axes.end() - (OneIn(3) ? 0 : Below(rank + 1)));
      if (OneIn(12)) attr.add_ints(AnyInteger());
      break;
    }
    case AttrKind::kDims:
      if (OneIn(3)) *attr.add_dim() = OneIn(2) ? Number(-1) : SizeFrom(of_input);
      for (int kept = OneIn(2); const proto::Dim& dim : of_input) {
        if (!OneIn(8)) *attr.add_dim() = kept && !OneIn(4) ? dim : SizeFrom(of_input);
      }
      break;
    case AttrKind::kSize:
      *attr.add_dim() = SizeFrom(of_input);
      break;
  }
  return attr;
}

}  // namespace stillgraph::fuzz
