load("//tests:defs.bzl", "double_test")

[
    double_test(
        name = name,
        timeout = "long",
        deps = [
            "//engine/backends/cuda",
            "//tests/conformance:harness",
            "//tests/fakes/cuda:double",
        ],
    )
    for name in [
        "mutation_test",
        "source_test",
    ]
]

double_test(
    name = "tiling_test",
    deps = ["//engine/backends/cuda"],
)
