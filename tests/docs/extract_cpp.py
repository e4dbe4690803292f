"""Turns the C++ blocks of Markdown pages into one program, with a function for each page.

Usage: extract_cpp.py PAGE... > PROGRAM
"""

import re
import sys
from pathlib import Path

PREAMBLE = """#include <iostream>
#include <thread>

#include "stillgraph/engine/core/internal/status.h"
#include "stillgraph/engine/graph/internal/apply.h"
#include "stillgraph/engine/io/tensor_file.h"
#include "stillgraph/ops/internal/operands.h"
#include "stillgraph/stillgraph.h"
"""


def blocks(page, label):
    return "".join(re.findall(rf"^```{label}\n(.*?)^```", Path(page).read_text(), re.M | re.S))


if __name__ == "__main__":
    pages = sys.argv[1:]
    print(PREAMBLE, "namespace stillgraph::internal {", sep="\n")
    print(*(blocks(page, "cpp op") for page in pages), "}")
    print("using stillgraph::internal::Distance;\nint main(int, char** argv) {")
    for page in pages:
        print(f'if (argv[1] == std::string("{Path(page).name}")) {{\n{blocks(page, "cpp")}}}')
    print("}")
