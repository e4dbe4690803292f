load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "cli",
    srcs = glob(
        ["*.cc"],
        exclude = ["literal.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["literal.h"],
    ),
    visibility = ["//tools:__pkg__"],
    deps = [
        ":literal",
        "//:stillgraph",
        "//:tensor_file",
        "//engine/backends/ascend",
        "//engine/backends/ascend/lowering",
        "//engine/backends/cpu",
        "//engine/backends/cuda",
        "//engine/io/csv",
        "//ops",
        "//tools/reference",
        "@abseil-cpp//absl/functional:overload",
        "@cli11",
        "@nlohmann_json//:json",
    ],
)

sg_library(
    name = "literal",
    srcs = ["literal.cc"],
    hdrs = ["literal.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//engine/core"],
)
