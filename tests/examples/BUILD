load("@rules_python//python:defs.bzl", "py_library")
load("//tests:defs.bzl", "device_pytest")
load("//tests:pytest.bzl", "sg_pytest")

device_pytest(
    name = "photo_stats_test",
    data = [
        "//examples:graphs",
        "//examples:photo_stats",
    ],
    deps = ["//tests/support:cli"],
)

device_pytest(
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

sg_pytest(
    name = "rank_queries_test",
    deps = ["//examples:rank_queries"],
)

py_library(
    name = "serving_models",
    testonly = True,
    srcs = ["serving_models.py"],
    imports = ["."],
)

sg_pytest(
    name = "serve_from_c_test",
    data = ["//examples:serve_from_c"],
    deps = [
        ":serving_models",
        "//tests/support:cli",
    ],
)
