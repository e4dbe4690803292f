load("//tools/build:defs.bzl", "sg_library")

# csv.h is the public header.
sg_library(
    name = "csv",
    srcs = glob(
        ["*.cc"],
        exclude = ["number.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["number.h"],
    ),
    precompiled = "core",
    visibility = ["//visibility:public"],
    deps = [
        ":number",
        "//engine/io:file",
    ],
)

sg_library(
    name = "number",
    srcs = ["number.cc"],
    hdrs = ["number.h"],
    visibility = ["//:above_engine"],
    deps = ["//engine/core"],
)
