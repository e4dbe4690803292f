load("//tools/build:defs.bzl", "sg_library")

package(default_visibility = ["//:above_engine"])

sg_library(
    name = "ops",
    srcs = glob(
        ["*.cc"],
        exclude = ["graph_file.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["graph_file.h"],
    ),
    deps = [
        "//engine/graph",
        "@abseil-cpp//absl/base:no_destructor",
    ],
)

sg_library(
    name = "graph_file",
    srcs = ["graph_file.cc"],
    hdrs = ["graph_file.h"],
    deps = [
        ":ops",
        "//engine/graph:proto",
        "//engine/io:file",
        "//engine/io/safetensors",
        "//engine/io/safetensors:side_files",
    ],
)
