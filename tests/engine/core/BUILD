load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "dim_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "tensor_test",
    deps = ["//tests/support"],
)
