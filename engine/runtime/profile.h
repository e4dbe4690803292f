// Where the time of a run went.
//
//   Profile profile;
//   absl::Status status = context.Run(feeds, outputs, {.profile = &profile});
//   std::cout << profile.ToString();
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace stillgraph {

struct Profile {
  // What a device runs at a time: fused ops, one kernel, or a loop over blocks of rows.
  struct Step {
    // "conv [n,6,6,32] 3x3, stride 2: add, maximum; reads x, weights; writes y".
    std::string ToString() const;

    // "pass" for fused element-wise work, "rows" or "strips" for a loop, or else a kernel's name.
    std::string kind{};
    std::string shape{};
    std::string details{};  // A convolution's kernel, stride, dilation and groups.
    // The scalar functions that it applies, and the names of values.
    std::vector<std::string> work{}, reads{}, writes{};
    // The node that does most of that work, and its op. Both are empty for a loop, and for a copy.
    std::string node{}, op{};
    int64_t bytes = 0;  // What it must read and write, with each element counted once.
    // In all, if a loop of the graph repeats it. On a GPU or an NPU this includes the launch.
    double microseconds = 0;
    std::vector<Step> steps{};  // Those of a loop, which share its time.
  };

  // The microseconds of each op, the longest first. Copies count as "(copy)".
  std::vector<std::pair<std::string, double>> ByOp() const;
  // Tables of the steps and of the ops, the longest first.
  std::string ToString() const;

  std::vector<Step> steps;  // Those that ran, in order.
};

}  // namespace stillgraph
