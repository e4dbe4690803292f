load("//tools/build:defs.bzl", "sg_pytest")

sg_pytest(
    name = "cli_test",
    data = ["//examples:graphs"],
    deps = ["//tests/support:cli"],
)

sg_pytest(
    name = "numpy_test",
    timeout = "long",
    deps = ["//tests/support:cli"],
)

sg_pytest(
    name = "tensor_files_test",
    deps = ["//tests/support:cli"],
)
