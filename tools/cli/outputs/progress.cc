#include "stillgraph/tools/cli/outputs/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "stillgraph/tools/cli/outputs/terminal.h"

namespace stillgraph::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

void Progress::Show(size_t done, size_t failed) {
  constexpr size_t kCells = 24;
  const Clock::time_point now = Clock::now();
  if (!IsTerminal(std::cerr) || (is_shown_ && now - drawn_ < std::chrono::milliseconds(100)))
    return;
  std::string bar(kCells * done / total_, '#');
  bar.resize(kCells, '.');
  std::string line = absl::StrFormat("[%s] %d/%d", bar, done, total_);
  if (failed > 0) absl::StrAppendFormat(&line, ", %d failed", failed);
  if (done > 0) {
    const double each =
        std::chrono::duration<double>(now - start_).count() / static_cast<double>(done);
    const auto left = static_cast<int64_t>(each * static_cast<double>(total_ - done));
    absl::StrAppendFormat(&line, ", %.1f/s, %d:%02d left", 1 / each, left / 60, left % 60);
  }
  // A line that wrapped could not be erased.
  std::cerr << absl::StrFormat("%s%s", kEraseLine, line.substr(0, TerminalWidth() - 1));
  drawn_ = now;
  is_shown_ = true;
}

void Progress::Erase() {
  if (std::exchange(is_shown_, false)) std::cerr << kEraseLine;
}

}  // namespace stillgraph::cli
