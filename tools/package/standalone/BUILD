load("//tools/build:defs.bzl", "sg_library")
load("//tools/package:defs.bzl", "objects")

sg_library(
    name = "cpu_targets",
    hdrs = ["cpu_targets.h"],
    target_compatible_with = ["@platforms//cpu:x86_64"],
    visibility = ["//tests:__subpackages__"],
    deps = ["@highway//:hwy"],
)

sg_library(
    name = "highway",
    srcs = ["highway.cc"],
    deps = [":cpu_targets"],
)

sg_library(
    name = "simdutf",
    srcs = ["simdutf.cc"],
    visibility = ["//visibility:public"],
    deps = ["@simdutf//:headers"],
)

# c_library.py builds these with an Abseil and a protobuf from source, and links them.
objects(
    name = "objects",
    of = [
        ":simdutf",
        "//:c",
    ] + select({
        "@platforms//cpu:x86_64": [":highway"],
        "//conditions:default": [],
    }),
)
