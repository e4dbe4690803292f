// Compares the engine's declarations of CANN's runtime with those in scope, at compile time.
// Include the headers to compare with first.
#pragma once

#include <cstddef>

#include "stillgraph/engine/backends/ascend/api.h"
#include "stillgraph/tests/fakes/prototypes.h"

namespace stillgraph::internal {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define SG_SAME_STRUCT(Ours, Theirs)                                \
  template <>                                                       \
  inline constexpr bool kSameHandle<ascend::Ours*, Theirs*> = true; \
  template <>                                                       \
  inline constexpr bool kSameHandle<const ascend::Ours*, const Theirs*> = true;
SG_SAME_STRUCT(PointerAttributes, aclrtPtrAttributes)

namespace ascend {

#define SG_CHECK_TYPE(name, ...) \
  static_assert(kAgree<__VA_ARGS__, decltype(::name)>, #name " has other types");
#define SG_CHECK_FUNCTION(name, ...) SG_CHECK_TYPE(name, int(__VA_ARGS__))
#define SG_CHECK_DTYPE(ours, theirs, value) SG_CHECK_CONSTANT(value, theirs, value)
#define SG_CHECK_FIELD(ours, theirs)                                                           \
  static_assert(                                                                               \
      offsetof(PointerAttributes, ours) == offsetof(aclrtPtrAttributes, theirs) &&             \
          Matches<decltype(PointerAttributes::ours), decltype(aclrtPtrAttributes().theirs)>(), \
      #ours " is not " #theirs);
// NOLINTEND(bugprone-macro-parentheses)

SG_CHECK_TYPE(aclrtGetSocName, const char*())
SG_CHECK_TYPE(aclGetRecentErrMsg, const char*())
SG_ACL_FUNCTIONS(SG_CHECK_FUNCTION)
SG_ACL_OPTIONAL_FUNCTIONS(SG_CHECK_FUNCTION)
SG_ACL_CONSTANTS(SG_CHECK_CONSTANT)
SG_ACL_DTYPES(SG_CHECK_DTYPE)

SG_CHECK_FIELD(device, location.id)
SG_CHECK_FIELD(place, location.type)
SG_CHECK_FIELD(page_size, pageSize)
static_assert(sizeof(PointerAttributes) == sizeof(aclrtPtrAttributes));
static_assert(alignof(PointerAttributes) == alignof(aclrtPtrAttributes));

}  // namespace ascend
}  // namespace stillgraph::internal
