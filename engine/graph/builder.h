// Writing a graph in C++.
//
//   Builder b;
//   Value x = b.Placeholder("x", DType::kF32, {"rows", 3});
//   b.Fetch("total", Sum(x / 255));
//   absl::StatusOr<Graph> graph = b.Build();
//
// Nothing here returns an error on the spot. A call that fails records an InvalidArgument with the
// file and line of its caller and returns a poisoned Value, which causes no further errors.
// Check once, at Build().
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <source_location>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "stillgraph/engine/core/scalar.h"
#include "stillgraph/engine/core/tensor.h"
#include "stillgraph/engine/graph/graph.h"

namespace stillgraph {

namespace internal {
class Assembler;
struct ValueAccess;
}  // namespace internal

class Operand;

// A tensor in a graph under construction. It shares ownership of its builder's contents, so it
// stays usable for as long as it exists. A builder and its values are for one thread at a time.
class Value {
 public:
  // Belongs to no builder; an error if used.
  Value() = default;

  // False if poisoned. The type of such a value means nothing, but any axis of it may be read.
  bool ok() const { return assembler_ != nullptr && id_ >= 0; }
  TensorType type() const;
  DType dtype() const { return type().dtype; }
  Shape shape() const { return type().shape; }

  // Gather on the first axis: `x[0]`, `x[-1]` or `table[ids]`. It comes with the ops.
  Value operator[](const Operand& indices) const;

 private:
  friend struct internal::ValueAccess;

  std::shared_ptr<internal::Assembler> assembler_;
  int32_t id_ = -1;
};

// An argument of an op: a Value, a number, or a Tensor, which becomes a constant. It exists to
// note the caller's line, and is not meant to be named. At least one operand must be a Value.
class Operand {
 public:
  using Where = std::source_location;

  Operand(Value value, Where where = Where::current()) : held_(std::move(value)), where_(where) {}
  Operand(Tensor tensor, Where where = Where::current())
      : held_(std::move(tensor)), where_(where) {}
  Operand(absl::StatusOr<Tensor> tensor, Where where = Where::current())
      : held_(std::move(tensor)), where_(where) {}
  Operand(Scalar scalar, Where where = Where::current()) : held_(scalar), where_(where) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number number, Where where = Where::current()) : held_(Scalar(number)), where_(where) {}
  // A list is a Tensor::Of. Without this, `{1}` would pass for the number 1.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Operand(std::initializer_list<Number>) = delete;
  // For an optional input that is left out.
  Operand(std::nullopt_t none, Where where = Where::current()) : held_(none), where_(where) {}

  // For the left side of `x += y` or `x[y]`, which cannot note the line for itself.
  Operand Beside(Value value) const { return {std::move(value), where_}; }

 private:
  friend struct internal::ValueAccess;

  std::variant<Value, absl::StatusOr<Tensor>, Scalar, std::nullopt_t> held_;
  Where where_;
};

// Any number of arguments: `{x, y}`, or a vector of Values.
class Operands {
 public:
  using Where = std::source_location;

  Operands(std::initializer_list<Operand> list, Where where = Where::current())
      : list_(list), where_(where) {}
  Operands(const std::vector<Value>& list, Where where = Where::current())
      : list_(list.begin(), list.end()), where_(where) {}

 private:
  friend struct internal::ValueAccess;

  std::vector<Operand> list_;
  Where where_;
};

class Builder {
 public:
  using Where = std::source_location;

  Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  // An input. Each size is a number or a symbol; a symbol has one size throughout a run.
  Value Placeholder(std::string_view name, DType dtype, Shape shape,
                    Where where = Where::current());
  // An input that need not be fed.
  Value Placeholder(std::string_view name, DType dtype, Shape shape,
                    const absl::StatusOr<Tensor>& default_value, Where where = Where::current());

  // The graph shares the tensor's memory, as it does a default's: do not change it afterwards.
  Value Constant(const absl::StatusOr<Tensor>& value, Where where = Where::current());
  // An untyped number.
  Value Constant(const Scalar& value);

  // Names a value, so that a run can ask for it, and returns it. A value may have many names.
  // A name is any UTF-8 text without control characters.
  Value Name(std::string_view name, const Value& value, Where where = Where::current());
  // The same, and adds it to what a run returns by default.
  Value Fetch(std::string_view name, const Value& value, Where where = Where::current());

  // Gives a placeholder or a result the names of its columns or categories, and returns it.
  Value Label(const Value& value, const Labels& labels, Where where = Where::current());

  // Every error so far, one to a line.
  absl::Status status() const;

  // The graph so far, or status(). Building may go on afterwards.
  absl::StatusOr<Graph> Build() const;

 private:
  friend struct internal::ValueAccess;

  std::shared_ptr<internal::Assembler> assembler_;
};

}  // namespace stillgraph
