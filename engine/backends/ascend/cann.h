// Huawei's libraries, opened at run time, as a table of functions that return a Status.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "stillgraph/engine/backends/ascend/api.h"
#include "stillgraph/engine/backends/ascend/lowering/operators.h"

namespace stillgraph::internal::ascend {

// The libraries stay loaded and initialised for the life of the process, since others may be using
// them too.
class Cann {
  template <class... Arguments>
  struct Function {
    absl::Status operator()(Arguments... arguments) const {
      return cann->Check(symbol, address(arguments...));
    }

    const Cann* cann;
    const char* symbol;
    int (*address)(Arguments...) = nullptr;
  };

  template <class Made, class... Arguments>
  struct Factory {
    absl::StatusOr<Made*> operator()(Arguments... arguments) const {
      if (Made* const made = address(arguments...)) return made;
      return cann->Failure(symbol, 0);
    }

    const Cann* cann;
    const char* symbol;
    Made* (*address)(Arguments...) = nullptr;
  };

 public:
  // An operator's two entry points. Both are null if the library lacks either.
  struct Phases {
    void* first = nullptr;
    SecondPhase* second = nullptr;
  };

  // Unavailable says what is missing.
  static absl::StatusOr<std::unique_ptr<const Cann>> Load();
  Cann() = default;
  Cann(const Cann&) = delete;

  absl::StatusOr<int> DeviceCount() const;
  // "Ascend910B4". CANN gives only that of the first device.
  absl::StatusOr<std::string> Soc() const;

  const Phases& phases(Op op) const { return phases_[static_cast<int>(op)]; }
  OpSet MissingOperators() const;

  // Takes the thread's message from CANN.
  absl::Status Failure(std::string_view symbol, int code) const;
  absl::Status Check(std::string_view symbol, int code) const {
    return code == 0 ? absl::OkStatus() : Failure(symbol, code);
  }
  // Discards CANN's message after an expected failure. It would otherwise begin the next failure's
  // message.
  void ForgetMessage() const { recent_message_(); }
  // How many failures the process has had. Work that was queued before one may have been dropped.
  static int64_t FailureCount();

#define SG_DECLARE_FUNCTION(symbol, ...) Function<__VA_ARGS__> symbol{this, #symbol};
#define SG_DECLARE_FACTORY(symbol, ...) Factory<__VA_ARGS__> symbol{this, #symbol};
  SG_ACL_FUNCTIONS(SG_DECLARE_FUNCTION)
  SG_ACL_OPTIONAL_FUNCTIONS(SG_DECLARE_FUNCTION)
  SG_ACLNN_FUNCTIONS(SG_DECLARE_FUNCTION)
  SG_ACLNN_FACTORIES(SG_DECLARE_FACTORY)
#undef SG_DECLARE_FUNCTION
#undef SG_DECLARE_FACTORY

 private:
  const char* (*recent_message_)() = nullptr;
  const char* (*soc_name_)() = nullptr;
  std::array<Phases, kOpCount> phases_;
};

}  // namespace stillgraph::internal::ascend
