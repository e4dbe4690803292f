load("//tools/build:defs.bzl", "sg_library")

package(default_visibility = ["//:above_engine"])

sg_library(
    name = "ops",
    srcs = glob(
        ["**/*.cc"],
        exclude = [
            "graph_file.cc",
            "internal/onnx_signature.cc",
            "op_library.cc",
        ],
    ),
    hdrs = glob(
        ["**/*.h"],
        exclude = [
            "graph_file.h",
            "internal/onnx_signature.h",
            "op_library.h",
        ],
    ),
    precompiled = "ops",
    deps = [
        "//engine/graph",
    ],
)

sg_library(
    name = "graph_file",
    srcs = [
        "graph_file.cc",
        "internal/onnx_signature.cc",
    ],
    hdrs = [
        "graph_file.h",
        "internal/onnx_signature.h",
    ],
    precompiled = "ops",
    deps = [
        ":ops",
        "//engine/io:file",
        "//engine/io/safetensors",
        "//engine/io/safetensors:side_files",
        "//engine/serialize",
    ],
)

sg_library(
    name = "op_library",
    srcs = ["op_library.cc"],
    hdrs = ["op_library.h"],
    linkopts = ["-ldl"],
    precompiled = "ops",
    deps = ["//engine/interop:c_op"],
)
