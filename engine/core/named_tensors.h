// Feeds and fetches by name.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stillgraph/engine/core/tensor.h"

namespace stillgraph {

// A list of named tensors, in the order in which they were added: `{{"x", x}, {"y", y}}`.
class NamedTensors {
 public:
  using Entry = std::pair<std::string, Tensor>;

  NamedTensors() = default;
  NamedTensors(std::initializer_list<Entry> entries) : entries_(entries) {}

  void Add(std::string name, Tensor tensor) {
    entries_.emplace_back(std::move(name), std::move(tensor));
  }

  // The first tensor with this name. If there is none it gives a null tensor, which tells the name
  // when it is printed, and in the error of any call that it is handed to.
  Tensor operator[](std::string_view name) const;

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  std::vector<Entry>::const_iterator begin() const { return entries_.begin(); }
  std::vector<Entry>::const_iterator end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

}  // namespace stillgraph
