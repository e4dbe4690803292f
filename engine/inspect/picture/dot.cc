#include "stillgraph/engine/inspect/picture/dot.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "stillgraph/engine/compiler/extract.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/tensor_elements.h"
#include "stillgraph/engine/inspect/attr_text.h"
#include "stillgraph/engine/inspect/picture/clusters.h"

namespace stillgraph::inspect {
namespace {

using namespace internal;  // NOLINT(google-build-using-namespace): this file is a view of it.

constexpr std::string_view kPreamble = R"(digraph {
  graph [fontname="Helvetica" fontsize=10 labeljust=l bgcolor=white pad=0.15 nodesep=0.3 ranksep=0.22]
  node [fontname="Helvetica" fontsize=11 shape=box style="rounded,filled" fillcolor=white color="#57606a" height=0.3 margin="0.12,0.05"]
  edge [fontname="Helvetica" fontsize=9 color="#8c959f" fontcolor="#424a53" arrowsize=0.6]
)";
constexpr std::string_view kFeedStyle = R"(fillcolor="#ddf4ff" color="#0969da")";
constexpr std::string_view kFetchStyle = R"(fillcolor="#dafbe1" color="#1a7f37" penwidth=1.6)";
constexpr std::string_view kConstantStyle =
    R"(style=filled fillcolor="#eff1f3" color="#eff1f3" fontsize=10)";
constexpr std::string_view kIdleStyle = R"(style="rounded,filled,dashed")";
constexpr std::string_view kPassStyle =
    R"(style="rounded,filled" fillcolor="#fff8e1" color="#d4a72c" fontcolor="#7d4e00")";
constexpr std::string_view kLoopStyle =
    R"(style="rounded,filled" fillcolor="#f8f3ff" color="#a475f9" fontcolor="#6639ba")";

// For an HTML-like label, in which Graphviz expands both entities and backslashes. Long text is
// cut.
std::string Escaped(std::string_view text, size_t max_bytes = 80) {
  size_t end = std::min(text.size(), max_bytes);
  while (end < text.size() && (text[end] & 0xC0) == 0x80) --end;
  // XML has no way to write U+FFFE or U+FFFF.
  std::string escaped = absl::StrReplaceAll(text.substr(0, end), {{"&", "&amp;"},
                                                                  {"<", "&lt;"},
                                                                  {">", "&gt;"},
                                                                  {"\"", "&quot;"},
                                                                  {"\\", "\\\\"},
                                                                  {"\uFFFE", "\uFFFD"},
                                                                  {"\uFFFF", "\uFFFD"}});
  std::ranges::replace_if(escaped, absl::ascii_iscntrl, ' ');
  return end < text.size() ? escaped + "…" : escaped;
}

std::string Bold(std::string_view text) { return absl::StrCat("<b>", Escaped(text), "</b>"); }

std::string SmallLine(std::string_view text) {
  return absl::StrCat(R"(<br/><font point-size="9" color="#57606a">)", Escaped(text, 48),
                      "</font>");
}

// Whether the name was made up, like "Add_14", and so tells nothing that the op does not.
bool IsGenerated(std::string_view name, std::string_view op) {
  return absl::ConsumePrefix(&name, op) && absl::ConsumePrefix(&name, "_") &&
         std::ranges::all_of(name, absl::ascii_isdigit);
}

class Drawing {
 public:
  Drawing(const GraphData& graph, Needed drawn, Clusters clusters, std::ostream& out)
      : graph_(graph), drawn_(std::move(drawn)), clusters_(std::move(clusters)), out_(out) {}

  void Write(absl::Span<const std::string> fetches) {
    out_ << kPreamble;
    for (size_t i = 0; i < graph_.placeholders.size(); ++i) {
      const PlaceholderInfo& feed = graph_.placeholders[i];
      if (!drawn_.placeholders[i]) continue;
      const std::string label = Bold(feed.name) + ValueLine("default ", feed.default_value);
      WriteBox("  ", Source(graph_.placeholder_values[i]), label, kFeedStyle);
    }
    WriteNodes();
    for (size_t node = 0; node < graph_.nodes.size(); ++node) {
      if (!drawn_.nodes[node]) continue;
      for (const ValueId input : graph_.nodes[node].inputs) {
        if (input != kOmitted) WriteEdge(input, absl::StrCat("n", node));
      }
    }
    absl::flat_hash_set<std::string_view> seen;
    for (const std::string& name : fetches) {
      if (!seen.insert(name).second) continue;
      const std::string id = absl::StrCat("fetch", seen.size());
      WriteBox("  ", id, Bold(name), kFetchStyle);
      WriteEdge(graph_.by_name.at(name), id);
    }
    out_ << "}\n";
  }

 private:
  std::string Source(ValueId id) const {
    const ValueData& value = graph_.values[id];
    if (value.node >= 0) return absl::StrCat("n", value.node);
    return absl::StrCat(value.placeholder >= 0 ? "feed" : "constant", id);
  }

  static std::string ValueLine(std::string_view before, const Tensor& tensor) {
    constexpr int64_t kMaxShown = 4;
    if (tensor.is_null()) return "";
    if (tensor.element_count() > kMaxShown) return before.empty() ? "" : SmallLine("optional");
    return SmallLine(absl::StrCat(before, FormatElements(tensor, kMaxShown)));
  }

  void WriteBox(std::string_view indent, std::string_view id, std::string_view label,
                std::string_view style) {
    out_ << indent << id << " [label=<" << label << '>' << (style.empty() ? "" : " ") << style
         << "]\n";
  }

  void WriteNode(std::string_view indent, int index) {
    const Node& node = graph_.nodes[index];
    const auto& [cluster, steps] = clusters_.places[index];
    std::string label = Bold(OpName(*node.op));
    const std::string& name = graph_.values[node.outputs[0]].name;
    if (node.outputs.size() == 1 && !IsGenerated(name, node.op->name))
      absl::StrAppend(&label, "<br/>", Escaped(name));
    for (const Attr& attr : node.attrs) label += SmallLine(FormatAttr(attr));
    if (steps.size() > 1) label += SmallLine("steps " + absl::StrJoin(steps, ", "));
    WriteBox(indent, absl::StrCat("n", index), label, steps.empty() ? kIdleStyle : "");
  }

  // A cluster with no node in it is left out.
  void WriteNodes() {
    std::vector<std::vector<int>> members(clusters_.list.size()), children(members.size());
    for (int node = 0; node < graph_.nodes.size(); ++node) {
      const int cluster = clusters_.places[node].cluster;
      if (!drawn_.nodes[node]) continue;
      cluster == Clusters::kOutside ? WriteNode("  ", node) : members[cluster].push_back(node);
    }
    std::vector<int> outermost;
    for (int cluster = static_cast<int>(members.size()) - 1; cluster >= 0; --cluster) {
      if (members[cluster].empty() && children[cluster].empty()) continue;
      const int parent = clusters_.list[cluster].parent;
      (parent == Clusters::kOutside ? outermost : children[parent]).push_back(cluster);
    }
    const auto write = [&](const auto& self, int cluster, const std::string& indent) -> void {
      const auto& [title, parent, number] = clusters_.list[cluster];
      out_ << indent << "subgraph cluster_" << cluster << " {\n";
      WriteBox(indent + "  ", "graph", Escaped(title), number > 0 ? kPassStyle : kLoopStyle);
      for (const int node : members[cluster]) WriteNode(indent + "  ", node);
      for (auto child = children[cluster].rbegin(); child != children[cluster].rend(); ++child)
        self(self, *child, indent + "  ");
      out_ << indent << "}\n";
    };
    for (auto cluster = outermost.rbegin(); cluster != outermost.rend(); ++cluster)
      write(write, *cluster, "  ");
  }

  // A constant is drawn with its first edge.
  void WriteEdge(ValueId id, std::string_view target) {
    const ValueData& value = graph_.values[id];
    if (value.node < 0 && value.placeholder < 0 && constants_.insert(id).second) {
      const std::string name = Escaped(value.name);
      const Tensor& known = graph_.primitives[value.primitive].known;
      const bool is_bare = value.scalar && IsGenerated(value.name, "constant");
      WriteBox("  ", Source(id), is_bare ? value.scalar->ToString() : name + ValueLine("", known),
               kConstantStyle);
    }
    out_ << "  " << Source(id) << " -> " << target;
    // An untyped number takes its type from the op.
    if (!value.scalar) {
      const bool is_one_of_many = value.node >= 0 && graph_.nodes[value.node].outputs.size() > 1;
      out_ << " [label=< " << (is_one_of_many ? Escaped(value.name) + "<br/> " : "")
           << Escaped(absl::StrCat(graph_.TypeOf(id))) << " >]";
    }
    out_ << '\n';
  }

  const GraphData& graph_;
  const Needed drawn_;
  const Clusters clusters_;
  std::ostream& out_;
  absl::flat_hash_set<ValueId> constants_;
};

// The outputs that no node reads.
std::vector<std::string> LooseEnds(const GraphData& graph) {
  std::vector<bool> is_read(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (input != kOmitted) is_read[input] = true;
    }
  }
  std::vector<std::string> names;
  for (size_t id = 0; id < is_read.size(); ++id) {
    if (!is_read[id] && graph.values[id].node >= 0 && graph.LoopOf(id) == kOmitted)
      names.push_back(graph.values[id].name);
  }
  return names;
}

}  // namespace

absl::Status WriteDot(const Graph& graph, const std::vector<std::string>& fetches,
                      std::ostream& out) {
  const GraphData& data = *GraphAccess::Data(graph);
  const std::vector<std::string>& fetched = fetches.empty() ? graph.fetches() : fetches;
  const std::vector<std::string> planned = fetched.empty() ? LooseEnds(data) : fetched;
  Clusters clusters{{}, std::vector<Clusters::Place>(data.nodes.size())};
  if (!planned.empty()) {
    const auto compilation =
        Compilation::Make(graph, Device::Cpu({.threads = 1}), {.fetches = planned});
    // A plan that depends on the feeds is not drawn.
    if (DetailsOf(compilation.status()).kind != ErrorDetails::kNeedsRecompiling)
      SG_RETURN_IF_ERROR(compilation.status());
    if (compilation.ok()) clusters = Clusters::Of(**compilation, data);
  }
  Needed drawn{std::vector<bool>(data.nodes.size(), true),
               std::vector<bool>(data.placeholders.size(), true)};
  if (!fetches.empty()) {
    std::vector<ValueId> values(fetches.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = data.by_name.at(fetches[i]);
    drawn = FindNeeded(data, values);
  }
  Drawing(data, std::move(drawn), std::move(clusters), out).Write(fetched);
  return absl::OkStatus();
}

}  // namespace stillgraph::inspect
