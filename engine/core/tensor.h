// An array in memory: what a graph is fed and what it gives back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stillgraph/engine/core/dtype.h"
#include "stillgraph/engine/core/shape.h"

namespace stillgraph {

class Device;
class Stream;

namespace internal {
class Accelerator;
struct TensorAccess;
enum class Vendor : uint8_t { kNone, kCuda, kAscend };
// What a run may do to an output that has other sizes than its result.
enum class OutputRule : uint8_t {
  kResize,   // Give it those sizes, within its room.
  kReplace,  // The same, or else allocate another. It is for what a run has allocated.
  kReshape,  // As kResize, whatever its shape. It is for memory that has none of its own.
  kKeep,     // Refuse it, unless the sizes depend on values. Its owner would not see new ones.
};
}  // namespace internal

// A handle to memory with a dtype, sizes and strides. Copies and views share the memory; Copy()
// makes new memory. Memory that a Tensor allocated lives until its last handle goes. It is the
// host's, unless the tensor was made for a device that has its own.
//
// Functions that can fail return InvalidArgument, ResourceExhausted if memory runs out, or Internal
// if a device fails.
class Tensor {
 public:
  // The null tensor. As an output it means "allocate this one for me".
  Tensor() = default;

  // A move leaves the null tensor behind.
  Tensor(Tensor&& other) noexcept { *this = std::move(other); }
  Tensor& operator=(Tensor&& other) noexcept;
  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) = default;

  // Rank 1, copied from the list: `Tensor::Of<float>({0.25, 0.5})`. Null if memory runs out.
  template <class T>
  static Tensor Of(std::initializer_list<T> values) {
    return Of<T>({static_cast<int64_t>(values.size())}, values).value_or(Tensor());
  }

  // Any rank, copied from row-major values: `Tensor::Of<int32_t>({2, 2}, {1, 2, 3, 4})`.
  template <class T>
  static absl::StatusOr<Tensor> Of(const Sizes& sizes, absl::Span<const T> values) {
    return FromValues(DTypeOf<T>(), sizes, values.data(), values.size());
  }

  // The same two from a vector, which gives the dtype: `Tensor::Of(scores)`.
  template <class T, class Allocator>
  static Tensor Of(const std::vector<T, Allocator>& values) {
    return Of({static_cast<int64_t>(values.size())}, values).value_or(Tensor());
  }
  template <class T, class Allocator>
  static absl::StatusOr<Tensor> Of(const Sizes& sizes, const std::vector<T, Allocator>& values) {
    if constexpr (std::is_same_v<T, bool>) {
      // Such a vector has a bit for each element, and a tensor a byte.
      const std::vector<uint8_t> bytes(values.begin(), values.end());
      return FromValues(DType::kBool, sizes, bytes.data(), bytes.size());
    } else {
      return FromValues(DTypeOf<T>(), sizes, values.data(), values.size());
    }
  }

  // Rank 0. Unlike a Scalar it has a dtype. Null if memory runs out.
  template <class T>
  static Tensor OfScalar(T value) {
    return FromValues(DTypeOf<T>(), {}, &value, 1).value_or(Tensor());
  }

  // Dense and uninitialised.
  static absl::StatusOr<Tensor> Empty(DType dtype, const Sizes& sizes);
  static absl::StatusOr<Tensor> Empty(DType dtype, const Sizes& sizes, const Device& device);
  // The same, in host memory that the device copies to and from by itself.
  static absl::StatusOr<Tensor> Pinned(DType dtype, const Sizes& sizes, const Device& device);

  // Refers to the caller's memory, with no copy. The memory must outlive the tensor, its views and
  // any graph that has it as a constant, unless `owner` keeps it alive. A pointer to const gives
  // a read-only tensor. Strides count elements and may be zero or negative; none means dense.
  template <class T>
  static absl::StatusOr<Tensor> Wrap(T* data, const Sizes& sizes, const Sizes& strides = {},
                                     std::shared_ptr<const void> owner = nullptr) {
    return Wrap(DTypeOf<T>(), data, sizes, strides, std::move(owner));
  }
  static absl::StatusOr<Tensor> Wrap(DType dtype, void* data, const Sizes& sizes,
                                     const Sizes& strides = {},
                                     std::shared_ptr<const void> owner = nullptr);
  static absl::StatusOr<Tensor> Wrap(DType dtype, const void* data, const Sizes& sizes,
                                     const Sizes& strides = {},
                                     std::shared_ptr<const void> owner = nullptr);
  // The same for memory on a device, such as cudaMalloc gives.
  static absl::StatusOr<Tensor> WrapOnDevice(const Device& device, DType dtype, void* data,
                                             const Sizes& sizes, const Sizes& strides = {},
                                             std::shared_ptr<const void> owner = nullptr);
  static absl::StatusOr<Tensor> WrapOnDevice(const Device& device, DType dtype, const void* data,
                                             const Sizes& sizes, const Sizes& strides = {},
                                             std::shared_ptr<const void> owner = nullptr);

  bool is_null() const { return data_ == nullptr; }
  DType dtype() const { return dtype_; }
  int rank() const { return static_cast<int>(sizes_.size()); }
  const Sizes& sizes() const { return sizes_; }
  const Sizes& strides() const { return strides_; }
  int64_t element_count() const { return element_count_; }
  TensorType type() const { return {dtype_, Shape(sizes_.begin(), sizes_.end())}; }
  // Whether the elements lie in row-major order with no gaps.
  bool is_dense() const { return dense_; }
  bool is_writable() const { return writable_; }
  bool on_host() const { return accelerator_ == nullptr; }
  // "host", or a device's name such as "cuda:0".
  std::string_view place() const;

  // The first element. Null if the tensor is on a device or T is neither void nor the element type,
  // and for mutable_data() also if the tensor is read-only.
  template <class T = void>
  const T* data() const {
    if constexpr (!std::is_void_v<T>) {
      if (DTypeOf<T>() != dtype_) return nullptr;
    }
    return on_host() ? static_cast<const T*>(data_) : nullptr;
  }
  template <class T = void>
  T* mutable_data() const {
    return writable_ ? const_cast<T*>(data<T>()) : nullptr;
  }
  // Its address on its device, for kernels of your own. Null if it is on the host.
  void* device_data() const { return on_host() ? nullptr : data_; }

  // The elements in row-major order. T must be the element type.
  template <class T>
  absl::StatusOr<std::vector<T>> ToVector() const {
    const absl::StatusOr<Tensor> dense = ContiguousAs(DTypeOf<T>());
    if (!dense.ok()) return dense.status();
    return std::vector<T>(dense->data<T>(), dense->data<T>() + element_count_);
  }

  // A view of positions [begin, end) of one axis, such as a side of a region of interest.
  // Negative numbers count from the end.
  absl::StatusOr<Tensor> Slice(int axis, int64_t begin, int64_t end) const;

  // The same elements in new, dense memory, in the same place.
  absl::StatusOr<Tensor> Copy() const;
  // This very tensor if it is there already, and otherwise a dense copy.
  absl::StatusOr<Tensor> ToDevice(const Device& device) const;
  absl::StatusOr<Tensor> ToHost() const;

  // Into a tensor of the same type, anywhere. It must not overlap this one, and on a device it must
  // be dense. Between two devices, and from a view on a device, the elements pass through the host.
  absl::Status CopyTo(const Tensor& target) const;
  // In order with the stream's other work; one side must be on its device, and the other there or
  // on the host. Host memory that is not pinned and dense is done with when the call returns,
  // which may mean waiting for the stream.
  absl::Status CopyTo(const Tensor& target, const Stream& stream) const;

  // "i32[2,2] [[1, 2], [3, 4]]". Past 1,000 elements it shows only the ends of each axis.
  std::string ToString() const;

  template <class Sink>
  friend void AbslStringify(Sink& sink, const Tensor& tensor) {
    sink.Append(tensor.ToString());
  }

 private:
  friend struct internal::TensorAccess;
  static absl::StatusOr<Tensor> FromValues(DType dtype, const Sizes& sizes, const void* values,
                                           size_t count);
  absl::StatusOr<Tensor> ContiguousAs(DType dtype) const;
  absl::StatusOr<Tensor> CopiedTo(const std::shared_ptr<internal::Accelerator>& where) const;

  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<internal::Accelerator> accelerator_;
  Sizes sizes_;
  Sizes strides_;
  int64_t element_count_ = 0;
  int64_t room_ = 0;  // The element count before any run gave it smaller sizes.
  DType dtype_ = DType::kBool;
  bool dense_ = true;
  bool writable_ = false;
  internal::OutputRule output_rule_ = internal::OutputRule::kResize;
  internal::Vendor pinned_by_ = internal::Vendor::kNone;
};

std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace stillgraph
