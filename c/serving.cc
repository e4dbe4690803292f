// The C API's models, and the profiles and streams that their runs take.
#include <algorithm>
#include <chrono>
#include <cstring>
#include <memory>
#include <new>

#include "stillgraph/c/handles.h"
#include "stillgraph/engine/core/internal/tensor_access.h"
#include "stillgraph/engine/core/internal/text.h"
#include "stillgraph/engine/interop/bools.h"
#include "stillgraph/stillgraph.h"

namespace sg = stillgraph;
using sg::c::ErrorFrom;
using sg::c::NewHandle;
using sg::c::Null;
using sg::internal::Invalid;
using sg::internal::Quoted;
using sg::internal::TensorAccess;

// NOLINTBEGIN(readability-identifier-naming): these are C's names.
struct stillgraph_profile {
  std::string text;
  std::vector<stillgraph_step> steps;
  std::deque<std::string> strings;  // What the steps point to.
};

struct stillgraph_stream {
  sg::Stream stream;
};

struct stillgraph_model {
  const sg::Device device;
  const sg::CompileOptions options;
  sg::ContextPool pool;
};
// NOLINTEND(readability-identifier-naming)

namespace {

// Most runs have no more, and then allocate no list.
using Tensors = absl::InlinedVector<sg::Tensor, 16>;

// Runs that may recompile are slower, so only a graph that needs it gets that.
absl::StatusOr<sg::Executable> CompileModel(const sg::Graph& graph, const sg::Device& device,
                                            sg::CompileOptions options) {
  absl::StatusOr<sg::Executable> executable = Compile(graph, device, options);
  options.recompile =
      sg::DetailsOf(executable.status()).kind == sg::ErrorDetails::kNeedsRecompiling;
  return options.recompile ? Compile(graph, device, options) : executable;
}

// A loop over rows is left out, and its steps stand in its place.
void AddSteps(absl::Span<const sg::Profile::Step> steps, stillgraph_profile& profile) {
  const auto kept = [&](std::string text) {
    return profile.strings.emplace_back(std::move(text)).c_str();
  };
  for (const sg::Profile::Step& step : steps) {
    if (step.steps.empty())
      profile.steps.push_back(
          {kept(step.ToString()), kept(step.node), kept(step.op), step.microseconds, step.bytes});
    AddSteps(step.steps, profile);
  }
}

// One call of stillgraph_model_run.
class ModelRun {
 public:
  ModelRun(stillgraph_model& model, const stillgraph_run_options& options)
      : model_(model),
        options_(options),
        lease_(model.pool.Acquire()),
        executable_(lease_.executable()),
        is_queued_(options.stream != nullptr && model.device.accelerator() != nullptr) {}

  absl::Status Run(const DLTensor* feeds, absl::Span<stillgraph_output> outputs) {
    if (options_.version != nullptr) *options_.version = lease_.version();
    Tensors inputs(executable_.feeds().size()), results(outputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const absl::Status status = TakeFeed(feeds[i], inputs[i]);
      if (!status.ok())
        return sg::internal::Within("feed " + Quoted(executable_.feeds()[i]), status);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const absl::Status status =
          TakeRoom(outputs[i], executable_.fetch_types()[i].dtype, results[i]);
      if (!status.ok()) return OfOutput(i, status);
    }
    SG_RETURN_IF_ERROR(Compute(inputs, absl::MakeSpan(results)));
    for (size_t i = 0; i < results.size(); ++i) {
      const absl::Status status = HandOver(results[i], outputs[i]);
      if (!status.ok()) return OfOutput(i, status);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status OfOutput(size_t index, const absl::Status& status) const {
    return sg::internal::Within("output " + Quoted(executable_.fetches()[index]), status);
  }

  absl::Status TakeFeed(DLTensor given, sg::Tensor& feed) const {
    const bool on_npu =
        given.device.device_type == kDLExtDev && model_.device.name().starts_with("ascend");
    if (on_npu) given.device = {kDLCPU, 0};
    SG_ASSIGN_OR_RETURN(feed, sg::internal::FromDlpack(given, /*writable=*/false));
    if (on_npu) {
      SG_ASSIGN_OR_RETURN(feed, sg::Tensor::WrapOnDevice(model_.device, feed.dtype(), feed.data(),
                                                         feed.sizes(), feed.strides()));
    }
    if (is_queued_ && feed.on_host()) return Invalid("on a stream it must be on the device");
    if (feed.dtype() == sg::DType::kBool) {
      SG_ASSIGN_OR_RETURN(feed, sg::internal::WithPlainBools(std::move(feed)));
    }
    if (!feed.on_host() || model_.device.accelerator() != nullptr) {
      SG_ASSIGN_OR_RETURN(feed, feed.ToDevice(model_.device));
    }
    return absl::OkStatus();
  }

  // Leaves `room` null if the result cannot be written where the caller wants it.
  absl::Status TakeRoom(const stillgraph_output& output, sg::DType dtype, sg::Tensor& room) const {
    if (is_queued_ && (output.data == nullptr || !output.on_device))
      return Invalid("on a stream it must be memory of yours on the device");
    if (output.data == nullptr || (model_.device.accelerator() != nullptr && !output.on_device))
      return absl::OkStatus();
    const auto count =
        static_cast<int64_t>(std::min<size_t>(output.bytes, INT64_MAX) / ByteSize(dtype));
    SG_ASSIGN_OR_RETURN(room, sg::Tensor::WrapOnDevice(model_.device, dtype, output.data, {count}));
    TensorAccess::SetRule(room, sg::internal::OutputRule::kReshape);
    return absl::OkStatus();
  }

  absl::Status Compute(const Tensors& inputs, absl::Span<sg::Tensor> results) {
    const int64_t timeout = options_.timeout_microseconds;
    if (timeout < 0) return Invalid("timeout_microseconds cannot be ", timeout);
    if (options_.stream != nullptr) {
      if (timeout > 0 || options_.profile != nullptr)
        return Invalid("a run on a stream takes no timeout and no profile");
      return lease_->Run(inputs, results, options_.stream->stream);
    }
    sg::Profile profile;
    sg::RunOptions options{.profile = options_.profile != nullptr ? &profile : nullptr};
    // The clock counts nanoseconds, and must not overflow.
    constexpr int64_t kForever = int64_t{1} << 50;
    if (timeout > 0)
      options.deadline =
          std::chrono::steady_clock::now() + std::chrono::microseconds(std::min(timeout, kForever));
    SG_RETURN_IF_ERROR(lease_->Run(inputs, results, options));
    if (options_.profile != nullptr) {
      options_.profile->text = profile.ToString();
      AddSteps(profile.steps, *options_.profile);
    }
    return absl::OkStatus();
  }

  static absl::Status HandOver(const sg::Tensor& result, stillgraph_output& output) {
    output.type.dtype = sg::internal::DlpackTypeOf(result.dtype());
    output.type.rank = result.rank();
    std::ranges::copy(result.sizes(), output.type.sizes);
    if (output.data == nullptr) {
      SG_ASSIGN_OR_RETURN(const sg::Tensor on_host, result.ToHost());
      SG_ASSIGN_OR_RETURN(auto made, sg::internal::ToDlpack<DLManagedTensorVersioned>(on_host));
      output.made = made.release();
    } else if (!result.on_host() && !output.on_device) {
      const size_t room = output.bytes / ByteSize(result.dtype());
      if (room < result.element_count())
        return Invalid("the result is ", result.type(), ", but there is room for only ",
                       sg::internal::Counted(room, "element"));
      SG_ASSIGN_OR_RETURN(const sg::Tensor target,
                          sg::Tensor::Wrap(result.dtype(), output.data, result.sizes()));
      return result.CopyTo(target);
    }
    return absl::OkStatus();
  }

  const stillgraph_model& model_;
  const stillgraph_run_options& options_;
  sg::ContextPool::Lease lease_;
  const sg::Executable& executable_;
  const bool is_queued_;
};

stillgraph_error* NewStream(const stillgraph_executor* executor, stillgraph_stream** out,
                            absl::FunctionRef<absl::StatusOr<sg::Stream>(const sg::Device&)> make) {
  return NewHandle(out, "stream", [&]() -> absl::StatusOr<stillgraph_stream*> {
    if (executor == nullptr) return Null("executor");
    SG_ASSIGN_OR_RETURN(const sg::Stream stream, make(executor->executor.device()));
    return new stillgraph_stream{stream};
  });
}

}  // namespace

stillgraph_error* stillgraph_profile_new(stillgraph_profile** profile) {
  return NewHandle(profile, "profile",
                   [] { return absl::StatusOr<stillgraph_profile*>(new stillgraph_profile); });
}

void stillgraph_profile_free(stillgraph_profile* profile) { delete profile; }

const stillgraph_step* stillgraph_profile_step(const stillgraph_profile* profile, size_t index) {
  return profile != nullptr && index < profile->steps.size() ? &profile->steps[index] : nullptr;
}

const char* stillgraph_profile_text(const stillgraph_profile* profile) {
  return profile != nullptr ? profile->text.c_str() : "";
}

stillgraph_error* stillgraph_stream_new(const stillgraph_executor* executor,
                                        stillgraph_stream** stream) {
  return NewStream(executor, stream, sg::Stream::Create);
}

stillgraph_error* stillgraph_stream_wrap(const stillgraph_executor* executor, void* handle,
                                         stillgraph_stream** stream) {
  return NewStream(executor, stream,
                   [&](const sg::Device& device) { return sg::Stream::Wrap(device, handle); });
}

void* stillgraph_stream_handle(const stillgraph_stream* stream) {
  return stream != nullptr ? stream->stream.handle() : nullptr;
}

stillgraph_error* stillgraph_stream_synchronize(stillgraph_stream* stream) {
  return ErrorFrom(
      [&] { return stream != nullptr ? stream->stream.Synchronize() : Null("stream"); });
}

void stillgraph_stream_free(stillgraph_stream* stream) { delete stream; }

stillgraph_error* stillgraph_model_new(const stillgraph_executor* executor,
                                       const stillgraph_graph* graph, const char* const* feeds,
                                       size_t feed_count, const char* const* fetches,
                                       size_t fetch_count, stillgraph_model** model) {
  return NewHandle(model, "model", [&]() -> absl::StatusOr<stillgraph_model*> {
    if (executor == nullptr) return Null("executor");
    if (graph == nullptr) return Null("graph");
    if (fetch_count == 0) return Invalid("fetch_count is 0, so there is nothing to compute");
    sg::CompileOptions options{.memory_limit = executor->memory_limit};
    SG_ASSIGN_OR_RETURN(options.feeds, sg::c::NamesFrom(feeds, feed_count, "feeds"));
    SG_ASSIGN_OR_RETURN(options.fetches, sg::c::NamesFrom(fetches, fetch_count, "fetches"));
    const sg::Device& device = executor->executor.device();
    SG_ASSIGN_OR_RETURN(const sg::Executable executable,
                        CompileModel(graph->graph, device, options));
    return new stillgraph_model{device, options, sg::ContextPool(executable)};
  });
}

void stillgraph_model_free(stillgraph_model* model) { delete model; }

stillgraph_error* stillgraph_model_reserve(stillgraph_model* model, int runs,
                                           const char* const* symbols, const int64_t* sizes,
                                           size_t count) {
  return ErrorFrom([&]() -> absl::Status {
    if (model == nullptr) return Null("model");
    if (sizes == nullptr && count > 0) return Null("sizes");
    SG_ASSIGN_OR_RETURN(const auto names, sg::c::NamesFrom(symbols, count, "symbols"));
    std::vector<std::pair<std::string_view, int64_t>> pairs(count);
    for (size_t i = 0; i < count; ++i) pairs[i] = {names[i], sizes[i]};
    return model->pool.Reserve(runs, pairs);
  });
}

stillgraph_error* stillgraph_model_swap(stillgraph_model* model, const stillgraph_graph* graph) {
  return ErrorFrom([&]() -> absl::Status {
    if (model == nullptr) return Null("model");
    if (graph == nullptr) return Null("graph");
    SG_ASSIGN_OR_RETURN(const sg::Executable executable,
                        CompileModel(graph->graph, model->device, model->options));
    return model->pool.Swap(executable);
  });
}

stillgraph_error* stillgraph_model_run(stillgraph_model* model, const DLTensor* feeds,
                                       stillgraph_output* outputs,
                                       const stillgraph_run_options* options) {
  if (model == nullptr || outputs == nullptr)
    return ErrorFrom([&] { return Null(model == nullptr ? "model" : "outputs"); });
  const absl::Span<stillgraph_output> listed(outputs, model->options.fetches.list()->size());
  for (stillgraph_output& output : listed) output.made = nullptr;
  const stillgraph_run_options given = options != nullptr ? *options : stillgraph_run_options();
  stillgraph_error* const error = ErrorFrom([&] {
    if (given.profile != nullptr) *given.profile = {};
    if (feeds == nullptr && !model->options.feeds.list()->empty()) return Null("feeds");
    return ModelRun(*model, given).Run(feeds, listed);
  });
  for (stillgraph_output& output : listed) {
    if (error != nullptr && output.made != nullptr)
      sg::internal::CallDeleter()(std::exchange(output.made, nullptr));
  }
  return error;
}

stillgraph_error* stillgraph_model_plan(stillgraph_model* model, char** text) {
  return NewHandle(text, "text", [&]() -> absl::StatusOr<char*> {
    if (model == nullptr) return Null("model");
    char* const copy = strdup(model->pool.Acquire().executable().Plan().c_str());
    if (copy == nullptr) throw std::bad_alloc();
    return copy;
  });
}

int64_t stillgraph_model_bytes(const stillgraph_model* model) {
  return model != nullptr ? model->pool.bytes() : 0;
}
