// Prints the name of every standard op.
#include <iostream>

#include "stillgraph/ops/registry.h"

int main() {
  for (const auto* op : stillgraph::internal::StandardOps()) std::cout << op->name << '\n';
}
