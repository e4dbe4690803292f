// A progress bar on standard error, if that is a terminal.
#pragma once

#include <chrono>
#include <cstddef>

namespace stillgraph::cli {

class Progress {
 public:
  explicit Progress(size_t total) : total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Erase(); }

  void Show(size_t done, size_t failed);
  // Before anything else is printed on the terminal.
  void Erase();

 private:
  using Clock = std::chrono::steady_clock;

  size_t total_;
  Clock::time_point start_ = Clock::now(), drawn_;
  bool is_shown_ = false;
};

}  // namespace stillgraph::cli
