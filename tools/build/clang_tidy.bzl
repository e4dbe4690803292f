"""clang-tidy as an aspect, so that Bazel caches it file by file: `build --config=tidy //...`."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//tools/build/precompiled:rule.bzl", "PrecompiledInfo")

# Any one of these makes clang-tidy index the whole precompiled header, which more than doubles its
# time on a file. `--aspects_parameters=checks=brief` leaves them out.
_COSTLY_CHECKS = [
    "bugprone-assignment-in-if-condition",
    "bugprone-bool-pointer-implicit-conversion",
    "bugprone-forward-declaration-namespace",
    "bugprone-inc-dec-in-conditions",
    "bugprone-infinite-loop",
    "bugprone-integer-division",
    "bugprone-multiple-statement-macro",
    "bugprone-return-const-ref-from-parameter",
    "bugprone-sizeof-container",
    "bugprone-standalone-empty",
    "bugprone-std-namespace-modification",
    "bugprone-swapped-arguments",
    "bugprone-throw-keyword-missing",
    "bugprone-undelegated-constructor",
    "bugprone-unhandled-exception-at-new",
    "bugprone-unused-raii",
    "bugprone-use-after-move",
    "misc-redundant-expression",
    "performance-move-const-arg",
    "performance-unnecessary-copy-initialization",
    "performance-unnecessary-value-param",
    "readability-container-size-empty",
    "readability-identifier-naming",
]

def _flags(context):
    flags = ["-D" + define for define in context.defines.to_list()]
    for flag, folders in [
        ("-I", context.includes),
        ("-iquote", context.quote_includes),
        ("-isystem", context.system_includes),
    ]:
        for folder in folders.to_list():
            flags += [flag, folder]
    return flags

def _clang_tidy_impl(target, ctx):
    headers = [dep[PrecompiledInfo] for dep in getattr(ctx.rule.attr, "deps", []) if PrecompiledInfo in dep]
    if not headers or CcInfo not in target:
        return []
    context = target[CcInfo].compilation_context
    header = headers[0]
    flags = header.flags + ["-Wreserved-identifier", "-include-pch", header.file.path] + _flags(context)
    left_out = ",".join(["-" + check for check in _COSTLY_CHECKS if ctx.attr.checks == "brief"])
    stamps = []
    for source in getattr(ctx.rule.files, "srcs", []):
        if not source.is_source or source.extension != "cc":
            continue
        stamp = ctx.actions.declare_file("%s.%s.tidy" % (target.label.name, source.basename))
        ctx.actions.run_shell(
            # The compiler beside clang-tidy tells it where the toolchain's headers are.
            command = """
                tidy=$(readlink -f "$1") source=$2 stamp=$3 left_out=$4; shift 4
                prefix=$(dirname "$tidy")/..
                "$tidy" --quiet --config-file=.clang-tidy --checks="$left_out" "$source" -- "$@" \
                  -isystem "$prefix/include" --sysroot="$(echo "$prefix"/*-conda-linux-gnu/sysroot)" \
                  >"$stamp" 2>&1 || { cat "$stamp"; exit 1; }
            """,
            arguments = [ctx.file._tool.path, source.path, stamp.path, left_out] + flags,
            inputs = depset([source, header.file, ctx.file._tool, ctx.file._config], transitive = [context.headers]),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "clang-tidy " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        "checks": attr.string(default = "all", values = ["all", "brief"]),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_tool": attr.label(default = "@stillgraph_tools//:clang-tidy", allow_single_file = True),
    },
)
