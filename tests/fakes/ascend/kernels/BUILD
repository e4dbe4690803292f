load("//tests/fakes/ascend:defs.bzl", "double_part")

# Numbers, arrays and loops, with no knowledge of devices.
double_part(
    name = "kernels",
    deps = ["//tests/fakes/ascend:cann"],
)
