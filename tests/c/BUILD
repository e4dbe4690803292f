load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "api_test",
    tags = ["threads"],
    deps = [
        "//:c",
        "//tests/support",
    ],
)
