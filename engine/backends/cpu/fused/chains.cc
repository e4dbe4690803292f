#include "stillgraph/engine/backends/cpu/fused/chains.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace stillgraph::internal {
namespace {

using Instruction = Region::Instruction;

struct Translation {
  MapFn fn;
  Link::Code code;
  // The code to use when the chain's current value is the second operand.
  Link::Code swapped = code;
};

constexpr Translation kTranslations[] = {
    {MapFn::kAdd, Link::kAdd},
    {MapFn::kSubtract, Link::kSubtract, Link::kSubtractFrom},
    {MapFn::kMultiply, Link::kMultiply},
    {MapFn::kDivide, Link::kDivide, Link::kDivideInto},
    {MapFn::kMinimum, Link::kMinimum},
    {MapFn::kMaximum, Link::kMaximum},
    {MapFn::kNegate, Link::kNegate},
    {MapFn::kAbs, Link::kAbs},
    {MapFn::kSqrt, Link::kSqrt},
    {MapFn::kRoundEven, Link::kRoundEven},
    {MapFn::kExp, Link::kExp},
    {MapFn::kSigmoid, Link::kSigmoid},
    {MapFn::kTanh, Link::kTanh},
    {MapFn::kErf, Link::kErf},
    {MapFn::kGelu, Link::kGelu},
    {MapFn::kIsNan, Link::kIsNan},
    {MapFn::kIsInf, Link::kIsInf},
    {MapFn::kIsFinite, Link::kIsFinite},
    {MapFn::kEqual, Link::kEqual},
    {MapFn::kNotEqual, Link::kNotEqual},
    {MapFn::kLess, Link::kLess, Link::kGreater},
    {MapFn::kLessEqual, Link::kLessEqual, Link::kGreaterEqual},
};

const Translation* TranslationOf(MapFn fn) {
  const auto* found = std::ranges::find(kTranslations, fn, &Translation::fn);
  return found == std::end(kTranslations) ? nullptr : found;
}

bool IsZero(const Link::Operand& x) {
  return x.value < 0 && x.wide_literal == 0 && !std::signbit(x.wide_literal);
}

}  // namespace

std::optional<Link::Code> ChainWriter::CastCode(const Instruction& instruction) const {
  using enum DType;
  if (instruction.kind != Instruction::kMap || instruction.fn != MapFn::kCast) return std::nullopt;
  const DType from = region_.body[instruction.operands[0]].dtype, to = instruction.dtype;
  if (to == kF32 && from == kU8) return Link::kLoadU8;
  if (to == kF32 && from == kI8) return Link::kLoadI8;
  if (to == kF32 && from == kI32) return Link::kLoadI32;
  if (to == kF32 && from == kF16) return Link::kLoadF16;
  if (from == kF32 && to == kU8) return Link::kKeepU8;
  if (from == kF32 && to == kI8) return Link::kKeepI8;
  if (from == kF32 && to == kF16) return Link::kKeepF16;
  if (to == kF64 && from == kF32) return Link::kLoadF32;
  if (from == kF64 && to == kF32) return Link::kKeepF32;
  return std::nullopt;
}

DType ChainWriter::DTypeOf(int instruction) const {
  const Instruction& own = region_.body[instruction];
  // A cast belongs to a chain of the wider of its two dtypes.
  const std::optional<Link::Code> cast = CastCode(own);
  return cast && Link{*cast}.keeps() ? region_.body[own.operands[0]].dtype : own.dtype;
}

bool ChainWriter::CanLink(int index) const {
  const Instruction& instruction = region_.body[index];
  if (instruction.kind != Instruction::kMap || FindChainKernel(DTypeOf(index)) == nullptr)
    return false;
  if (CastCode(instruction)) return true;
  if (instruction.dtype == DType::kF64 && IsTranscendental(instruction.fn)) return false;
  if (instruction.fn != MapFn::kSelect) return TranslationOf(instruction.fn) != nullptr;
  const Instruction& test = region_.body[instruction.operands[0]];
  return test.kind == Instruction::kMap && IsPredicate(test.fn) &&
         uses_[instruction.operands[0]] == 1 &&
         region_.body[test.operands[0]].dtype == instruction.dtype;
}

Link::Operand ChainWriter::OperandFor(int value) const {
  const Instruction& instruction = region_.body[value];
  const void* literal =
      instruction.kind == Instruction::kLoad ? region_.loads[instruction.entry].literal : nullptr;
  if (literal == nullptr) return {value};
  if (instruction.dtype == DType::kF64)
    return {.wide_literal = *static_cast<const double*>(literal)};
  const float number = *static_cast<const float*>(literal);
  return {.literal = number, .wide_literal = number};
}

Link ChainWriter::LinkFor(const Instruction& instruction, int in_hand) const {
  const Translation& translation = *TranslationOf(instruction.fn);
  Link link{in_hand == 0 ? translation.code : translation.swapped};
  if (instruction.operands.size() == 1) return link;
  if (link.code == Link::kMultiply && instruction.operands[0] == instruction.operands[1])
    return {Link::kSquare};
  link.x = OperandFor(instruction.operands[1 - in_hand]);
  if (link.x.value >= 0 || std::isnan(link.x.wide_literal)) return link;
  if (link.code == Link::kMinimum && link.x.wide_literal != 0) link.code = Link::kAtMost;
  if (link.code == Link::kMaximum && link.x.wide_literal != 0) link.code = Link::kAtLeast;
  return link;
}

void ChainWriter::Write(absl::Span<const int> instructions, std::vector<Link>& links) const {
  const size_t first_link = links.size();
  int held = -1;  // The register whose value the chain currently holds.
  for (const int index : instructions) {
    const Instruction& instruction = region_.body[index];
    if (const std::optional<Link::Code> code = CastCode(instruction)) {
      const int source = instruction.operands[0];
      const bool narrows = Link{*code}.keeps();
      if (held >= 0 && uses_[held] > (held == source ? 1 : 0))
        links.push_back({Link::kKeep, {held}});
      if (narrows && held != source) links.push_back({Link::kLoad, OperandFor(source)});
      links.push_back({*code, {narrows ? index : holder_[source]}});
      held = narrows ? -1 : index;
      continue;
    }
    const bool selects = instruction.fn == MapFn::kSelect;
    const Instruction& first = selects ? region_.body[instruction.operands[0]] : instruction;
    const auto& operands = first.operands;

    const bool continues = operands.front() == held || operands.back() == held;
    const int wanted = continues                           ? held
                       : OperandFor(operands[0]).value < 0 ? operands.back()
                                                           : operands[0];
    Link link = LinkFor(first, wanted == operands[0] ? 0 : 1);
    const bool cleans = link.code == Link::kIsFinite && instruction.operands[1] == wanted &&
                        IsZero(OperandFor(instruction.operands[2]));
    if (cleans) link.code = Link::kFiniteOrZero;
    const int uses_in_hand = !continues ? 0 : cleans || link.code == Link::kSquare ? 2 : 1;
    if (held >= 0 && uses_[held] > uses_in_hand) links.push_back({Link::kKeep, {held}});
    if (!continues) links.push_back({Link::kLoad, OperandFor(wanted)});
    if (link.code == Link::kAdd && links.back().code == Link::kMultiply &&
        (link.x.value < 0 || region_.body[link.x.value].kind != Instruction::kMap)) {
      links.back() = {Link::kMultiplyThenAdd, links.back().x, link.x};
    } else {
      links.push_back(link);
    }
    if (selects && !cleans) {
      links.push_back({Link::kSelect, OperandFor(instruction.operands[1]),
                       OperandFor(instruction.operands[2])});
    }
    held = index;
  }
  if (held >= 0) links.push_back({Link::kKeep, {held}});

  // An input is seldom aligned, so each read of it costs two. One that is read often, as by a
  // polynomial, is better held in a spare.
  constexpr int kMinReadsToHold = 5;
  absl::flat_hash_map<int, int> reads;
  for (size_t i = first_link; i < links.size(); ++i) {
    const int value = links[i].x.value;
    if (value >= 0 && region_.body[value].kind == Instruction::kLoad && links[i].takes_splats() &&
        ++reads[value] == kMinReadsToHold) {
      links.insert(links.begin() + first_link, {Link::kHold, {value}});
      return;
    }
  }
}

std::vector<int> ChainWriter::PlaceTemporaries(absl::Span<const int> instructions,
                                               absl::Span<Link> links) const {
  absl::flat_hash_map<int, int> uses_here;
  for (const int index : instructions) {
    const Instruction& instruction = region_.body[index];
    for (const int operand : instruction.operands) ++uses_here[operand];
    if (instruction.fn != MapFn::kSelect) continue;
    for (const int operand : region_.body[instruction.operands[0]].operands) ++uses_here[operand];
  }

  struct Temporary {
    size_t kept_at, last_read;
    bool fits_spare = true;
    int8_t spare = -1;
  };
  absl::flat_hash_map<int, Temporary> temporaries;
  for (size_t i = 0; i < links.size(); ++i) {
    const Link& link = links[i];
    if (link.code == Link::kHold ||
        (link.code == Link::kKeep && uses_here[link.x.value] == uses_[link.x.value]))
      temporaries[link.x.value] = {i, i};
    for (const int value : {link.x.value, link.y.value}) {
      if (const auto found = temporaries.find(value); found != temporaries.end()) {
        found->second.last_read = i;
        found->second.fits_spare &= link.code != Link::kSelect;
      }
    }
  }

  // Taking those that die first gives spares to the most.
  std::vector<int> values;
  for (const auto& [value, temporary] : temporaries) values.push_back(value);
  std::ranges::sort(values, {},
                    [&](int value) { return std::pair(temporaries[value].last_read, value); });
  std::array<size_t, Link::kSpares> free_from = {};
  for (const int value : values) {
    Temporary& own = temporaries[value];
    for (int8_t spare = 0; spare < Link::kSpares && own.fits_spare; ++spare) {
      if (free_from[spare] <= own.kept_at &&
          (own.spare < 0 || free_from[spare] > free_from[own.spare]))
        own.spare = spare;
    }
    if (own.spare >= 0) free_from[own.spare] = own.last_read;
  }
  for (Link& link : links) {
    if (const auto found = temporaries.find(link.x.value); found != temporaries.end())
      link.x.spare = found->second.spare;
  }
  if (links.front().code == Link::kHold) std::erase(values, links.front().x.value);
  return values;
}

}  // namespace stillgraph::internal
