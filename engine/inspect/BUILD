load("//tools/build:defs.bzl", "sg_library")

package(default_visibility = ["//:above_engine"])

# This is apart because the Python module draws graphs too, and needs no JSON.
sg_library(
    name = "dot",
    srcs = glob(["picture/*.cc"]),
    hdrs = ["attr_text.h"] + glob(["picture/*.h"]),
    precompiled = "accelerator",
    deps = ["//engine/backends/cpu"],
)

sg_library(
    name = "inspect",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["picture/*"],
    ),
    hdrs = glob(
        ["**/*.h"],
        exclude = [
            "attr_text.h",
            "picture/*",
        ],
    ),
    precompiled = "json",
    deps = [
        ":dot",
        "//engine/backends/cpu",
        "//engine/io:file",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/strings:str_format",
        "@nlohmann_json//:json",
    ],
)
