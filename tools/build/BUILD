# Starlark and scripts that set up the build.

# Whether tests may count on an accelerator: --define=stillgraph_cuda=true.
[
    config_setting(
        name = "has_" + device,
        define_values = {"stillgraph_" + device: "true"},
        visibility = ["//visibility:public"],
    )
    for device in [
        "ascend",
        "cuda",
    ]
]

# No platform has it. The one in @platforms would have Bazel download rules_license.
constraint_setting(name = "possibility")

constraint_value(
    name = "impossible",
    constraint_setting = ":possibility",
    visibility = ["//visibility:public"],
)

# Our .bazelrc asks for this, which needs the toolchain's clang. Other workspaces go without.
config_setting(
    name = "precompile",
    define_values = {"stillgraph_precompile": "true"},
    visibility = ["//:internal"],
)

config_setting(
    name = "sanitizer",
    define_values = {"stillgraph_sanitizer": "true"},
    visibility = ["//:internal"],
)

config_setting(
    name = "without_avx512",
    define_values = {"stillgraph_avx512": "false"},
    visibility = ["//:internal"],
)
