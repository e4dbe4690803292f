// libFuzzer's way in to the mutator of ONNX models.
#include "stillgraph/tests/fuzz/onnx_mutator.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t room);

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t room, uint32_t seed) {
  const auto edited =
      seed % 4 == 0 ? std::nullopt : stillgraph::fuzz::MutateModel({data, size}, seed);
  return edited && edited->size() <= room ? edited->copy(data, room)
                                          : LLVMFuzzerMutate(data, size, room);
}
