load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "runtime",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:above_engine",
        "//engine/backends:__subpackages__",
    ],
    deps = ["//engine/compiler"],
)
