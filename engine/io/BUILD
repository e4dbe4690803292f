load("//tools/build:defs.bzl", "sg_library")

package(default_visibility = ["//:above_engine"])

sg_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    deps = [
        "//engine/core",
        "@abseil-cpp//absl/cleanup",
    ],
)
