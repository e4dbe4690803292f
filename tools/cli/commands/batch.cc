#include "stillgraph/tools/cli/commands/batch.h"

#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <future>
#include <iostream>

#include "absl/strings/match.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/inspect/static_checks.h"
#include "stillgraph/tools/cli/exit_code.h"
#include "stillgraph/tools/cli/inputs/graph_source.h"
#include "stillgraph/tools/cli/inputs/literal.h"
#include "stillgraph/tools/cli/outputs/progress.h"
#include "stillgraph/tools/cli/outputs/terminal.h"

namespace stillgraph::cli {
namespace {

using internal::Invalid;
using internal::Quoted;

bool Varies(const FeedSource& source) {
  const bool is_literal = !source.name.empty() && ParseLiteral(source.text).ok();
  return !is_literal && FileSet::IsFolderOrPattern(source.text);
}

std::optional<std::pair<dev_t, ino_t>> IdentityOf(const std::string& path) {
  struct stat file;
  if (stat(path.c_str(), &file) != 0) return std::nullopt;
  return std::pair(file.st_dev, file.st_ino);
}

// Each is printed when it happens, so the end has only to say which.
class Failures {
 public:
  void Add(const std::string& path, const absl::Status& error) {
    constexpr size_t kMaxListed = 20;
    const bool has_path = absl::StrContains(error.message(), path + ": ");
    PrintErrors(absl::StrCat(has_path ? "" : path + ": ", error.message()), std::cerr);
    if (++count_ <= kMaxListed) absl::StrAppend(&list_, count_ > 1 ? ", " : "", Quoted(path));
    if (count_ == kMaxListed + 1) list_ += ", ...";
  }

  size_t count() const { return count_; }
  absl::Status Summary(size_t inputs) const {
    if (count_ == 0) return absl::OkStatus();
    return Invalid(count_, " of ", internal::Counted(static_cast<int64_t>(inputs), "input"),
                   " failed: ", list_);
  }

 private:
  size_t count_ = 0;
  std::string list_;
};

}  // namespace

bool Batch::IsAskedFor(absl::Span<const FeedSource> sources) {
  return std::ranges::any_of(sources, Varies);
}

absl::Status Batch::Prepare(absl::Span<const FeedSource> sources,
                            const std::vector<std::string>& fetches,
                            absl::Span<const State> states) {
  for (const FeedSource& source : sources) {
    if (Varies(source)) {
      if (std::ranges::count(states, source.name, &State::feed) > 0)
        return WrongUsage("the state ", Quoted(source.name),
                          " takes one first value, not a folder");
      SG_ASSIGN_OR_RETURN(FileSet files, FileSet::Of(source.text));
      varying_.push_back({source, std::move(files)});
    } else {
      SG_RETURN_IF_ERROR(AddFeeds(graph_, flags_, source, shared_).status());
      shared_paths_.push_back(source.text);
    }
  }
  SG_RETURN_IF_ERROR(CheckPairs());
  return inspect::CheckEarlyFeeds(graph_, fetches, shared_, [&](std::string_view name) {
    return std::ranges::count(states, name, &State::feed) > 0 ||
           std::ranges::any_of(varying_, [&](const Varying& each) {
             return each.source.name.empty() || each.source.name == name;
           });
  });
}

// To pair by position would, after one missing file, give every later input another's partner.
absl::Status Batch::CheckPairs() const {
  for (const auto& [source, files] : absl::MakeConstSpan(varying_).subspan(1)) {
    SG_RETURN_IF_ERROR(CheckNamesDiffer(leader(), "cannot be paired"));
    SG_RETURN_IF_ERROR(CheckNamesDiffer(files, "cannot be paired"));
    for (size_t i = 0; i < std::max(files.size(), leader().size()); ++i) {
      const bool both = i < files.size() && i < leader().size();
      if (both && files.name(i) == leader().name(i)) continue;
      const bool leads = both ? leader().name(i) < files.name(i) : i < leader().size();
      return Invalid((leads ? leader() : files).path(i), ": files are paired by name, and ",
                     leads ? source.text : varying_[0].source.text, " has none named ",
                     Quoted((leads ? leader() : files).name(i)));
    }
  }
  return absl::OkStatus();
}

absl::Status Batch::CheckNamesDiffer(const FileSet& files, std::string_view otherwise) {
  for (size_t i = 1; i < files.size(); ++i) {
    if (files.name(i - 1) != files.name(i)) continue;
    return Invalid(files.path(i - 1), " and ", files.path(i), " have one name, and so ", otherwise,
                   "; pick files with a pattern");
  }
  return absl::OkStatus();
}

absl::Status Batch::CheckSparesInputs(const BatchOutput& output) const {
  std::vector<std::pair<dev_t, ino_t>> replaced;
  for (size_t i = 0; i < (output.has_file_for_each() ? leader().size() : 1); ++i) {
    if (const auto file = IdentityOf(output.PathFor(leader().name(i)))) replaced.push_back(*file);
  }
  if (replaced.empty()) return absl::OkStatus();
  std::ranges::sort(replaced);
  const auto spares = [&](const std::string& path) {
    const auto file = IdentityOf(path);
    if (!file || !std::ranges::binary_search(replaced, *file)) return absl::OkStatus();
    return WrongUsage(path, " is an input, and -o would replace it");
  };
  for (const std::string& path : shared_paths_) SG_RETURN_IF_ERROR(spares(path));
  for (const auto& [source, files] : varying_) {
    for (size_t i = 0; i < files.size(); ++i) SG_RETURN_IF_ERROR(spares(files.path(i)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Batch::Loaded> Batch::Read(size_t index) const {
  Loaded loaded{shared_};
  for (const auto& [source, files] : varying_) {
    // With a folder before it, no name passes for a literal or for standard input.
    std::string path = files.path(index);
    if (path == "-" || ParseLiteral(path).ok()) path.insert(0, "./");
    SG_ASSIGN_OR_RETURN(std::optional<ColumnNames> names,
                        AddFeeds(graph_, flags_, {source.name, path}, loaded.feeds));
    std::optional<Header>& header = loaded.headers.emplace_back();
    if (names && !flags_.csv.by_position) header = Header{files.path(index), std::move(*names)};
  }
  return loaded;
}

// The columns are not put in the first table's order, because that may be the one that is wrong.
absl::StatusOr<NamedTensors> Batch::RunOne(const Compute& compute, absl::StatusOr<Loaded> loaded,
                                           Headers& first) const {
  SG_RETURN_IF_ERROR(loaded.status());
  Headers& headers = loaded->headers;
  for (size_t i = 0; i < first.size(); ++i) {
    if (!first[i] || !headers[i]) continue;
    const std::string& name = varying_[i].source.name;
    SG_RETURN_IF_ERROR(
        internal::Within(absl::StrCat("feed ", Quoted(name), ": ", headers[i]->path),
                         CheckSameColumns(headers[i]->names, first[i]->names, first[i]->path,
                                          FeedTarget(flags_, name))));
  }
  SG_ASSIGN_OR_RETURN(NamedTensors fetched, compute(loaded->feeds));
  for (size_t i = 0; i < first.size(); ++i) {
    if (!first[i]) first[i] = std::move(headers[i]);
  }
  return fetched;
}

absl::Status Batch::Run(const Compute& compute, int readers, BatchOutput& output) const {
  if (output.has_file_for_each()) SG_RETURN_IF_ERROR(CheckNamesDiffer(leader(), "one output file"));
  SG_RETURN_IF_ERROR(CheckSparesInputs(output));

  const size_t total = leader().size();
  std::deque<std::future<absl::StatusOr<Loaded>>> ahead;
  size_t started = 0;
  const auto read_ahead = [&] {
    // Deferred only if there is no thread to be had.
    constexpr auto kPolicy = std::launch::async | std::launch::deferred;
    while (started < total && ahead.size() < readers)
      ahead.push_back(std::async(kPolicy, &Batch::Read, this, started++));
  };
  read_ahead();

  Failures failures;
  Headers first_headers(varying_.size());
  Progress progress(total);
  for (size_t index = 0; index < total; ++index) {
    progress.Show(index, failures.count());
    absl::StatusOr<Loaded> loaded = ahead.front().get();
    ahead.pop_front();
    read_ahead();
    const absl::StatusOr<NamedTensors> tensors = RunOne(compute, std::move(loaded), first_headers);
    absl::Status status = tensors.status();
    if (ExitCodeOf(status) == kNoDevice) return status;

    const BatchOutput::Input input{leader().path(index), leader().name(index)};
    if (IsTerminal(std::cout) && output.PathFor(input.name).empty()) progress.Erase();
    if (status.ok()) {
      status = output.Write(input, *tensors);
      if (status.ok()) continue;
      if (!absl::IsInvalidArgument(status)) return status;
    }
    progress.Erase();
    output.WriteFailure(input, status);
    failures.Add(input.path, status);
  }
  progress.Erase();
  // With nothing to show for it, an earlier table is not replaced.
  if (failures.count() < total) SG_RETURN_IF_ERROR(output.Finish());
  return failures.Summary(total);
}

}  // namespace stillgraph::cli
