load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "csv_test",
    deps = [
        "//engine/io/csv",
        "//tests/support",
    ],
)
