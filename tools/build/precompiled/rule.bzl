"""Precompiles common headers, whose parsing would be most of the time that a file takes to compile."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

PrecompiledInfo = provider("The header, and the flags that it was compiled with.", fields = ["file", "flags"])

def _precompiled_header_impl(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain, requested_features = ctx.features)
    context = cc_common.merge_compilation_contexts(compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps])
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
            include_directories = context.includes,
            quote_include_directories = context.quote_includes,
            system_include_directories = context.system_includes,
            preprocessor_defines = context.defines,
            use_pic = True,
        ),
    )
    file = ctx.actions.declare_file(ctx.label.name + ".pch")

    # It records the absolute paths of what it reads, and each action has a sandbox of its own. So its
    # own text comes through a pipe, and PWD gives the sandbox a name that holds in every action.
    ctx.actions.run_shell(
        command = """
            out=$1; shift
            printf '#include <%%s>\\n' %s |
              PWD=/proc/self/cwd "$@" -fpch-instantiate-templates -Xclang -fno-pch-timestamp -x c++-header -c - -o "$out"
        """ % " ".join(ctx.attr.includes),
        arguments = [file.path, toolchain.compiler_executable] + flags,
        inputs = context.headers,
        outputs = [file],
        mnemonic = "PrecompileHeader",
    )
    own = cc_common.create_compilation_context(headers = depset([file]))
    return [
        CcInfo(compilation_context = cc_common.merge_compilation_contexts(compilation_contexts = [context, own])),
        PrecompiledInfo(file = file, flags = flags),
    ]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "includes": attr.string_list(),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)
