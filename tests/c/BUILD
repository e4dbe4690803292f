load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "api_test",
    tags = ["slow_under_tsan"],
    deps = [
        "//:c",
        "//tests/support",
    ],
)
