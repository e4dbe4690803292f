# These tests run Bazel themselves, so `.ci/run --full` runs them with pytest.

# The manual quotes them.
filegroup(
    name = "consumer",
    srcs = glob(["consumer/*"]),
    visibility = ["//tests/docs:__pkg__"],
)
