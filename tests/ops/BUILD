load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "graph_file_test",
    deps = ["//tests/support"],
)
