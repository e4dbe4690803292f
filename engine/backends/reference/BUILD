load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "reference",
    srcs = ["reference_backend.cc"],
    precompiled = "runtime",
    visibility = ["//:above_engine"],
    deps = ["//engine/runtime"],
)
