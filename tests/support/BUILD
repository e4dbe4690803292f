load("@rules_python//python:defs.bzl", "py_library")
load("//tools/build:defs.bzl", "sg_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

sg_library(
    name = "support",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//:stillgraph",
        "//engine/backends/ascend",
        "//engine/backends/ascend/lowering",
        "//engine/backends/cpu:kernels",
        "//tests/fakes/ascend:double",
        "//tests/fakes/cuda:double",
        "//tools/cli:literal",
        "@googletest//:gtest",
    ],
)

py_library(
    name = "cli",
    srcs = ["cli.py"],
    data = ["//tools:stillgraph"],
    imports = ["."],
)
