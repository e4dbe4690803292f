"""Fuzz targets, which docs/fuzzing.md describes."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//tools/build:defs.bzl", "sg_library")

def _seeds_impl(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run(
        executable = ctx.executable._writer,
        arguments = [ctx.attr.target, folder.path],
        inputs = ctx.files._examples,
        outputs = [folder],
        mnemonic = "FuzzSeeds",
    )
    return [DefaultInfo(files = depset([folder]), runfiles = ctx.runfiles([folder]))]

_seeds = rule(
    implementation = _seeds_impl,
    attrs = {
        "target": attr.string(),
        "_examples": attr.label(default = "//examples:graphs"),
        "_writer": attr.label(default = ":write_seeds", executable = True, cfg = "exec"),
    },
)

def fuzz_target(name, deps, fuzzer_deps = []):
    """Builds <name>_target.cc into <name>_fuzzer, for libFuzzer, and into <name>_replay_test.

    Args:
      name: The target, as tests/fuzz/run and write_seeds.py know it.
      deps: What it tests.
      fuzzer_deps: A mutator of its own.
    """
    target, seeds = name + "_target", name + "_seeds"
    sg_library(name = target, srcs = [target + ".cc"], alwayslink = True, deps = deps + [":promises"])
    _seeds(name = seeds, target = name)
    cc_test(
        name = name + "_replay_test",
        data = [seeds] + native.glob(["cases/%s/*" % name]),
        env = {
            "CASES": "%s/cases/%s" % (native.package_name(), name),
            "SEEDS": "$(rootpath %s)" % seeds,
        },
        deps = [target, ":replay"],
    )

    # It links only under --config=fuzz.
    cc_binary(
        name = name + "_fuzzer",
        data = [seeds],
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = [target, ":libfuzzer_entry"] + fuzzer_deps,
    )
