// Holds the engine's declarations against the double's, which were written apart from them.
#include <gtest/gtest.h>

#include "stillgraph/tests/fakes/ascend/cann.h"
#include "stillgraph/tests/fakes/ascend/state/error.h"

// CANN's names for numbers that the double calls otherwise, or has no use for.
#define ACL_ERROR_REPEAT_INITIALIZE stillgraph::test::ascend::kRepeatInitialize
#define ACL_ERROR_RT_CONTEXT_NULL stillgraph::test::ascend::kContextNull
#define ACL_ERROR_RT_STREAM_CONTEXT stillgraph::test::ascend::kStreamContext
#define ACL_ERROR_RT_MEMORY_ALLOCATION stillgraph::test::ascend::kOutOfMemory
#define ACL_ERROR_BAD_ALLOC 200000
#define ACL_EVENT_SYNC 0x1

#include "stillgraph/tests/fakes/ascend/declarations.h"

namespace stillgraph::internal::ascend {
namespace {

TEST(Declarations, WrongOnesAreRejected) {
  EXPECT_FALSE((kAgree<UnaryPhase, decltype(aclnnLog2GetWorkspaceSize)>));
  EXPECT_FALSE((kAgree<UnaryPhase, decltype(aclnnInplaceCopyGetWorkspaceSize)>));
  EXPECT_FALSE((kAgree<BinaryPhase, decltype(aclnnMatmulGetWorkspaceSize)>));
  EXPECT_FALSE((kAgree<RunningSumPhase, decltype(aclnnCumprodGetWorkspaceSize)>));
  EXPECT_FALSE((kAgree<int(const AclScalar*), decltype(aclDestroyTensor)>));
  EXPECT_FALSE((kAgree<AclTensor*(void*, int), decltype(aclCreateScalar)>));
  EXPECT_FALSE((kAgree<int(void**, size_t, int64_t), decltype(aclrtMalloc)>));
}

}  // namespace
}  // namespace stillgraph::internal::ascend
