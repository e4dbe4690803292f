load("//tools/build:defs.bzl", "sg_test")

sg_test(
    name = "tensor_file_test",
    deps = [
        "//:tensor_file",
        "//engine/io:file",
        "//tests/support",
        "@libjpeg_turbo",
    ],
)
