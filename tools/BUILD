load("//tools/build:defs.bzl", "sg_binary")

sg_binary(
    name = "stillgraph",
    visibility = ["//visibility:public"],
    deps = ["//tools/cli"],
)

sg_binary(
    name = "op_reference",
    srcs = ["op_reference.cc"],
    visibility = ["//tests/docs:__pkg__"],
    deps = [
        "//ops",
        "//tools/reference",
    ],
)

sg_binary(
    name = "support_table",
    srcs = ["support_table.cc"],
    visibility = ["//tests/docs:__pkg__"],
    deps = [
        "//ops",
        "//tools/reference",
    ],
)
