#include "stillgraph/tools/python/core/signals.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "stillgraph/tools/python/core/interpreter.h"

namespace stillgraph::python {
namespace {

bool HandlerRaises() {
  // Python runs handlers only on the main thread, so the others need not wait for the GIL.
  if (syscall(SYS_gettid) != getpid()) return false;
  const nb::gil_scoped_acquire gil;
  return PyErr_CheckSignals() != 0;
}

}  // namespace

const RunOptions& InterruptibleOn(const Device& device) {
  static const auto* const interruptible = new RunOptions{.should_stop = HandlerRaises};
  static const auto* const plain = new RunOptions;
  // On an accelerator, a run that can be stopped has to wait for each kernel in turn.
  return device.accelerator() == nullptr ? *interruptible : *plain;
}

}  // namespace stillgraph::python
