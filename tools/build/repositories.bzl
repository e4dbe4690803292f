"""Exposes the pinned libraries of environment.yml, under the labels of Bazel's registry."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")

PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'

# What decides where environment.sh puts the environment.
CACHE_VARIABLES = ["HOME", "STILLGRAPH_CACHE", "XDG_CACHE_HOME"]

def environment_of(ctx, package = ""):
    """The prefix of the environment, which is installed if need be.

    Args:
      ctx: Of a repository rule, which is run again when the environment's files change.
      package: The one that has those files.

    Returns:
      An absolute path.
    """
    files = [ctx.path(Label("//%s:%s" % (package, name))) for name in ["environment.yml", "requirements.txt"]]
    for file in files:
        ctx.watch(file)
    ctx.report_progress("Installing stillgraph's pinned libraries, once")
    done = ctx.execute([Label("//tools/build:environment.sh"), files[0].dirname], timeout = 3600)
    if done.return_code:
        fail("cannot install stillgraph's environment:\n" + done.stderr)
    return done.stdout.strip()

# buildifier: disable=function-docstring
def linkopts_of(ctx, prefix, module):
    found = ctx.execute(
        [environment_of(ctx) + "/bin/pkg-config", "--libs-only-l", module],
        environment = {"PKG_CONFIG_LIBDIR": "%s/lib/pkgconfig:%s/share/pkgconfig" % (prefix, prefix), "PKG_CONFIG_PATH": ""},
    )
    if found.return_code:
        fail("pkg-config does not know %s: %s" % (module, found.stderr))

    # By path, since -L would put the whole environment before a user's own libraries.
    paths = {flag: "%s/lib/lib%s.so" % (prefix, flag[2:]) for flag in found.stdout.strip().split(" ") if flag}
    return [path if ctx.path(path).exists else flag for flag, path in paths.items()]

_HEADERS = """
cc_library(name = "headers", hdrs = glob(["include/**"]), includes = ["include"], linkopts = %s)
"""

def _installed_library_impl(ctx):
    prefix = environment_of(ctx)

    # A cross build has the same headers, unless its compiler finds Arm's own first.
    def choose(own, cross):
        if not ctx.attr.cross:
            return repr(own)
        return "select(%r)" % {ctx.attr.cross: cross, "//conditions:default": own}

    for header in ctx.attr.headers:
        ctx.symlink(prefix + "/include/" + header, "include/" + header)
    build_files = {"": PUBLIC + _HEADERS % choose(["-Wl,-rpath,%s/lib" % prefix], [])}
    for label, module in ctx.attr.modules.items():
        package, name = label.split(":")
        linkopts = choose(linkopts_of(ctx, prefix, module) if module else [], [])
        deps = ["//:headers"] + ctx.attr.deps
        deps = choose(deps, deps + (["@aarch64//:" + module] if module else []))
        rule = "cc_library(name = %r, linkopts = %s, deps = %s)\n" % (name, linkopts, deps)
        build_files[package] = build_files.get(package, PUBLIC) + rule
    for program in ctx.attr.programs:
        ctx.symlink(prefix + "/bin/" + program, program)
        build_files[""] += "exports_files([%r])\n" % program
    for package, text in build_files.items():
        ctx.file(package + "/BUILD" if package else "BUILD", text)

installed_library = repository_rule(
    implementation = _installed_library_impl,
    attrs = {
        "cross": attr.string(doc = "The condition on which the libraries are those of @aarch64."),
        "deps": attr.string_list(),
        "headers": attr.string_list(doc = "Files and folders in the environment's include folder."),
        "modules": attr.string_dict(doc = "From package:target to its pkg-config module, if it has one."),
        "programs": attr.string_list(),
    },
    environ = CACHE_VARIABLES,
)

_ABSEIL_TARGETS = [
    "cleanup:cleanup",
    "container:btree",
    "container:flat_hash_map",
    "container:flat_hash_set",
    "container:inlined_vector",
    "functional:any_invocable",
    "functional:function_ref",
    "functional:overload",
    "hash:hash",
    "status:status",
    "status:statusor",
    "strings:cord",
    "strings:str_format",
    "strings:strings",
    "types:span",
]

# The arguments of installed_library for each that the product needs.
LIBRARIES = {
    "abseil-cpp": {
        "headers": ["absl"],
        "modules": {"absl/" + target: "absl_" + target.split(":")[1] for target in _ABSEIL_TARGETS},
    },
    "cli11": {"headers": ["CLI"], "modules": {":cli11": ""}},
    "dlpack": {"headers": ["dlpack"], "modules": {":dlpack": ""}},
    "highway": {"headers": ["hwy"], "modules": {":hwy": "libhwy", ":math": ""}},
    "libjpeg_turbo": {
        "headers": ["jconfig.h", "jerror.h", "jmorecfg.h", "jpeglib.h", "turbojpeg.h"],
        "modules": {":libjpeg_turbo": "libjpeg", ":turbojpeg": "libturbojpeg"},
    },
    "libpng": {"headers": ["png.h", "pngconf.h", "pnglibconf.h"], "modules": {":libpng": "libpng"}},
    "libtiff": {"headers": ["tiff.h", "tiffconf.h", "tiffio.h", "tiffvers.h"], "modules": {":libtiff": "libtiff-4"}},
    "libzip": {"headers": ["zip.h", "zipconf.h"], "modules": {":libzip": "libzip"}},
    "nlohmann_json": {"headers": ["nlohmann"], "modules": {":json": ""}},
    "protobuf": {
        "deps": ["@abseil-cpp//absl/strings"],
        "headers": ["google/protobuf", "utf8_range.h", "utf8_validity.h"],
        "modules": {":protobuf": "protobuf"},
        "programs": ["protoc"],
    },
    "simdutf": {"headers": ["simdutf", "simdutf.h"], "modules": {":simdutf": "simdutf"}},
}

def _written_repository_impl(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(path, text)

_written_repository = repository_rule(
    implementation = _written_repository_impl,
    attrs = {"files": attr.string_dict()},
)

def _forward_to_native(rules):
    return "\n".join(["def {0}(**kwargs):\n    native.{0}(**kwargs)\n".format(r) for r in rules])

# Bazel 7 has these rules built in, but its own packages load them from repositories that it would
# download.
_RULES = {
    "bazel_skylib": {"BUILD": "", "bzl_library.bzl": "def bzl_library(**kwargs):\n    pass\n"},
    "rules_cc": {
        "cc/BUILD": "",
        "cc/common/BUILD": "",
        "cc/common/cc_common.bzl": 'load(":native.bzl", "native_cc_common")\ncc_common = native_cc_common\n',
        "cc/common/cc_info.bzl": 'load(":native.bzl", "NativeCcInfo")\nCcInfo = NativeCcInfo\n',
        "cc/common/native.bzl": "NativeCcInfo = CcInfo\nnative_cc_common = cc_common\n",
        "cc/defs.bzl": _forward_to_native(
            ["cc_binary", "cc_import", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"],
        ),
    },
    "rules_python": {
        "python/BUILD": "",
        "python/defs.bzl": _forward_to_native(["py_binary", "py_library", "py_test"]),
    },
}

# buildifier: disable=unnamed-macro
def stillgraph_repositories():
    """Defines each repository that stillgraph needs and that the workspace has not defined yet."""
    for name, files in _RULES.items():
        maybe(_written_repository, name = name, files = files)
    for name, arguments in LIBRARIES.items():
        maybe(installed_library, name = name, **arguments)
