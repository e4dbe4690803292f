"""The repositories that only stillgraph's own tests, linters and packages need."""

load("//tools/build/aarch64:repository.bzl", "aarch64_repository")
load(":repositories.bzl", "CACHE_VARIABLES", "LIBRARIES", "PUBLIC", "environment_of", "installed_library")

_CROSS = "@stillgraph//tools/build/aarch64:cross"

_GOOGLETEST = {"headers": ["gmock", "gtest"], "modules": {":gtest": "gmock", ":gtest_main": "gmock_main"}}

_CUDA_RULES = """
cc_library(name = "headers", hdrs = glob(["include/*.h"]), includes = ["include"])
cc_library(
    name = "toolkit_headers",
    hdrs = glob(["toolkit/*.h", "toolkit/*.hpp", "toolkit/crt/*", "toolkit/nv/**"], allow_empty = True),
    includes = ["toolkit"],
)
"""

def _cuda_impl(ctx):
    prefix = environment_of(ctx)
    target = prefix + "/targets/%s-linux" % ("sbsa" if ctx.os.arch == "aarch64" else "x86_64")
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
    ctx.file("BUILD", PUBLIC + _CUDA_RULES)

_cuda = repository_rule(implementation = _cuda_impl, environ = CACHE_VARIABLES + ["CUDA_HOME"])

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
        ctx.file("BUILD", PUBLIC + _CANN_RULES)
    else:
        ctx.file("BUILD", PUBLIC + _NO_CANN_RULES)

_cann = repository_rule(implementation = _cann_impl, environ = ["ASCEND_HOME_PATH"])

_TOOLS_RULES = """
load("@bazel_tools//tools/python:toolchain.bzl", "py_runtime_pair")
exports_files(["clang-tidy", "python3.bin"])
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

def _tools_impl(ctx):
    prefix = environment_of(ctx)
    ctx.symlink(prefix + "/bin/clang-tidy", "clang-tidy")
    ctx.symlink(prefix + "/bin/python3", "python3.bin")
    ctx.file("BUILD", PUBLIC + _TOOLS_RULES.replace("$PREFIX", prefix))

_tools = repository_rule(implementation = _tools_impl, environ = CACHE_VARIABLES)

_EXTENSION_RULES = """
cc_library(
    name = "python",
    hdrs = glob(["python/**/*.h", "arch/**/*.h"]),
    defines = %r,
    includes = ["python", "arch"],
    target_compatible_with = select({%r: ["@stillgraph//tools/build:impossible"], "//conditions:default": []}),
)
cc_library(name = "numpy", hdrs = glob(["numpy/**/*.h"]), includes = ["numpy"], deps = [":python"])
cc_library(
    name = "nanobind",
    srcs = ["nanobind/src/nb_combined.cpp"],
    hdrs = glob(["nanobind/**/*.h"]),
    textual_hdrs = glob(["nanobind/src/*.cpp"]),
    copts = ["-fno-strict-aliasing", "-fvisibility=hidden"],
    includes = ["nanobind/include", "nanobind/ext/robin_map/include"],
    local_defines = ["NB_BUILD", "NB_COMPACT_ASSERTIONS"],
    deps = [":python"],
)
"""

def _python_extension_impl(ctx):
    prefix = environment_of(ctx)
    ask = "import sysconfig as s; print(s.get_path('include'), s.get_path('purelib'), sep='\\n')"
    headers, packages = ctx.execute([prefix + "/bin/python", "-Ic", ask]).stdout.splitlines()
    ctx.symlink(packages + "/nanobind", "nanobind")
    ctx.symlink(packages + "/numpy/_core/include", "numpy")

    # One module serves Python 3.12 and later. An older one gets its own, from its own headers.
    older = ctx.os.environ.get("STILLGRAPH_PYTHON_HEADERS")
    headers = ctx.path(older or headers)
    ctx.symlink(headers, "python")

    # Debian keeps pyconfig.h apart, where the toolchain does not look.
    apart = "%s-linux-gnu/%s" % (ctx.os.arch.replace("amd64", "x86_64"), headers.basename)
    if headers.dirname.get_child(apart).exists:
        ctx.symlink(headers.dirname.get_child(apart), "arch/" + apart)
    ctx.file("BUILD", PUBLIC + _EXTENSION_RULES % ([] if older else ["Py_LIMITED_API=0x030C0000"], _CROSS))

_python_extension = repository_rule(
    implementation = _python_extension_impl,
    environ = CACHE_VARIABLES + ["STILLGRAPH_PYTHON_HEADERS"],
)

# buildifier: disable=unnamed-macro
def dev_repositories():
    """Defines them all, and the product's libraries in a form that can also be built for Arm."""
    modules = []
    for name, arguments in (LIBRARIES | {"googletest": _GOOGLETEST}).items():
        installed_library(name = name, cross = _CROSS, **arguments)
        modules += arguments["modules"].values()
    aarch64_repository(name = "aarch64", modules = modules)
    _cann(name = "cann")
    _cuda(name = "cuda")
    _python_extension(name = "python_extension")
    _tools(name = "stillgraph_tools")
