#include "stillgraph/engine/core/internal/accelerator.h"

#include <utility>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/core/internal/work_queue.h"

namespace stillgraph::internal {

Accelerator::Accelerator(std::string name) : name_(std::move(name)) {}

Accelerator::~Accelerator() = default;

absl::Status Accelerator::RunAndWait(absl::FunctionRef<absl::Status(WorkQueue&)> work) {
  std::unique_ptr<WorkQueue> lent;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    lent = std::move(idle_.back());
    idle_.pop_back();
  }
  if (lent == nullptr) {
    SG_ASSIGN_OR_RETURN(std::unique_ptr<Queue> queue, NewQueue());
    lent = std::make_unique<WorkQueue>(*this, std::move(queue));
  }
  absl::Status status = lent->WaitAfter(work(*lent));
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(lent));
  return status;
}

}  // namespace stillgraph::internal
