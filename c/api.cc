#include "stillgraph/c/api.h"

#include <algorithm>
#include <new>

#include "stillgraph/c/handles.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/interop/bools.h"
#include "stillgraph/engine/interop/c_op.h"
#include "stillgraph/engine/interop/device_name.h"
#include "stillgraph/engine/interop/dlpack.h"
#include "stillgraph/engine/interop/named_context.h"
#include "stillgraph/ops/import/any_graph.h"
#include "stillgraph/stillgraph.h"

namespace sg = stillgraph;
using sg::c::ErrorFrom;
using sg::c::NewHandle;
using sg::c::Null;
using sg::internal::Invalid;

// NOLINTBEGIN(readability-identifier-naming): these are C's names.
struct stillgraph_error {
  int code;
  const char* message;
  std::string text;
};

struct stillgraph_context {
  sg::internal::NamedContext named;
};
// NOLINTEND(readability-identifier-naming)

namespace {

// The one error that takes no memory to report.
stillgraph_error out_of_memory{STILLGRAPH_RESOURCE_EXHAUSTED, "out of memory"};

const char* TextAt(const std::vector<std::string>& texts, int64_t index) {
  return index >= 0 && index < std::ssize(texts) ? texts[index].c_str() : nullptr;
}

stillgraph_error* NewGraph(
    const stillgraph_op* const* ops, stillgraph_graph** out,
    absl::FunctionRef<absl::StatusOr<sg::Graph>(const sg::OnnxOptions&)> read) {
  return NewHandle(out, "graph", [&]() -> absl::StatusOr<stillgraph_graph*> {
    sg::OnnxOptions options;
    SG_ASSIGN_OR_RETURN(options.custom_ops, sg::internal::OpsFromC(ops));
    SG_ASSIGN_OR_RETURN(const sg::Graph graph, read(options));
    std::unique_ptr<stillgraph_graph> made(new stillgraph_graph{graph});
    for (const sg::PlaceholderInfo& info : graph.placeholders()) {
      made->placeholders.emplace_back(info.name, info.type, !info.default_value.is_null());
    }
    for (const std::string& name : graph.fetches()) {
      made->fetches.emplace_back(name, *graph.TypeOf(name), false);
    }
    return made.release();
  });
}

absl::StatusOr<sg::NamedTensors> FeedsOf(const stillgraph_feed* feeds, size_t count) {
  if (feeds == nullptr && count > 0) return Null("feeds");
  sg::NamedTensors tensors;
  for (const stillgraph_feed& feed : absl::MakeSpan(feeds, count)) {
    if (feed.name == nullptr) return Null(absl::StrCat("the name of feed ", tensors.size()));
    absl::StatusOr<sg::Tensor> tensor = sg::internal::FromDlpack(feed.tensor, /*writable=*/false);
    if (tensor.ok()) tensor = sg::internal::WithPlainBools(*std::move(tensor));
    if (!tensor.ok()) {
      return sg::internal::Within("feed " + sg::internal::Quoted(feed.name), tensor.status());
    }
    tensors.Add(feed.name, *std::move(tensor));
  }
  return tensors;
}

absl::StatusOr<sg::Names> FetchesOf(const sg::Graph& graph, const char* const* fetches,
                                    size_t count) {
  if (fetches == nullptr) {
    if (count == graph.fetches().size()) return sg::Names::Default();
    return Invalid("fetch_count is ", count, ", but the graph's own fetches number ",
                   graph.fetches().size());
  }
  if (count == 0) return Invalid("fetch_count is 0, so there is nothing to compute");
  return sg::c::NamesFrom(fetches, count, "fetches");
}

absl::Status HandOver(const sg::NamedTensors& fetched, DLManagedTensorVersioned** results) {
  // All or none, even if memory runs out half way.
  std::vector<std::unique_ptr<DLManagedTensorVersioned, sg::internal::CallDeleter>> made;
  for (const auto& [name, tensor] : fetched) {
    SG_ASSIGN_OR_RETURN(made.emplace_back(),
                        sg::internal::ToDlpack<DLManagedTensorVersioned>(tensor));
  }
  for (size_t i = 0; i < made.size(); ++i) results[i] = made[i].release();
  return absl::OkStatus();
}

}  // namespace

stillgraph_error* sg::c::ErrorFrom(absl::FunctionRef<absl::Status()> work) {
  try {
    const absl::Status status = work();
    if (status.ok()) return nullptr;
    auto* error = new stillgraph_error{status.raw_code(), nullptr, std::string(status.message())};
    error->message = error->text.c_str();
    return error;
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

absl::StatusOr<std::vector<std::string>> sg::c::NamesFrom(const char* const* names, size_t count,
                                                          std::string_view role) {
  if (names == nullptr && count > 0) return Null(role);
  if (std::count(names, names + count, nullptr) > 0) return Null(absl::StrCat("one of the ", role));
  return std::vector<std::string>(names, names + count);
}

const char* stillgraph_version() { return STILLGRAPH_VERSION; }

int stillgraph_error_code(const stillgraph_error* error) { return error ? error->code : 0; }

const char* stillgraph_error_message(const stillgraph_error* error) {
  return error ? error->message : "";
}

void stillgraph_error_free(stillgraph_error* error) {
  if (error != &out_of_memory) delete error;
}

stillgraph_error* stillgraph_graph_load(const char* path, stillgraph_graph** graph) {
  return stillgraph_graph_load_with_ops(path, nullptr, graph);
}

stillgraph_error* stillgraph_graph_parse(const void* bytes, size_t size, stillgraph_graph** graph) {
  return stillgraph_graph_parse_with_ops(bytes, size, nullptr, graph);
}

stillgraph_error* stillgraph_graph_load_with_ops(const char* path, const stillgraph_op* const* ops,
                                                 stillgraph_graph** graph) {
  return NewGraph(ops, graph, [&](const sg::OnnxOptions& options) {
    return path ? sg::internal::LoadGraphOrModel(path, options) : Null("path");
  });
}

stillgraph_error* stillgraph_graph_parse_with_ops(const void* bytes, size_t size,
                                                  const stillgraph_op* const* ops,
                                                  stillgraph_graph** graph) {
  return NewGraph(ops, graph, [&](const sg::OnnxOptions& options) {
    return bytes ? sg::internal::ParseGraphOrModel({static_cast<const char*>(bytes), size}, "graph",
                                                   options)
                 : Null("bytes");
  });
}

void stillgraph_graph_free(stillgraph_graph* graph) { delete graph; }

size_t stillgraph_graph_placeholder_count(const stillgraph_graph* graph) {
  return graph ? graph->placeholders.size() : 0;
}

const stillgraph_value* stillgraph_graph_placeholder(const stillgraph_graph* graph, size_t index) {
  const bool exists = index < stillgraph_graph_placeholder_count(graph);
  return exists ? graph->placeholders[index].value() : nullptr;
}

size_t stillgraph_graph_fetch_count(const stillgraph_graph* graph) {
  return graph ? graph->fetches.size() : 0;
}

const stillgraph_value* stillgraph_graph_fetch(const stillgraph_graph* graph, size_t index) {
  return index < stillgraph_graph_fetch_count(graph) ? graph->fetches[index].value() : nullptr;
}

const char* stillgraph_graph_column_name(const stillgraph_graph* graph, const char* value,
                                         int64_t column) {
  if (graph == nullptr || value == nullptr) return nullptr;
  return TextAt(graph->graph.LabelsOf(value).columns, column);
}

const char* stillgraph_graph_category_name(const stillgraph_graph* graph, const char* value,
                                           int64_t column, int64_t id) {
  if (graph == nullptr || value == nullptr) return nullptr;
  const sg::Categories* const categories = graph->graph.LabelsOf(value).CategoriesOf(column);
  return categories ? TextAt(categories->names(), id) : nullptr;
}

stillgraph_error* stillgraph_graph_category_id(const stillgraph_graph* graph, const char* value,
                                               int64_t column, const char* text, int64_t* id) {
  return ErrorFrom([&]() -> absl::Status {
    if (graph == nullptr || value == nullptr || text == nullptr || id == nullptr)
      return Null("an argument");
    SG_RETURN_IF_ERROR(graph->graph.TypeOf(value).status());
    SG_ASSIGN_OR_RETURN(*id, graph->graph.LabelsOf(value).IdOf(text, column));
    return absl::OkStatus();
  });
}

stillgraph_error* stillgraph_executor_new(const char* device, int threads, int64_t memory_limit,
                                          stillgraph_executor** executor) {
  return NewHandle(executor, "executor", [&]() -> absl::StatusOr<stillgraph_executor*> {
    if (device == nullptr) return Null("device");
    if (threads < 0) return Invalid("threads cannot be ", threads);
    if (memory_limit < 0) return Invalid("memory_limit cannot be ", memory_limit);
    SG_ASSIGN_OR_RETURN(const auto name, sg::internal::DeviceName::Parse(device));
    SG_ASSIGN_OR_RETURN(const sg::Device opened, name.Open({.cpu = {.threads = threads}}));
    sg::ExecutorOptions options;
    if (memory_limit > 0) options.memory_limit = memory_limit;
    return new stillgraph_executor{sg::Executor(opened, options), options.memory_limit};
  });
}

void stillgraph_executor_free(stillgraph_executor* executor) { delete executor; }

void stillgraph_executor_set_cache_bytes(stillgraph_executor* executor, int64_t bytes) {
  if (executor != nullptr) executor->executor.SetCacheBytes(bytes);
}

void stillgraph_executor_clear_cache(stillgraph_executor* executor) {
  if (executor != nullptr) executor->executor.ClearCache();
}

stillgraph_stats stillgraph_executor_stats(const stillgraph_executor* executor) {
  const sg::Executor::Stats stats = executor ? executor->executor.stats() : sg::Executor::Stats();
  return {stats.compilations, stats.hits, stats.bytes};
}

stillgraph_error* stillgraph_executor_run(stillgraph_executor* executor,
                                          const stillgraph_graph* graph,
                                          const stillgraph_feed* feeds, size_t feed_count,
                                          const char* const* fetches, size_t fetch_count,
                                          DLManagedTensorVersioned** results) {
  return ErrorFrom([&]() -> absl::Status {
    if (results == nullptr) return Null("results");
    std::fill_n(results, fetch_count, nullptr);
    if (executor == nullptr) return Null("executor");
    if (graph == nullptr) return Null("graph");
    SG_ASSIGN_OR_RETURN(const sg::NamedTensors fed, FeedsOf(feeds, feed_count));
    SG_ASSIGN_OR_RETURN(const sg::Names names, FetchesOf(graph->graph, fetches, fetch_count));
    SG_ASSIGN_OR_RETURN(const auto fetched, executor->executor.Run(graph->graph, fed, names));
    return HandOver(fetched, results);
  });
}

stillgraph_error* stillgraph_context_new(const stillgraph_executor* executor,
                                         const stillgraph_graph* graph,
                                         const stillgraph_state* states, size_t state_count,
                                         const char* const* fetches, size_t fetch_count,
                                         stillgraph_context** context) {
  return NewHandle(context, "context", [&]() -> absl::StatusOr<stillgraph_context*> {
    if (executor == nullptr) return Null("executor");
    if (graph == nullptr) return Null("graph");
    if (states == nullptr && state_count > 0) return Null("states");
    sg::CompileOptions options{.memory_limit = executor->memory_limit};
    for (const auto [feed, fetch] : absl::MakeSpan(states, state_count)) {
      if (feed == nullptr || fetch == nullptr) return Null("a name in states");
      options.state.push_back({feed, fetch});
    }
    if (fetches != nullptr) {
      SG_ASSIGN_OR_RETURN(options.fetches, FetchesOf(graph->graph, fetches, fetch_count));
    }
    SG_ASSIGN_OR_RETURN(auto made, sg::internal::NamedContext::Make(
                                       graph->graph, executor->executor.device(), options));
    if (made.fetches().size() != fetch_count) {
      return Invalid("fetch_count is ", fetch_count,
                     ", but the graph's own fetches that are no state number ",
                     made.fetches().size());
    }
    return new stillgraph_context{std::move(made)};
  });
}

void stillgraph_context_free(stillgraph_context* context) { delete context; }

stillgraph_error* stillgraph_context_run(stillgraph_context* context, const stillgraph_feed* feeds,
                                         size_t feed_count, DLManagedTensorVersioned** results) {
  return ErrorFrom([&]() -> absl::Status {
    if (context == nullptr) return Null("context");
    if (results == nullptr && !context->named.fetches().empty()) return Null("results");
    std::fill_n(results, context->named.fetches().size(), nullptr);
    SG_ASSIGN_OR_RETURN(const sg::NamedTensors fed, FeedsOf(feeds, feed_count));
    SG_ASSIGN_OR_RETURN(const sg::NamedTensors fetched, context->named.Run(fed));
    return HandOver(fetched, results);
  });
}

stillgraph_error* stillgraph_context_get_state(const stillgraph_context* context, const char* feed,
                                               DLManagedTensorVersioned** value) {
  return ErrorFrom([&]() -> absl::Status {
    if (value == nullptr) return Null("value");
    *value = nullptr;
    if (context == nullptr) return Null("context");
    if (feed == nullptr) return Null("feed");
    SG_ASSIGN_OR_RETURN(sg::Tensor state, context->named.context().GetState(feed));
    if (state.is_null()) return absl::OkStatus();
    SG_ASSIGN_OR_RETURN(state, state.ToHost());
    return HandOver({{feed, state}}, value);
  });
}

stillgraph_error* stillgraph_context_set_state(stillgraph_context* context,
                                               const stillgraph_feed* value) {
  return ErrorFrom([&]() -> absl::Status {
    if (context == nullptr) return Null("context");
    if (value == nullptr) return Null("value");
    SG_ASSIGN_OR_RETURN(const sg::NamedTensors given, FeedsOf(value, 1));
    return context->named.context().SetState(value->name, given[value->name]);
  });
}

void stillgraph_context_reset_state(stillgraph_context* context) {
  if (context != nullptr) context->named.context().ResetState();
}

stillgraph_error* stillgraph_context_truncate_state(stillgraph_context* context, int64_t length) {
  return ErrorFrom([&] {
    return context != nullptr ? context->named.context().TruncateState(length) : Null("context");
  });
}
