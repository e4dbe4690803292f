load("//tools/build:defs.bzl", "sg_pytest")

[
    sg_pytest(
        name = file.removesuffix(".py"),
        deps = ["//tests/support:cli"],
    )
    for file in glob(["*_test.py"])
]
