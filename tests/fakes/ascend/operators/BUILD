load("//tests/fakes/ascend:defs.bzl", "double_part")

# The functions of libnnopbase and of the operator libraries.
double_part(
    name = "operators",
    deps = [
        "//tests/fakes/ascend:cann",
        "//tests/fakes/ascend/kernels",
        "//tests/fakes/ascend/state",
    ],
)
