load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "lowering",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    precompiled = "accelerator",
    visibility = [
        "//:above_engine",
        "//engine/backends/ascend:__pkg__",
    ],
    deps = [
        "//engine/backends/ascend:api",
        "//engine/runtime",
        "@abseil-cpp//absl/functional:overload",
    ],
)
