load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "cli",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//tools:__pkg__"],
    deps = [
        "//:stillgraph",
        "//:tensor_file",
        "@cli11",
        "@nlohmann_json//:json",
    ],
)
