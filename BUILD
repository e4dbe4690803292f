load("//tools/build:defs.bzl", "sg_library")

# The engine, its ops, graph files, and the devices. A program links only those that it names.
sg_library(
    name = "stillgraph",
    hdrs = ["stillgraph.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":host",
        "//engine/backends/ascend",
        "//engine/backends/cuda",
    ],
)

# The same without accelerators, so that most tests need not wait for those to compile.
sg_library(
    name = "host",
    hdrs = ["stillgraph.h"],
    visibility = [":internal"],
    deps = [
        ":version",
        "//engine/backends/cpu",
        "//engine/backends/reference",
        "//engine/runtime",
        "//ops",
        "//ops:graph_file",
    ],
)

# Tensor files of every format. Apart, because it links libzip and the image codecs.
alias(
    name = "tensor_file",
    actual = "//engine/io:tensor_file",
    visibility = ["//visibility:public"],
)

# LoadOnnx. Apart, so that a program that does not import models need not link it.
alias(
    name = "onnx",
    actual = "//ops/onnx",
    visibility = ["//visibility:public"],
)

# LoadXgboost and LoadLightGbm, likewise.
alias(
    name = "tree_models",
    actual = "//ops/tree_models",
    visibility = ["//visibility:public"],
)

# LoadOpLibrary, likewise.
alias(
    name = "op_library",
    actual = "//ops:op_library",
    visibility = ["//visibility:public"],
)

# The one header that a shared library of ops needs.
alias(
    name = "op",
    actual = "//c:op",
    visibility = ["//visibility:public"],
)

# Load, inspect and run, from C.
alias(
    name = "c",
    actual = "//c",
    visibility = ["//visibility:public"],
)

sg_library(
    name = "version",
    hdrs = ["version.h"],
    visibility = [":internal"],
)

exports_files([
    "MODULE.bazel",
    "pyproject.toml",
    ".clang-tidy",
    "docs/numerics.md",
])

package_group(
    name = "internal",
    packages = ["//..."],
)

package_group(
    name = "above_engine",
    packages = [
        "//",
        "//c",
        "//engine/inspect",
        "//engine/interop",
        "//ops/...",
        "//tests/...",
        "//tools/...",
    ],
)

filegroup(
    name = "manual",
    srcs = ["README.md"] + glob(["docs/*"]),
    visibility = ["//tests/docs:__pkg__"],
)
