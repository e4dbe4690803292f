load("//tools/build:defs.bzl", "sg_library")

package(default_visibility = ["//:above_engine"])

PICTURE = [
    "attr_text.h",
    "dot.h",
    "dot_clusters.h",
]

# This is apart because the Python module draws graphs too, and needs no JSON.
sg_library(
    name = "dot",
    srcs = glob(["dot*.cc"]),
    hdrs = PICTURE,
    precompiled = "accelerator",
    deps = ["//engine/backends/cpu"],
)

sg_library(
    name = "inspect",
    srcs = glob(
        ["*.cc"],
        exclude = ["dot*"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = PICTURE,
    ),
    precompiled = "json",
    deps = [
        "//engine/backends/cpu",
        "//engine/io:file",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/strings:str_format",
        "@nlohmann_json//:json",
    ],
)
