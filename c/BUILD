load("//tools/build:defs.bzl", "sg_library")

package(default_visibility = ["//:internal"])

sg_library(
    name = "op",
    hdrs = ["op.h"],
    deps = ["@dlpack"],
)

sg_library(
    name = "c",
    srcs = glob(["*.cc"]),
    hdrs = [
        "api.h",
        "handles.h",
    ],
    precompiled = "accelerator",
    deps = [
        ":op",
        "//:onnx",
        "//:stillgraph",
        "//:version",
        "//engine/interop:bools",
        "//engine/interop:c_op",
        "//engine/interop:device_name",
        "//engine/interop:dlpack",
        "//engine/interop:named_context",
        "//ops/import:any_graph",
        "@dlpack",
    ],
)
