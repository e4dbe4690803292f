load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "compiler",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    precompiled = "ops",
    visibility = [
        "//:above_engine",
        "//engine/backends:__subpackages__",
        "//engine/runtime:__pkg__",
    ],
    deps = [
        "//engine/graph",
        "@abseil-cpp//absl/hash",
    ],
)
