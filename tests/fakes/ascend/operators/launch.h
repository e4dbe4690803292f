// An operator's second phase: it checks the memory and queues the kernel.
#pragma once

#include <cstdint>

#include "stillgraph/tests/fakes/ascend/cann.h"

namespace stillgraph::test::ascend {

// Which operator libraries may not be mixed. Each library defines this for itself.
enum OperatorLibrary { kUnsplit = 0, kSplit = 1, kBesideSplit = 2 };
OperatorLibrary ThisOperatorLibrary();

void NoteOperatorLibrary(const char* symbol);

aclnnStatus SecondPhase(const char* symbol, void* workspace, uint64_t size, aclOpExecutor* executor,
                        aclrtStream stream);

}  // namespace stillgraph::test::ascend
