load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "allocations",
    testonly = True,
    srcs = ["counter.cc"],
    hdrs = ["counter.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["@abseil-cpp//absl/functional:function_ref"],
)
