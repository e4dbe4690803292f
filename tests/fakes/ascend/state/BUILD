load("//tests/fakes/ascend:defs.bzl", "double_part")

# Handles, memory, streams, and the frame of every call.
double_part(
    name = "state",
    srcs = glob(
        ["*.cc"],
        exclude = ["state.cc"],
    ),
    deps = ["//tests/fakes/ascend:control"],
)

# The one copy of what the libraries share.
double_part(
    name = "data",
    srcs = ["state.cc"],
    deps = ["//tests/fakes/ascend:control"],
)
