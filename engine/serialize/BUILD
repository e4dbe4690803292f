load("//tools/build:defs.bzl", "sg_library")

# This is apart from //engine/graph, so that a program that reads no graph file links no protobuf.
sg_library(
    name = "serialize",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    precompiled = "ops",
    visibility = ["//:above_engine"],
    deps = [
        "//engine/graph",
        "//proto:graph",
    ],
)
