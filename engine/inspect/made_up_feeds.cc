#include "stillgraph/engine/inspect/made_up_feeds.h"

#include <algorithm>
#include <ostream>
#include <random>

#include "absl/container/btree_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/element.h"
#include "stillgraph/engine/core/internal/shape_math.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/match_type.h"
#include "stillgraph/engine/graph/internal/with_feeds.h"
#include "stillgraph/engine/inspect/fetches.h"
#include "stillgraph/engine/runtime/executor.h"

namespace stillgraph::inspect {
namespace {

using namespace internal;  // NOLINT(google-build-using-namespace): this file is a view of it.

// How integers are made up.
struct Fill {
  int64_t least, most;
  int64_t scalar;     // A lone number is usually a size or a count.
  bool spans_tables;  // Indices range over their whole table, so that caches miss as they would.
};
constexpr Fill kFills[] = {{1, 255, 2, true}, {0, 1, 2, true}, {1, 1, 1, false}, {0, 0, 0, false}};

// What the graph does with a placeholder.
struct Use {
  int64_t table_size = INT64_MAX;  // The size of the smallest table that it indexes.
  bool is_searched = false;
};

// A negative index is put right with a sum and a selection.
bool KeepsIndices(const Primitive& primitive) {
  const auto* map = primitive.As<prim::Map>();
  if (map == nullptr) return primitive.is_alias();
  return map->fn == MapFn::kCast || map->fn == MapFn::kAdd || map->fn == MapFn::kSelect;
}

std::vector<Use> FindUses(const GraphData& graph, const Bindings& sizes) {
  std::vector<Use> uses(graph.placeholders.size());
  std::vector<Use*> behind(graph.primitives.size());
  for (size_t i = 0; i < uses.size(); ++i)
    behind[graph.values[graph.placeholder_values[i]].primitive] = &uses[i];
  for (size_t id = 0; id < behind.size(); ++id) {
    const Primitive& primitive = graph.primitives[id];
    const auto indexes = [&](int axis) {
      Use* const use = behind[primitive.inputs[1]];
      const auto size = Evaluate(graph.primitives[primitive.inputs[0]].type.shape[axis], sizes);
      if (use != nullptr && size > 0) use->table_size = std::min(use->table_size, *size);
    };
    if (const auto* gather = primitive.As<prim::Gather>()) indexes(gather->axis);
    if (primitive.As<prim::Scatter>()) indexes(1);
    if (primitive.As<prim::Search>() && behind[primitive.inputs[0]] != nullptr)
      behind[primitive.inputs[0]]->is_searched = true;
    if (!KeepsIndices(primitive)) continue;
    for (const PrimitiveId input : primitive.inputs) {
      if (behind[input] != nullptr) behind[id] = behind[input];
    }
  }
  return uses;
}

template <class T>
void FillElements(const Tensor& tensor, const Fill& fill, const Use& use, uint64_t seed) {
  std::mt19937_64 random(seed);
  int64_t least = fill.least, most = fill.most;
  if (tensor.rank() == 0) least = most = fill.scalar;
  if (fill.spans_tables && use.table_size < INT64_MAX) least = 0, most = use.table_size - 1;
  if (std::is_same_v<T, bool> && most > 1) least = 0;
  most = std::min(most, Convert<int64_t>(Convert<double>(Highest<T>())));
  const absl::Span<T> elements(tensor.mutable_data<T>(), tensor.element_count());
  for (T& element : elements) {
    if constexpr (Float<T>) {
      // Far enough from 0 and 1 that not even a bf16 rounds to them.
      element = Convert<T>((1 + 254 * 0x1p-53 * static_cast<double>(random() >> 11)) / 256);
    } else {
      element = static_cast<T>(least + random() % (most - least + 1));
    }
  }
  if (!use.is_searched || tensor.rank() == 0) return;
  for (size_t row = 0; row < elements.size(); row += tensor.sizes().back()) {
    std::ranges::sort(elements.subspan(row, tensor.sizes().back()), {}, Convert<double, T>);
  }
}

// Replaces the elements that are categories with ids that the model knows.
template <class T>
void FillIds(const Tensor& tensor, const Labels& labels, uint64_t seed) {
  std::mt19937_64 random(seed);
  for (int64_t i = 0; i < tensor.element_count() && !labels.categories.empty(); ++i) {
    if (const Categories* const known = labels.CategoriesOf(i % std::ssize(labels.categories)))
      tensor.mutable_data<T>()[i] =
          Convert<T>(static_cast<double>(random() % known->names().size()));
  }
}

absl::Status TakeSizes(const PlaceholderInfo& placeholder, const Tensor& tensor,
                       const Bindings& dims, Bindings& sizes) {
  const Shape& shape = placeholder.type.shape;
  // A wrong rank is left to the run, which has a better message for it.
  for (size_t axis = 0; axis < shape.size() && tensor.rank() == shape.size(); ++axis) {
    const auto symbol = shape[axis].symbol();
    if (!symbol) continue;
    if (dims.contains(*symbol) && dims.at(*symbol) != tensor.sizes()[axis]) {
      return internal::BadOption("--dim makes ", Quoted(*symbol), " ", dims.at(*symbol), ", but ",
                                 Quoted(placeholder.name), " is ", tensor.type());
    }
    sizes.emplace(*symbol, tensor.sizes()[axis]);
  }
  MatchType(placeholder.type, tensor, sizes).IgnoreError();
  return absl::OkStatus();
}

// Gives each symbol that has no size one of 64, or less if that would make some value huge.
void ChooseSizes(const GraphData& graph, absl::Span<const int> missing, Bindings& sizes,
                 std::ostream& notes) {
  constexpr double kMaxElements = 1 << 24;
  absl::btree_set<std::string> unsized;
  for (const int index : missing) {
    for (const Dim& dim : graph.placeholders[index].type.shape) {
      for (const std::string& symbol : SymbolsOf(dim)) {
        if (!sizes.contains(symbol)) unsized.insert(symbol);
      }
    }
  }
  if (unsized.empty()) return;
  const auto is_huge = [&](const ValueData& value) {
    double elements = 1;
    bool varies = false;
    for (const Dim& dim : graph.primitives[value.primitive].type.shape) {
      elements *= static_cast<double>(Evaluate(dim, sizes).value_or(1));
      for (const std::string& symbol : SymbolsOf(dim)) varies |= unsized.contains(symbol);
    }
    return varies && elements > kMaxElements;
  };
  int64_t size = 128;
  do {
    size /= 2;
    for (const std::string& symbol : unsized) sizes[symbol] = size;
  } while (size > 1 && std::ranges::any_of(graph.values, is_huge));
  notes << "note: taking";
  for (const std::string& symbol : unsized) notes << " --dim " << symbol << '=' << size;
  notes << '\n';
}

absl::StatusOr<Tensor> MakeUp(const TensorType& type, const Bindings& sizes, const Fill& fill,
                              const Use& use, const Labels& labels, uint64_t seed) {
  const std::optional<Sizes> own = Evaluate(type.shape, sizes);
  if (!own) return Invalid("cannot work out the sizes of ", type);
  SG_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Empty(type.dtype, *own));
  VisitDType(type.dtype, [&]<class T>() {
    FillElements<T>(tensor, fill, use, seed);
    if (fill.spans_tables) FillIds<T>(tensor, labels, seed);
  });
  return tensor;
}

}  // namespace

absl::StatusOr<Bindings> ParseDims(const std::vector<std::string>& dims) {
  Bindings sizes;
  for (const std::string_view entry : dims) {
    const size_t equals = entry.rfind('=');
    int64_t size = 0;
    if (equals == std::string_view::npos || !absl::SimpleAtoi(entry.substr(equals + 1), &size))
      return internal::BadOption("--dim takes SYMBOL=NUMBER, not ", Quoted(entry));
    const std::string_view symbol = entry.substr(0, equals);
    if (size < 0) return Invalid("symbol ", Quoted(symbol), " cannot be negative");
    if (!sizes.emplace(symbol, size).second)
      return Invalid("symbol ", Quoted(symbol), " is given twice");
  }
  return sizes;
}

absl::StatusOr<Bindings> ParseDims(const Graph& graph, const std::vector<std::string>& dims) {
  SG_ASSIGN_OR_RETURN(Bindings sizes, ParseDims(dims));
  SG_RETURN_IF_ERROR(CheckFedSymbols(*GraphAccess::Data(graph), sizes));
  return sizes;
}

absl::StatusOr<NamedTensors> CompleteFeeds(
    const Graph& graph, const std::vector<std::string>& fetches, const NamedTensors& given,
    const std::vector<std::string>& dims, std::ostream& notes,
    absl::FunctionRef<absl::Status(const NamedTensors&)> run) {
  const GraphData& data = *GraphAccess::Data(graph);
  SG_ASSIGN_OR_RETURN(const Bindings asked, ParseDims(graph, dims));
  SG_ASSIGN_OR_RETURN(const std::vector<std::string> chosen, ChooseFetches(graph, fetches));
  const std::vector<bool> needed = NeededFor(graph, chosen).placeholders;
  const absl::flat_hash_map<std::string, Tensor> by_name(given.begin(), given.end());
  Bindings sizes = asked;
  std::vector<int> missing;
  std::vector<std::string> quoted;
  bool fills_differ = false;
  for (int index = 0; index < needed.size(); ++index) {
    const PlaceholderInfo& placeholder = data.placeholders[index];
    const auto fed = by_name.find(placeholder.name);
    if (fed == by_name.end() && !needed[index]) continue;
    const Tensor& tensor = fed != by_name.end() ? fed->second : placeholder.default_value;
    if (!tensor.is_null()) {
      SG_RETURN_IF_ERROR(TakeSizes(placeholder, tensor, asked, sizes));
      continue;
    }
    missing.push_back(index);
    quoted.push_back(Quoted(placeholder.name));
    fills_differ |= !IsFloat(placeholder.type.dtype);
  }
  ChooseSizes(data, missing, sizes, notes);
  const std::vector<Use> uses = FindUses(data, sizes);

  absl::Status refusal;
  for (const Fill& fill : kFills) {
    NamedTensors feeds = given;
    for (const int index : missing) {
      const PlaceholderInfo& placeholder = data.placeholders[index];
      SG_ASSIGN_OR_RETURN(Tensor tensor, Within("feed " + Quoted(placeholder.name),
                                                MakeUp(placeholder.type, sizes, fill, uses[index],
                                                       graph.LabelsOf(placeholder.name), index)));
      feeds.Add(placeholder.name, std::move(tensor));
    }
    absl::Status status = run(feeds);
    if (status.ok()) return feeds;
    if (missing.empty() || !absl::IsInvalidArgument(status)) return status;
    refusal.Update(status);
    if (!fills_differ) break;
  }
  return Reworded(refusal,
                  absl::StrCat(refusal.message(), "\nnote: made up ", absl::StrJoin(quoted, ", "),
                               "; give real values with -i, or other sizes with --dim"));
}

absl::StatusOr<NamedTensors> CompleteFeeds(const Graph& graph,
                                           const std::vector<std::string>& fetches,
                                           const NamedTensors& given,
                                           const std::vector<std::string>& dims,
                                           std::ostream& notes) {
  Executor executor(Device::Cpu());
  return CompleteFeeds(graph, fetches, given, dims, notes, [&](const NamedTensors& feeds) {
    if (feeds.size() == given.size()) return absl::OkStatus();
    return executor.Run(graph, feeds, fetches).status();
  });
}

}  // namespace stillgraph::inspect
