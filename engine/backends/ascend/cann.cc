#include "stillgraph/engine/backends/ascend/cann.h"

#include <atomic>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "stillgraph/engine/backends/ascend/libraries.h"
#include "stillgraph/engine/core/device_failure.h"
#include "stillgraph/engine/core/internal/status.h"

namespace stillgraph::internal::ascend {
namespace {

std::atomic<int64_t> failures = 0;

// Returns a hint for the error codes whose own messages mislead.
std::string_view Hint(int code) {
  switch (code) {
    case 100039:
      return "a link-time stub was loaded in place of the runtime";
    case 148049:
    case 561107:
      return "source CANN's set_env.sh";
    case 561003:
    case 561103:
    case 561112:
      return "the package of kernels for this chip may be missing";
    default:
      return "";
  }
}

// That is also how CANN says that there is no driver or no device.
absl::Status AsUnavailable(const absl::Status& status) {
  return Reworded(status, absl::StatusCode::kUnavailable, status.message());
}

}  // namespace

absl::StatusOr<std::unique_ptr<const Cann>> Cann::Load() {
  SG_ASSIGN_OR_RETURN(const Libraries libraries, Libraries::Open());
  auto cann = std::make_unique<Cann>();
#define SG_FIND(set, name) SG_RETURN_IF_ERROR(libraries.set.Require(#name, cann->name.address));
#define SG_FIND_IN_RUNTIME(name, ...) SG_FIND(runtime, name)
#define SG_FIND_IN_BASE(name, ...) SG_FIND(base, name)
#define SG_TRY(name, ...) libraries.runtime.Require(#name, cann->name.address).IgnoreError();
  SG_RETURN_IF_ERROR(libraries.runtime.Require("aclGetRecentErrMsg", cann->recent_message_));
  SG_RETURN_IF_ERROR(libraries.runtime.Require("aclrtGetSocName", cann->soc_name_));
  SG_ACL_FUNCTIONS(SG_FIND_IN_RUNTIME)
  SG_ACL_OPTIONAL_FUNCTIONS(SG_TRY)
  SG_ACLNN_FUNCTIONS(SG_FIND_IN_BASE)
  SG_ACLNN_FACTORIES(SG_FIND_IN_BASE)
  for (int i = 0; i < kOpCount; ++i) {
    const Operator& row = OperatorOf(static_cast<Op>(i));
    const Phases found{libraries.operators.Find(row.first_phase),
                       reinterpret_cast<SecondPhase*>(libraries.operators.Find(row.name))};
    if (found.first != nullptr && found.second != nullptr) cann->phases_[i] = found;
  }
  const int code = cann->aclInit.address(nullptr);
  if (code == kRepeatedInit) {
    cann->ForgetMessage();
  } else if (code != 0) {
    return AsUnavailable(cann->Failure("aclInit", code));
  }
  return cann;
}

absl::StatusOr<int> Cann::DeviceCount() const {
  uint32_t count = 0;
  if (const absl::Status status = aclrtGetDeviceCount(&count); !status.ok())
    return AsUnavailable(status);
  return static_cast<int>(count);
}

absl::StatusOr<std::string> Cann::Soc() const {
  if (const char* const name = soc_name_()) return name;
  return AsUnavailable(Failure("aclrtGetSocName", 0));
}

OpSet Cann::MissingOperators() const {
  OpSet missing;
  for (int i = 0; i < kOpCount; ++i) missing[i] = phases_[i].first == nullptr;
  return missing;
}

absl::Status Cann::Failure(std::string_view symbol, int code) const {
  ++failures;
  const char* const message = recent_message_();
  // The whole of CANN's message is kept, since the cause may come last. It is put on one line, like
  // all our errors.
  std::string words = absl::StrJoin(absl::StrSplit(message != nullptr ? message : "",
                                                   absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty()),
                                    " ");
  if (const std::string_view hint = Hint(code); !hint.empty())
    absl::StrAppend(&words, words.empty() ? "" : "; ", hint);
  using enum absl::StatusCode;
  return CallFailed(code == kOutOfMemory || code == kBadAlloc ? kResourceExhausted : kInternal,
                    symbol, code, words);
}

int64_t Cann::FailureCount() { return failures; }

}  // namespace stillgraph::internal::ascend
