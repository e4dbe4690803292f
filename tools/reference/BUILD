load("//tools/build:defs.bzl", "sg_library")

# What `stillgraph ops` and the generated pages say about ops.
sg_library(
    name = "reference",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    precompiled = "ops",
    visibility = [
        "//tests/fuzz:__pkg__",
        "//tests/tools:__pkg__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//engine/backends/ascend/lowering",
        "//ops",
    ],
)
