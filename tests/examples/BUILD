load("//tools/build:defs.bzl", "sg_pytest")

sg_pytest(
    name = "photo_stats_test",
    data = [
        "//examples:graphs",
        "//examples:photo_stats",
    ],
    deps = ["//tests/support:cli"],
)
