load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "executor_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "context_test",
    deps = ["//tests/support"],
)

sg_test(
    name = "allocation_test",
    tags = ["no_sanitizer"],
    deps = ["//tests/support"],
)

sg_test(
    name = "concurrency_test",
    tags = ["threads"],
    deps = ["//tests/support"],
)
