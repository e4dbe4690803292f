load("//tools/build:defs.bzl", "sg_binary", "sg_library")

sg_library(
    name = "timing",
    hdrs = ["timing.h"],
    deps = ["@abseil-cpp//absl/functional:function_ref"],
)

sg_binary(
    name = "time_graph",
    srcs = ["time_graph.cc"],
    deps = [
        ":timing",
        "//:stillgraph",
        "//:tensor_file",
    ],
)

sg_binary(
    name = "time_memory",
    srcs = ["time_memory.cc"],
    deps = [
        ":timing",
        "//engine/backends/cpu",
        "@highway//:hwy",
    ],
)
