"""Exposes the environment that tools/bazel installs, under the labels of Bazel's registry."""

def _prefix(ctx):
    prefix = ctx.os.environ.get("CONDA_PREFIX")
    if not prefix or not ctx.path(prefix + "/bin/protoc").exists:
        fail("stillgraph's toolchain is not active: run tools/bazel in place of bazel")
    return prefix

def _written_repository_impl(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(path, text)

_written_repository = repository_rule(
    implementation = _written_repository_impl,
    attrs = {"files": attr.string_dict()},
)

def _forward_to_native(rules):
    return "\n".join(["def {0}(**kwargs):\n    native.{0}(**kwargs)\n".format(r) for r in rules])

_PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'

def _installed_library_impl(ctx):
    prefix = _prefix(ctx)
    build_files = {"": _PUBLIC}
    for label, module in ctx.attr.modules.items():
        # The compiler already searches the prefix, so library names are all that we need.
        found = ctx.execute([prefix + "/bin/pkg-config", "--libs-only-l", module])
        if found.return_code:
            fail("pkg-config does not know %s: %s" % (module, found.stderr))
        linkopts = [flag for flag in found.stdout.strip().split(" ") if flag]
        package, name = label.split(":")
        rule = "cc_library(name = %r, linkopts = %r)\n" % (name, linkopts)
        build_files[package] = build_files.get(package, _PUBLIC) + rule
    for program in ctx.attr.programs:
        ctx.symlink(prefix + "/bin/" + program, program)
        build_files[""] += "exports_files([%r])\n" % program
    build_files[""] += ctx.attr.extra_rules.replace("$PREFIX", prefix)
    for package, text in build_files.items():
        ctx.file(package + "/BUILD" if package else "BUILD", text)

_installed_library = repository_rule(
    implementation = _installed_library_impl,
    attrs = {
        "extra_rules": attr.string(),
        "modules": attr.string_dict(doc = "From package:target to its pkg-config module."),
        "programs": attr.string_list(),
    },
    environ = ["CONDA_PREFIX"],
)

_CUDA_RULES = """
cc_library(name = "headers", hdrs = glob(["include/*.h"]), includes = ["include"])
cc_library(
    name = "toolkit_headers",
    hdrs = glob(["toolkit/*.h", "toolkit/*.hpp", "toolkit/crt/*", "toolkit/nv/**"], allow_empty = True),
    includes = ["toolkit"],
)
"""

def _cuda_impl(ctx):
    prefix = _prefix(ctx)
    target = prefix + "/targets/x86_64-linux"
    for header in ["cuda.h", "nvrtc.h"]:
        ctx.symlink(target + "/include/" + header, "include/" + header)

    # The double finds these with no help from its process. The prefix's name fixes their versions.
    paths = {
        "CACHE": str(ctx.path(prefix).dirname) + "/cuda-double",
        "CLANG": prefix + "/bin/clang",
        "NVRTC": target + "/lib/libnvrtc.so",
    }
    defines = ["#define SG_%s_PATH %r\n" % item for item in paths.items()]
    ctx.file("include/installed_paths.h", "".join(defines))

    # cuBLAS is too large for the environment, so only an installed toolkit has its headers.
    toolkit = ctx.os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/include"
    if ctx.path(toolkit + "/cublas_v2.h").exists:
        ctx.symlink(toolkit, "toolkit")
    ctx.file("BUILD", _PUBLIC + _CUDA_RULES)

_cuda = repository_rule(implementation = _cuda_impl, environ = ["CONDA_PREFIX", "CUDA_HOME"])

_CANN_RULES = """
cc_library(name = "headers", hdrs = glob(["include/acl*/**/*.h"]), includes = ["include"])
"""

# Bazel skips whatever depends on this. @platforms//:incompatible would download rules_license.
_NO_CANN_RULES = """
constraint_setting(name = "installation")
constraint_value(name = "cann_is_installed", constraint_setting = ":installation")
cc_library(name = "headers", target_compatible_with = [":cann_is_installed"])
"""

def _cann_impl(ctx):
    root = ctx.os.environ.get("ASCEND_HOME_PATH")
    if root and ctx.path(root + "/include/acl/acl.h").exists:
        ctx.symlink(root + "/include", "include")
        ctx.file("BUILD", _PUBLIC + _CANN_RULES)
    else:
        ctx.file("BUILD", _PUBLIC + _NO_CANN_RULES)

_cann = repository_rule(implementation = _cann_impl, environ = ["ASCEND_HOME_PATH"])

_ABSEIL_TARGETS = [
    "algorithm:algorithm",
    "base:core_headers",
    "base:no_destructor",
    "cleanup:cleanup",
    "container:flat_hash_map",
    "container:flat_hash_set",
    "container:inlined_vector",
    "functional:any_invocable",
    "functional:function_ref",
    "functional:overload",
    "numeric:int128",
    "status:status",
    "status:statusor",
    "strings:cord",
    "strings:str_format",
    "strings:strings",
    "types:span",
]

_PYTHON_TOOLCHAIN = """
load("@bazel_tools//tools/python:toolchain.bzl", "py_runtime_pair")
py_runtime(
    name = "python3",
    interpreter_path = "$PREFIX/bin/python3",
    python_version = "PY3",
    stub_shebang = "#!$PREFIX/bin/python3",
)
py_runtime_pair(name = "python", py3_runtime = ":python3")
toolchain(
    name = "python_toolchain",
    toolchain = ":python",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
)
"""

# buildifier: disable=unnamed-macro
def stillgraph_repositories():
    """Defines every repository that stillgraph's BUILD files name."""

    # Bazel's built-in packages load these three, and would download them.
    _written_repository(name = "rules_cc", files = {
        "cc/BUILD": "",
        "cc/common/BUILD": "",
        "cc/common/cc_info.bzl": 'load(":native.bzl", "NativeCcInfo")\nCcInfo = NativeCcInfo\n',
        "cc/common/native.bzl": "NativeCcInfo = CcInfo\n",
        "cc/defs.bzl": _forward_to_native(
            ["cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"],
        ),
    })
    _written_repository(name = "rules_python", files = {
        "python/BUILD": "",
        "python/defs.bzl": _forward_to_native(["py_binary", "py_library", "py_test"]),
    })
    _written_repository(name = "bazel_skylib", files = {
        "BUILD": "",
        "bzl_library.bzl": "def bzl_library(**kwargs):\n    pass\n",
    })

    _installed_library(
        name = "abseil-cpp",
        modules = {"absl/" + target: "absl_" + target.split(":")[1] for target in _ABSEIL_TARGETS},
    )
    _installed_library(name = "protobuf", modules = {":protobuf": "protobuf"}, programs = ["protoc"])
    _installed_library(name = "highway", modules = {":hwy": "libhwy"})
    _installed_library(name = "googletest", modules = {":gtest": "gmock", ":gtest_main": "gmock_main"})
    _installed_library(name = "libpng", modules = {":libpng": "libpng"})
    _installed_library(name = "libjpeg_turbo", modules = {":jpeg": "libjpeg"})
    _installed_library(name = "libzip", modules = {":libzip": "libzip"})
    _installed_library(name = "cli11", modules = {":cli11": "CLI11"})
    _installed_library(name = "nlohmann_json", modules = {":json": "nlohmann_json"})
    _cuda(name = "cuda")
    _cann(name = "cann")
    _installed_library(
        name = "stillgraph_tools",
        programs = ["clang-tidy"],
        extra_rules = _PYTHON_TOOLCHAIN,
    )
