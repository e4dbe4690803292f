#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

void RunState::ShareInTasks(int64_t work, int64_t pieces,
                            absl::FunctionRef<void(int64_t, int64_t, int)> run) const {
  // A step's work is only an estimate, which odd shapes can exceed many times over. So the polls
  // are meant to be tens of microseconds apart, to keep them within a millisecond or two.
  constexpr int64_t kWorkBetweenPolls = 1 << 20;
  // Tasks are kept short too, since the caller does not poll while it waits for another's last.
  constexpr int64_t kMaxTaskWork = 32 << 20, kMaxTasks = 1 << 20;
  int64_t stride = pieces;
  int tasks = pool == nullptr ? 1 : pool->TasksFor(work, pieces);
  if (interruption.possible()) {
    tasks = std::max<int64_t>(tasks, std::min({work / kMaxTaskWork, pieces, kMaxTasks}));
    stride = DivideUp(pieces, DivideUp(work, kWorkBetweenPolls));
  }
  const auto run_task = [&](int task, int worker) {
    const int64_t end = Cut(pieces, task + 1, tasks);
    for (int64_t at = Cut(pieces, task, tasks); at < end && !interruption.Poll(); at += stride)
      run(at, at + std::min(stride, end - at), worker);
  };
  if (pool != nullptr) return pool->Run(tasks, run_task);
  for (int task = 0; task < tasks; ++task) run_task(task, 0);
}

}  // namespace stillgraph::internal
