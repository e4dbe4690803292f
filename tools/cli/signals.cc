#include "stillgraph/tools/cli/signals.h"

#include <pthread.h>

#include <csignal>

#include "stillgraph/engine/io/new_file.h"

namespace stillgraph::cli {
namespace {

sigset_t interrupts;

void* AwaitInterrupt(void* /*unused*/) {
  int signal = 0;
  if (sigwait(&interrupts, &signal) != 0) return nullptr;
  internal::NewFile::AbandonAll();
  // Dying of the signal, and not by exit, tells a shell to stop its script too.
  pthread_sigmask(SIG_UNBLOCK, &interrupts, nullptr);
  std::raise(signal);
  return nullptr;
}

}  // namespace

void HandleSignals() {
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_DFL);
  sigemptyset(&interrupts);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction inherited;
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaddset(&interrupts, signal);  // As under nohup.
  }
  pthread_sigmask(SIG_BLOCK, &interrupts, nullptr);
  if (pthread_t waiter; pthread_create(&waiter, nullptr, AwaitInterrupt, nullptr) != 0)
    pthread_sigmask(SIG_UNBLOCK, &interrupts, nullptr);
}

}  // namespace stillgraph::cli
