#include "stillgraph/tests/fuzz/onnx_mutator.h"

#include <cmath>
#include <random>
#include <vector>

#include "absl/strings/str_split.h"
#include "stillgraph/ops/onnx/import/catalogue.h"

namespace stillgraph::fuzz {
namespace {

namespace pb = proto::onnx;

constexpr int kReal = 1, kInt = 2, kInts = 7;  // Kinds of attribute.
constexpr int kF32 = 1, kI64 = 7;

class Mutator {
 public:
  Mutator(pb::ModelProto& model, uint32_t seed)
      : model_(model), graph_(*model.mutable_graph()), random_(seed) {}

  void Mutate() {
    // Stated types would refuse most changes of dtype.
    for (pb::ValueInfoProto& output : *graph_.mutable_output()) output.clear_type();
    pb::NodeProto& node = AnyOf(*graph_.mutable_node());
    switch (Below(8)) {
      case 0:
      case 1:
        return ChangeAttribute(node);
      case 2:
      case 3:
        return ChangeInput();
      case 4:
      case 5:
        return GiveConstant(node);
      case 6:
        return Rewire(node);
      default:
        return ChangeOp(node);
    }
  }

 private:
  int Below(size_t count) { return static_cast<int>(random_() % count); }
  template <class List>
  auto AnyOf(List& list) -> decltype(list[0]) {
    return list[Below(std::size(list))];
  }

  int64_t Integer() {
    static constexpr int64_t kEdges[] = {
        33,        4096,     1 << 24, INT32_MAX, INT32_MIN, int64_t{1} << 32, int64_t{1} << 62,
        INT64_MAX, INT64_MIN};
    return Below(6) == 0 ? AnyOf(kEdges) : Below(9) - 3;
  }
  float Real() {
    static constexpr float kEdges[] = {NAN, INFINITY, -INFINITY, 1e30F, 1e-30F};
    return Below(6) == 0 ? AnyOf(kEdges) : static_cast<float>(Below(17) - 4) / 4;
  }

  const importer::Converter* ConverterOf(const pb::NodeProto& node) const {
    try {
      return importer::Catalogue(model_, {})
          .MeaningOf(node, importer::OpsetsOf(model_.opset_import()))
          .converter;
    } catch (const importer::Failure&) {
      return nullptr;
    }
  }

  void ChangeAttribute(pb::NodeProto& node) {
    if (const importer::Converter* converter = ConverterOf(node); converter && Below(2) == 0) {
      std::vector<std::string_view> names = absl::StrSplit(converter->attributes, ' ');
      pb::AttributeProto& added = *node.add_attribute();
      added.set_name(AnyOf(names));
      added.set_type(added.name().ends_with('s') && Below(4) > 0 ? kInts
                     : Below(4) == 0                             ? kReal
                                                                 : kInt);
      added.set_i(Integer());
      for (int count = Below(5); count > 0; --count) added.add_ints(Integer());
    } else if (!node.attribute().empty()) {
      pb::AttributeProto& attribute = AnyOf(*node.mutable_attribute());
      attribute.set_i(Integer());
      attribute.set_f(Real());
      if (!attribute.ints().empty()) AnyOf(*attribute.mutable_ints()) = Integer();
      if (Below(4) == 0) attribute.mutable_ints()->Resize(Below(5), 1);
      if (Below(8) == 0) node.mutable_attribute()->RemoveLast();
    }
  }

  void ChangeInput() {
    if (graph_.input().empty()) return;
    pb::TypeProto::Tensor& type =
        *AnyOf(*graph_.mutable_input()).mutable_type()->mutable_tensor_type();
    auto& dims = *type.mutable_shape()->mutable_dim();
    const int choice = dims.empty() ? Below(2) : Below(6);
    if (choice == 0) type.set_elem_type(1 + Below(16));
    if (choice == 1) dims.Add()->set_dim_value(Below(4));
    if (choice == 2) dims.RemoveLast();
    if (choice == 3 || choice == 4) AnyOf(dims).set_dim_value(Integer());
    if (choice != 5) return;
    pb::TensorShapeProto::Dimension& dim = AnyOf(dims);
    // made_up_feeds.h has the meaning of the name.
    dim.set_dim_param(
        absl::StrCat(std::string(1, static_cast<char>('a' + Below(3))), dim.dim_value()));
    dim.clear_dim_value();
  }

  std::string& AnyInput(pb::NodeProto& node) {
    return node.input().empty() || Below(8) == 0 ? *node.add_input() : AnyOf(*node.mutable_input());
  }

  void GiveConstant(pb::NodeProto& node) {
    pb::TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(absl::StrCat("k", graph_.initializer_size()));
    tensor.set_data_type(Below(4) == 0 ? kF32 : kI64);
    int count = Below(5);
    if (count != 1 || Below(2) == 0) tensor.add_dims(count);
    while (count-- > 0)
      tensor.data_type() == kF32 ? tensor.add_float_data(Real()) : tensor.add_int64_data(Integer());
    AnyInput(node) = tensor.name();
  }

  void Rewire(pb::NodeProto& node) {
    if (Below(4) == 0) return node.add_output(absl::StrCat("more", node.output_size()));
    AnyInput(node) = graph_.input().empty() || Below(3) == 0 ? "" : AnyOf(graph_.input()).name();
  }

  void ChangeOp(pb::NodeProto& node) {
    if (Below(3) == 0 && !model_.opset_import().empty())
      return model_.mutable_opset_import(0)->set_version(7 + Below(importer::kNewestOpset - 6));
    const auto& [domain, converter] = AnyOf(importer::AllConverters());
    node.set_op_type(converter->op);
    node.set_domain(domain);
    node.clear_attribute();
    pb::OperatorSetIdProto& opset = *model_.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(converter->since);
  }

  pb::ModelProto& model_;
  pb::GraphProto& graph_;
  std::mt19937 random_;
};

}  // namespace

std::optional<std::string> MutateModel(std::string_view bytes, uint32_t seed) {
  pb::ModelProto model;
  if (!model.ParseFromString(bytes) || model.graph().node().empty()) return std::nullopt;
  Mutator(model, seed).Mutate();
  return model.SerializeAsString();
}

}  // namespace stillgraph::fuzz
