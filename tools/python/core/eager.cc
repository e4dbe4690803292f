// An op called on arrays: a graph of one node, compiled for their very sizes, and cached.
#include <map>
#include <mutex>

#include "stillgraph/engine/core/internal/lru_map.h"
#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/assembler.h"
#include "stillgraph/engine/interop/device_name.h"
#include "stillgraph/tools/python/core/bindings.h"
#include "stillgraph/tools/python/core/bound_graph.h"

namespace stillgraph::python {
namespace {

struct EagerCall {
  const internal::OpDef* op;
  std::vector<internal::Attr> attrs;
  // Left out, a number, a dense constant, or the position of a feed.
  absl::InlinedVector<std::variant<std::monostate, Scalar, Tensor, size_t>, 4> inputs;
  Tensors feeds;
};

// All that a compilation depends on. It goes by bits, so that -0.0 differs from 0.0.
class Key {
 public:
  explicit Key(const EagerCall& call) {
    Add(reinterpret_cast<uintptr_t>(call.op));
    AddAll(call.inputs);
    for (const Tensor& feed : call.feeds) {
      Add(feed.dtype());
      AddAll(feed.sizes());
      AddAll(feed.place());
    }
    for (const internal::Attr& attr : call.attrs) {
      AddAll(attr.name);
      Add(attr.value);
    }
  }

  const std::string& bytes() const { return bytes_; }

 private:
  template <class T>
  void Add(const T& part) {
    if constexpr (std::is_scalar_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&part), sizeof(part));
    } else {
      AddAll(part);
    }
  }
  template <class... Types>
  void Add(const std::variant<Types...>& part) {
    Add(static_cast<uint8_t>(part.index()));
    std::visit([&](const auto& held) { Add(held); }, part);
  }
  void Add(std::monostate) {}
  void Add(const Scalar& scalar) { Add(scalar.value()); }
  void Add(const Tensor& constant) {
    Add(constant.dtype());
    AddAll(constant.sizes());
    bytes_.append(static_cast<const char*>(constant.data()),
                  constant.element_count() * ByteSize(constant.dtype()));
  }
  void Add(const Dim& dim) { AddAll(dim.ToString()); }
  void AddAll(const auto& parts) {
    Add(parts.size());
    for (const auto& part : parts) Add(part);
  }

  std::string bytes_;
};

// That of the first feed that is not on the host. All calls share one Device for each accelerator,
// and so its pool and its kernels.
absl::StatusOr<Device> DeviceFor(const Tensors& feeds) {
  const auto found = std::ranges::find(feeds, false, &Tensor::on_host);
  if (found == feeds.end()) return Device::Cpu();
  static std::mutex mutex;
  auto& opened = internal::MadeOnce([] { return std::map<std::string, Device>(); });
  const std::lock_guard lock(mutex);
  const std::string place(found->place());
  if (const auto known = opened.find(place); known != opened.end()) return known->second;
  SG_ASSIGN_OR_RETURN(const auto name, internal::DeviceName::Parse(place));
  SG_ASSIGN_OR_RETURN(const Device device, name.Open());
  return opened.emplace(place, device).first->second;
}

// Whether the call's last input so far is compiled in. The tables of trees must be, and Erode and
// Dilate are many times as fast if they know their structuring element.
bool IsConstant(const EagerCall& call, const Tensor& tensor) {
  constexpr int64_t kMaxInKey = 1 << 12;
  const auto names = call.op->input_names();
  if (call.inputs.size() > names.size() || !tensor.on_host()) return false;
  if (call.op->name == "TreeEnsemble") return call.inputs.size() > 1;
  return names[call.inputs.size() - 1] == "element" && tensor.element_count() <= kMaxInKey;
}

absl::StatusOr<Graph> GraphFor(const EagerCall& call) {
  internal::Assembler assembler;
  internal::Node node{.op = call.op, .attrs = call.attrs, .is_anonymous = true};
  for (const auto& input : call.inputs) {
    internal::ValueId id = internal::kOmitted;
    if (const auto* scalar = std::get_if<Scalar>(&input)) id = assembler.AddScalar(*scalar);
    if (const auto* constant = std::get_if<Tensor>(&input))
      id = assembler.AddConstant(*constant, "");
    if (const auto* feed = std::get_if<size_t>(&input)) {
      id = assembler.AddPlaceholder({absl::StrCat(*feed), call.feeds[*feed].type()}, "");
    }
    node.inputs.push_back(id);
  }
  std::string name = "result";
  for (const internal::ValueId output : assembler.AddNode(std::move(node))) {
    if (assembler.AddName(name, output, "")) assembler.AddFetch(name);
    name = absl::StrCat("result ", output);
  }
  SG_RETURN_IF_ERROR(assembler.status());
  return assembler.Snapshot();
}

absl::StatusOr<std::shared_ptr<BoundGraph>> Bind(const Graph& graph, const Tensors& feeds) {
  SG_ASSIGN_OR_RETURN(const Device device, DeviceFor(feeds));
  std::vector<std::string> names;
  for (const PlaceholderInfo& placeholder : graph.placeholders()) names.push_back(placeholder.name);
  SG_ASSIGN_OR_RETURN(const Executable executable, Compile(graph, device, {.feeds = names}));
  return std::make_shared<BoundGraph>(executable, device, /*keep_on_device=*/true);
}

// The GIL guards it.
class Eager {
 public:
  Eager() = default;
  Eager(const Eager&) = delete;

  nb::list Run(const Op& op, const nb::tuple& inputs, const nb::tuple& attrs) {
    EagerCall call{op.def, AttrsOf(*op.def, attrs)};
    for (const nb::handle input : inputs) {
      auto& slot = call.inputs.emplace_back();
      if (const std::optional<Scalar> scalar = ScalarOf(input)) {
        slot.emplace<Scalar>(*scalar);
      } else if (!input.is_none()) {
        Tensor tensor = TensorOf(input);
        if (IsConstant(call, tensor)) {
          slot.emplace<Tensor>(Check(tensor.Copy(), Stage::kBuild));
          continue;
        }
        slot.emplace<size_t>(call.feeds.size());
        call.feeds.push_back(std::move(tensor));
      }
    }
    const std::shared_ptr<BoundGraph> bound = Find(call);
    Tensors outputs(bound->executable().fetches().size());
    const absl::Status status = bound->Run(call.feeds, outputs);
    // Small calls are the ones that gain by keeping their memory, and large ones would hoard it.
    const auto is_large = [](const Tensor& tensor) { return tensor.element_count() > 1 << 14; };
    if (std::ranges::any_of(call.feeds, is_large) || std::ranges::any_of(outputs, is_large)) {
      bound->FreeWorkingMemory();
    }
    Check(status, Stage::kRun);
    nb::list results;
    for (const Tensor& output : outputs) results.append(ResultOf(output));
    return results;
  }

  int64_t compilations() const { return compilations_; }

 private:
  static constexpr size_t kCapacity = 512;
  using Cache = internal::LruMap<std::string, std::shared_ptr<BoundGraph>>;

  std::shared_ptr<BoundGraph> Find(const EagerCall& call) {
    const Key key(call);
    std::shared_ptr<BoundGraph> bound = cache_.Use(key.bytes())->second;
    Cache::Entries evicted;
    while (cache_.size() > kCapacity) cache_.Remove(std::prev(cache_.end()), evicted);
    if (bound != nullptr) return bound;
    const Graph graph = Check(GraphFor(call), Stage::kBuild);
    bound = CheckWithoutGil(Stage::kRun, [&] { return Bind(graph, call.feeds); });
    ++compilations_;
    // Other threads have run meanwhile, and may have evicted the entry.
    return cache_.Use(key.bytes())->second = bound;
  }

  Cache cache_;
  int64_t compilations_ = 0;
};

}  // namespace

void BindEager(nb::module_& module) {
  nb::class_<Eager>(module, "Eager")
      .def(nb::init<>())
      .def("run", &Eager::Run)
      .def("compilations", &Eager::compilations);
}

}  // namespace stillgraph::python
