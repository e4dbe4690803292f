// The size of one axis, which may be unknown until a graph is run.
#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace stillgraph {

namespace internal {
struct DimAlgebra;
struct DimExpression;
}  // namespace internal

// An integer expression over named symbols: 3, "rows", or `Dim("rows") * 3`. Expressions are kept
// in one normal form, so `n * 2 == n + n`. Copies are cheap.
//
// Arithmetic that overflows, divides by zero or grows past a few hundred terms gives an invalid
// Dim, which is reported as an error where it is used.
class Dim {
 public:
  Dim() = default;
  // A char is refused, since it would make a size out of 'n'.
  template <std::integral Int>
    requires(!std::same_as<Int, char> && !std::same_as<Int, bool>)
  Dim(Int size) : constant_(static_cast<int64_t>(size)) {}
  Dim(std::string_view symbol);
  Dim(const std::string& symbol) : Dim(std::string_view(symbol)) {}
  Dim(const char* symbol) : Dim(std::string_view(symbol == nullptr ? "" : symbol)) {}

  // The number, if there are no symbols.
  std::optional<int64_t> size() const {
    return expression_ == nullptr ? std::optional(constant_) : std::nullopt;
  }
  // The name, if this is one symbol and nothing more.
  std::optional<std::string_view> symbol() const;

  // "3", "rows", "3*rows+1".
  std::string ToString() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  // Rounds towards minus infinity.
  friend Dim operator/(const Dim& a, const Dim& b);
  // True if the two are the same expression. Different ones may still be equal in some run.
  friend bool operator==(const Dim& a, const Dim& b);

  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Dim& dim) {
    return Hash::combine(std::move(hash), dim.constant_, dim.Key());
  }
  template <class Sink>
  friend void AbslStringify(Sink& sink, const Dim& dim) {
    sink.Append(dim.ToString());
  }

 private:
  friend struct internal::DimAlgebra;
  std::string_view Key() const;

  int64_t constant_ = 0;
  // The symbolic terms, which are added to constant_.
  std::shared_ptr<const internal::DimExpression> expression_;
};

std::ostream& operator<<(std::ostream& out, const Dim& dim);

}  // namespace stillgraph
