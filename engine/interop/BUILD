load("//tools/build:defs.bzl", "sg_library")

# What the command line, the C API and the Python module have in common.
package(default_visibility = ["//:above_engine"])

sg_library(
    name = "device_name",
    srcs = ["device_name.cc"],
    hdrs = ["device_name.h"],
    deps = [
        "//engine/backends/ascend",
        "//engine/backends/cpu",
        "//engine/backends/cuda",
        "//engine/backends/reference",
    ],
)

sg_library(
    name = "dlpack",
    srcs = ["dlpack.cc"],
    hdrs = ["dlpack.h"],
    deps = [
        ":device_name",
        "@dlpack",
    ],
)

sg_library(
    name = "bools",
    srcs = ["bools.cc"],
    hdrs = ["bools.h"],
    deps = ["//engine/core"],
)

sg_library(
    name = "named_context",
    srcs = ["named_context.cc"],
    hdrs = ["named_context.h"],
    precompiled = "runtime",
    deps = ["//engine/runtime"],
)

sg_library(
    name = "c_op",
    srcs = ["c_op.cc"],
    hdrs = ["c_op.h"],
    precompiled = "ops",
    deps = [
        ":dlpack",
        "//c:op",
        "//engine/graph",
        "@abseil-cpp//absl/functional:overload",
    ],
)
