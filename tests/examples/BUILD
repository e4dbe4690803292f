load("//tools/build:defs.bzl", "sg_pytest")

sg_pytest(
    name = "photo_stats_test",
    data = [
        "//examples:graphs",
        "//examples:photo_stats",
    ],
    deps = ["//tests/support:cli"],
)

sg_pytest(
    name = "pipelines_test",
    data = [
        "//examples:custom_op",
        "//examples:fit_ranking",
        "//examples:graphs",
        "//examples:inspection",
        "//examples:ranking",
        "//examples:sparse_pooling",
    ],
    deps = ["//tests/support:cli"],
)
