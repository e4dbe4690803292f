// Loading, inspecting and running graphs from C99, from other languages, and from C++ programs that
// have their own Abseil or protobuf. docs/c-api.md has an example.
//
// A function that can fail returns null, or an error that the caller frees; after an error, what
// it would have made is null. Any number of threads may share a graph, an executor or a model. Text
// is UTF-8, and every _free function accepts null.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dlpack/dlpack.h"
#include "stillgraph/c/op.h"
#include "stillgraph/version.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): these are C's names.

// The library's STILLGRAPH_VERSION.
const char* stillgraph_version(void);

// Errors

typedef struct stillgraph_error stillgraph_error;

// The canonical codes of gRPC and Abseil. The operating system's errors may give others of them.
enum {
  STILLGRAPH_INVALID_ARGUMENT = 3,    // A bad graph, feed or argument; values that an op refuses.
  STILLGRAPH_DEADLINE_EXCEEDED = 4,   // A run has passed its timeout.
  STILLGRAPH_NOT_FOUND = 5,           // An unknown file, feed or fetch.
  STILLGRAPH_RESOURCE_EXHAUSTED = 8,  // No memory, or more than the limit is needed.
  STILLGRAPH_UNIMPLEMENTED = 12,      // A newer file format; an op that the device cannot run.
  STILLGRAPH_INTERNAL = 13,           // A call to the device failed.
  STILLGRAPH_UNAVAILABLE = 14,        // The device, or a library that it needs, is missing.
};

// 0 and "" for null. The text lives as long as the error.
int stillgraph_error_code(const stillgraph_error* error);
const char* stillgraph_error_message(const stillgraph_error* error);
void stillgraph_error_free(stillgraph_error* error);

// Graphs

typedef struct stillgraph_graph stillgraph_graph;

// Graphs and the models of ONNX, XGBoost and LightGBM are told apart by content. A graph from
// memory can have no side file.
stillgraph_error* stillgraph_graph_load(const char* path, stillgraph_graph** graph);
stillgraph_error* stillgraph_graph_parse(const void* bytes, size_t size, stillgraph_graph** graph);
// The same, for a graph or an ONNX model that has ops of your own. The list ends with null.
stillgraph_error* stillgraph_graph_load_with_ops(const char* path, const stillgraph_op* const* ops,
                                                 stillgraph_graph** graph);
stillgraph_error* stillgraph_graph_parse_with_ops(const void* bytes, size_t size,
                                                  const stillgraph_op* const* ops,
                                                  stillgraph_graph** graph);
void stillgraph_graph_free(stillgraph_graph* graph);

// A placeholder or a fetch. Later releases may add fields at the end.
typedef struct {
  const char* name;
  DLDataType dtype;
  int32_t rank;
  const int64_t* sizes;        // -1 where a size is not a number.
  const char* const* symbols;  // There, "rows" or "3*rows"; and elsewhere null.
  bool has_default;            // A placeholder that need not be fed.
} stillgraph_value;

// The fetches are those that a run gives by default. A value lives as long as its graph; past the
// last there is null.
size_t stillgraph_graph_placeholder_count(const stillgraph_graph* graph);
const stillgraph_value* stillgraph_graph_placeholder(const stillgraph_graph* graph, size_t index);
size_t stillgraph_graph_fetch_count(const stillgraph_graph* graph);
const stillgraph_value* stillgraph_graph_fetch(const stillgraph_graph* graph, size_t index);

// Text at the edges, for the value of this name. A column is a position on its last axis, and any
// will do where all have the same categories. The first two give null where there is no such text,
// and their texts live as long as the graph.
const char* stillgraph_graph_column_name(const stillgraph_graph* graph, const char* value,
                                         int64_t column);
const char* stillgraph_graph_category_name(const stillgraph_graph* graph, const char* value,
                                           int64_t column, int64_t id);
// An unknown text is an error or gives -1, as the model has it. Feed a float NaN for -1.
stillgraph_error* stillgraph_graph_category_id(const stillgraph_graph* graph, const char* value,
                                               int64_t column, const char* text, int64_t* id);

// Running

// Compiles on demand, and caches up to 256 MiB of compilations and working memory. Freeing a graph
// frees its compilations.
typedef struct stillgraph_executor stillgraph_executor;

// `device` is "cpu", "reference", "cuda:N" or "ascend:N". A run on the CPU uses at most `threads`,
// and any run at most `memory_limit` bytes; 0 means all that there are.
stillgraph_error* stillgraph_executor_new(const char* device, int threads, int64_t memory_limit,
                                          stillgraph_executor** executor);
void stillgraph_executor_free(stillgraph_executor* executor);

// One changes the cache's bound, and the other empties it. What is running stays. Both accept null.
void stillgraph_executor_set_cache_bytes(stillgraph_executor* executor, int64_t bytes);
void stillgraph_executor_clear_cache(stillgraph_executor* executor);

// How often it has compiled, how often a run has found that done, and what its cache holds now.
typedef struct {
  int64_t compilations, hits, bytes;
} stillgraph_stats;
stillgraph_stats stillgraph_executor_stats(const stillgraph_executor* executor);

// The tensor is on the host or a CUDA GPU, with any strides. It is only read, and only in the run.
// On a GPU a bool must be 0 or 1; on the host any other byte is true.
typedef struct {
  const char* name;
  DLTensor tensor;
} stillgraph_feed;

// Computes `fetch_count` named values; or if `fetches` is null the graph's own, of which there must
// be so many. Each of `results` gets a new, dense tensor on the host. It may outlive the graph and
// the executor, and is freed by calling its `deleter`.
stillgraph_error* stillgraph_executor_run(stillgraph_executor* executor,
                                          const stillgraph_graph* graph,
                                          const stillgraph_feed* feeds, size_t feed_count,
                                          const char* const* fetches, size_t fetch_count,
                                          DLManagedTensorVersioned** results);

// Profiles

// Where the time of a run went. One thread at a time. What it gives lasts until its next run.
typedef struct stillgraph_profile stillgraph_profile;

typedef struct {
  const char* text;  // "matmul [rows,8]: add, maximum; reads x, weights; writes y".
  const char* node;  // The node that does most of its work, and that node's op. They may be "".
  const char* op;
  double microseconds;
  int64_t bytes;  // What it must read and write.
} stillgraph_step;

stillgraph_error* stillgraph_profile_new(stillgraph_profile** profile);
void stillgraph_profile_free(stillgraph_profile* profile);
// In the order in which they ran; past the last there is null.
const stillgraph_step* stillgraph_profile_step(const stillgraph_profile* profile, size_t index);
// Tables of the steps and of the ops, the longest first.
const char* stillgraph_profile_text(const stillgraph_profile* profile);

// Streams

// Runs that a device does in order, while the caller goes on. One thread at a time. On the CPU a
// run is done before its call returns.
typedef struct stillgraph_stream stillgraph_stream;

// For the executor's device. The second takes a cudaStream_t or an aclrtStream, which stays yours,
// and is an error on the CPU.
stillgraph_error* stillgraph_stream_new(const stillgraph_executor* executor,
                                        stillgraph_stream** stream);
stillgraph_error* stillgraph_stream_wrap(const stillgraph_executor* executor, void* handle,
                                         stillgraph_stream** stream);
// For queueing work of your own. Null on the CPU.
void* stillgraph_stream_handle(const stillgraph_stream* stream);
// Waits for all that is queued, and gives the first error among it.
stillgraph_error* stillgraph_stream_synchronize(stillgraph_stream* stream);
// It waits too.
void stillgraph_stream_free(stillgraph_stream* stream);

// Serving

// A compiled graph, with working memory for each thread that is running it. Feeds and outputs go by
// position. It may outlive the graph and the executor.
typedef struct stillgraph_model stillgraph_model;

// Compiles for the executor's device and memory limit, and for any sizes. A feed may be a named
// value. A placeholder that is not among them takes its default.
stillgraph_error* stillgraph_model_new(const stillgraph_executor* executor,
                                       const stillgraph_graph* graph, const char* const* feeds,
                                       size_t feed_count, const char* const* fetches,
                                       size_t fetch_count, stillgraph_model** model);
void stillgraph_model_free(stillgraph_model* model);

// Gets the working memory for so many runs at once, in which each of `count` symbols has at most
// its size. Every later swap does the same beforehand.
stillgraph_error* stillgraph_model_reserve(stillgraph_model* model, int runs,
                                           const char* const* symbols, const int64_t* sizes,
                                           size_t count);

// Compiles another graph, whose feeds and fetches have the same names, dtypes and ranks, and whose
// feeds have no other fixed size. Runs that
// begin afterwards use that, and none waits. After an error the old one goes on serving.
stillgraph_error* stillgraph_model_swap(stillgraph_model* model, const stillgraph_graph* graph);

typedef struct {
  // Room for the dense result, in memory of yours. It may overlap no feed and no other output.
  void* data;
  size_t bytes;
  bool on_device;  // Whether that memory is the device's, and not the host's.
  // The run sets these. If `data` is null it gives a new tensor, as stillgraph_executor_run does.
  stillgraph_type type;
  DLManagedTensorVersioned* made;
} stillgraph_output;

// A field that is 0 asks for nothing.
typedef struct {
  // The run then gives STILLGRAPH_DEADLINE_EXCEEDED, with no thread still working.
  int64_t timeout_microseconds;
  stillgraph_profile* profile;
  // Queues the run. On a device, all its feeds and outputs must be there, and must last until the
  // stream has been synchronized. Such a run takes no timeout and no profile.
  stillgraph_stream* stream;
  int64_t* version;  // Is told how many swaps came before the graph that ran.
} stillgraph_run_options;

// Takes a tensor for each feed and an output for each fetch; `options` may be null. What is on the
// host is copied to the device and back. The memory of an Ascend NPU is kDLExtDev. On the CPU, a
// run allocates nothing if its outputs are given and its sizes are within those of earlier runs.
stillgraph_error* stillgraph_model_run(stillgraph_model* model, const DLTensor* feeds,
                                       stillgraph_output* outputs,
                                       const stillgraph_run_options* options);

// Its fused steps, a line to each. The caller gives the text to free().
stillgraph_error* stillgraph_model_plan(stillgraph_model* model, char** text);
// About how much memory it holds: weights, steps, and the working memory that no run is using.
int64_t stillgraph_model_bytes(const stillgraph_model* model);

// State

// Runs of one graph that follow one another, as in decoding. One thread at a time. It may outlive
// the graph and the executor.
typedef struct stillgraph_context stillgraph_context;

// A fetch that feeds the next run. It begins as the placeholder's default, or else as zeros, with a
// size of 0 for each symbol that no other feed has. A run that fails changes no state.
typedef struct {
  const char* feed;
  const char* fetch;
} stillgraph_state;

// Compiles for the executor's device and memory limit. Runs will give `fetch_count` named values;
// or if `fetches` is null the graph's own that are no state, of which there must be so many.
stillgraph_error* stillgraph_context_new(const stillgraph_executor* executor,
                                         const stillgraph_graph* graph,
                                         const stillgraph_state* states, size_t state_count,
                                         const char* const* fetches, size_t fetch_count,
                                         stillgraph_context** context);
void stillgraph_context_free(stillgraph_context* context);

// As stillgraph_executor_run.
stillgraph_error* stillgraph_context_run(stillgraph_context* context, const stillgraph_feed* feeds,
                                         size_t feed_count, DLManagedTensorVersioned** results);

// A state goes by the name of its feed, and these two copy it. Before the first run, one that has
// no default is null.
stillgraph_error* stillgraph_context_get_state(const stillgraph_context* context, const char* feed,
                                               DLManagedTensorVersioned** value);
stillgraph_error* stillgraph_context_set_state(stillgraph_context* context,
                                               const stillgraph_feed* value);
// Takes every state back to its beginning. It accepts null.
void stillgraph_context_reset_state(stillgraph_context* context);
// Keeps the first `length` positions of every state that runs make longer, as they do a cache.
stillgraph_error* stillgraph_context_truncate_state(stillgraph_context* context, int64_t length);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif
