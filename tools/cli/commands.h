// The commands of the `stillgraph` program, after their arguments are parsed.
#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace stillgraph::cli {

struct Arguments {
  std::string graph;
  std::vector<std::string> feeds;       // NAME=FILE or NAME=LITERAL.
  std::vector<std::string> feed_files;  // npz.
  bool cast = false;
  std::vector<std::string> fetches;
  std::string output;
  std::optional<std::string> device;
  std::optional<std::string> chip;
  bool f32_matmul_in_f16 = false;
  int threads = 0;
  bool json = false;
  bool plan = false;
  std::vector<std::string> sizes;  // SYMBOL=NUMBER.
  std::vector<std::string> ops;
};

absl::Status Run(const Arguments& arguments, std::ostream& out);
absl::Status Check(const Arguments& arguments, std::ostream& out);
absl::Status ListDevices(const Arguments& arguments, std::ostream& out);
absl::Status ListOps(const Arguments& arguments, std::ostream& out);
absl::Status Show(const Arguments& arguments, std::ostream& out);
absl::Status ShowPlan(const Arguments& arguments, std::ostream& out);

}  // namespace stillgraph::cli
