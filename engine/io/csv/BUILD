load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "csv",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = ["//engine/io:file"],
)
