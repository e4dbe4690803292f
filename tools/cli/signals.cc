#include "stillgraph/tools/cli/signals.h"

#include <pthread.h>
#include <unistd.h>

#include <csignal>

#include "stillgraph/engine/io/new_file.h"

namespace stillgraph::cli {
namespace {

sigset_t fatal;
pthread_t waiter;

void Unblock(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
}

void* AwaitSignal(void* /*unused*/) {
  int signal = 0;
  if (sigwait(&fatal, &signal) != 0) return nullptr;
  internal::NewFile::AbandonAll();
  // Dying of the signal, and not by exit, tells a shell to stop its script too.
  std::signal(signal, SIG_DFL);
  Unblock(signal);
  std::raise(signal);
  return nullptr;
}

// SIGPIPE goes to the thread that wrote, which must not carry on and complain. One sent from
// outside may find a thread that holds the lock which the waiter needs.
void HandOver(int signal, siginfo_t* info, void* /*context*/) {
  pthread_kill(waiter, signal);
  while (info->si_pid == getpid()) pause();
}

}  // namespace

void HandleSignals() {
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_DFL);
  sigemptyset(&fatal);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU}) {
    struct sigaction inherited;
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaddset(&fatal, signal);  // As under nohup.
  }
  pthread_sigmask(SIG_BLOCK, &fatal, nullptr);
  if (pthread_create(&waiter, nullptr, AwaitSignal, nullptr) != 0) {
    pthread_sigmask(SIG_UNBLOCK, &fatal, nullptr);
    return;
  }

  struct sigaction on_pipe = {};
  on_pipe.sa_sigaction = HandOver;
  on_pipe.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGPIPE, &on_pipe, nullptr);
  Unblock(SIGPIPE);
}

}  // namespace stillgraph::cli
