#include <filesystem>

#include "stillgraph/engine/core/status.h"
#include "stillgraph/engine/core/text.h"
#include "stillgraph/engine/io/formats.h"
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/graph_output.h"
#include "stillgraph/tools/cli/graph_source.h"
#include "stillgraph/tools/cli/json.h"

namespace stillgraph::cli {
namespace {

using internal::Format;
using internal::Within;

bool HoldsMany(std::string_view extension) {
  return extension == ".npz" || extension == ".safetensors";
}

bool HoldsOne(std::string_view extension) {
  return extension == ".npy" || extension == ".csv" || extension == ".tsv" || extension == ".png";
}

absl::StatusOr<NamedTensors> Picked(const NamedTensors& tensors, const std::string& name) {
  if (const Tensor tensor = tensors[name]; !tensor.is_null()) return NamedTensors{{name, tensor}};
  std::vector<std::string_view> known;
  for (const NamedTensors::Entry& entry : tensors) known.push_back(entry.first);
  return absl::NotFoundError(absl::StrCat("no tensor is named ", internal::Quoted(name),
                                          internal::Suggestion(name, known)));
}

// The file is opened once, since it may be a pipe.
absl::StatusOr<NamedTensors> ReadTensors(const std::string& path,
                                         const std::optional<std::string>& name) {
  SG_ASSIGN_OR_RETURN(const internal::FileBytes file, internal::MapFile(path));
  if (const Format format = internal::FormatOf(file.bytes);
      format == Format::kNpz || format == Format::kSafetensors) {
    SG_ASSIGN_OR_RETURN(const NamedTensors all, Within(path, internal::DecodeTensors(file)));
    return name ? Within(path, Picked(all, *name)) : all;
  }
  SG_ASSIGN_OR_RETURN(const Tensor tensor, Within(path, internal::DecodeTensor(file)));
  const std::string stem = path == "-" ? "tensor" : std::filesystem::path(path).stem();
  return NamedTensors{{name.value_or(stem), tensor}};
}

class Convert : public Command {
  Usage Describe() override {
    return {"convert",
            "Write a graph or a file of tensors in another format",
            {"model.txtpb model.binpb", "model.binpb model.txtpb --weights side",
             "weights.npz weights.safetensors", "results.npz scores.csv --name scores"},
            {Flag{"IN", &input_, "FILE", "A graph, or a file of tensors"}.Required(),
             Flag{"OUT", &output_.path, "FILE", "Its extension picks the format"}.Required(),
             output_.WeightsFlag(),
             Flag{"--name", &name_, "NAME", "Pick this tensor of several, or name a lone one"}
                 .Excluding("--weights"),
             JsonFlag(&json_)}};
  }

  absl::Status Execute(std::ostream& out) override {
    SG_ASSIGN_OR_RETURN(const Json written,
                        HasGraphExtension(output_.path) ? ConvertGraph() : ConvertTensors());
    if (json_) WriteJson(written, out);
    return absl::OkStatus();
  }

  absl::StatusOr<Json> ConvertGraph() const {
    SG_RETURN_IF_ERROR(output_.CheckFlags());
    if (name_) return WrongUsage("--name is for tensors, and ", output_.path, " is a graph");
    SG_ASSIGN_OR_RETURN(const Graph graph, OpenGraph(input_));
    SG_ASSIGN_OR_RETURN(const std::vector<std::string> files, output_.Save(graph));
    return Json{{"files", files}};
  }

  absl::StatusOr<Json> ConvertTensors() const {
    const std::string& path = output_.path;
    const std::string extension = internal::ExtensionOf(path);
    if (!HoldsMany(extension) && !HoldsOne(extension)) {
      return WrongUsage(path, ": name a graph .txtpb or .binpb, and tensors .npy, .npz, ",
                        ".safetensors, .csv, .tsv or .png");
    }
    if (output_.weights) return WrongUsage("--weights is for graphs, and ", path, " is not one");
    if (HasGraphExtension(input_)) {
      return WrongUsage(input_, " is a graph, so name ", path, " .txtpb or .binpb");
    }
    SG_ASSIGN_OR_RETURN(const NamedTensors tensors, ReadTensors(input_, name_));
    if (HoldsOne(extension) && tensors.size() != 1) {
      return WrongUsage(input_, " holds ", internal::Counted(tensors.size(), "tensor"), ", and ",
                        path, " takes one; pick it with --name");
    }
    SG_RETURN_IF_ERROR(HoldsOne(extension) ? SaveTensor(tensors.begin()->second, path)
                                           : SaveTensors(tensors, path));
    // A list, since each new key of an ordered object is compared with all the others.
    Json types = Json::array();
    for (const auto& [name, tensor] : tensors) {
      types.emplace_back(Json{{"name", name}}).update(TypeAsJson(tensor.type()));
    }
    return Json{{"files", Json::array({path})}, {"tensors", types}};
  }

  std::string input_;
  GraphOutput output_;
  std::optional<std::string> name_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeConvert() { return std::make_unique<Convert>(); }

}  // namespace stillgraph::cli
