#include "stillgraph/engine/core/internal/tensor_elements.h"

#include <cstring>

#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/mapped_file.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::internal {

namespace {

template <class T>
void CopyAxis(const Tensor& from, const T* source, const Tensor& to, T* target, int axis) {
  const int64_t source_step = from.strides()[axis];
  const int64_t target_step = to.strides()[axis];
  for (int64_t i = 0; i < from.sizes()[axis]; ++i) {
    if (axis + 1 == from.rank()) {
      std::memcpy(target + i * target_step, source + i * source_step, sizeof(T));
    } else {
      CopyAxis(from, source + i * source_step, to, target + i * target_step, axis + 1);
    }
  }
}

struct ListWriter {
  void Write(int axis, int64_t element) {
    if (axis == tensor.rank()) {
      --remaining;
      text += text_of(element);
      return;
    }
    constexpr int64_t kShownAtEachEnd = 3;
    const int64_t size = tensor.sizes()[axis];
    text += "[";
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) text += ", ";
      if (remaining <= 0) {
        text += "...";
        break;
      }
      if (abridged && i == kShownAtEachEnd && size > 2 * kShownAtEachEnd) {
        text += "..., ";
        i = size - kShownAtEachEnd;
      }
      Write(axis + 1, element * size + i);
    }
    text += "]";
  }

  const Tensor& tensor;
  bool abridged;
  // How many more elements may be printed. With many short axes, abridging each one is not enough.
  int64_t remaining;
  absl::FunctionRef<std::string(int64_t)> text_of;
  std::string text;
};

}  // namespace

Scalar ScalarAt(const Tensor& tensor, int64_t element) {
  return VisitDType(tensor.dtype(), [&]<class T>() -> Scalar {
    return Convert<std::conditional_t<Half<T>, float, T>>(ElementAt<T>(tensor, element));
  });
}

Sizes IntegersOf(const Tensor& tensor) {
  Sizes values(tensor.element_count());
  VisitDType(tensor.dtype(), [&]<class T>() {
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = Convert<int64_t>(ElementAt<T>(tensor, i));
    }
  });
  return values;
}

bool Fits(const Scalar& scalar, DType dtype) {
  return VisitDType(dtype, [&]<class To>() {
    const auto fits = []<class From>(From value) {
      if constexpr (Float<To>) {
        return std::isinf(Convert<double>(Convert<To>(value))) == std::isinf(value);
      } else {
        // A long double holds every 64-bit integer and every double.
        return static_cast<long double>(Convert<To>(value)) == static_cast<long double>(value);
      }
    };
    return std::visit(fits, scalar.value());
  });
}

absl::StatusOr<Tensor> TensorFrom(absl::FunctionRef<Scalar(int64_t)> number_at, DType dtype,
                                  const Sizes& sizes) {
  SG_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Empty(dtype, sizes));
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    const Scalar number = number_at(i);
    if (!Fits(number, dtype)) return Invalid(number.ToString(), " does not fit ", dtype);
    VisitDType(dtype, [&]<class T>() {
      tensor.mutable_data<T>()[i] =
          std::visit([](auto v) { return Convert<T>(v); }, number.value());
    });
  }
  return tensor;
}

Tensor TensorFrom(const Scalar& scalar, DType dtype) {
  return VisitDType(dtype, [&]<class T>() {
    // A graph has very many of these, and aligned memory would cost each far more.
    auto value =
        std::make_shared<T>(std::visit([](auto v) { return Convert<T>(v); }, scalar.value()));
    T* const data = value.get();
    return *Tensor::Wrap(data, {}, {}, std::move(value));
  });
}

absl::StatusOr<Tensor> ViewOf(const Tensor& source, int64_t offset, const Sizes& sizes,
                              const Sizes& strides) {
  if (source.element_count() == 0) offset = 0;
  const void* first =
      static_cast<const std::byte*>(source.data()) + offset * ByteSize(source.dtype());
  return Tensor::Wrap(source.dtype(), first, sizes, strides, TensorAccess::Owner(source));
}

void CopyElements(const Tensor& from, const Tensor& to) {
  if (from.is_dense() && to.is_dense()) {
    std::memcpy(to.mutable_data(), from.data(), from.element_count() * ByteSize(from.dtype()));
    return;
  }
  VisitWidth(ByteSize(from.dtype()), [&]<class T>() {
    CopyAxis(from, static_cast<const T*>(from.data()), to, static_cast<T*>(to.mutable_data()), 0);
  });
}

std::string FormatElements(const Tensor& tensor, int64_t limit) {
  return FormatElements(tensor, limit, [&](int64_t element) {
    // The tensor may lie in a file of weights, which may have changed.
    const int64_t offset = OffsetOf(element, tensor.sizes(), tensor.strides());
    const absl::StatusOr<Tensor> one = InMemory(*ViewOf(tensor, offset, {}, {}));
    return VisitDType(tensor.dtype(), [&]<class T>() {
      return one.ok() ? FormatElement(ElementAt<T>(*one, 0)) : "?";
    });
  });
}

std::string FormatElements(const Tensor& tensor, int64_t limit,
                           absl::FunctionRef<std::string(int64_t)> text_of) {
  if (tensor.element_count() == 0) return "[]";
  ListWriter writer{tensor, tensor.element_count() > limit, limit, text_of};
  writer.Write(0, 0);
  return writer.text;
}

}  // namespace stillgraph::internal
