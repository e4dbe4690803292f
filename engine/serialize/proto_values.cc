#include "stillgraph/engine/serialize/proto_values.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <tuple>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {
namespace {

static_assert(std::endian::native == std::endian::little, "`raw` is copied as it is");

// The format's dtypes are ours, counted from 1.
static_assert(proto::BOOL == 1 && proto::F64 == 1 + static_cast<int>(DType::kF64));

absl::StatusOr<DType> FromProto(proto::DType dtype) {
  if (dtype == proto::DTYPE_UNSPECIFIED) return Invalid("dtype is missing");
  return static_cast<DType>(dtype - 1);
}

proto::DType ToProto(DType dtype) { return static_cast<proto::DType>(static_cast<int>(dtype) + 1); }

absl::StatusOr<Tensor> FromRaw(std::string_view raw, DType dtype, const Sizes& sizes) {
  if (dtype == DType::kBool && std::ranges::any_of(raw, [](uint8_t byte) { return byte > 1; })) {
    return Invalid("each raw byte of a bool tensor must be 0 or 1");
  }
  SG_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Empty(dtype, sizes));
  std::ranges::copy(raw, static_cast<char*>(tensor.mutable_data()));
  return tensor;
}

absl::StatusOr<Tensor> FromSideFile(const proto::Tensor& message, SideReader side) {
  const proto::SideTensor& where = message.side();
  if (!where.has_file() || !where.has_name()) return Invalid("side needs a file and a name");
  SG_ASSIGN_OR_RETURN(Tensor tensor, side(where.file(), where.name()));
  TensorType stated = tensor.type();
  if (message.has_dtype()) {
    SG_ASSIGN_OR_RETURN(stated.dtype, FromProto(message.dtype()));
  }
  if (!message.shape().empty()) stated.shape.assign(message.shape().begin(), message.shape().end());
  if (stated == tensor.type()) return tensor;
  return Invalid("expected ", stated, ", but ", Quoted(where.name()), " in ", Quoted(where.file()),
                 " is ", tensor.type());
}

// False if the numbers would not read back as the same bits, as with the payload of a NaN.
template <class T>
bool WriteNumbers(const Tensor& tensor, proto::Tensor& message) {
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    const T element = ElementAt<T>(tensor, i);
    if constexpr (Float<T>) {
      const std::string text = FormatElement(element);
      double shortest = 0;
      std::from_chars(text.data(), text.data() + text.size(), shortest);
      using Bits = std::array<std::byte, sizeof(T)>;
      if (std::bit_cast<Bits>(Convert<T>(shortest)) != std::bit_cast<Bits>(element)) return false;
      message.add_floats(shortest);
    } else if constexpr (IsUnsigned(DTypeOf<T>())) {
      message.add_uints(element);
    } else {
      message.add_ints(element);
    }
  }
  return true;
}

}  // namespace

absl::StatusOr<Dim> FromProto(const proto::Dim& message) {
  if (message.has_size()) return message.size();
  if (message.has_symbol()) return message.symbol();
  if (message.kind_case() == proto::Dim::KIND_NOT_SET) {
    return Invalid("a dim needs a size or a symbol");
  }
  if (!message.has_sum() && !message.has_product()) {
    const auto [kind, name, pair] =
        message.has_quotient() ? std::tuple(DimFactor::kQuotient, "quotient", &message.quotient())
        : message.has_minimum()
            ? std::tuple(DimFactor::kMinimum, "minimum", &message.minimum())
            : std::tuple(DimFactor::kBroadcast, "broadcast", &message.broadcast());
    if (pair->dim_size() != 2) return Invalid("a ", name, " takes two dims");
    SG_ASSIGN_OR_RETURN(const Dim left, FromProto(pair->dim(0)));
    SG_ASSIGN_OR_RETURN(const Dim right, FromProto(pair->dim(1)));
    return Combined(kind, left, right);
  }
  Dim result = message.has_sum() ? 0 : 1;
  for (const proto::Dim& part : (message.has_sum() ? message.sum() : message.product()).dim()) {
    SG_ASSIGN_OR_RETURN(const Dim operand, FromProto(part));
    result = message.has_sum() ? result + operand : result * operand;
  }
  return result;
}

void ToProto(const Dim& dim, proto::Dim& message) {
  if (dim.size()) return message.set_size(*dim.size());
  if (dim.symbol()) return message.set_symbol(*dim.symbol());
  const absl::Span<const DimTerm> terms = DimAlgebra::Terms(dim);
  const int64_t constant = DimAlgebra::Constant(dim);
  const bool is_sum = terms.size() > 1 || constant != 0;
  for (const DimTerm& term : terms) {
    proto::Dim& addend = is_sum ? *message.mutable_sum()->add_dim() : message;
    const bool is_product = term.factors.size() > 1 || term.coefficient != 1;
    if (term.coefficient != 1) addend.mutable_product()->add_dim()->set_size(term.coefficient);
    for (const DimFactor& factor : term.factors) {
      proto::Dim& part = is_product ? *addend.mutable_product()->add_dim() : addend;
      if (factor.kind == DimFactor::kSymbol) {
        part.set_symbol(factor.symbol);
        continue;
      }
      proto::Dims& pair = factor.kind == DimFactor::kQuotient  ? *part.mutable_quotient()
                          : factor.kind == DimFactor::kMinimum ? *part.mutable_minimum()
                                                               : *part.mutable_broadcast();
      ToProto(factor.left, *pair.add_dim());
      ToProto(factor.right, *pair.add_dim());
    }
  }
  if (constant != 0) message.mutable_sum()->add_dim()->set_size(constant);
}

absl::StatusOr<Tensor> FromProto(const proto::Tensor& message, SideReader side) {
  const int fields_used = !message.floats().empty() + !message.ints().empty() +
                          !message.uints().empty() + message.has_raw();
  if (fields_used > 1) return Invalid("values must be in just one of floats, ints, uints and raw");
  if (message.has_side()) {
    if (fields_used > 0) return Invalid("a tensor in a side file cannot also have values here");
    return FromSideFile(message, side);
  }
  SG_ASSIGN_OR_RETURN(const DType dtype, FromProto(message.dtype()));
  const Sizes sizes(message.shape().begin(), message.shape().end());
  SG_RETURN_IF_ERROR(CheckSizes(dtype, sizes));

  const TensorType type{dtype, Shape(sizes.begin(), sizes.end())};
  const int64_t count = *ElementCount(type.shape).size();
  if (message.has_raw()) {
    if (message.raw().size() == count * ByteSize(dtype))
      return FromRaw(message.raw(), dtype, sizes);
    return Invalid(type, " takes ", Counted(count * ByteSize(dtype), "raw byte"), ", not ",
                   message.raw().size());
  }
  const int64_t given = message.floats_size() + message.ints_size() + message.uints_size();
  if (given != count) return Invalid(type, " takes ", Counted(count, "value"), ", not ", given);
  const auto number_at = [&](int64_t i) -> Scalar {
    if (!message.floats().empty()) return message.floats(i);
    return message.ints().empty() ? Scalar(message.uints(i)) : Scalar(message.ints(i));
  };
  return TensorFrom(number_at, dtype, sizes);
}

absl::StatusOr<Scalar> FromProto(const proto::Scalar& message) {
  if (message.has_b()) return message.b();
  if (message.has_i()) return message.i();
  if (message.has_u()) return message.u();
  if (message.has_f()) return message.f();
  return Invalid("a scalar needs one of b, i, u and f");
}

absl::StatusOr<Attr> FromProto(const proto::Attr& message) {
  std::vector<AttrValue> values;
  if (message.has_b()) values.emplace_back(message.b());
  if (message.has_i()) values.emplace_back(message.i());
  if (message.has_f()) values.emplace_back(message.f());
  if (message.has_s()) values.emplace_back(message.s());
  if (message.has_dtype()) {
    SG_ASSIGN_OR_RETURN(values.emplace_back(), FromProto(message.dtype()));
  }
  if (!message.floats().empty()) {
    values.emplace_back(std::vector<double>(message.floats().begin(), message.floats().end()));
  }
  if (!message.dim().empty()) {
    std::vector<Dim> dims;
    for (const proto::Dim& dim : message.dim()) {
      SG_ASSIGN_OR_RETURN(dims.emplace_back(), FromProto(dim));
    }
    values.emplace_back(std::move(dims));
  }
  if (!message.ints().empty() || values.empty()) {
    values.emplace_back(std::vector<int64_t>(message.ints().begin(), message.ints().end()));
  }
  if (values.size() > 1) {
    return Invalid("attribute ", Quoted(message.name()), " holds more than one kind of value");
  }
  return Attr{message.name(), std::move(values[0])};
}

absl::StatusOr<PlaceholderInfo> FromProto(const proto::Placeholder& message, SideReader side) {
  PlaceholderInfo placeholder{message.name()};
  SG_ASSIGN_OR_RETURN(placeholder.type.dtype, FromProto(message.dtype()));
  for (const proto::Dim& dim : message.dim()) {
    SG_ASSIGN_OR_RETURN(placeholder.type.shape.emplace_back(), FromProto(dim));
  }
  if (message.has_default_()) {
    SG_ASSIGN_OR_RETURN(placeholder.default_value,
                        Within("default", FromProto(message.default_(), side)));
  }
  return placeholder;
}

void TypeToProto(const Tensor& tensor, proto::Tensor& message) {
  message.set_dtype(ToProto(tensor.dtype()));
  message.mutable_shape()->Add(tensor.sizes().begin(), tensor.sizes().end());
}

void ToProto(const Tensor& tensor, bool readable, proto::Tensor& message) {
  constexpr int64_t kMaxReadable = 4096;
  TypeToProto(tensor, message);
  if (readable && tensor.element_count() <= kMaxReadable &&
      VisitDType(tensor.dtype(), [&]<class T>() { return WriteNumbers<T>(tensor, message); })) {
    return;
  }
  message.clear_floats();
  std::string& raw = *message.mutable_raw();
  raw.resize(tensor.element_count() * ByteSize(tensor.dtype()));
  VisitWidth(ByteSize(tensor.dtype()), [&]<class T>() {
    for (int64_t i = 0; i < tensor.element_count(); ++i) {
      const int64_t offset = tensor.is_dense() ? i : OffsetOf(i, tensor.sizes(), tensor.strides());
      std::memcpy(&raw[i * sizeof(T)], static_cast<const T*>(tensor.data()) + offset, sizeof(T));
    }
  });
}

void ToProto(const Scalar& scalar, proto::Scalar& message) {
  if (const auto* b = std::get_if<bool>(&scalar.value())) message.set_b(*b);
  if (const auto* i = std::get_if<int64_t>(&scalar.value())) message.set_i(*i);
  if (const auto* u = std::get_if<uint64_t>(&scalar.value())) message.set_u(*u);
  if (const auto* f = std::get_if<double>(&scalar.value())) message.set_f(*f);
}

void ToProto(const Attr& attr, proto::Attr& message) {
  message.set_name(attr.name);
  const AttrValue* value = &attr.value;
  if (const auto* b = std::get_if<bool>(value)) message.set_b(*b);
  if (const auto* i = std::get_if<int64_t>(value)) message.set_i(*i);
  if (const auto* f = std::get_if<double>(value)) message.set_f(*f);
  if (const auto* s = std::get_if<std::string>(value)) message.set_s(*s);
  if (const auto* dtype = std::get_if<DType>(value)) message.set_dtype(ToProto(*dtype));
  if (const auto* ints = std::get_if<std::vector<int64_t>>(value)) {
    message.mutable_ints()->Add(ints->begin(), ints->end());
  }
  if (const auto* floats = std::get_if<std::vector<double>>(value)) {
    message.mutable_floats()->Add(floats->begin(), floats->end());
  }
  if (const auto* dims = std::get_if<std::vector<Dim>>(value)) {
    for (const Dim& dim : *dims) ToProto(dim, *message.add_dim());
  }
}

void ToProto(const PlaceholderInfo& placeholder, proto::Placeholder& message) {
  message.set_name(placeholder.name);
  message.set_dtype(ToProto(placeholder.type.dtype));
  for (const Dim& dim : placeholder.type.shape) ToProto(dim, *message.add_dim());
}

}  // namespace stillgraph::internal
