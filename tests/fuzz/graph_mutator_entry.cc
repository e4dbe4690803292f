// libFuzzer's way in to the mutator of graphs.
#include <cstdint>

#include "stillgraph/tests/fuzz/graph_mutator.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t room);

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t room, uint32_t seed) {
  // One time in eight the bytes are changed, for the sake of the parser and its errors.
  const auto edited =
      seed % 8 == 0 ? std::nullopt : stillgraph::fuzz::MutateGraph({data, size}, seed);
  return edited && edited->size() <= room ? edited->copy(data, room)
                                          : LLVMFuzzerMutate(data, size, room);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const char* first, size_t first_size,
                                            const char* second, size_t second_size, char* out,
                                            size_t room, uint32_t seed) {
  // libFuzzer would splice every other time, and graphs would soon be large and slow.
  if (seed % 8 != 0) return 0;
  const auto spliced =
      stillgraph::fuzz::SpliceGraphs({first, first_size}, {second, second_size}, seed);
  return spliced && spliced->size() <= room ? spliced->copy(out, room) : 0;
}
