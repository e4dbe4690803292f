load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "runtime",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    linkopts = ["-pthread"],
    precompiled = "graph",
    visibility = [
        "//:above_engine",
        "//engine/backends:__subpackages__",
    ],
    deps = [
        "//engine/compiler",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/strings:str_format",
    ],
)
