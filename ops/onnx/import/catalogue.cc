#include "stillgraph/ops/onnx/import/catalogue.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/graph/internal/op_def.h"

namespace stillgraph::importer {
namespace {

std::string_view PlainDomain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

// By domain and op, in the order of their opsets.
const std::vector<const Converter*>* VersionsOf(std::string_view domain, std::string_view op) {
  using Table =
      std::map<std::pair<std::string_view, std::string_view>, std::vector<const Converter*>>;
  const Table& table = internal::MadeOnce([] {
    Table all;
    for (const auto& [own, converter] : AllConverters())
      all[{own, converter->op}].push_back(converter);
    return all;
  });
  const auto found = table.find({domain, op});
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace

const std::vector<ConverterInDomain>& AllConverters() {
  return internal::MadeOnce([] {
    std::vector<ConverterInDomain> all;
    for (const Converters family :
         {AttentionConverters(), ElementwiseConverters(), IndexingConverters(), LayerConverters(),
          LoopConverters(), PackingConverters(), PieceConverters(), QuantizedConverters(),
          RandomConverters(), RecurrentConverters(), ReductionConverters(), ResizeConverters(),
          SamplingConverters(), SequenceConverters(), ShapeConverters(), SignalConverters(),
          WindowConverters()}) {
      for (const Converter& converter : family) all.push_back({"", &converter});
    }
    for (const Converters family :
         {FusedConverters(), GroupQueryConverters(), MicrosoftQuantizedConverters(),
          MicrosoftRecurrentConverters()}) {
      for (const Converter& converter : family) all.push_back({"com.microsoft", &converter});
    }
    for (const Converters family : {FeatureConverters(), LinearConverters(), TreeConverters()}) {
      for (const Converter& converter : family) all.push_back({"ai.onnx.ml", &converter});
    }
    return all;
  });
}

const Converter& StandardConverter(std::string_view op, int64_t opset) {
  const std::vector<const Converter*>& versions = *VersionsOf("", op);
  return *std::ranges::upper_bound(versions, opset, {}, &Converter::since)[-1];
}

std::string Shown(std::string_view name) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '_'; };
  return !name.empty() && std::ranges::all_of(name, is_plain) ? std::string(name)
                                                              : internal::Quoted(name);
}

Opsets OpsetsOf(const google::protobuf::RepeatedPtrField<pb::OperatorSetIdProto>& list,
                Opsets inherited) {
  for (const pb::OperatorSetIdProto& opset : list)
    inherited[PlainDomain(opset.domain())] = opset.version();
  return inherited;
}

Catalogue::Catalogue(const pb::ModelProto& model, absl::Span<const CustomOp> custom_ops)
    : model_(model), custom_ops_(custom_ops) {
  for (const pb::FunctionProto& function : model.functions())
    functions_[{PlainDomain(function.domain()), function.name(), function.overload()}] = &function;
}

Meaning Catalogue::MeaningOf(const pb::NodeProto& node, const Opsets& opsets) const {
  const std::string_view domain = PlainDomain(node.domain());
  for (const CustomOp& op : custom_ops_) {
    if (op.op_def().name == absl::StrCat(domain.empty() ? "ai.onnx" : domain, ".", node.op_type()))
      return {.custom = &op};
  }
  if (const auto own = functions_.find({domain, node.op_type(), node.overload()});
      own != functions_.end()) {
    return {.function = own->second};
  }
  const auto unknown = [&](const auto&... more) {
    const std::string name = absl::StrCat(domain, domain.empty() ? "" : ".", node.op_type());
    return Failure{absl::UnimplementedError(absl::StrCat(Shown(name), more...))};
  };
  const bool is_if = domain.empty() && node.op_type() == "If";
  const std::vector<const Converter*>* versions = VersionsOf(domain, node.op_type());
  if (!is_if && versions == nullptr) throw unknown();
  const auto declared = opsets.find(domain);
  if (declared == opsets.end()) throw unknown(" with no opset for its domain");
  Meaning meaning{.is_if = is_if, .opset = declared->second};
  if (is_if) return meaning;
  for (const Converter* version : *versions) {
    if (version->since <= meaning.opset) meaning.converter = version;
  }
  const int64_t newest = domain.empty()           ? kNewestOpset
                         : domain == "ai.onnx.ml" ? kNewestMlOpset
                                                  : 1;
  if (meaning.converter == nullptr || meaning.opset > newest) {
    throw unknown(" at opset ", meaning.opset);
  }
  return meaning;
}

absl::Status Catalogue::CheckAllOps() const {
  struct Body {
    const google::protobuf::RepeatedPtrField<pb::NodeProto>* nodes;
    std::shared_ptr<const Opsets> opsets;
  };
  std::vector<Body> bodies = {
      {&model_.graph().node(), std::make_shared<Opsets>(OpsetsOf(model_.opset_import()))}};
  std::set<const pb::FunctionProto*> seen;
  std::set<std::string> unknown;
  while (!bodies.empty()) {
    const Body body = bodies.back();
    bodies.pop_back();
    for (const pb::NodeProto& node : *body.nodes) {
      try {
        const pb::FunctionProto* function = MeaningOf(node, *body.opsets).function;
        if (function != nullptr && seen.insert(function).second) {
          bodies.push_back({&function->node(), std::make_shared<Opsets>(OpsetsOf(
                                                   function->opset_import(), *body.opsets))});
        }
      } catch (const Failure& failure) {
        unknown.emplace(failure.status.message());
      }
      for (const pb::AttributeProto& attribute : node.attribute()) {
        if (attribute.has_g()) bodies.push_back({&attribute.g().node(), body.opsets});
      }
    }
  }
  if (unknown.empty()) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat(unknown.size() == 1 ? "this op is" : "these ops are",
                                               " not supported: ", absl::StrJoin(unknown, ", "),
                                               "; custom_ops or --ops can give your own"));
}

}  // namespace stillgraph::importer
