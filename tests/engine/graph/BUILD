load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "builder_test",
    deps = ["//tests/support"],
)
