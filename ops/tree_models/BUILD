load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "tree_models",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    precompiled = "graph",
    visibility = ["//:above_engine"],
    deps = [
        "//engine/io:file",
        "//ops/import",
        "@simdutf",
    ],
)
