load("//tests:defs.bzl", "double_test")

_DEPS = [
    "//engine/backends/cuda",
    "//tests/conformance:harness",
    "//tests/fakes/cuda:double",
]

# Each mutant is compiled afresh.
double_test(
    name = "mutation_test",
    timeout = "long",
    tags = [
        "manual",
        "slow",
    ],
    deps = _DEPS,
)

double_test(
    name = "source_test",
    timeout = "long",
    deps = _DEPS,
)

double_test(
    name = "tiling_test",
    deps = ["//engine/backends/cuda"],
)
