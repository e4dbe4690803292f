load("//tools/build:defs.bzl", "sg_binary")

sg_binary(
    name = "stillgraph",
    visibility = ["//visibility:public"],
    deps = ["//tools/cli"],
)
