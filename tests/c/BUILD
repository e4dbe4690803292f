load("//tests:defs.bzl", "device_test")
load("//tools/build:defs.bzl", "sg_library", "sg_test")

sg_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        "//:c",
        "//tests/support",
    ],
)

sg_test(
    name = "api_test",
    tags = ["threads"],
    deps = [":testing"],
)

sg_test(
    name = "op_test",
    deps = [":testing"],
)

device_test(
    name = "serving_test",
    deps = [":testing"],
)

sg_test(
    name = "allocation_test",
    tags = ["no_sanitizer"],
    deps = [
        ":testing",
        "//tests/support/allocations",
    ],
)
