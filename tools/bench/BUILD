load("@rules_python//python:defs.bzl", "py_binary")
load("//tools/build:defs.bzl", "sg_binary", "sg_library")

sg_library(
    name = "timing",
    hdrs = [
        "timers/footprint.h",
        "timers/timing.h",
    ],
    linkopts = ["-pthread"],
)

sg_binary(
    name = "time_graph",
    srcs = ["timers/time_graph.cc"],
    deps = [
        ":timing",
        "//:onnx",
        "//:stillgraph",
        "//:tensor_file",
    ],
)

sg_binary(
    name = "time_decoding",
    srcs = ["timers/time_decoding.cc"],
    deps = [
        ":timing",
        "//:onnx",
        "//:stillgraph",
        "//:tensor_file",
    ],
)

sg_binary(
    name = "time_device",
    srcs = ["timers/time_device.cc"],
    visibility = ["//tools/bundle:__pkg__"],
    deps = [
        ":timing",
        "//:stillgraph",
        "//:tensor_file",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

filegroup(
    name = "scripts",
    srcs = glob(["*.py"]),
    visibility = ["//tools/bundle:__pkg__"],
)

sg_binary(
    name = "time_memory",
    srcs = ["timers/time_memory.cc"],
    deps = [
        ":timing",
        "//engine/backends/cpu",
        "@highway//:hwy",
    ],
)

sg_binary(
    name = "time_fma",
    srcs = ["timers/time_fma.cc"],
    deps = [
        ":timing",
        "//engine/backends/cpu",
        "@highway//:hwy",
    ],
)

sg_binary(
    name = "time_scaling",
    srcs = ["timers/time_scaling.cc"],
    deps = [
        ":timing",
        "//:stillgraph",
        "@abseil-cpp//absl/functional:function_ref",
    ],
)

sg_binary(
    name = "smallest_program",
    srcs = ["timers/smallest_program.cc"],
    deps = ["//:stillgraph"],
)

sg_binary(
    name = "time_reader",
    srcs = ["timers/time_reader.cc"],
    deps = [
        ":timing",
        "//:stillgraph",
        "//:tensor_file",
    ],
)

py_binary(
    name = "time_python",
    srcs = ["time_python.py"],
    deps = ["//tools/python"],
)
