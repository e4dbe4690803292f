load("@rules_python//python:defs.bzl", "py_binary")
load("//tools/build:defs.bzl", "sg_binary", "sg_library", "sg_test")
load(":defs.bzl", "fuzz_target")

package(default_testonly = True)

sg_library(
    name = "promises",
    srcs = ["tensors.cc"],
    hdrs = [
        "target.h",
        "tensors.h",
    ],
    precompiled = "core",
    deps = ["//engine/core"],
)

sg_library(
    name = "libfuzzer_entry",
    srcs = ["libfuzzer_entry.cc"],
    linkopts = ["-ldl"],
    deps = [":promises"],
    alwayslink = True,
)

sg_library(
    name = "replay",
    srcs = ["replay_test.cc"],
    precompiled = "tests",
    deps = [
        ":promises",
        "//engine/io:file",
        "@googletest//:gtest_main",
    ],
    alwayslink = True,
)

py_binary(
    name = "write_seeds",
    srcs = ["write_seeds.py"],
    deps = ["//tests/support:tree_files"],
)

fuzz_target(
    name = "graph",
    fuzzer_deps = [":graph_mutator_entry"],
    deps = [":graph_promises"],
)

fuzz_target(
    name = "onnx",
    fuzzer_deps = [":onnx_mutator_entry"],
    deps = [
        ":graph_promises",
        "//:onnx",
    ],
)

sg_library(
    name = "onnx_mutator",
    srcs = ["onnx_mutator.cc"],
    hdrs = ["onnx_mutator.h"],
    precompiled = "onnx",
    deps = ["//:onnx"],
)

sg_library(
    name = "onnx_mutator_entry",
    srcs = ["onnx_mutator_entry.cc"],
    deps = [":onnx_mutator"],
    alwayslink = True,
)

sg_test(
    name = "onnx_mutator_test",
    data = [":onnx_seeds"],
    tags = ["slow_under_asan"],
    deps = [
        ":onnx_mutator",
        ":onnx_target",
    ],
)

sg_library(
    name = "graph_promises",
    srcs = ["graph_promises.cc"],
    hdrs = ["graph_promises.h"],
    precompiled = "accelerator",
    deps = [
        ":made_up_feeds",
        "//engine/backends/cpu",
        "//engine/backends/reference",
        "//ops:graph_file",
    ],
)

sg_library(
    name = "made_up_feeds",
    srcs = ["made_up_feeds.cc"],
    hdrs = ["made_up_feeds.h"],
    precompiled = "graph",
    deps = [
        ":promises",
        "//engine/graph",
    ],
)

sg_library(
    name = "graph_mutator",
    srcs = [
        "graph_mutator.cc",
        "graph_parts.cc",
    ],
    hdrs = [
        "graph_mutator.h",
        "graph_parts.h",
    ],
    precompiled = "tests",
    deps = [
        "//ops:graph_file",
        "//tools/reference",
    ],
)

sg_library(
    name = "graph_mutator_entry",
    srcs = ["graph_mutator_entry.cc"],
    deps = [":graph_mutator"],
    alwayslink = True,
)

sg_binary(
    name = "write_graph_seeds",
    srcs = ["write_graph_seeds.cc"],
    deps = [":graph_mutator"],
)

sg_test(
    name = "graph_cases_test",
    data = glob(["cases/graph/*"]),
    deps = [
        ":graph_mutator",
        ":graph_target",
    ],
)

fuzz_target(
    name = "trees",
    deps = [
        ":graph_promises",
        "//:tree_models",
    ],
)

fuzz_target(
    name = "numpy",
    deps = ["//engine/io:npz"],
)

fuzz_target(
    name = "image",
    deps = [
        "//engine/io:bitmap",
        "//engine/io:jpeg",
        "//engine/io:png",
        "//engine/io:tiff",
    ],
)

fuzz_target(
    name = "safetensors",
    deps = ["//engine/io/safetensors"],
)

fuzz_target(
    name = "csv",
    deps = ["//engine/io/csv"],
)

fuzz_target(
    name = "text",
    deps = ["//tools/cli:tensor_json"],
)
