// A hash map that remembers in which order its keys were last used. Its owner decides what to
// evict.
#pragma once

#include <list>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace stillgraph::internal {

// Iteration begins at the most recently used entry. Iterators stay valid until their entry is
// removed.
template <class Key, class Value>
class LruMap {
 public:
  using Entries = std::list<std::pair<const Key, Value>>;
  using Iterator = typename Entries::iterator;

  LruMap() = default;
  // A copy's index would point into the original's list.
  LruMap(const LruMap&) = delete;
  LruMap& operator=(const LruMap&) = delete;

  // Makes the key's entry the most recent, adding one with a default value if there is none.
  Iterator Use(const Key& key) {
    const auto [found, is_new] = index_.try_emplace(key);
    if (is_new) {
      found->second = entries_.emplace(entries_.begin(), std::piecewise_construct,
                                       std::forward_as_tuple(key), std::tuple());
    }
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second;
  }

  // The least recently used entry whose value `accepts`, or end().
  template <class Predicate>
  Iterator Oldest(const Predicate& accepts) {
    for (auto entry = entries_.end(); entry != entries_.begin();) {
      if (accepts((--entry)->second)) return entry;
    }
    return entries_.end();
  }

  // Moves an entry to `removed`, so that the caller chooses when it is destroyed.
  void Remove(Iterator entry, Entries& removed) {
    index_.erase(entry->first);
    removed.splice(removed.end(), entries_, entry);
  }

  Iterator begin() { return entries_.begin(); }
  Iterator end() { return entries_.end(); }
  size_t size() const { return entries_.size(); }

 private:
  Entries entries_;
  absl::flat_hash_map<Key, Iterator> index_;
};

}  // namespace stillgraph::internal
