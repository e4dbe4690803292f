// The least that a program needs to run any graph file on the CPU. Only its size is of interest.
#include "stillgraph/stillgraph.h"

int main(int argc, char** argv) {
  const auto graph = stillgraph::LoadGraph(argv[argc - 1]);
  return graph.ok() && stillgraph::Executor(stillgraph::Device::Cpu()).Run(*graph, {}).ok() ? 0 : 1;
}
