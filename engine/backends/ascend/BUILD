load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "api",
    hdrs = ["api.h"],
    visibility = [
        ":__subpackages__",
        "//tests:__subpackages__",
    ],
)

sg_library(
    name = "ascend",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["api.h"],
    ),
    linkopts = ["-ldl"],
    precompiled = "accelerator",
    visibility = ["//:above_engine"],
    deps = [
        ":api",
        "//engine/backends/ascend/lowering",
        "//engine/runtime",
    ],
)
