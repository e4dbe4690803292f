load("//tests/fakes/ascend:defs.bzl", "double_part")

# The functions of the runtime library, and the control that tests use.
double_part(
    name = "runtime",
    deps = [
        "//tests/fakes/ascend:cann",
        "//tests/fakes/ascend:control",
        "//tests/fakes/ascend/state",
    ],
)
