// Connected components, by a union-find that all threads share. A node's parent is never above it
// and only ever falls, so the lowest node of a component ends as its root in whatever order the
// threads run.

// Halves the path as it goes, or a long thin component would cost the square of its length.
template <class T>
__forceinline__ T RootOf(T* parents, T node) {
  const volatile T* const latest = parents;
  for (T parent = latest[node]; parent != node; parent = latest[node]) {
    const T next = latest[parent];
    if (next != parent) atomicMin(parents + node, next);
    node = next;
  }
  return node;
}

template <class T>
void SeparateNodes(const ComponentArguments& a) {
  for (i64 node = ThreadInGrid(); node < a.nodes; node += ThreadsInGrid()) a.parents[node] = node;
}

template <class T>
void JoinNodes(const ComponentArguments& a) {
  for (i64 i = ThreadInGrid(); i < a.link_count; i += ThreadsInGrid()) {
    T one = i % a.nodes, other = a.links[i];
    if (other >= static_cast<T>(a.nodes)) continue;
    while ((one = RootOf(a.parents, one)) != (other = RootOf(a.parents, other))) {
      const T high = one > other ? one : other;
      other = one > other ? other : one;
      // If another thread gave it a parent first, that parent is joined next.
      one = atomicMin(a.parents + high, other);
    }
  }
}

template <class T>
void PointAtRoots(const ComponentArguments& a) {
  for (i64 node = ThreadInGrid(); node < a.nodes; node += ThreadsInGrid())
    atomicMin(a.parents + node, RootOf<T>(a.parents, node));
}
