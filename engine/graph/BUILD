load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "graph",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    precompiled = "builder",
    visibility = [
        "//:above_engine",
        "//engine/backends:__subpackages__",
        "//engine/compiler:__pkg__",
        "//engine/serialize:__pkg__",
    ],
    deps = [
        "//engine/ir",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/container:flat_hash_set",
    ],
)
