#include "stillgraph/tools/cli/outputs/terminal.h"

#include <unistd.h>

#include <cstdlib>
#include <iostream>

namespace stillgraph::cli {
namespace {

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

bool IsTerminal(const std::ostream& stream) {
  static const bool is_dumb = Variable("TERM") == "dumb";
  static const bool output = isatty(STDOUT_FILENO), error = isatty(STDERR_FILENO);
  return !is_dumb && (&stream == &std::cout ? output : &stream == &std::cerr && error);
}

std::ostream& operator<<(std::ostream& out, const Styled& styled) {
  constexpr const char* kCodes[] = {"\x1b[1m", "\x1b[2m", "\x1b[1;32m", "\x1b[1;31m"};
  if (!IsTerminal(out) || !Variable("NO_COLOR").empty()) return out << styled.text;
  return out << kCodes[styled.style] << styled.text << "\x1b[0m";
}

}  // namespace stillgraph::cli
