// Compares the engine's declarations of a library's functions with those of its headers.
#pragma once

#include <type_traits>

namespace stillgraph::internal {

// Is made true for each pointer to a struct of ours, and the library's that it stands for.
template <class Ours, class Theirs>
constexpr bool kSameHandle = false;

// The types must be the same, but for handles, and an int in the place of an enum.
template <class Ours, class Theirs>
constexpr bool Matches() {
  if constexpr (std::is_same_v<Ours, Theirs> || kSameHandle<Ours, Theirs>) {
    return true;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return Matches<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  } else if constexpr (std::is_enum_v<Theirs>) {
    return std::is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
  } else {
    return false;
  }
}

template <class Ours, class Theirs>
constexpr bool kAgree = false;
template <class Result, class... Ours, class TheirResult, class... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
constexpr bool kAgree<Result(Ours...), TheirResult(Theirs...)> =
    Matches<Result, TheirResult>() && (Matches<Ours, Theirs>() && ...);

}  // namespace stillgraph::internal

#define SG_CHECK_CONSTANT(name, theirs, value) \
  static_assert((name) == static_cast<int>(theirs), #name " is not " #theirs);
