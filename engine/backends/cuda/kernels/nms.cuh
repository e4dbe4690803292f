// Non-maximum suppression. A block takes a row, and each box that it keeps strikes out the later
// ones.

// Step for step as in engine/ir/boxes.h.
template <class T>
__forceinline__ bool Overlaps(const T* a, const T* b, T threshold) {
  T shared = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const T low = a[axis] > b[axis] ? a[axis] : b[axis];
    const T high = a[axis + 2] < b[axis + 2] ? a[axis + 2] : b[axis + 2];
    if (!(low < high)) return false;
    shared *= high - low;
  }
  const T areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]);
  return shared / (areas - shared) > threshold;
}

template <class T>
void Suppress(const SuppressArguments& a) {
  const T threshold = *static_cast<const T*>(a.threshold);
  for (i64 row = blockIdx.x; row < a.rows; row += gridDim.x) {
    const T* const boxes = static_cast<const T*>(a.boxes) + 4 * row * a.length;
    bool* const kept = a.kept + row * a.length;
    i64 room = *a.most;
    for (i64 j = threadIdx.x; j < a.length; j += kBlock)
      kept[j] = room > 0 && a.candidates[row * a.length + j];
    __syncthreads();  // The candidates are marked.
    for (i64 i = 0; i < a.length && room > 0; ++i) {
      if (!kept[i]) continue;
      --room;
      for (i64 j = i + 1 + threadIdx.x; j < a.length; j += kBlock) {
        if (kept[j] && (room == 0 || Overlaps(boxes + 4 * i, boxes + 4 * j, threshold)))
          kept[j] = false;
      }
      __syncthreads();  // All that it hides are struck out.
    }
  }
}
