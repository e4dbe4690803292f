#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/with_feeds.h"
#include "stillgraph/engine/inspect/compose/plan.h"
#include "stillgraph/engine/inspect/compose/replay.h"
#include "stillgraph/engine/inspect/made_up_feeds.h"
#include "stillgraph/ops/internal/registry.h"
#include "stillgraph/tools/cli/command.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/load_flags.h"
#include "stillgraph/tools/cli/outputs/graph_output.h"
#include "stillgraph/tools/cli/outputs/json.h"

namespace stillgraph::cli {
namespace {

// What became of each placeholder, and what the whole fetches.
struct Summary {
  void Print(std::ostream& out) const {
    out << "joins\n";
    ForEach(inspect::Source::kJoined,
            [&](int part, const PlaceholderInfo& feed, const inspect::Source& source) {
              out << "  " << source.name << " of " << parts[source.part].path << " -> " << feed.name
                  << " of " << parts[part].path << '\n';
            });
    out << "feeds\n";
    ForEach(inspect::Source::kFed,
            [&](int part, const PlaceholderInfo& feed, const inspect::Source&) {
              const std::string& name = plans[part].names.at(feed.name);
              out << "  " << name << ": " << whole.TypeOf(name)->ToString();
              if (name != feed.name) out << ", was " << feed.name << " of " << parts[part].path;
              out << '\n';
            });
    out << "fetches\n";
    for (const std::string& name : whole.fetches()) {
      out << "  " << name << ": " << whole.TypeOf(name)->ToString() << '\n';
    }
  }

  Json AsJson(const std::vector<std::string>& files) const {
    Json joins = Json::array(), feeds = Json::object(), fetches = Json::object();
    ForEach(inspect::Source::kJoined,
            [&](int part, const PlaceholderInfo& feed, const inspect::Source& source) {
              joins.push_back({{"from", parts[source.part].path},
                               {"fetch", source.name},
                               {"to", parts[part].path},
                               {"feed", feed.name}});
            });
    ForEach(inspect::Source::kFed,
            [&](int part, const PlaceholderInfo& feed, const inspect::Source&) {
              const std::string& name = plans[part].names.at(feed.name);
              Json& entry = feeds[name] = TypeAsJson(*whole.TypeOf(name));
              entry["graph"] = parts[part].path;
              entry["feed"] = feed.name;
            });
    for (const std::string& name : whole.fetches()) fetches[name] = TypeAsJson(*whole.TypeOf(name));
    return {{"files", files}, {"joins", joins}, {"feeds", feeds}, {"fetches", fetches}};
  }

  template <class Visit>
  void ForEach(inspect::Source::Kind kind, Visit visit) const {
    for (int part = 0; part < parts.size(); ++part) {
      for (size_t i = 0; i < plans[part].sources.size(); ++i) {
        const inspect::Source& source = plans[part].sources[i];
        if (source.kind == kind) visit(part, parts[part].graph.placeholders()[i], source);
      }
    }
  }

  const std::vector<inspect::Part>& parts;
  const std::vector<inspect::PartPlan>& plans;
  const Graph& whole;
};

class Compose : public Command {
  Usage Describe() override {
    Usage usage{"compose",
                "Join graphs into one, each graph's fetches to the later ones' feeds",
                {"prepare.txtpb model.binpb -o whole.binpb",
                 "prepare.txtpb model.binpb --link unit=x -f scores -o whole.binpb"},
                {Flag{"GRAPHS", &paths_, "FILE", "Two or more graph files, in order"}.Required(),
                 Flag{"-o,--output", &output_.path, "FILE", "Save to .txtpb or .binpb"}.Required(),
                 Flag{"--link", &links_, "FETCH=FEED", "Join these two, though their names differ"},
                 Flag{"-f,--fetch", &fetches_, "NAME", "Fetch this and not the last graph's list"},
                 output_.WeightsFlag(), JsonFlag(&json_)}};
    return usage.Add(load_.Flags());
  }

  absl::Status Execute(std::ostream& out) override {
    if (paths_.size() < 2) return WrongUsage("compose takes two or more graphs");
    SG_RETURN_IF_ERROR(output_.CheckFlags());
    InputFiles inputs;
    SG_ASSIGN_OR_RETURN(const internal::Bindings sizes, inspect::ParseDims(load_.dims));
    SG_ASSIGN_OR_RETURN(const OnnxOptions options, load_.Options(inputs));
    std::vector<inspect::Part> parts;
    for (const std::string& path : paths_) {
      SG_ASSIGN_OR_RETURN(const Graph graph, inputs.Open(path, options));
      parts.push_back({path, graph});
    }
    SG_RETURN_IF_ERROR(output_.CheckSpares(inputs));
    SG_ASSIGN_OR_RETURN(const std::vector<inspect::PartPlan> plans,
                        inspect::PlanComposition(parts, links_));
    for (const std::string& name : fetches_)
      SG_RETURN_IF_ERROR(inspect::CheckFetchName(parts, plans, name));
    SG_ASSIGN_OR_RETURN(Graph whole,
                        inspect::Replay(parts, plans, fetches_, internal::StandardOps()));
    SG_ASSIGN_OR_RETURN(whole, internal::WithFeeds(whole, {}, sizes));
    SG_ASSIGN_OR_RETURN(const std::vector<std::string> files, output_.Save(whole));
    const Summary summary{parts, plans, whole};
    json_ ? WriteJson(summary.AsJson(files), out) : summary.Print(out);
    return absl::OkStatus();
  }

  std::vector<std::string> paths_, links_, fetches_;
  GraphOutput output_;
  LoadFlags load_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeCompose() { return std::make_unique<Compose>(); }

}  // namespace stillgraph::cli
