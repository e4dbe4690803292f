// Refuses an output that shares memory with a feed, a constant or another output.
#pragma once

#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/runtime/internal/compilation.h"

namespace stillgraph::internal {

class OverlapCheck {
 public:
  explicit OverlapCheck(const Compilation& compilation);

  // For when the layouts of the feeds change.
  void Forget() { passed_ = false; }

  // Null outputs are skipped. Memory that passed last time is not looked at again.
  absl::Status Check(TensorList feeds, absl::Span<const Tensor> outputs) {
    bool same = passed_;
    Memory* last = last_.data();
    for (const Tensor* feed : feeds) same &= std::exchange(*last++, Memory(*feed)) == Memory(*feed);
    for (const Tensor& output : outputs)
      same &= std::exchange(*last++, Memory(output)) == Memory(output);
    return same ? absl::OkStatus() : CheckAnew(feeds, outputs);
  }

 private:
  struct Memory {
    Memory() = default;
    explicit Memory(const Tensor& tensor)
        : data(TensorAccess::Address(tensor)), room(TensorAccess::Room(tensor)) {}
    bool operator==(const Memory&) const = default;

    const void* data = nullptr;
    int64_t room = 0;
  };
  struct Entry {
    Extent extent;
    int output, feed;  // The index of the output or of the feed. The other is -1.
  };

  absl::Status CheckAnew(TensorList feeds, absl::Span<const Tensor> outputs);
  absl::Status Refuse(const Entry& output, const Entry& other) const;

  const Compilation& compilation_;
  std::vector<Memory> last_;
  std::vector<Entry> entries_;
  bool passed_ = false;
};

}  // namespace stillgraph::internal
