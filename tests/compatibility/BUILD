load("//tests:pytest.bzl", "sg_pytest")

sg_pytest(
    name = "version_1_test",
    data = glob(["version_1/*"]),
    deps = ["//tests/support:cli"],
)

exports_files(glob(["version_1/every_op.*pb"]))

filegroup(
    name = "side_files",
    srcs = glob(["version_1/*.safetensors"]),
    visibility = ["//tests:__subpackages__"],
)

exports_files(["version_1/graph.pickle"])
