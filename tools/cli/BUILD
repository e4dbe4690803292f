load("//tools/build:defs.bzl", "sg_library")

sg_library(
    name = "cli",
    srcs = glob(
        ["**/*.cc"],
        exclude = [
            "inputs/category_ids.cc",
            "inputs/literal.cc",
            "inputs/tensor_json.cc",
        ],
    ),
    hdrs = glob(
        ["**/*.h"],
        exclude = [
            "inputs/category_ids.h",
            "inputs/literal.h",
            "inputs/tensor_json.h",
        ],
    ),
    precompiled = "json",
    visibility = ["//tools:__subpackages__"],
    deps = [
        ":tensor_json",
        "//:onnx",
        "//:op_library",
        "//:stillgraph",
        "//:tensor_file",
        "//engine/backends/ascend",
        "//engine/backends/ascend/lowering",
        "//engine/backends/cpu",
        "//engine/backends/cuda",
        "//engine/inspect",
        "//engine/inspect:dot",
        "//engine/interop:device_name",
        "//engine/interop:named_context",
        "//engine/io:file",
        "//engine/io/csv",
        "//ops",
        "//ops/import:any_graph",
        "//tools/reference",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/functional:overload",
        "@abseil-cpp//absl/strings:str_format",
        "@cli11",
        "@nlohmann_json//:json",
    ],
)

# These two are apart for the tests that read tensors from text.
sg_library(
    name = "literal",
    srcs = ["inputs/literal.cc"],
    hdrs = ["inputs/literal.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//engine/io/csv:number"],
)

sg_library(
    name = "tensor_json",
    srcs = [
        "inputs/category_ids.cc",
        "inputs/tensor_json.cc",
    ],
    hdrs = [
        "inputs/category_ids.h",
        "inputs/tensor_json.h",
    ],
    precompiled = "json",
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":literal",
        "//engine/graph",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@nlohmann_json//:json",
    ],
)
