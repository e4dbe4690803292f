#include "stillgraph/ops/onnx/import/importer.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/value_access.h"
#include "stillgraph/ops/onnx/converters/qdq.h"
#include "stillgraph/ops/onnx/import/branches.h"
#include "stillgraph/ops/onnx/import/catalogue.h"
#include "stillgraph/ops/onnx/import/custom_nodes.h"
#include "stillgraph/ops/onnx/import/inputs.h"
#include "stillgraph/ops/onnx/import/node_order.h"
#include "stillgraph/ops/onnx/import/row_scales.h"
#include "stillgraph/ops/onnx/import/text.h"

namespace stillgraph::importer {
namespace {

using internal::Counted;
using internal::Quoted;
using Nodes = google::protobuf::RepeatedPtrField<pb::NodeProto>;

// A short file could otherwise call a function twice that calls a function twice, and so on.
constexpr int64_t kMaxNodes = 1'000'000;
constexpr int kMaxDepth = 32;
constexpr size_t kMaxErrors = 20;

// The names of a graph or of a function's body.
struct Scope {
  const Outcome& Find(std::string_view name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->values.find(name); found != scope->values.end())
        return found->second;
    }
    Malformed("no input, initializer or earlier node has the name ", Quoted(name));
  }
  void Define(std::string_view name, Outcome outcome) {
    if (name.empty() || values.insert({name, std::move(outcome)}).second) return;
    Malformed("the name ", Quoted(name), " is already taken");
  }

  const Scope* outer;
  const Opsets& opsets;
  const Attributes& of_call;  // In a function's body, the attributes of the call.
  std::string within;         // " in node 3 (If)".
  int depth = 0;
  absl::flat_hash_map<std::string_view, Outcome> values;
};

// The node's attributes, with those that refer to the call of their function filled in.
Attributes AttributesOf(const pb::NodeProto& node, const Scope& scope,
                        absl::Span<const std::string_view> known) {
  Attributes attributes;
  for (const pb::AttributeProto& attribute : node.attribute()) {
    const std::string& name = attribute.name();
    if (std::ranges::count(known, name) == 0) {
      Malformed("unknown attribute ", Quoted(name), internal::Suggestion(name, known));
    }
    const pb::AttributeProto* value = &attribute;
    if (!attribute.ref_attr_name().empty()) {
      const auto given = scope.of_call.find(attribute.ref_attr_name());
      if (given == scope.of_call.end()) continue;
      value = given->second;
    }
    if (!attributes.emplace(name, value).second)
      Malformed("attribute ", Quoted(name), " is given twice");
  }
  return attributes;
}

// An empty name marks an optional input or output as absent, so those at the end do not count.
int CountListed(const google::protobuf::RepeatedPtrField<std::string>& names) {
  int count = names.size();
  while (count > 0 && names[count - 1].empty()) --count;
  return count;
}

// 4-bit integers are held as bytes, which any other op would let out of their range.
void RefuseNibbles(const NodeContext& call, std::string_view op) {
  if (op == "DequantizeLinear" || op == "GatherBlockQuantized" || op == "Identity") return;
  for (const Value& input : call.inputs) {
    if (ProducerOf(input, "UnpackNibbles"))
      Refuse("the dtype ", input.dtype() == kU8 ? "UINT4" : "INT4",
             ", in an op that does not dequantize it,");
  }
}

class Importer {
 public:
  Importer(const pb::ModelProto& model, const internal::FileBytes& file, std::string_view source,
           const OnnxOptions& options)
      : model_(model),
        options_(options),
        catalogue_(model, options.custom_ops),
        tensors_(options, file),
        brancher_(builder_, std::string(source)) {}

  absl::StatusOr<Graph> Import(std::string_view source) {
    SG_RETURN_IF_ERROR(internal::Within(source, catalogue_.CheckAllOps()));
    const pb::GraphProto& graph = model_.graph();
    const Opsets opsets = OpsetsOf(model_.opset_import());
    const Attributes none;
    Scope scope{nullptr, opsets, none};
    // A classifier's labels come first, so that their ids are also their positions.
    for (const pb::NodeProto& node : graph.node()) {
      for (const pb::AttributeProto& list : node.attribute()) {
        if (list.name() == "classlabels_strings")
          tensors_.IdsOf({list.strings().begin(), list.strings().end()});
      }
    }
    Try([&] { ReadInputs(scope); });
    for (const int i : errors_.empty() ? InOrder(graph.node()) : std::vector<int>()) {
      if (errors_.size() < kMaxErrors) ConvertInMainGraph(i, scope);
    }
    for (const pb::ValueInfoProto& output : graph.output()) {
      if (errors_.empty()) Try([&] { Fetch(output, scope); });
    }
    if (errors_.empty() && !text_edges_.empty()) Try([&] { LabelText(); });
    if (errors_.empty()) return builder_.Build();
    const auto message = [](std::string* out, const absl::Status& error) {
      absl::StrAppend(out, error.message());
    };
    return absl::Status(errors_[0].code(), absl::StrJoin(errors_, "\n", message));
  }

 private:
  void Try(absl::FunctionRef<void()> steps) {
    try {
      steps();
    } catch (const Failure& failure) {
      errors_.push_back(failure.status);
    }
  }

  // For steps that ask no question.
  void AtPlace(const std::string& place, absl::FunctionRef<void()> steps) {
    brancher_.Explore(place, [&](Brancher::Decide) {
      steps();
      return Outcomes();
    });
  }

  void Name(std::string_view name, const Outcome& outcome) {
    if (outcome.is_tensor() && internal::IsValidName(name)) builder_.Name(name, outcome.value);
  }

  void LabelText() {
    // With no categories at all, the edges would pass for numbers.
    if (tensors_.texts().empty()) tensors_.IdsOf({""});
    AtPlace("strings", [&] {
      internal::ValueAccess::AssemblerOf(builder_)->AddLabels(
          text_edges_, {.categories = {tensors_.texts()}}, "strings");
    });
  }

  void ReadInputs(Scope& scope) {
    absl::flat_hash_map<std::string_view, const pb::TensorProto*> defaults;
    for (const pb::TensorProto& tensor : model_.graph().initializer())
      defaults[tensor.name()] = &tensor;
    InputReader reader(model_, options_.sizes);
    for (const pb::ValueInfoProto& input : model_.graph().input()) {
      AtPlace("input " + Quoted(input.name()), [&] {
        const auto given = defaults.find(input.name());
        const Tensor value = given == defaults.end() ? Tensor() : tensors_.Read(*given->second);
        Outcome fed{reader.Read(builder_, input, value)};
        if (input.type().tensor_type().elem_type() == kStringCode) {
          fed.text = Outcome::kFedText;
          text_edges_.push_back(internal::ValueAccess::IdOf(fed.value));
        }
        scope.Define(input.name(), std::move(fed));
      });
    }
    AtPlace("sizes", [&] { reader.CheckAllSizesUsed(); });
    ReadInitializers(model_.graph(), scope);
    for (const pb::TensorProto& tensor : model_.graph().initializer())
      Name(tensor.name(), scope.values[tensor.name()]);
  }

  // Reads the initializers, except those that are the defaults of inputs.
  void ReadInitializers(const pb::GraphProto& graph, Scope& scope) {
    const auto inputs = scope.values;
    const auto define = [&](std::string_view name, absl::FunctionRef<Outcome()> read) {
      AtPlace("initializer " + Quoted(name), [&] { scope.Define(name, read()); });
    };
    for (const pb::TensorProto& tensor : graph.initializer()) {
      if (inputs.contains(tensor.name())) continue;
      define(tensor.name(), [&] { return tensors_.ReadAny(builder_, tensor); });
    }
    for (const pb::SparseTensorProto& sparse : graph.sparse_initializer())
      define(sparse.values().name(),
             [&] { return Outcome{Densified(builder_, tensors_, sparse)}; });
  }

  // A node that fails leaves its outputs empty, and those that need them are passed over.
  void ConvertInMainGraph(int index, Scope& scope) {
    const pb::NodeProto& node = model_.graph().node(index);
    const auto is_lost = [&](std::string_view name) {
      const auto found = scope.values.find(name);
      return found != scope.values.end() && !found->second.exists();
    };
    const bool may_need_any =
        !errors_.empty() && std::ranges::any_of(node.attribute(), &pb::AttributeProto::has_g);
    if (!may_need_any && std::ranges::none_of(node.input(), is_lost))
      Try([&] { Convert(node, index, scope); });
    for (const std::string& name : node.output()) {
      if (!name.empty()) Name(name, scope.values[name]);
    }
  }

  void Fetch(const pb::ValueInfoProto& output, const Scope& scope) {
    AtPlace("output " + Quoted(output.name()), [&] {
      const Outcome& outcome = scope.Find(output.name());
      const Value value = Brancher::Whole(outcome);
      if (output.has_type() && outcome.columns.empty()) RequireTensor(output.type());
      const int declared = output.type().tensor_type().elem_type();
      if (outcome.text == Outcome::kFedText) Refuse("text that passes from an input to an output");
      if (outcome.is_text()) {
        if (declared != 0 && declared != kStringCode)
          Malformed("it is declared as ", DTypeFromCode(declared), ", but is text");
        text_edges_.push_back(internal::ValueAccess::IdOf(value));
      } else if (declared != 0 && DTypeFromCode(declared) != value.dtype()) {
        Malformed("it is declared as ", DTypeFromCode(declared), ", but is ", value.dtype());
      }
      if (!outcome.columns.empty()) builder_.Label(value, {outcome.columns});
      builder_.Fetch(output.name(), value);
    });
  }

  void Convert(const pb::NodeProto& node, int index, Scope& scope) {
    const std::string place =
        absl::StrCat("node ", node.name().empty() ? absl::StrCat(index) : Quoted(node.name()), " (",
                     Shown(node.op_type()), ")", scope.within);
    const Outcomes outcomes = brancher_.Explore(place, [&](Brancher::Decide decide) {
      if (++converted_ > kMaxNodes || scope.depth > kMaxDepth) {
        Refuse("a model that unfolds to more than ", kMaxNodes, " nodes, or ", kMaxDepth,
               " levels,");
      }
      const Meaning meaning = catalogue_.MeaningOf(node, scope.opsets);
      Outcomes results = meaning.is_if      ? ConvertIf(node, scope, place, decide)
                         : meaning.function ? ConvertCall(node, *meaning.function, scope, place)
                                            : ConvertOp(node, meaning, scope, place, decide);
      for (int i = 0; i < node.output_size(); ++i) {
        if (node.output(i).empty() || (i < results.size() && results[i].exists())) continue;
        Refuse("output ", i, ", ", Quoted(node.output(i)), ",");
      }
      results.resize(node.output_size());
      return results;
    });
    AtPlace(place, [&] {
      for (int i = 0; i < node.output_size(); ++i) scope.Define(node.output(i), outcomes[i]);
    });
  }

  Outcomes ConvertOp(const pb::NodeProto& node, const Meaning& meaning, const Scope& scope,
                     const std::string& place, Brancher::Decide decide) {
    constexpr Converter kCustom{.op = "a custom op", .most_inputs = Converter::kAny};
    const Converter& converter = meaning.custom ? kCustom : *meaning.converter;
    std::vector<std::string_view> known =
        absl::StrSplit(converter.attributes, ' ', absl::SkipEmpty());
    if (meaning.custom) known = AttributeNamesOf(*meaning.custom);
    const Attributes attributes = AttributesOf(node, scope, known);
    const auto call_graph = [&](const pb::GraphProto& graph, const Outcomes& given) {
      return ConvertSubgraph(graph, given, scope, place);
    };
    NodeContext call{builder_, tensors_, meaning.opset, {}, {}, attributes, decide, call_graph};
    Outcomes inputs;
    for (const std::string& name : node.input())
      inputs.push_back(name.empty() ? Outcome() : Brancher::Taken(scope.Find(name), decide));
    // In a function, an input that has a name is absent too if the caller left it out.
    while (!inputs.empty() && !inputs.back().exists()) inputs.pop_back();
    if (inputs.size() == 1 &&
        (converter.op == "Identity" ||
         (converter.op == "Cast" && inputs[0].is_text() && call.Int("to") == kStringCode)))
      return inputs;
    const Outcome::Text text = TextThrough(converter.op, inputs);
    for (const Outcome& input : inputs) {
      if (input.exists() && !input.is_tensor() && converter.convert_any == nullptr)
        Fail("input ", call.inputs.size(), " must be a tensor, not a sequence or an optional");
      call.inputs.push_back(input.value);
    }
    if (std::ssize(call.inputs) > converter.most_inputs) {
      Malformed("at opset ", meaning.opset, " it takes at most ",
                Counted(converter.most_inputs, "input"), ", not ", call.inputs.size());
    }
    for (const std::string& name : node.output()) call.wanted.push_back(!name.empty());

    RefuseNibbles(call, converter.op);
    if (options_.row_scales && !row_scales_) row_scales_.emplace(model_.graph());
    if (row_scales_) call.own_scales = row_scales_->For(node);

    if (converter.convert_any != nullptr) return converter.convert_any(call, inputs);
    Outcomes outcomes;
    const std::optional<Results> special =
        meaning.custom ? ConvertCustom(*meaning.custom, call) : ConvertOnIntegers(converter, call);
    for (const Value& result : special ? *special : converter.convert(call))
      outcomes.push_back({.value = result, .text = text});
    return outcomes;
  }

  void ConvertBody(const Nodes& nodes, Scope& scope) {
    for (const int i : InOrder(nodes)) Convert(nodes[i], i, scope);
  }

  Outcomes ConvertIf(const pb::NodeProto& node, const Scope& scope, const std::string& place,
                     Brancher::Decide decide) {
    const Attributes branches = AttributesOf(node, scope, {"then_branch", "else_branch"});
    const auto is_fit = [&](const auto& entry) {
      const pb::GraphProto& graph = entry.second->g();
      return entry.second->has_g() && graph.input().empty() &&
             graph.output_size() >= CountListed(node.output()) &&
             graph.output_size() <= node.output_size();
    };
    if (CountListed(node.input()) != 1 || branches.size() != 2 ||
        !std::ranges::all_of(branches, is_fit)) {
      Malformed(
          "it takes one input, and two branches with no inputs and as many outputs as it has");
    }
    const bool first = decide(Brancher::Taken(scope.Find(node.input(0)), decide).value);
    return ConvertSubgraph(branches.at(first ? "then_branch" : "else_branch")->g(), {}, scope,
                           place);
  }

  Outcomes ConvertSubgraph(const pb::GraphProto& graph, const Outcomes& inputs, const Scope& scope,
                           const std::string& place) {
    if (graph.input_size() != inputs.size())
      Malformed("its body must have ", Counted(inputs.size(), "input"), ", not ",
                graph.input_size());
    Scope inner{&scope, scope.opsets, scope.of_call, " in " + place, scope.depth + 1};
    for (size_t i = 0; i < inputs.size(); ++i) inner.Define(graph.input(i).name(), inputs[i]);
    ReadInitializers(graph, inner);
    ConvertBody(graph.node(), inner);
    Outcomes outcomes;
    for (const pb::ValueInfoProto& output : graph.output())
      outcomes.push_back(inner.Find(output.name()));
    brancher_.Resume(place);
    if (std::ranges::any_of(outcomes, &Outcome::is_text))
      Refuse("text, as a result of a subgraph,");
    return outcomes;
  }

  Outcomes ConvertCall(const pb::NodeProto& node, const pb::FunctionProto& function,
                       const Scope& scope, const std::string& place) {
    if (std::ranges::count(calls_, &function) > 0) Malformed("the function calls itself");
    calls_.push_back(&function);
    const absl::Cleanup leave = [this] { calls_.pop_back(); };
    const int outputs = CountListed(node.output());
    if (CountListed(node.input()) > function.input_size() || outputs > function.output_size()) {
      Malformed("the function has ", Counted(function.input_size(), "input"), " and ",
                Counted(function.output_size(), "output"));
    }
    std::vector<std::string_view> known(function.attribute().begin(), function.attribute().end());
    for (const pb::AttributeProto& usual : function.attribute_proto())
      known.push_back(usual.name());
    Attributes attributes = AttributesOf(node, scope, known);
    for (const pb::AttributeProto& usual : function.attribute_proto())
      attributes.emplace(usual.name(), &usual);

    const Opsets opsets = OpsetsOf(function.opset_import(), scope.opsets);
    Scope inner{nullptr, opsets, attributes, " in " + place, scope.depth + 1};
    for (int i = 0; i < function.input_size(); ++i) {
      const bool given = i < node.input_size() && !node.input(i).empty();
      inner.Define(function.input(i), given ? scope.Find(node.input(i)) : Outcome());
    }
    ConvertBody(function.node(), inner);
    Outcomes outcomes;
    for (int i = 0; i < outputs; ++i) outcomes.push_back(inner.Find(function.output(i)));
    return outcomes;
  }

  const pb::ModelProto& model_;
  const OnnxOptions& options_;
  const Catalogue catalogue_;
  TensorReader tensors_;
  Builder builder_;
  Brancher brancher_;
  std::vector<absl::Status> errors_;
  std::vector<const pb::FunctionProto*> calls_;
  std::optional<RowScales> row_scales_;
  std::vector<internal::ValueId> text_edges_;  // The inputs and outputs that are strings.
  int64_t converted_ = 0;
};

}  // namespace

absl::StatusOr<Graph> Import(const pb::ModelProto& model, const internal::FileBytes& file,
                             std::string_view source, const OnnxOptions& options) {
  return Importer(model, file, source, options).Import(source);
}

}  // namespace stillgraph::importer
