// A descriptor of cuDNN's graph API: a kind, and lists of values by the names of attributes.
#pragma once

#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include "stillgraph/engine/backends/cuda/driver/cudnn_api.h"
#include "stillgraph/tests/fakes/cuda/api/state.h"

namespace stillgraph::test::cuda {

namespace dnn = internal::cuda::dnn;

inline constexpr int kBadParam = 2000;

struct Descriptor : Object {
  static constexpr char kNoun[] = "cuDNN descriptor";
  static constexpr bool kInContext = false;

  struct Values {
    int type;
    std::vector<char> bytes;
    std::vector<Descriptor> descriptors;  // Copies, if that is the type.
  };

  static size_t BytesOf(int type) {
    if (type == dnn::kTypeBool) return sizeof(bool);
    const bool is_wide = type == dnn::kTypeInt64 || type == dnn::kTypePointer ||
                         type == dnn::kTypeHandle || type == dnn::kTypeDescriptor;
    return is_wide ? 8 : 4;
  }

  const Values& At(int name, int type) const {
    const auto found = attributes.find(name);
    Require(found != attributes.end(), kBadParam, "attribute ", name, " is missing");
    Require(found->second.type == type, kBadParam, "attribute ", name, " has another type");
    return found->second;
  }

  template <class T>
  std::vector<T> List(int name, int type) const {
    const std::vector<char>& bytes = At(name, type).bytes;
    std::vector<T> list(bytes.size() / sizeof(T));
    std::memcpy(static_cast<void*>(list.data()), bytes.data(), bytes.size());
    return list;
  }

  template <class T>
  T One(int name, int type) const {
    const std::vector<T> list = List<T>(name, type);
    Require(list.size() == 1, kBadParam, "attribute ", name, " must have one value");
    return list[0];
  }

  const Descriptor& Part(int name, int wanted_kind) const {
    const std::vector<Descriptor>& parts = At(name, dnn::kTypeDescriptor).descriptors;
    Require(parts.size() == 1 && parts[0].kind == wanted_kind, kBadParam, "attribute ", name,
            " must be one descriptor of kind ", wanted_kind);
    return parts[0];
  }

  template <class T>
  void Set(int name, int type, const std::vector<T>& list) {
    const auto* const first = reinterpret_cast<const char*>(list.data());
    attributes[name] = {type, {first, first + list.size() * sizeof(T)}};
  }

  void SetParts(int name, std::vector<Descriptor> parts) {
    attributes[name] = {dnn::kTypeDescriptor, {}, std::move(parts)};
  }

  int kind = 0;
  bool finalized = false;
  std::map<int, Values> attributes;
};

// Checks a descriptor as the manual says, and fills in what can then be got from it.
void Finalize(Descriptor& descriptor);
// The work of a plan on the memory that a variant pack names.
std::function<void()> WorkOf(const std::shared_ptr<Descriptor>& plan, const Descriptor& pack);

}  // namespace stillgraph::test::cuda
