"""Precompiles the standard library and Abseil, whose parsing is two thirds of a file's compiling."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

PrecompiledInfo = provider("The header, and the flags that it was compiled with.", fields = ["file", "flags"])

def _precompiled_header_impl(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain, requested_features = ctx.features)
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
            use_pic = True,
        ),
    )
    file = ctx.actions.declare_file(ctx.label.name + ".pch")

    # It records the paths of what it reads, so none may be in the sandbox: its own text comes
    # through a pipe, and the rest from the toolchain, which the compiler searches by itself.
    ctx.actions.run_shell(
        command = """
            out=$1; shift
            printf '#include <%%s>\\n' %s |
              "$@" -fpch-instantiate-templates -Xclang -fno-pch-timestamp -x c++-header -c - -o "$out"
        """ % " ".join(ctx.attr.includes),
        arguments = [file.path, toolchain.compiler_executable] + flags,
        outputs = [file],
        mnemonic = "PrecompileHeader",
    )
    return [
        CcInfo(compilation_context = cc_common.create_compilation_context(headers = depset([file]))),
        PrecompiledInfo(file = file, flags = flags),
    ]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(),
        "includes": attr.string_list(),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)
