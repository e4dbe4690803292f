load("@rules_python//python:defs.bzl", "py_library")
load("//tools/build:defs.bzl", "sg_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

sg_library(
    name = "support",
    srcs = ["testing.cc"],
    hdrs = [
        "memory.h",
        "testing.h",
    ],
    precompiled = "tests",
    deps = [
        "//:host",
        "//tools/cli:literal",
        "@googletest//:gtest",
    ],
)

sg_library(
    name = "devices",
    srcs = ["devices.cc"],
    hdrs = ["devices.h"],
    precompiled = "tests",
    deps = [
        ":support",
        "//:stillgraph",
        "//engine/backends/ascend",
        "//engine/backends/ascend/lowering",
        "//engine/backends/cpu",
        "//engine/backends/cpu:kernels",
        "//tests/fakes/ascend:loader",
        "//tests/fakes/cuda:loader",
    ],
)

py_library(
    name = "cli",
    srcs = ["cli.py"],
    data = ["//tools:stillgraph"],
    imports = ["."],
)

py_library(
    name = "tree_files",
    srcs = ["tree_files.py"],
    imports = ["."],
)
