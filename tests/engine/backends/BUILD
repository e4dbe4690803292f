load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "thread_pool_test",
    tags = ["threads"],
    deps = ["//engine/backends/cpu"],
)

sg_test(
    name = "huge_tensor_test",
    size = "large",
    tags = ["no_sanitizer"],
    deps = ["//tests/support"],
)
