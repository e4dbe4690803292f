// cuDNN's descriptors, of which one convolution takes dozens.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "stillgraph/engine/backends/cuda/driver/libraries.h"

namespace stillgraph::internal::cuda::dnn {

// It points to its values, so it serves only within one call.
struct Attribute {
  template <class T>
  Attribute(int name, int type, const T& value)
      : name(name), type(type), count(1), values(static_cast<const void*>(&value)) {}
  template <class T>
  Attribute(int name, int type, absl::Span<T> list)
      : name(name),
        type(type),
        count(std::ssize(list)),
        values(static_cast<const void*>(list.data())) {}

  int name, type;
  int64_t count;
  const void* values;
};

// Owns those that it makes. After a failure it calls cuDNN no more, so a caller need look at the
// status only at the end.
class Descriptors {
 public:
  explicit Descriptors(const Cudnn& cudnn) : cudnn_(cudnn) {}
  Descriptors(const Descriptors&) = delete;
  ~Descriptors() {
    for (; !all_.empty(); all_.pop_back())
      cudnn_.cudnnBackendDestroyDescriptor(all_.back()).IgnoreError();
  }

  const absl::Status& status() const { return status_; }

  // An empty one, for Get to fill.
  void* New(int kind) {
    void* descriptor = nullptr;
    if (status_.ok()) status_ = cudnn_.cudnnBackendCreateDescriptor(kind, &descriptor);
    if (status_.ok()) all_.push_back(descriptor);
    return descriptor;
  }

  void* Make(int kind, std::initializer_list<Attribute> attributes) {
    void* const descriptor = New(kind);
    for (const auto& [name, type, count, values] : attributes) {
      if (status_.ok())
        status_ = cudnn_.cudnnBackendSetAttribute(descriptor, name, type, count, values);
    }
    if (status_.ok()) status_ = cudnn_.cudnnBackendFinalize(descriptor);
    return descriptor;
  }

  void Take(void* descriptor, Descriptors& owner) {
    std::erase(owner.all_, descriptor);
    all_.insert(all_.begin(), descriptor);
  }

  // Gives the part of `room` that it has filled.
  template <class T>
  absl::Span<T> Get(void* descriptor, int name, int type, absl::Span<T> room) {
    int64_t count = 0;
    if (status_.ok()) {
      status_ = cudnn_.cudnnBackendGetAttribute(descriptor, name, type, std::ssize(room), &count,
                                                static_cast<void*>(room.data()));
    }
    return room.subspan(0, status_.ok() ? count : 0);
  }

 private:
  const Cudnn& cudnn_;
  std::vector<void*> all_;
  absl::Status status_;
};

}  // namespace stillgraph::internal::cuda::dnn
