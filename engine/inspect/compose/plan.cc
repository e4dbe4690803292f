#include "stillgraph/engine/inspect/compose/plan.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "stillgraph/engine/core/error_details.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"

namespace stillgraph::inspect {
namespace {

using internal::GraphData;
using internal::Invalid;
using internal::Quoted;

// In the order of construction.
std::vector<std::string_view> NamesOf(const GraphData& graph) {
  std::vector<std::string_view> names;
  names.reserve(graph.values.size() + graph.aliases.size());
  for (const internal::ValueData& value : graph.values) names.push_back(value.name);
  names.insert(names.end(), graph.aliases.begin(), graph.aliases.end());
  return names;
}

struct Link {
  std::string fetch, feed;
  bool used = false;
};

// Names may hold "=", so the split is at the first one that leaves a known name on each side.
absl::StatusOr<Link> ParseLink(std::string_view text, absl::Span<const Part> parts) {
  std::vector<std::string_view> values, feeds;
  for (size_t i = 1; i < parts.size(); ++i) {
    std::ranges::copy(NamesOf(parts[i - 1].data()), std::back_inserter(values));
    for (const PlaceholderInfo& feed : parts[i].graph.placeholders()) feeds.push_back(feed.name);
  }
  std::string problem = "expected FETCH=FEED";
  for (size_t at = text.find('='); at != text.npos; at = text.find('=', at + 1)) {
    const std::string_view fetch = text.substr(0, at), feed = text.substr(at + 1);
    const bool has_fetch = std::ranges::count(values, fetch) > 0;
    if (has_fetch && std::ranges::count(feeds, feed) > 0) {
      return Link{std::string(fetch), std::string(feed)};
    }
    problem = has_fetch ? "no later graph has the feed " + Quoted(feed) +
                              internal::Suggestion(feed, feeds)
                        : "no earlier graph has the value " + Quoted(fetch) +
                              internal::Suggestion(fetch, values);
  }
  return internal::BadOption("--link ", text, ": ", problem);
}

// A loaded graph's tensors are contiguous.
bool SameDefault(const Tensor& a, const Tensor& b) {
  if (a.is_null() || b.is_null()) return a.is_null() == b.is_null();
  return a.type() == b.type() &&
         std::memcmp(a.data(), b.data(), a.element_count() * ByteSize(a.dtype())) == 0;
}

// Symbols need not have the same names.
bool CanShare(const PlaceholderInfo& a, const PlaceholderInfo& b) {
  return a.type.dtype == b.type.dtype &&
         std::ranges::equal(a.type.shape, b.type.shape, {}, &Dim::size, &Dim::size) &&
         SameDefault(a.default_value, b.default_value);
}

// Takes the parts in order, and finds the source of each placeholder.
class Joiner {
 public:
  Joiner(absl::Span<const Part> parts, std::vector<Link> links)
      : parts_(parts), links_(std::move(links)) {}

  absl::StatusOr<std::vector<PartPlan>> Join() {
    std::vector<PartPlan> plans(parts_.size());
    std::vector<bool> joined(parts_.size());
    for (int part = 0; part < parts_.size(); ++part) {
      for (const PlaceholderInfo& feed : parts_[part].graph.placeholders()) {
        SG_ASSIGN_OR_RETURN(const Source source, SourceOf(feed, part));
        if (source.kind == Source::kJoined) joined[part] = joined[source.part] = true;
        plans[part].sources.push_back(source);
      }
      for (const std::string& name : parts_[part].graph.fetches()) latest_fetch_[name] = part;
    }
    for (const Link& link : links_) {
      if (link.used) continue;
      return internal::BadOption(
          "--link ", link.fetch, "=", link.feed, " joins nothing: no feed ", Quoted(link.feed),
          " is left for it in a graph after the one with ", Quoted(link.fetch));
    }
    for (int part = static_cast<int>(parts_.size()); part-- > 0;) {
      if (!joined[part]) return NothingJoins(part);
    }
    return plans;
  }

 private:
  // The latest earlier part that fetches the name, or failing that, has it at all. Or -1.
  int ProducerOf(const std::string& name, int consumer) const {
    if (latest_fetch_.contains(name)) return latest_fetch_.at(name);
    int part = consumer - 1;
    while (part >= 0 && !parts_[part].data().by_name.contains(name)) --part;
    return part;
  }

  absl::StatusOr<Source> SourceOf(const PlaceholderInfo& feed, int part) {
    // Of several links to one name, the one from the nearest part applies.
    int nearest = -1;
    for (const Link& link : links_) {
      if (link.feed == feed.name) nearest = std::max(nearest, ProducerOf(link.fetch, part));
    }
    const Link* chosen = nullptr;
    for (Link& link : links_) {
      if (nearest < 0 || link.feed != feed.name || ProducerOf(link.fetch, part) != nearest)
        continue;
      if (chosen && chosen->fetch != link.fetch) {
        return internal::BadOption("--link gives the feed ", Quoted(feed.name), " both ",
                                   Quoted(chosen->fetch), " and ", Quoted(link.fetch));
      }
      link.used = true;
      chosen = &link;
    }
    if (chosen) return Source{Source::kJoined, nearest, chosen->fetch};
    if (latest_fetch_.contains(feed.name)) {
      return Source{Source::kJoined, latest_fetch_.at(feed.name), feed.name};
    }
    for (const auto& [earlier, other] : feeds_[feed.name]) {
      if (CanShare(feed, *other)) return Source{Source::kShared, earlier, feed.name};
    }
    feeds_[feed.name].emplace_back(part, &feed);
    return Source{Source::kFed, part, feed.name};
  }

  absl::Status NothingJoins(int part) const {
    const Part &producer = parts_[std::max(part, 1) - 1], &consumer = parts_[std::max(part, 1)];
    const std::vector<std::string>& fetches = producer.graph.fetches();
    std::vector<std::string> required;
    for (const PlaceholderInfo& feed : consumer.graph.placeholders()) {
      if (feed.default_value.is_null()) required.push_back(feed.name);
    }
    const auto listed = [](const std::vector<std::string>& names) {
      const auto quote = [](std::string* out, const std::string& name) { *out += Quoted(name); };
      return names.empty() ? "nothing" : absl::StrJoin(names, ", ", quote);
    };
    const bool obvious = fetches.size() == 1 && required.size() == 1;
    return Invalid("nothing joins ", parts_[part].path, " to another graph: ", producer.path,
                   " fetches ", listed(fetches), ", and ", consumer.path, " needs ",
                   listed(required), "; use --link ",
                   obvious ? fetches[0] + "=" + required[0] : "FETCH=FEED");
  }

  absl::Span<const Part> parts_;
  std::vector<Link> links_;
  absl::flat_hash_map<std::string, int> latest_fetch_;
  absl::flat_hash_map<std::string, std::vector<std::pair<int, const PlaceholderInfo*>>> feeds_;
};

// "name_2" for the second part, and longer while that is in use.
std::string Renamed(std::string_view name, int part, absl::flat_hash_set<std::string>& in_use) {
  std::string renamed(name);
  do {
    absl::StrAppend(&renamed, "_", part + 1);
  } while (!in_use.insert(renamed).second);
  return renamed;
}

void NameValues(absl::Span<const Part> parts, std::vector<PartPlan>& plans) {
  // Names that a join makes one value do not clash.
  using Origin = std::pair<int, internal::ValueId>;
  const auto origin_of = [&](int part, std::string_view name) -> Origin {
    while (true) {
      const internal::ValueId value = parts[part].data().by_name.at(name);
      const int index = parts[part].data().values[value].placeholder;
      if (index < 0 || plans[part].sources[index].kind == Source::kFed) return {part, value};
      name = plans[part].sources[index].name;
      part = plans[part].sources[index].part;
    }
  };
  absl::flat_hash_set<std::string> in_use;
  for (const Part& part : parts) {
    for (const std::string_view name : NamesOf(part.data())) in_use.emplace(name);
  }
  absl::flat_hash_map<std::string, Origin> owners;
  absl::flat_hash_map<std::pair<std::string, Origin>, std::string> given;
  const auto claim = [&](int part, std::string_view name) {
    const Origin origin = origin_of(part, name);
    std::string& result = given[std::pair(std::string(name), origin)];
    if (result.empty()) {
      result =
          owners.try_emplace(name, origin).second ? std::string(name) : Renamed(name, part, in_use);
    }
    plans[part].names[name] = result;
  };

  // The names that a user is most likely to type go first.
  const int last = static_cast<int>(parts.size()) - 1;
  for (const std::string& name : parts[last].graph.fetches()) claim(last, name);
  for (int part = 0; part <= last; ++part) {
    for (const Source& source : plans[part].sources) {
      if (source.kind == Source::kFed) claim(part, source.name);
    }
  }
  for (int part = last; part >= 0; --part) {
    for (const std::string& name : parts[part].graph.fetches()) claim(part, name);
  }
  for (int part = last; part >= 0; --part) {
    for (const std::string_view name : NamesOf(parts[part].data())) claim(part, name);
  }
}

void NameSymbols(absl::Span<const Part> parts, std::vector<PartPlan>& plans) {
  absl::flat_hash_set<std::string> in_use, taken;
  for (const Part& part : parts) {
    for (const auto& [symbol, source] : part.data().symbols) in_use.insert(symbol);
  }
  for (int part = 0; part < parts.size(); ++part) {
    std::vector<std::string> symbols;
    for (const auto& [symbol, source] : parts[part].data().symbols) symbols.push_back(symbol);
    std::ranges::sort(symbols);
    for (const std::string& symbol : symbols) {
      plans[part].symbols[symbol] =
          taken.insert(symbol).second ? symbol : Renamed(symbol, part, in_use);
    }
  }
}

}  // namespace

absl::StatusOr<std::vector<PartPlan>> PlanComposition(absl::Span<const Part> parts,
                                                      absl::Span<const std::string> links) {
  std::vector<Link> parsed;
  for (const std::string& text : links) {
    SG_ASSIGN_OR_RETURN(parsed.emplace_back(), ParseLink(text, parts));
  }
  SG_ASSIGN_OR_RETURN(std::vector<PartPlan> plans, Joiner(parts, std::move(parsed)).Join());
  NameValues(parts, plans);
  NameSymbols(parts, plans);
  return plans;
}

absl::Status CheckFetchName(absl::Span<const Part> parts, absl::Span<const PartPlan> plans,
                            const std::string& name) {
  absl::Status status;
  for (size_t part = 0; part < parts.size(); ++part) {
    if (std::ranges::count(parts[part].graph.fetches(), name) == 0) continue;
    const std::string& now = plans[part].names.at(name);
    if (now == name) return absl::OkStatus();
    status = internal::BadOption("-f ", name, " would fetch a feed; the fetch of that name in ",
                                 parts[part].path, " is now ", Quoted(now));
  }
  return status;
}

}  // namespace stillgraph::inspect
