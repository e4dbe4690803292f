// The inside of the builder's handles.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "stillgraph/engine/graph/builder.h"
#include "stillgraph/engine/graph/internal/assembler.h"

namespace stillgraph::internal {

// "model.cc:41".
std::string PlaceOf(const std::source_location& where);

struct ValueAccess {
  static Value Make(std::shared_ptr<Assembler> assembler, ValueId id) {
    Value value;
    value.assembler_ = std::move(assembler);
    value.id_ = id;
    return value;
  }
  static ValueId IdOf(const Value& value) { return value.id_; }
  static const std::shared_ptr<Assembler>& AssemblerOf(const Value& value) {
    return value.assembler_;
  }
  static const std::shared_ptr<Assembler>& AssemblerOf(const Builder& builder) {
    return builder.assembler_;
  }
  static const auto& Held(const Operand& operand) { return operand.held_; }
  static const std::vector<Operand>& ListOf(const Operands& operands) { return operands.list_; }
  static std::string Place(const auto& operands) { return PlaceOf(operands.where_); }

  // The id of `value` in `assembler`, where `subject` wants to use it.
  static ValueId IdIn(Assembler& assembler, const Value& value, std::string_view place,
                      std::string_view subject);
};

}  // namespace stillgraph::internal
