load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "builder_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "custom_op_test",
    deps = ["//tests/support"],
)
