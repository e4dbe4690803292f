#include "stillgraph/engine/backends/cpu/step.h"

namespace stillgraph::internal {

void RunState::ShareInTasks(int64_t work, int64_t pieces,
                            absl::FunctionRef<void(int64_t, int64_t, int)> run) const {
  constexpr int64_t kWorkBetweenPolls = 8 << 20, kMostTasks = 1 << 20;
  int tasks = pool == nullptr ? 1 : pool->TasksFor(work, pieces);
  if (interruption.possible()) {
    tasks = std::max<int64_t>(tasks, std::min({work / kWorkBetweenPolls, pieces, kMostTasks}));
  }
  const auto run_task = [&](int task, int worker) {
    if (!interruption.Poll()) run(Cut(pieces, task, tasks), Cut(pieces, task + 1, tasks), worker);
  };
  if (pool != nullptr) return pool->Run(tasks, run_task);
  for (int task = 0; task < tasks; ++task) run_task(task, 0);
}

}  // namespace stillgraph::internal
