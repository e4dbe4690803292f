#!/bin/sh
# Prints the definition of KernelFiles for the files given.
set -eu

echo '#include "stillgraph/engine/backends/cuda/jit/kernel_text.h"'
echo 'namespace stillgraph::internal::cuda {'
echo 'constexpr KernelFile kFiles[] = {'
for path in "$@"; do
  printf '{"%s", R"kernel(' "${path##*/}"
  grep -v '^#pragma once' "$path"
  echo ')kernel"},'
done
echo '};'
echo 'absl::Span<const KernelFile> KernelFiles() { return kFiles; }'
echo '}'
