#include "stillgraph/tools/python/core/signals.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "stillgraph/engine/core/internal/made_once.h"
#include "stillgraph/tools/python/core/interpreter.h"

namespace stillgraph::python {
namespace {

bool HandlerRaises() {
  // Python runs handlers only on the main thread, so the others need not wait for the GIL.
  const pid_t process = getpid();
  if (syscall(SYS_gettid) != process) return false;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) return true;
  if (getpid() == process) return false;
  PyErr_SetString(PyExc_RuntimeError,
                  "a signal handler forked during this run, whose threads the child does not have");
  return true;
}

}  // namespace

const RunOptions& InterruptibleOn(const Device& device) {
  // On an accelerator, a run that can be stopped has to wait for each few steps in turn.
  if (device.accelerator() != nullptr) return internal::MadeOnce([] { return RunOptions(); });
  return internal::MadeOnce([] { return RunOptions{.should_stop = HandlerRaises}; });
}

}  // namespace stillgraph::python
