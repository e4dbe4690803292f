load("//tools/build:defs.bzl", "sg_test")

# The tests in Python run Bazel themselves, so `.ci/run --full` runs them with pytest.

# The manual quotes them.
filegroup(
    name = "consumer",
    srcs = glob(["consumer/*"]),
    visibility = ["//tests/docs:__pkg__"],
)

sg_test(
    name = "cpu_targets_test",
    deps = ["//tools/package/standalone:cpu_targets"],
)
