// Preloaded into a program, this makes its file system misbehave as the environment says:
//
//   FAULT_NO_TMPFILE      O_TMPFILE is refused, as on NFS
//   FAULT_IN=write|fsync  there, on a file, comes FAULT_SIGNAL if that is set, or else ENOSPC
#include <dlfcn.h>
#include <linux/fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

namespace {

template <class Function>
Function* Real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

bool IsDue(const char* call, int descriptor) {
  const char* due = std::getenv("FAULT_IN");
  struct stat info;
  return due && std::strcmp(due, call) == 0 && fstat(descriptor, &info) == 0 &&
         S_ISREG(info.st_mode);
}

int Strike() {
  if (const char* number = std::getenv("FAULT_SIGNAL")) {
    const int signal = static_cast<int>(std::strtol(number, nullptr, 10));
    // The kernel sends SIGPIPE to the thread that wrote, and a terminal the others to the process.
    signal == SIGPIPE ? std::raise(signal) : kill(getpid(), signal);
    sleep(10);
  }
  errno = ENOSPC;
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are the C library's names.
extern "C" {

int open(const char* path, int flags, ...) {
  const bool nameless = (flags & O_TMPFILE) == O_TMPFILE;
  if (nameless && std::getenv("FAULT_NO_TMPFILE")) {
    errno = EOPNOTSUPP;
    return -1;
  }
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = nameless || (flags & O_CREAT) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return Real<decltype(open)>("open")(path, flags, mode);
}

ssize_t write(int descriptor, const void* bytes, size_t count) {
  const bool due = IsDue("write", descriptor);
  const ssize_t written =
      Real<decltype(write)>("write")(descriptor, bytes, due ? count / 2 : count);
  return due ? Strike() : written;
}

int fsync(int descriptor) {
  return IsDue("fsync", descriptor) ? Strike() : Real<decltype(fsync)>("fsync")(descriptor);
}
}
// NOLINTEND(readability-identifier-naming)
