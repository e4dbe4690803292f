// A list of feeds or fetches.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace stillgraph {

// `{"x", "y"}`, a vector of strings, or Names::Default(). It is a class of its own because, for a
// vector, `{{"x", "y"}}` would compile as one string between two unrelated pointers.
class Names {
 public:
  struct Name {
    template <class Text>
      requires std::is_convertible_v<const Text&, std::string_view>
    Name(const Text& text) : text(text) {}
    std::string_view text;
  };

  Names(std::initializer_list<Name> names) : list_(std::in_place) {
    for (const Name& name : names) list_->emplace_back(name.text);
  }
  Names(std::vector<std::string> names) : list_(std::move(names)) {}
  // Leaves the choice to the graph.
  static Names Default() { return Names(std::nullopt); }

  // Absent for Default().
  const std::optional<std::vector<std::string>>& list() const { return list_; }

 private:
  explicit Names(std::nullopt_t) {}

  std::optional<std::vector<std::string>> list_;
};

}  // namespace stillgraph
