load("//tests:pytest.bzl", "sg_pytest")

[
    sg_pytest(
        name = file.removesuffix(".py"),
        data = [
            "//examples:graphs",
            "//examples:own_ops",
            "//tests/fakes/ascend:libraries",
            "//tests/fakes/cuda:libcuda_double.so",
        ],
        deps = ["//tests/support:cli"],
    )
    for file in glob(["*_test.py"])
]
