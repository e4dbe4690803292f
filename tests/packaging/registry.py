"""A stand-in for Bazel's registry. Its modules have the targets that we name, and no code."""

import json
import re

ABSEIL = """cleanup:cleanup container:btree container:flat_hash_map
container:flat_hash_set container:inlined_vector functional:any_invocable functional:function_ref
functional:overload hash:hash status:status status:statusor strings:cord strings:str_format
strings:strings types:span"""
TARGETS = {
    "abseil-cpp": [f"absl/{target}" for target in ABSEIL.split()],
    "cli11": [":cli11"],
    "dlpack": [":dlpack"],
    "highway": [":hwy", ":math"],
    "libjpeg_turbo": [":libjpeg_turbo", ":turbojpeg"],
    "libpng": [":libpng"],
    "libtiff": [":libtiff"],
    "libzip": [":libzip"],
    "nlohmann_json": [":json"],
    "protobuf": [":protobuf"],
    "simdutf": [":simdutf"],
}
PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'
RULES = ["cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"]


def files_of(name):
    files = {"BUILD": PUBLIC}
    for package, target in (label.split(":") for label in TARGETS.get(name, [])):
        path = f"{package}/BUILD".lstrip("/")
        files[path] = f"{files.get(path, PUBLIC)}cc_library(name = '{target}')\n"
    if name == "protobuf":
        files["BUILD"] += "cc_binary(name = 'protoc')\n"
    if name == "rules_cc":
        forwards = (f"def {rule}(**kwargs): native.{rule}(**kwargs)\n" for rule in RULES)
        files |= {"cc/BUILD": "", "cc/defs.bzl": "".join(forwards)}
    return files


def write_registry(folder, module_files):
    """With what those depend on, but not what they need only for their own development."""
    lines = (line for file in module_files for line in file.read_text().splitlines())
    wanted = "\n".join(line for line in lines if "dev_dependency" not in line)
    for name, version in re.findall(r'bazel_dep\(name = "(.*?)", version = "(.*?)"', wanted):
        source = {"type": "local_path", "path": str(module := folder / "modules" / name / version)}
        files = files_of(name) | {
            "MODULE.bazel": f'module(name = "{name}", version = "{version}")\n',
            "source.json": json.dumps(source),
        }
        for path, text in files.items():
            (module / path).parent.mkdir(parents=True, exist_ok=True)
            (module / path).write_text(text)
    return f"file://{folder}"
