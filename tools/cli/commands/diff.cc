#include <iostream>

#include "absl/strings/str_split.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/inspect/fetches.h"
#include "stillgraph/engine/inspect/made_up_feeds.h"
#include "stillgraph/engine/inspect/node_case.h"
#include "stillgraph/engine/inspect/node_walk.h"
#include "stillgraph/engine/inspect/settled.h"
#include "stillgraph/tools/cli/commands/compare.h"
#include "stillgraph/tools/cli/devices.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/feeds.h"
#include "stillgraph/tools/cli/inputs/load_flags.h"
#include "stillgraph/tools/cli/outputs/case_files.h"
#include "stillgraph/tools/cli/outputs/json.h"
#include "stillgraph/tools/cli/outputs/terminal.h"

namespace stillgraph::cli {
namespace {

using Tensors = absl::Span<const NamedTensors::Entry>;

Tensors All(const NamedTensors& tensors) {
  return {std::to_address(tensors.begin()), tensors.size()};
}

// Where the second device leaves the first.
struct Parting {
  enum Cause { kNode, kInputs, kFusion, kLoop };

  std::string value;
  Comparison comparison;
  Cause cause = kFusion;
  int node = -1;
  std::string op, place;
  internal::Bindings sizes;
};

class Diff : public Command {
  Usage Describe() override {
    Usage usage{
        "diff",
        "Find the first node at which two devices part",
        {"model.txtpb --devices cpu,cuda --dim rows=100",
         "model.txtpb --devices reference,ascend --inputs feeds.npz --ulp 2 --save-case case"},
        {GraphFlag(&graph_),
         Flag{"--devices", &devices_, "A,B", "B is held against A; by default reference,cpu"}
             .Offering({"reference,cpu", "cpu,cuda", "cpu,ascend"}),
         {"--save-case", &case_folder_, "FOLDER",
          "Save that node as a graph, with its inputs and A's results"},
         FetchFlag(&fetches_),
         JsonFlag(&json_),
         device_.F16MatMulFlag(),
         device_.ThreadsFlag()}};
    return usage.Add(load_.Flags()).Add(tolerance_.Flags()).Add(feeds_.Flags());
  }

  absl::Status Execute(std::ostream& out) override {
    if (case_folder_) SG_RETURN_IF_ERROR(CheckCaseFolder(*case_folder_));
    SG_RETURN_IF_ERROR(OpenDevices());
    InputFiles inputs;
    SG_ASSIGN_OR_RETURN(Graph graph, load_.OpenSymbolic(graph_, inputs));
    SG_ASSIGN_OR_RETURN(graph, AsFed(graph, feeds_));
    SG_ASSIGN_OR_RETURN(fetches_, inspect::ChooseFetches(graph, fetches_));
    SG_ASSIGN_OR_RETURN(const NamedTensors given, ReadFeeds(graph, feeds_));
    SG_ASSIGN_OR_RETURN(const NamedTensors feeds,
                        inspect::CompleteFeeds(graph, fetches_, given, load_.dims, std::cerr));
    const absl::StatusOr<Graph> settled = inspect::Settled(graph, fetches_, feeds, *executors_[0]);
    if (!settled.ok()) return BlamingDevice(settled.status());
    graph = *settled;
    SG_RETURN_IF_ERROR(BlamingDevice(Search(graph, feeds)));
    json_ ? WriteJson(AsJson(), out) : WriteText(out);
    if (!parting_) return absl::OkStatus();
    return Differ(names_[0], " and ", names_[1], " part at ", internal::Quoted(parting_->value));
  }

  absl::Status OpenDevices() {
    names_ = absl::StrSplit(devices_, ',');
    if (names_.size() != 2)
      return WrongUsage("--devices takes two, as in cpu,cuda:0, not ", internal::Quoted(devices_));
    std::vector<DeviceFlags> flags(2, device_);
    for (const int i : {0, 1}) {
      flags[i].name = names_[i];
      if (!names_[i].starts_with("ascend") && names_[1 - i].starts_with("ascend"))
        flags[i].f32_matmul_in_f16 = false;
      SG_RETURN_IF_ERROR(DeviceChoice::Of(flags[i]).status());
    }
    for (const int i : {0, 1}) {
      SG_ASSIGN_OR_RETURN(const Device device, OpenDevice(flags[i]));
      executors_[i] = std::make_unique<Executor>(device);
    }
    return absl::OkStatus();
  }

  std::optional<Parting> FirstDifference(Tensors expected, Tensors actual) const {
    for (size_t i = 0; i < expected.size(); ++i) {
      const auto comparison = Comparison::Of(actual[i].second, expected[i].second, tolerance_);
      if (!comparison.ok()) return Parting{expected[i].first, comparison};
    }
    return std::nullopt;
  }

  absl::Status Search(const Graph& graph, const NamedTensors& feeds) {
    Executor &a = *executors_[0], &b = *executors_[1];
    const absl::Status walk =
        inspect::WalkNodes(graph, feeds, fetches_, {&a, &b}, [&](const inspect::NodeResults& at) {
          ++nodes_;
          parting_ = FirstDifference(at.outputs[0], at.outputs[1]);
          if (!parting_) return absl::OkStatus();
          parting_->node = at.node;
          parting_->op = at.op;
          parting_->place = at.place;
          parting_->sizes = at.sizes;
          return absl::CancelledError();
        });
    if (parting_) return TryAlone(graph, feeds, *parting_);
    SG_RETURN_IF_ERROR(walk);
    // To fetch every value keeps nodes from being fused as they are in use.
    SG_ASSIGN_OR_RETURN(const NamedTensors expected, a.Run(graph, feeds, fetches_));
    SG_ASSIGN_OR_RETURN(const NamedTensors actual, b.Run(graph, feeds, fetches_));
    parting_ = FirstDifference(All(expected), All(actual));
    return absl::OkStatus();
  }

  absl::Status TryAlone(const Graph& graph, const NamedTensors& feeds, Parting& parting) {
    if (parting.op == "Loop") {
      parting.cause = Parting::kLoop;
      return absl::OkStatus();
    }
    SG_ASSIGN_OR_RETURN(const auto alone, inspect::NodeCase::Of(graph, parting.node, parting.sizes,
                                                                feeds, *executors_[0]));
    SG_ASSIGN_OR_RETURN(const NamedTensors actual, executors_[1]->Run(alone.graph, alone.feeds));
    const bool differs = FirstDifference(All(alone.expected), All(actual)).has_value();
    parting.cause = differs ? Parting::kNode : Parting::kInputs;
    if (!case_folder_) return absl::OkStatus();
    SG_ASSIGN_OR_RETURN(const std::string files, SaveCase(alone, *case_folder_));
    rerun_ = absl::StrCat("stillgraph test ", files, " --device ", names_[1]);
    for (const std::string& path : load_.libraries) rerun_ += " --ops " + ShellWord(path);
    if (device_.f32_matmul_in_f16 && names_[1].starts_with("ascend"))
      rerun_ += " --f32-matmul-in-f16";
    const auto exactly = [](double value) { return internal::FormatFloat(value, DType::kF64); };
    if (tolerance_.rtol) absl::StrAppend(&rerun_, " --rtol ", exactly(*tolerance_.rtol));
    if (tolerance_.atol) absl::StrAppend(&rerun_, " --atol ", exactly(*tolerance_.atol));
    if (tolerance_.ulp) absl::StrAppend(&rerun_, " --ulp ", *tolerance_.ulp);
    return absl::OkStatus();
  }

  void WriteText(std::ostream& out) const {
    if (!parting_) {
      out << Styled{Styled::kGood, "ok"} << ": " << names_[0] << " and " << names_[1]
          << " agree at " << internal::Counted(nodes_, "node") << ", and when they are fused\n";
      return;
    }
    if (parting_->node >= 0)
      out << Styled{Styled::kBold, parting_->place + ":"} << ' ' << parting_->op << ": ";
    out << parting_->value << " on " << names_[1] << ": " << parting_->comparison.ToString()
        << '\n';
    constexpr const char* kCauses[] = {
        "It differs too when the node runs alone on the same inputs.",
        ("Alone on the same inputs the node agrees, so it magnifies a smaller difference before "
         "it, which --ulp 0 finds. If that finds none, the device computes this node and those "
         "before it as one function, such as Gelu."),
        ("Node by node they agree, so the difference comes from fusion, and there is no one node "
         "to save."),
        "A loop counts as one node, which cannot be run alone or saved."};
    out << kCauses[parting_->cause] << '\n';
    if (rerun_.empty()) return;
    out << (parting_->cause == Parting::kNode ? "Saved" : "Saved, though by itself it passes")
        << "; run it with: " << rerun_ << '\n';
  }

  Json AsJson() const {
    Json json = {{"ok", !parting_}, {"devices", names_}, {"nodes", nodes_}};
    if (!parting_) return json;
    constexpr const char* kCauses[] = {"node", "inputs", "fusion", "loop"};
    Json& first = json["first"] = {{"name", parting_->value}, {"cause", kCauses[parting_->cause]}};
    if (parting_->node >= 0) first.update({{"op", parting_->op}, {"place", parting_->place}});
    first.update(parting_->comparison.AsJson());
    first.erase("ok");
    if (!rerun_.empty()) json["command"] = rerun_;
    return json;
  }

  std::string graph_, devices_ = "reference,cpu";
  std::optional<std::string> case_folder_;
  std::vector<std::string> fetches_;
  Tolerance tolerance_{.defaults_to_scale = true};
  FeedFlags feeds_;
  DeviceFlags device_;
  LoadFlags load_;
  bool json_ = false;

  std::vector<std::string> names_;
  std::unique_ptr<Executor> executors_[2];
  int64_t nodes_ = 0;  // That were compared.
  std::optional<Parting> parting_;
  std::string rerun_;
};

}  // namespace

std::unique_ptr<Command> MakeDiff() { return std::make_unique<Diff>(); }

}  // namespace stillgraph::cli
