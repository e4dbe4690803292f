#include "stillgraph/engine/interop/c_op.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/overload.h"
#include "absl/strings/str_split.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/interop/dlpack.h"

namespace stillgraph::internal {
namespace {

static_assert(STILLGRAPH_MAX_RANK == kMaxRank);

// Lists of up to this length take no allocation in a run.
template <class T>
using ShortVector = absl::InlinedVector<T, 8>;

// The user's struct, with the names of its attributes in their order.
struct COp {
  ShortVector<stillgraph_attribute> Lend(const CustomOp::Attributes& attributes) const {
    ShortVector<stillgraph_attribute> lent;
    for (const std::string& name : attribute_names) {
      const absl::Overload lend{
          [](auto number) { return stillgraph_attribute{.kind = STILLGRAPH_INT, .i = number}; },
          [](double number) { return stillgraph_attribute{.kind = STILLGRAPH_FLOAT, .f = number}; },
          [](const std::string& text) {
            return stillgraph_attribute{.kind = STILLGRAPH_STRING, .s = text.c_str()};
          },
          [](const std::vector<int64_t>& list) {
            return stillgraph_attribute{
                .kind = STILLGRAPH_INTS, .ints = list.data(), .count = list.size()};
          },
          [](const std::vector<double>& list) {
            return stillgraph_attribute{
                .kind = STILLGRAPH_FLOATS, .floats = list.data(), .count = list.size()};
          }};
      lent.emplace_back(std::visit(lend, attributes.at(name))).name = name.c_str();
    }
    return lent;
  }

  stillgraph_op op;
  size_t output_count;
  std::vector<std::string> attribute_names;
};

absl::Status StatusFrom(int code, const char* message) {
  if (code == 0) return absl::OkStatus();
  const std::string_view text(message, strnlen(message, STILLGRAPH_MESSAGE_BYTES));
  const bool is_known = code > 0 && code <= static_cast<int>(absl::StatusCode::kUnauthenticated);
  return {is_known ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kUnknown,
          text.empty()   ? absl::StrCat("it returned ", code)
          : IsUtf8(text) ? std::string(text)
                         : Quoted(text)};
}

// Gives symbolic sizes to C as negative numbers.
class Rule : stillgraph_signature {
 public:
  Rule(const COp& op, CustomOp::Signature& signature)
      : stillgraph_signature{.user = op.op.user, .combine = Combine, .new_size = NewSize},
        op_(op),
        signature_(signature) {}

  CustomOp::Types Run() {
    std::vector<stillgraph_type> given;
    for (const TensorType& type : signature_.inputs) {
      given.push_back({DlpackTypeOf(type.dtype), static_cast<int32_t>(type.shape.size())});
      std::ranges::transform(type.shape, given.back().sizes,
                             [&](const Dim& size) { return NumberFor(size); });
    }
    std::vector<stillgraph_type> made(op_.output_count,
                                      given.empty() ? stillgraph_type() : given[0]);
    const ShortVector<stillgraph_attribute> lent = op_.Lend(signature_.attributes);
    attributes = lent.data();
    inputs = given.data();
    outputs = made.data();
    SG_RETURN_IF_ERROR(StatusFrom(op_.op.types(this), message));
    std::vector<TensorType> types(made.size());
    for (size_t i = 0; i < types.size(); ++i) {
      SG_ASSIGN_OR_RETURN(types[i].dtype, DTypeFromDlpack(made[i].dtype));
      if (made[i].rank < 0 || made[i].rank > kMaxRank)
        return Invalid("the rule gave the rank ", made[i].rank);
      for (int axis = 0; axis < made[i].rank; ++axis)
        types[i].shape.push_back(SizeFor(made[i].sizes[axis]));
    }
    SG_RETURN_IF_ERROR(status_);
    return types;
  }

 private:
  // The numbers are so far from 0 and from each other that arithmetic on one gives no other.
  static constexpr int64_t kFirst = -(int64_t{1} << 40), kApart = 1'000'003;

  int64_t NumberFor(const Dim& size) {
    if (size.size()) return *size.size();
    const int64_t index = std::ranges::find(sizes_, size) - sizes_.begin();
    if (index == std::ssize(sizes_)) sizes_.push_back(size);
    return kFirst - index * kApart;
  }

  Dim SizeFor(int64_t number) {
    if (number >= 0) return number;
    const int64_t index = (kFirst - number) / kApart;
    if (number <= kFirst && index < std::ssize(sizes_) && number == kFirst - index * kApart)
      return sizes_[index];
    status_.Update(Invalid("the rule gave ", number,
                           ", which is no size; for arithmetic on sizes, use combine"));
    return 0;
  }

  static int64_t Combine(stillgraph_signature* base, int64_t a, char operation, int64_t b) {
    Rule& rule = *static_cast<Rule*>(base);
    const Dim x = rule.SizeFor(a), y = rule.SizeFor(b);
    if (std::string_view("+-*/").find(operation) == std::string_view::npos)
      rule.status_.Update(Invalid("combine takes +, -, * or /, not ", Quoted({&operation, 1})));
    return rule.NumberFor(operation == '+'   ? x + y
                          : operation == '-' ? x - y
                          : operation == '*' ? x * y
                                             : x / y);
  }

  static int64_t NewSize(stillgraph_signature* base, int64_t most) {
    Rule& rule = *static_cast<Rule*>(base);
    return rule.NumberFor(
        rule.signature_.NewSize(most == -1 ? std::nullopt : std::optional(rule.SizeFor(most))));
  }

  const COp& op_;
  CustomOp::Signature& signature_;
  std::vector<Dim> sizes_;
  absl::Status status_;
};

ShortVector<DLTensor> Lend(absl::Span<const Tensor> tensors) {
  ShortVector<DLTensor> lent;
  for (const Tensor& tensor : tensors) lent.push_back(DescriptionOf(tensor));
  return lent;
}

CustomOp::Kernel KernelFrom(const std::shared_ptr<const COp>& op,
                            int (*function)(stillgraph_call*)) {
  if (function == nullptr) return nullptr;
  return [op, function](const CustomOp::Run& run) {
    const ShortVector<stillgraph_attribute> attributes = op->Lend(run.attributes);
    const ShortVector<DLTensor> inputs = Lend(run.inputs), outputs = Lend(run.outputs);
    stillgraph_call call{op->op.user,    attributes.data(), inputs.data(),
                         outputs.data(), run.sizes.data(),  run.stream};
    return StatusFrom(function(&call), call.message);
  };
}

absl::StatusOr<CustomOp::Attribute> DefaultOf(const stillgraph_attribute& given) {
  if (given.kind == STILLGRAPH_INT) return given.i;
  if (given.kind == STILLGRAPH_FLOAT) return given.f;
  if (given.kind == STILLGRAPH_STRING) return std::string(given.s != nullptr ? given.s : "");
  if (given.kind == STILLGRAPH_INTS && (given.ints != nullptr || given.count == 0))
    return std::vector(given.ints, given.ints + given.count);
  if (given.kind == STILLGRAPH_FLOATS && (given.floats != nullptr || given.count == 0))
    return std::vector(given.floats, given.floats + given.count);
  return Invalid("attribute ", Quoted(given.name), " has an unknown kind, or a null list");
}

absl::StatusOr<CustomOp> OpFromC(const stillgraph_op& given) {
  const auto words = [](const char* text) -> std::vector<std::string> {
    return absl::StrSplit(text != nullptr ? text : "", absl::ByAnyChar(" ,"), absl::SkipEmpty());
  };
  CustomOp::Definition definition{given.name, words(given.inputs), words(given.outputs)};
  const auto op = std::make_shared<COp>(COp{given, definition.outputs.size()});
  if (given.attributes == nullptr && given.attribute_count > 0)
    return Invalid("attributes is a null pointer");
  for (const stillgraph_attribute& attribute :
       absl::MakeSpan(given.attributes, given.attribute_count)) {
    if (attribute.name == nullptr || definition.attributes.contains(attribute.name))
      return Invalid("each attribute needs a name of its own");
    SG_ASSIGN_OR_RETURN(definition.attributes[attribute.name], DefaultOf(attribute));
    op->attribute_names.emplace_back(attribute.name);
  }
  if (given.types != nullptr)
    definition.types = [op](CustomOp::Signature& signature) { return Rule(*op, signature).Run(); };
  definition.host = KernelFrom(op, given.host);
  definition.cuda = KernelFrom(op, given.cuda);
  definition.ascend = KernelFrom(op, given.ascend);
  return CustomOp(std::move(definition));
}

}  // namespace

absl::StatusOr<std::vector<CustomOp>> OpsFromC(const stillgraph_op* const* ops) {
  std::vector<CustomOp> made;
  for (; ops != nullptr && *ops != nullptr; ++ops) {
    const stillgraph_op& op = **ops;
    if (op.version != STILLGRAPH_OP_VERSION)
      return Invalid("op ", made.size(), " has the version ", op.version,
                     ", but this stillgraph's STILLGRAPH_OP_VERSION is ", +STILLGRAPH_OP_VERSION);
    if (op.name == nullptr) return Invalid("op ", made.size(), " has no name");
    SG_ASSIGN_OR_RETURN(const CustomOp each, Within("op " + Quoted(op.name), OpFromC(op)));
    made.push_back(each);
  }
  return made;
}

}  // namespace stillgraph::internal
