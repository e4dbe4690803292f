load("//tools/build:defs.bzl", "sg_library")

package(default_visibility = ["//:above_engine"])

# What the importers share.
sg_library(
    name = "import",
    srcs = ["forest_builder.cc"],
    hdrs = [
        "failure.h",
        "forest_builder.h",
        "lists.h",
    ],
    precompiled = "graph",
    deps = ["//ops"],
)

sg_library(
    name = "any_graph",
    srcs = ["any_graph.cc"],
    hdrs = ["any_graph.h"],
    precompiled = "ops",
    deps = [
        "//ops/onnx",
        "//ops/tree_models",
    ],
)
