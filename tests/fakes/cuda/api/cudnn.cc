// cuDNN's calls. Its headers may be missing, so the types and constants are the engine's.
#include <algorithm>

#include "stillgraph/tests/fakes/cuda/api/cudnn_descriptor.h"
#include "stillgraph/tests/fakes/cuda/api/stream.h"

namespace stillgraph::test::cuda {
namespace {

constexpr int kNotInitialized = 1001;

struct Dnn : Object {
  static constexpr char kNoun[] = "cuDNN handle";
  static constexpr bool kInContext = true;
  CUstream stream = nullptr;
};

template <class Body>
int ServeDnn(const char* symbol, int traits, const Body& body) {
  return Call(symbol, traits, [&](bool) { body(); }, kNotInitialized);
}

std::shared_ptr<Descriptor> FindDescriptor(const void* handle, bool finalized) {
  const auto descriptor = Find<Descriptor>(handle, kBadParam);
  Require(descriptor->finalized == finalized, kBadParam, "the descriptor is ",
          finalized ? "not yet" : "already", " finalized");
  return descriptor;
}

}  // namespace

extern "C" size_t cudnnGetCudartVersion() { return 12010; }

extern "C" const char* cudnnGetErrorString(int code) {
  constexpr const char* kCategories[] = {
      "CUDNN_STATUS_SUCCESS",        "CUDNN_STATUS_NOT_INITIALIZED",
      "CUDNN_STATUS_BAD_PARAM",      "CUDNN_STATUS_NOT_SUPPORTED",
      "CUDNN_STATUS_INTERNAL_ERROR", "CUDNN_STATUS_EXECUTION_FAILED"};
  return kCategories[std::clamp(code / 1000, 0, 5)];
}

extern "C" int cudnnCreate(dnn::Handle* handle) {
  return ServeDnn(__func__, kNeedsContext, [&] {
    ForbidDuringCapture();
    Out(handle, kBadParam);
    *handle = Register<dnn::Handle>(std::make_shared<Dnn>());
  });
}

extern "C" int cudnnDestroy(dnn::Handle handle) {
  return ServeDnn(__func__, kNeedsContext | kReleases, [&] {
    ForbidDuringCapture();
    Find<Dnn>(handle, kBadParam);
    Unregister(handle);
  });
}

extern "C" int cudnnSetStream(dnn::Handle handle, CUstream stream) {
  return ServeDnn(__func__, kNeedsContext, [&] {
    FindStream(stream);
    Find<Dnn>(handle, kBadParam)->stream = stream;
  });
}

extern "C" int cudnnBackendCreateDescriptor(int kind, void** handle) {
  return ServeDnn(__func__, kNeedsNothing, [&] {
    const auto descriptor = std::make_shared<Descriptor>();
    descriptor->kind = kind;
    Out(handle, kBadParam) = Register<void*>(descriptor);
  });
}

extern "C" int cudnnBackendDestroyDescriptor(void* handle) {
  return ServeDnn(__func__, kReleases, [&] {
    Find<Descriptor>(handle, kBadParam);
    Unregister(handle);
  });
}

extern "C" int cudnnBackendSetAttribute(void* handle, int name, int type, int64_t count,
                                        const void* values) {
  return ServeDnn(__func__, kNeedsNothing, [&] {
    Descriptor::Values& kept = FindDescriptor(handle, false)->attributes[name];
    const auto* const first = static_cast<const char*>(values);
    kept = {type, {first, first + count * Descriptor::BytesOf(type)}};
    for (int64_t i = 0; i < count; ++i) {
      const auto* const handles = static_cast<const void* const*>(values);
      if (type == dnn::kTypeHandle) Find<Dnn>(handles[i], kBadParam);
      if (type == dnn::kTypeDescriptor)
        kept.descriptors.push_back(*FindDescriptor(handles[i], true));
    }
  });
}

// Descriptors are got into ones that the caller has created.
extern "C" int cudnnBackendGetAttribute(void* handle, int name, int type, int64_t room,
                                        int64_t* count, void* values) {
  return ServeDnn(__func__, kNeedsNothing, [&] {
    const Descriptor::Values& kept = FindDescriptor(handle, true)->At(name, type);
    if (type != dnn::kTypeDescriptor) {
      const size_t each = Descriptor::BytesOf(type);
      Out(count, kBadParam) = std::min<int64_t>(room, kept.bytes.size() / each);
      std::copy_n(kept.bytes.begin(), *count * each, static_cast<char*>(values));
      return;
    }
    Out(count, kBadParam) = std::min<int64_t>(room, std::ssize(kept.descriptors));
    for (int64_t i = 0; i < *count; ++i) {
      Descriptor& to = *FindDescriptor(static_cast<void**>(values)[i], false);
      Require(to.kind == kept.descriptors[i].kind, kBadParam, "the descriptor is of another kind");
      to.attributes = kept.descriptors[i].attributes;
      to.finalized = true;
    }
  });
}

extern "C" int cudnnBackendFinalize(void* handle) {
  return ServeDnn(__func__, kNeedsContext, [&] { Finalize(*FindDescriptor(handle, false)); });
}

extern "C" int cudnnBackendExecute(dnn::Handle handle, void* plan, void* pack) {
  return ServeDnn(__func__, kNeedsContext, [&] {
    Enqueue(FindStream(Find<Dnn>(handle, kBadParam)->stream),
            WorkOf(FindDescriptor(plan, true), *FindDescriptor(pack, true)));
  });
}

}  // namespace stillgraph::test::cuda
