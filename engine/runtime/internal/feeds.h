// The feeds of one caller's runs: validates them, and binds the symbols of their sizes.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/runtime/internal/compilation.h"

namespace stillgraph::internal {

// A type and strides, to be compared with those of a tensor in a few nanoseconds.
struct Layout {
  static bool Same(const Sizes& a, const Sizes& b) {
    bool same = a.size() == b.size();
    for (size_t i = 0; same && i < a.size(); ++i) same = a[i] == b[i];
    return same;
  }
  bool HasTypeOf(const Tensor& tensor) const {
    return dtype == tensor.dtype() && Same(sizes, tensor.sizes());
  }
  bool IsThatOf(const Tensor& tensor) const {
    return HasTypeOf(tensor) && Same(strides, tensor.strides());
  }
  TensorType type() const { return {dtype, Shape(sizes.begin(), sizes.end())}; }

  DType dtype = DType::kBool;
  Sizes sizes, strides;
  bool is_missing = false;
};

class Feeds {
 public:
  explicit Feeds(const Compilation& compilation);

  // One for each placeholder: the feed, or else the default.
  TensorList tensors() const { return tensors_; }

  // Whether all the tensors are on the device, and laid out or missing as at the last Bind.
  bool Take(absl::Span<const Tensor> feeds) {
    bool same = true;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const bool is_mistake = i < feeds.size() && TensorAccess::IsMistake(feeds[i]);
      const bool fed = is_mistake || (i < feeds.size() && !feeds[i].is_null());
      tensors_[i] = fed ? &feeds[i] : &compilation_.defaults[i];
      same = same && !is_mistake && tensors_[i]->is_null() == layouts_[i].is_missing &&
             (tensors_[i]->is_null() ||
              (layouts_[i].IsThatOf(*tensors_[i]) && compilation_.IsOnDevice(*tensors_[i])));
    }
    return same;
  }

  // Sets the symbols in place, which after the first time allocates nothing.
  absl::Status Bind(Bindings& bindings);
  // After Bind: fails if the feeds have not told the size of one of these symbols.
  absl::Status RequireBound(absl::Span<const std::string> symbols, const Bindings& bindings) const;

  // Tensors with these sizes, and no memory behind them.
  absl::StatusOr<std::vector<Tensor>> StandIns(
      absl::Span<const std::pair<std::string_view, int64_t>> sizes) const;

 private:
  absl::Status DescribeMismatch(size_t input, const absl::Status& status) const;

  const Compilation& compilation_;
  std::vector<const Tensor*> tensors_;
  std::vector<Layout> layouts_;
  std::vector<std::string> symbols_;
  bool has_expressions_ = false;
};

// "expected 2 feeds (x, y), got 1".
absl::Status WrongCount(absl::Span<const std::string> names, std::string_view noun, size_t given);

absl::Status NullFeed(std::string_view name, const Tensor& tensor);

}  // namespace stillgraph::internal
