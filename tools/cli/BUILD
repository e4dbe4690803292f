load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "cli",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "dot.cc",
            "dot_clusters.cc",
            "literal.cc",
            "tensor_json.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "attr_text.h",
            "dot.h",
            "dot_clusters.h",
            "literal.h",
            "tensor_json.h",
        ],
    ),
    visibility = ["//tools:__subpackages__"],
    deps = [
        ":dot",
        ":tensor_json",
        "//:onnx",
        "//:stillgraph",
        "//:tensor_file",
        "//engine/backends/ascend",
        "//engine/backends/ascend/lowering",
        "//engine/backends/cpu",
        "//engine/backends/cuda",
        "//engine/interop:device_name",
        "//engine/io:file",
        "//engine/io/csv",
        "//ops",
        "//tools/reference",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/functional:overload",
        "@abseil-cpp//absl/strings:str_format",
        "@cli11",
        "@nlohmann_json//:json",
    ],
)

# The Python module draws with it too.
sg_library(
    name = "dot",
    srcs = [
        "dot.cc",
        "dot_clusters.cc",
    ],
    hdrs = [
        "attr_text.h",
        "dot.h",
        "dot_clusters.h",
    ],
    visibility = ["//tools/python:__pkg__"],
    deps = ["//:stillgraph"],
)

# These two are apart for the tests that read tensors from text.
sg_library(
    name = "literal",
    srcs = ["literal.cc"],
    hdrs = ["literal.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//engine/io/csv:number"],
)

sg_library(
    name = "tensor_json",
    srcs = ["tensor_json.cc"],
    hdrs = ["tensor_json.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":literal",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@nlohmann_json//:json",
    ],
)
