// Devices, the Executor, and compiled graphs.
#include <map>

#include "stillgraph/engine/graph/internal/graph_data.h"
#include "stillgraph/engine/interop/device_name.h"
#include "stillgraph/engine/runtime/executor.h"
#include "stillgraph/engine/runtime/profile.h"
#include "stillgraph/tools/python/core/bindings.h"
#include "stillgraph/tools/python/core/bound_graph.h"
#include "stillgraph/tools/python/core/signals.h"

namespace stillgraph::python {
namespace {

using NameList = std::optional<std::vector<std::string>>;

using NamePairs = std::vector<std::pair<std::string, std::string>>;

Names NamesOf(const NameList& list) { return list ? Names(*list) : Names::Default(); }

Device OpenDevice(std::string_view text, int threads, bool tf32, bool f32_matmul_in_f16, bool cudnn,
                  bool replay, std::optional<int64_t> pool_bytes) {
  const auto name = Check(internal::DeviceName::Parse(text), Stage::kDevice);
  internal::DeviceOptions options{.cpu = {.threads = threads},
                                  .cuda = {.tf32 = tf32, .replay = replay, .cudnn = cudnn},
                                  .ascend = {.f32_matmul_in_f16 = f32_matmul_in_f16}};
  if (pool_bytes) options.cuda.pool_bytes = options.ascend.pool_bytes = *pool_bytes;
  return CheckWithoutGil(Stage::kDevice, [&] { return name.Open(options); });
}

Tensor FeedOf(nb::handle object, std::string_view name, std::optional<DType> dtype) {
  try {
    return TensorOf(object, dtype);
  } catch (nb::python_error& error) {
    CallPython("stillgraph._errors", "blame_feed", error.value(), name);
    throw;
  }
}

std::optional<DType> DTypeOfFeed(const Graph& graph, std::string_view name) {
  const internal::GraphData& data = *internal::GraphAccess::Data(graph);
  const auto found = data.by_name.find(name);
  if (found == data.by_name.end()) return std::nullopt;
  return data.TypeOf(found->second).dtype;
}

// What a call has asked for, beside its feeds.
struct CallOptions {
  // The run fills `taken`, since another thread could read Python's own Profile meanwhile.
  RunOptions For(const Device& device, Profile& taken) const {
    RunOptions options = InterruptibleOn(device);
    options.seed = seed;
    options.profile = profile != nullptr ? &taken : nullptr;
    if (timeout) {
      options.deadline = std::chrono::steady_clock::now() +
                         std::chrono::nanoseconds(static_cast<int64_t>(*timeout * 1e9));
    }
    return options;
  }
  template <class Run>
  auto Around(const Device& device, const Run& run) const {
    Profile taken;
    auto result = run(For(device, taken));
    if (profile != nullptr) *profile = std::move(taken);
    return result;
  }

  std::optional<double> timeout;
  std::optional<uint64_t> seed;
  Profile* profile;
};

// The tuple keeps the feeds alive, whatever another thread does to the caller's dict.
nb::dict Execute(Executor& executor, const Graph& graph, const std::vector<std::string>& names,
                 const nb::tuple& feeds, const NameList& fetches, const CallOptions& asked) {
  NamedTensors tensors;
  for (const std::string& name : names) {
    tensors.Add(name, FeedOf(feeds[tensors.size()], name, DTypeOfFeed(graph, name)));
  }
  const NamedTensors fetched =
      Check(asked.Around(executor.device(),
                         [&](const RunOptions& options) {
                           return WithoutGil([&] {
                             return executor.Run(graph, tensors, NamesOf(fetches), options);
                           });
                         }),
            Stage::kRun);
  nb::dict results;
  for (const auto& [name, tensor] : fetched) results[nb::cast(name)] = ResultOf(tensor);
  return results;
}

nb::list StepsOf(const std::vector<Profile::Step>& steps) {
  nb::list list;
  for (const Profile::Step& step : steps)
    list.append(nb::make_tuple(step.ToString(), step.node, step.op, step.microseconds, step.bytes,
                               StepsOf(step.steps)));
  return list;
}

class Compiled {
 public:
  Compiled(const Graph& graph, const Device& device, const NameList& feeds, const NameList& fetches,
           std::optional<int64_t> memory_limit, bool keep_on_device, const NamePairs& state)
      : bound_(CheckWithoutGil(Stage::kRun,
                               [&] {
                                 CompileOptions options{NamesOf(feeds), NamesOf(fetches),
                                                        memory_limit};
                                 for (const auto& [feed, fetch] : state)
                                   options.state.push_back({feed, fetch});
                                 return Compile(graph, device, options);
                               }),
               device, keep_on_device) {
    for (const std::string& name : this->feeds()) dtypes_.push_back(DTypeOfFeed(graph, name));
    for (const auto& [feed, fetch] : state) state_dtypes_[feed] = DTypeOfFeed(graph, feed);
  }
  Compiled(const Compiled&) = delete;

  const std::vector<std::string>& feeds() const { return bound_.executable().feeds(); }
  const std::vector<std::string>& fetches() const { return bound_.executable().fetches(); }

  const BoundGraph& bound() const { return bound_; }
  std::optional<DType> DTypeOfState(const std::string& name) const {
    const auto found = state_dtypes_.find(name);
    return found != state_dtypes_.end() ? found->second : std::nullopt;
  }

  // `given` is empty, or has an output or None for each fetch. The last feeds may be left out.
  nb::object Call(const nb::tuple& arguments, const nb::tuple& given, const CallOptions* asked,
                  Context* context) {
    if (context == nullptr && !state_dtypes_.empty()) {
      Raise(absl::InvalidArgumentError("it has a state, so call a stillgraph.Context of it"),
            Stage::kRun);
    }
    Tensors inputs;
    for (size_t i = 0; i < std::min(arguments.size(), dtypes_.size()); ++i) {
      const nb::object argument = arguments[i];
      inputs.push_back(argument.is_none() ? Tensor() : FeedOf(argument, feeds()[i], dtypes_[i]));
    }
    // The run reports any that are too many.
    inputs.resize(std::max(arguments.size(), dtypes_.size()));
    Tensors outputs(given.empty() ? fetches().size() : given.size());
    for (size_t i = 0; i < given.size(); ++i) {
      if (const nb::object output = given[i]; !output.is_none()) outputs[i] = OutputOf(output);
    }
    const Tensors before = given.empty() ? Tensors() : outputs;
    const auto run = [&](const RunOptions* options) {
      return context != nullptr ? bound_.Run(*context, inputs, outputs, options)
                                : bound_.Run(inputs, outputs, options);
    };
    Check(asked == nullptr
              ? run(nullptr)
              : asked->Around(bound_.device(),
                              [&](const RunOptions& options) { return run(&options); }),
          Stage::kRun);

    nb::object results = nb::steal(PyTuple_New(outputs.size()));
    if (!results.is_valid()) throw nb::python_error();
    for (size_t i = 0; i < outputs.size(); ++i) {
      // A size that depends on values makes the result a view of the caller's array.
      const bool is_given =
          i < before.size() && !before[i].is_null() && before[i].sizes() == outputs[i].sizes();
      nb::object result = is_given ? nb::object(given[i]) : ResultOf(outputs[i]);
      PyTuple_SetItem(results.ptr(), i, result.release().ptr());
    }
    return results;
  }

 private:
  BoundGraph bound_;
  std::vector<std::optional<DType>> dtypes_;
  std::map<std::string, std::optional<DType>> state_dtypes_;
};

// The Python class around it lets one thread in at a time.
struct OwnContext {
  nb::object GetState(const std::string& name) const {
    const Tensor state = CheckWithoutGil(Stage::kRun, [&] {
      const absl::StatusOr<Tensor> copy = context.GetState(name);
      return !copy.ok() || copy->is_null() || compiled.bound().keeps_on_device() ? copy
                                                                                 : copy->ToHost();
    });
    return state.is_null() ? nb::none() : ResultOf(state);
  }
  void SetState(const std::string& name, nb::handle value) {
    const Tensor tensor = FeedOf(value, name, compiled.DTypeOfState(name));
    Check(WithoutGil([&] { return context.SetState(name, tensor); }), Stage::kRun);
  }

  Compiled& compiled;
  Context context{compiled.bound().executable()};
};

}  // namespace

void BindRunning(nb::module_& module) {
  nb::class_<Device>(module, "Device").def("name", &Device::name);
  // A pickled Device is these arguments, and may lack the last three.
  module.def("open_device", OpenDevice, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg() = true, nb::arg() = true, nb::arg() = nb::none());
  nb::class_<Profile>(module, "Profile")
      .def(nb::init<>())
      .def("steps", [](const Profile& self) { return StepsOf(self.steps); })
      .def("by_op", &Profile::ByOp)
      .def("text", &Profile::ToString);
  nb::class_<CallOptions>(module, "CallOptions")
      .def(nb::init<std::optional<double>, std::optional<uint64_t>, Profile*>(), nb::arg().none(),
           nb::arg().none(), nb::arg().none(), nb::keep_alive<1, 4>());
  nb::class_<Executor>(module, "Executor")
      .def("__init__",
           [](Executor* self, const Device& device, std::optional<int64_t> memory_limit,
              bool keep_on_device, int64_t cache_bytes) {
             new (self) Executor(device, {memory_limit, keep_on_device, cache_bytes});
           })
      .def("run", Execute)
      .def("stats",
           [](const Executor& self) {
             const Executor::Stats stats = self.stats();
             return nb::make_tuple(stats.compilations, stats.hits, stats.bytes);
           })
      .def("clear_cache", &Executor::ClearCache);
  nb::class_<Compiled>(module, "Compiled")
      .def(nb::init<const Graph&, const Device&, const NameList&, const NameList&,
                    std::optional<int64_t>, bool, const NamePairs&>())
      .def("feeds", &Compiled::feeds)
      .def("fetches", &Compiled::fetches)
      .def("plan",
           [](const Compiled& self) {
             return WithoutGil([&] { return self.bound().executable().Plan(); });
           })
      .def("bytes", [](const Compiled& self) { return self.bound().bytes(); })
      .def("call",
           [](Compiled& self, const nb::tuple& arguments, const nb::tuple& given) {
             return self.Call(arguments, given, nullptr, nullptr);
           })
      .def("call_with",
           [](Compiled& self, const nb::tuple& arguments, const nb::tuple& given,
              const CallOptions& asked) { return self.Call(arguments, given, &asked, nullptr); });
  nb::class_<OwnContext>(module, "Context")
      .def(
          "__init__", [](OwnContext* self, Compiled& compiled) { new (self) OwnContext{compiled}; },
          nb::keep_alive<1, 2>())
      .def("call_with",
           [](OwnContext& self, const nb::tuple& arguments, const nb::tuple& given,
              const CallOptions& asked) {
             return self.compiled.Call(arguments, given, &asked, &self.context);
           })
      .def("bytes", [](const OwnContext& self) { return self.context.bytes(); })
      .def("reserve",
           [](OwnContext& self, const std::vector<std::pair<std::string, int64_t>>& sizes) {
             const std::vector<std::pair<std::string_view, int64_t>> views(sizes.begin(),
                                                                           sizes.end());
             CheckWithoutGil(Stage::kRun, [&] { return self.context.Reserve(views); });
           })
      .def("get_state", &OwnContext::GetState)
      .def("set_state", &OwnContext::SetState)
      .def("reset_state", [](OwnContext& self) { self.context.ResetState(); })
      .def("truncate_state", [](OwnContext& self, int64_t length) {
        Check(self.context.TruncateState(length), Stage::kRun);
      });
}

}  // namespace stillgraph::python
