"""Linking what we ship."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

# protobuf's symbols have no version, so two releases in one process call into each other. Ours is
# linked in, to be hidden by a version script. Its shared library, which comes later, is then dropped.
# A cross build has only the shared one, whose symbols make_archive.py renames.
WITH_PRIVATE_PROTOBUF = ["-Wl,--as-needed"] + select({
    Label("//tools/build/aarch64:cross"): [],
    "//conditions:default": ["-l:libprotobuf.a", "-l:libutf8_validity.a"],
})

def _objects_of(targets):
    inputs = depset(transitive = [target[CcInfo].linking_context.linker_inputs for target in targets])
    return {file: None for each in inputs.to_list() for library in each.libraries for file in library.pic_objects}

def _objects_impl(ctx):
    left_out = _objects_of(ctx.attr.without)
    return [DefaultInfo(files = depset([file for file in _objects_of(ctx.attr.of) if file not in left_out]))]

objects = rule(
    doc = "The object files of libraries, for a shared library that must hold all of them.",
    implementation = _objects_impl,
    attrs = {
        "of": attr.label_list(providers = [CcInfo]),
        "without": attr.label_list(providers = [CcInfo]),
    },
)
