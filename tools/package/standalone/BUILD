load("//tools/build:defs.bzl", "sg_library")
load("//tools/package:defs.bzl", "objects")

sg_library(
    name = "cpu_targets",
    hdrs = ["cpu_targets.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["@highway//:hwy"],
)

sg_library(
    name = "missing_functions",
    srcs = ["missing_functions.cc"],
    deps = [
        ":cpu_targets",
        "@simdutf",
    ],
)

# c_library.py builds these with an Abseil and a protobuf from source, and links them.
objects(
    name = "objects",
    of = [
        ":missing_functions",
        "//:c",
    ],
)
