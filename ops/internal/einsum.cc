// Einsum, as views, sums and one matrix product for each operand after the first.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/ops/internal/einsum_order.h"
#include "stillgraph/ops/internal/index_rules.h"
#include "stillgraph/ops/internal/matmul_rules.h"
#include "stillgraph/ops/internal/operands.h"

namespace stillgraph::internal {
namespace {

using absl::StrContains;

// A character for each axis. Those under an ellipsis count down to 1, so they are never letters.
using Labels = std::string;

struct Term {
  const Dim& SizeOf(char label) const { return values.shape()[labels.find(label)]; }

  Expr values;
  Labels labels;
};

constexpr std::string_view kEllipsis = "...";

int LetterCount(std::string_view text) {
  return static_cast<int>(std::ranges::count_if(text, absl::ascii_isalpha));
}

absl::StatusOr<Labels> LabelsOf(std::string_view text, int hidden) {
  Labels labels(text);
  const size_t dots = text.find(kEllipsis);
  if (text.size() != LetterCount(text) + (dots == Labels::npos ? 0 : kEllipsis.size())) {
    return Invalid(Quoted(text), " in the equation must be letters, and at most one \"...\"");
  }
  if (dots == Labels::npos) return labels;
  labels.erase(dots, kEllipsis.size());
  for (int label = 1; label <= hidden; ++label) labels.insert(dots, 1, static_cast<char>(label));
  return labels;
}

Labels Those(const Labels& labels, const auto& wanted) {
  Labels chosen;
  std::ranges::copy_if(labels, std::back_inserter(chosen), wanted);
  return chosen;
}

// With an axis for each of `groups`, which together have each of the term's labels once.
Expr Grouped(const Term& term, absl::Span<const Labels> groups) {
  prim::SourceAxes source;
  Shape apart, joined;
  for (const Labels& group : groups) {
    joined.emplace_back(1);
    for (const char label : group) {
      source.push_back(static_cast<int>(term.labels.find(label)));
      joined.back() = joined.back() * apart.emplace_back(term.SizeOf(label));
    }
  }
  return term.values.View(source, apart).Reshape(joined);
}

Term Diagonal(Term term) {
  for (size_t axis = term.labels.size(); axis-- > 0;) {
    const size_t first = term.labels.find(term.labels[axis]);
    if (first == axis) continue;
    Shape shape = term.values.shape();
    shape[axis] = 1;
    prim::SourceAxes along(shape.size(), prim::kNoAxis);
    along[first] = 0;
    const Expr positions = term.values.emitter->Iota(shape[first]).View(along, shape);
    term.values = TakeAlong(term.values, positions, axis).At(axis, 0);
    term.labels.erase(axis, 1);
  }
  return term;
}

Term SummedTo(const Term& term, const Labels& kept) {
  AxisSet axes = 0;
  for (size_t axis = 0; axis < term.labels.size(); ++axis) {
    if (!StrContains(kept, term.labels[axis])) axes |= AxisSet{1} << axis;
  }
  if (axes == 0) return term;
  return {term.values.Reduce(ReduceFn::kSum, axes).Cast(term.values.dtype()),
          Those(term.labels, [&](char label) { return StrContains(kept, label); })};
}

absl::StatusOr<Term> Product(Term x, Term y, const Labels& kept) {
  x = SummedTo(x, kept + y.labels);
  y = SummedTo(y, kept + x.labels);
  const Labels shared = Those(x.labels, [&](char label) { return StrContains(y.labels, label); });
  const Labels batch = Those(shared, [&](char label) { return StrContains(kept, label); });
  const Labels depth = Those(shared, [&](char label) { return !StrContains(kept, label); });
  const auto is_own = [&](char label) { return !StrContains(shared, label); };
  const Labels rows = Those(x.labels, is_own), columns = Those(y.labels, is_own);
  Shape shape;
  for (const char label : batch + rows) shape.push_back(x.SizeOf(label));
  for (const char label : columns) shape.push_back(y.SizeOf(label));
  SG_RETURN_IF_ERROR(CheckType({x.values.dtype(), shape}));
  return Term{EmitMatMul(Grouped(x, {batch, rows, depth}), Grouped(y, {batch, depth, columns}))
                  .Reshape(shape),
              batch + rows + columns};
}

// Gives each label one size in every term.
absl::Status BroadcastTerms(Lowering& op, std::vector<Term>& terms) {
  std::map<char, Dim> sizes;
  for (const Term& term : terms) {
    for (size_t axis = 0; axis < term.labels.size(); ++axis) {
      const char label = term.labels[axis];
      const Dim& size = term.values.shape()[axis];
      const std::string rule =
          absl::ascii_isalpha(label)
              ? absl::StrCat("the axes named ", Labels(1, label), " must have one size")
              : "the axes under \"...\" must broadcast";
      SG_RETURN_IF_ERROR(op.Require(size, Guard::kEqual, term.SizeOf(label), rule));
      Dim& common = sizes.try_emplace(label, 1).first->second;
      if (size != 1 && common != 1)
        SG_RETURN_IF_ERROR(op.Require(size, Guard::kBroadcast, common, rule));
      common = CommonShape({{common}, {size}})[0];
    }
  }
  for (Term& term : terms) {
    Shape shape;
    for (const char label : term.labels) shape.push_back(sizes[label]);
    SG_RETURN_IF_ERROR(CheckType({term.values.dtype(), shape}));
    term = Diagonal({term.values.BroadcastTo(shape), term.labels});
  }
  return absl::OkStatus();
}

std::vector<std::pair<int, int>> OrderOf(absl::Span<const Term> terms, const Labels& wanted) {
  constexpr int64_t kSizeOfSymbol = 256;  // A guess, so that every run has the same order.
  const auto set_of = [](const Labels& labels) {
    LabelSet set;
    for (const char label : labels) set.set(label);
    return set;
  };
  std::vector<LabelSet> operands;
  LabelSizes sizes = {};
  for (const Term& term : terms) {
    operands.push_back(set_of(term.labels));
    for (const char label : term.labels)
      sizes[label] = static_cast<double>(term.SizeOf(label).size().value_or(kSizeOfSymbol));
  }
  return ContractionOrder(operands, set_of(wanted), sizes);
}

// Without an arrow, it is the ellipsis and then the letters that occur once, in order.
absl::StatusOr<Labels> ResultLabels(absl::Span<const std::string> sides, const Labels& all,
                                    int hidden) {
  if (sides.size() == 1) {
    Labels once = Those(all, [&](char label) {
      return absl::ascii_isalpha(label) && std::ranges::count(all, label) == 1;
    });
    std::ranges::sort(once);
    return LabelsOf(absl::StrCat(kEllipsis, once), hidden);
  }
  if (hidden > 0 && !StrContains(sides[1], kEllipsis)) {
    return Invalid("the result needs a \"...\" for the axes under those of the operands");
  }
  SG_ASSIGN_OR_RETURN(Labels result, LabelsOf(sides[1], hidden));
  for (const char label : result) {
    if (StrContains(all, label) && std::ranges::count(result, label) == 1) continue;
    return Invalid("the result may name ", Labels(1, label), " once, and only if an operand does");
  }
  return result;
}

}  // namespace

absl::StatusOr<Outputs> LowerEinsum(Lowering& op) {
  constexpr int kMaxOperands = 64;
  if (op.input_count() > kMaxOperands) return Invalid("takes at most ", kMaxOperands, " operands");
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(*op.attr<std::string>("equation"), {{" ", ""}}),
                     absl::MaxSplits("->", 1));
  const std::vector<std::string_view> texts = absl::StrSplit(sides[0], ',');
  if (texts.size() != op.input_count()) {
    return Invalid("the equation is for ", Counted(texts.size(), "operand"), ", not ",
                   op.input_count());
  }
  SG_RETURN_IF_ERROR(RequireOneDType(op));
  DType dtype = op.input(0).dtype();
  for (int i = 0; i < op.input_count(); ++i) {
    if (!op.scalar(i)) dtype = op.input(i).dtype();
  }
  SG_RETURN_IF_ERROR(RequireNumeric(dtype));
  std::vector<Term> terms;
  Labels all;
  int most_hidden = 0;
  for (int i = 0; i < op.input_count(); ++i) {
    SG_ASSIGN_OR_RETURN(const Expr x, InputInto(op, i, dtype));
    const int hidden = x.rank() - LetterCount(texts[i]);
    SG_ASSIGN_OR_RETURN(const Labels labels, LabelsOf(texts[i], hidden));
    if (labels.size() != x.rank()) {
      return Invalid(Quoted(texts[i]), " does not fit the rank of ", op.input_name(i));
    }
    terms.push_back({ForMatMul(x), labels});
    all += labels;
    most_hidden = std::max(most_hidden, hidden);
  }
  SG_ASSIGN_OR_RETURN(const Labels wanted, ResultLabels(sides, all, most_hidden));
  SG_RETURN_IF_ERROR(BroadcastTerms(op, terms));

  for (const auto& [first, second] : OrderOf(terms, wanted)) {
    Labels kept = wanted;
    for (int other = 0; other < terms.size(); ++other) {
      if (other != first && other != second) kept += terms[other].labels;
    }
    SG_ASSIGN_OR_RETURN(terms[first], Product(terms[first], terms[second], kept));
    terms.erase(terms.begin() + second);
  }
  std::vector<Labels> each;
  for (const char label : wanted) each.emplace_back(1, label);
  return Grouped(SummedTo(terms[0], wanted), each).Cast(dtype);
}

}  // namespace stillgraph::internal
