"""The compiler, the libraries and the emulator for Arm. They are installed on first use."""

load("//tools/build:repositories.bzl", "CACHE_VARIABLES", "environment_of", "linkopts_of")

# The flags are those that Bazel finds for the machine's own clang.
_TOOLCHAIN = """
load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
package(default_visibility = ["//visibility:public"])
cc_toolchain_config(
    name = "config",
    abi_libc_version = "glibc",
    abi_version = "aarch64",
    compile_flags = ["-fstack-protector", "-Wall", "-Wthread-safety", "-fno-omit-frame-pointer"],
    compiler = "clang",
    cpu = "aarch64",
    cxx_builtin_include_directories = ["{prefix}", "{host}", "/proc/self/cwd"],
    cxx_flags = ["-I/proc/self/cwd"],
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = ["-Wl,-z,relro,-z,now"],
    link_libs = ["-Wl,--push-state,-as-needed", "-lstdc++", "-lm", "-Wl,--pop-state"],
    opt_compile_flags = ["-O2", "-D_FORTIFY_SOURCE=1", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"],
    opt_link_flags = ["-Wl,--gc-sections"],
    supports_start_end_lib = True,
    target_libc = "glibc",
    target_system_name = "aarch64-linux-gnu",
    tool_paths = {{"gcc": "{prefix}/bin/clang", "cpp": "{prefix}/bin/clang", "llvm-cov": "/bin/false"}} | {{
        name: "{prefix}/bin/aarch64-conda-linux-gnu-" + name
        for name in ["ar", "ld", "nm", "objcopy", "objdump", "strip"]
    }},
    toolchain_identifier = "aarch64",
)
filegroup(name = "nothing")
cc_toolchain(
    name = "compiler",
    all_files = ":nothing",
    compiler_files = ":nothing",
    dwp_files = ":nothing",
    linker_files = ":nothing",
    objcopy_files = ":nothing",
    strip_files = ":nothing",
    supports_param_files = True,
    toolchain_config = ":config",
)
sh_binary(name = "emulator", srcs = ["emulator.sh"])
exports_files(["objdump"])

# For Arm, conda-forge's packages lack this library.
alias(name = "simdutf", actual = "@stillgraph//tools/package/standalone:simdutf")
"""

# A test in Python runs on the machine itself, and starts Arm's programs through the variable.
_EMULATOR = """#!/bin/sh
export STILLGRAPH_EMULATOR="{prefix}/bin/qemu-execve-aarch64"
export QEMU_LD_PREFIX="{prefix}/target/aarch64-conda-linux-gnu/sysroot"
[ "$(head -c 2 "$1")" = '#!' ] && exec "$@"
exec "$STILLGRAPH_EMULATOR" "$@"
"""

def _aarch64_impl(ctx):
    ctx.watch(Label(":finish.py"))
    prefix = environment_of(ctx, "tools/build/aarch64")
    ctx.file("emulator.sh", _EMULATOR.format(prefix = prefix), executable = True)
    ctx.symlink(prefix + "/bin/aarch64-conda-linux-gnu-objdump", "objdump")
    libraries = [
        "cc_library(name = %r, linkopts = %r)\n" % (module, linkopts_of(ctx, prefix + "/target", module))
        for module in ctx.attr.modules
        if module not in ["", "simdutf"]
    ]
    toolchain = _TOOLCHAIN.format(prefix = prefix, host = environment_of(ctx))
    ctx.file("BUILD", toolchain + "".join(libraries))

aarch64_repository = repository_rule(
    implementation = _aarch64_impl,
    attrs = {"modules": attr.string_list(doc = "Those of pkg-config. Each becomes a target.")},
    environ = CACHE_VARIABLES,
)
