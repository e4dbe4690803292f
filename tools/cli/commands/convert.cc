#include <filesystem>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/io/csv/read.h"
#include "stillgraph/engine/io/formats.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/csv_feed.h"
#include "stillgraph/tools/cli/inputs/load_flags.h"
#include "stillgraph/tools/cli/inputs/tensor_json.h"
#include "stillgraph/tools/cli/outputs/fetch_files.h"
#include "stillgraph/tools/cli/outputs/graph_output.h"
#include "stillgraph/tools/cli/outputs/json.h"

namespace stillgraph::cli {
namespace {

using internal::Format;
using internal::Within;

bool HoldsMany(std::string_view extension) {
  return extension == ".npz" || extension == ".safetensors" || extension == ".json";
}

bool HoldsOne(std::string_view extension) {
  return extension == ".npy" || extension == ".csv" || extension == ".tsv" || extension == ".png";
}

absl::StatusOr<NamedTensors> Picked(absl::StatusOr<NamedTensors> tensors,
                                    const std::optional<std::string>& name) {
  if (!tensors.ok() || !name) return tensors;
  if (const Tensor one = (*tensors)[*name]; !one.is_null()) return NamedTensors{{*name, one}};
  std::vector<std::string_view> known;
  for (const NamedTensors::Entry& entry : *tensors) known.push_back(entry.first);
  return absl::NotFoundError(absl::StrCat("no tensor is named ", internal::Quoted(*name),
                                          internal::Suggestion(*name, known)));
}

class Convert : public Command {
  Usage Describe() override {
    Usage usage{
        "convert",
        "Write a graph or a file of tensors in another format",
        {"model.txtpb model.binpb", "model.binpb model.txtpb --weights side",
         "model.onnx model.binpb --dim length=128", "weights.npz weights.safetensors",
         "results.npz scores.csv --name scores", "users.csv ids.npy --columns id --dtype i64"},
        {Flag{"IN", &input_, "FILE", "A graph, an ONNX model, or a file of tensors"}.Required(),
         Flag{"OUT", &output_.path, "FILE", "Its extension picks the format"}.Required(),
         output_.WeightsFlag(),
         Flag{"--name", &name_, "NAME", "Pick this tensor of several, or name a lone one"}
             .Excluding("--weights"),
         {"--row-scales", &load_.row_scales, "",
          "Give each row of an ONNX model its own dynamic scale, so that no answer depends on its "
          "batch"},
         {"--dtype", &dtype_, "DTYPE",
          "What to read a table, or bare JSON numbers, as; by default f64"},
         JsonFlag(&json_)}};
    return usage.Add(load_.Flags()).Add(csv_.Flags());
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
    SG_RETURN_IF_ERROR(CheckNoTextFlags());
    InputFiles inputs;
    SG_ASSIGN_OR_RETURN(const Graph graph, load_.Open(input_, inputs));
    // A graph that is converted in place no longer needs the side file that is replaced with it.
    if (std::error_code ignored; !std::filesystem::equivalent(input_, output_.path, ignored))
      SG_RETURN_IF_ERROR(output_.CheckSpares(inputs));
    SG_ASSIGN_OR_RETURN(const std::vector<std::string> files, output_.Save(graph));
    return Json{{"files", files}};
  }

  absl::StatusOr<Json> ConvertTensors() const {
    const std::string& path = output_.path;
    const std::string extension = internal::ExtensionOf(path);
    if (!HoldsMany(extension) && !HoldsOne(extension)) {
      return WrongUsage(path, ": name a graph .txtpb or .binpb, and tensors .npy, .npz, ",
                        ".safetensors, .csv, .tsv, .json or .png");
    }
    if (output_.weights) return WrongUsage("--weights is for graphs, and ", path, " is not one");
    if (load_.row_scales)
      return WrongUsage("--row-scales is for graphs, and ", path, " is not one");
    if (!load_.dims.empty()) return WrongUsage("--dim is for graphs, and ", path, " is not one");
    if (!load_.libraries.empty())
      return WrongUsage("--ops is for graphs, and ", path, " is not one");
    if (HasGraphExtension(input_) || internal::ExtensionOf(input_) == ".onnx") {
      return WrongUsage(input_, " is a graph, so name ", path, " .txtpb or .binpb");
    }
    InputFiles inputs;
    inputs.Add(input_);
    SG_RETURN_IF_ERROR(inputs.CheckSparedBy("the output", path));
    SG_ASSIGN_OR_RETURN(const NamedTensors tensors, ReadTensors());
    if (HoldsOne(extension) && tensors.size() != 1) {
      return WrongUsage(input_, " holds ", internal::Counted(tensors.size(), "tensor"), ", and ",
                        path, " takes one; pick it with --name");
    }
    SG_RETURN_IF_ERROR(SaveFetches(tensors, path));
    // A list, since each new key of an ordered object is compared with all the others.
    Json types = Json::array();
    for (const auto& [name, tensor] : tensors) {
      types.emplace_back(Json{{"name", name}}).update(TypeAsJson(tensor.type()));
    }
    return Json{{"files", Json::array({path})}, {"tensors", types}};
  }

  absl::Status CheckNoTextFlags() const {
    return dtype_ ? WrongUsage("--dtype is for a CSV or JSON file") : csv_.Check({});
  }

  std::string LoneName() const {
    return name_.value_or(input_ == "-" ? "tensor" : std::filesystem::path(input_).stem());
  }

  // The file is opened once, since it may be a pipe.
  absl::StatusOr<NamedTensors> ReadTensors() const {
    SG_ASSIGN_OR_RETURN(const internal::FileBytes file, internal::ReadFile(input_));
    const Format format = internal::FormatOf(file.bytes);
    if (format == Format::kText) return Within(input_, ReadText(file.bytes));
    SG_RETURN_IF_ERROR(CheckNoTextFlags());
    if (format == Format::kNpz || format == Format::kSafetensors)
      return Within(input_, Picked(internal::DecodeTensors(file), name_));
    SG_ASSIGN_OR_RETURN(const Tensor tensor, Within(input_, internal::DecodeTensor(file)));
    return NamedTensors{{LoneName(), tensor}};
  }

  absl::StatusOr<NamedTensors> ReadText(std::string_view bytes) const {
    const absl::StatusOr<DType> dtype = DTypeNamed(dtype_.value_or("f64"));
    if (!dtype.ok()) return WrongUsage("--dtype: ", dtype.status().message());
    std::string storage;
    SG_ASSIGN_OR_RETURN(const std::string_view text, internal::DecodeText(bytes, storage));
    const std::string name = LoneName();
    if (IsJson(text)) {
      SG_RETURN_IF_ERROR(csv_.Check({}));
      // It does no harm to round the tensors that --name leaves out.
      const auto type_of = [&](std::string_view each) -> std::optional<TensorType> {
        if (dtype_ || (name_ && name_ != each)) return TensorType{*dtype};
        return std::nullopt;
      };
      return Picked(ParseTensorsJson(text, type_of), name_);
    }
    if (IsList(text)) {
      SG_RETURN_IF_ERROR(csv_.Check({}));
      SG_ASSIGN_OR_RETURN(const Literal literal, ParseLiteral(text));
      if (!dtype_) SG_RETURN_IF_ERROR(CheckFitsF64(literal));
      SG_ASSIGN_OR_RETURN(const Tensor tensor, LiteralAs(literal, {*dtype}));
      return NamedTensors{{name, tensor}};
    }
    const CsvFlags::Target target{name, /*is_feed=*/true, /*is_only_feed=*/true};
    SG_RETURN_IF_ERROR(csv_.Check({target}));
    SG_ASSIGN_OR_RETURN(const internal::csv::Table table,
                        csv_.Read(text, {*dtype, {0, 0}}, target, {}));
    if (!dtype_ && table.rounds_an_integer) return RoundedIntegerError();
    return NamedTensors{{name, table.values}};
  }

  std::string input_;
  GraphOutput output_;
  std::optional<std::string> name_, dtype_;
  CsvFlags csv_;
  LoadFlags load_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeConvert() { return std::make_unique<Convert>(); }

}  // namespace stillgraph::cli
