// Text at the edges of a graph. Tensors hold only numbers, and labels say what those stand for.
// docs/tables.md is the guide.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/tensor.h"

namespace stillgraph {

// Texts, each of which goes by its position in the list. Copies are cheap.
class Categories {
 public:
  Categories() = default;
  Categories(std::vector<std::string> names);

  const std::vector<std::string>& names() const;
  // The first position of this very text.
  std::optional<int64_t> Find(std::string_view name) const;
  // The same, or else that of the one text that a table may have written so: without the spaces
  // around it, as "7.0" for "7", as "TRUE" for "True", or as "'=" for "=".
  std::optional<int64_t> Match(std::string_view text) const;

  friend bool operator==(const Categories& a, const Categories& b) {
    return a.data_ == b.data_ || a.names() == b.names();
  }

 private:
  struct Data;
  std::shared_ptr<const Data> data_;
};

struct Labels {
  bool operator==(const Labels&) const = default;
  bool empty() const { return columns.empty() && categories.empty(); }

  // Null for a column of plain numbers.
  const Categories* CategoriesOf(int64_t column = 0) const;
  // The id that matches a text, in a column that has categories. An unknown
  // text is an error if the labels are closed, and otherwise -1, which a float holds as NaN.
  absl::StatusOr<int64_t> IdOf(std::string_view text, int64_t column = 0) const;
  // For integers, which have no NaN: the id of the category that stands for a missing value, or -1.
  absl::StatusOr<int64_t> IdOfMissing(int64_t column = 0) const;
  // The text for an element of a host tensor, in row-major order. Null if it stands for none.
  const std::string* NameAt(const Tensor& tensor, int64_t element) const;

  // A name for each position of the last axis, such as a model's features; or none.
  std::vector<std::string> columns{};
  // None, one for all the elements, or one for each column, which is empty where that has numbers.
  std::vector<Categories> categories{};
  bool closed = false;
};

}  // namespace stillgraph
