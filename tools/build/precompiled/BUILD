load("//tools/build:defs.bzl", "COPTS", "PRECOMPILED")
load(":rule.bzl", "precompiled_header")

COMMON = [
    "algorithm",
    "atomic",
    "chrono",
    "cmath",
    "deque",
    "filesystem",
    "fstream",
    "functional",
    "map",
    "memory",
    "memory_resource",
    "mutex",
    "numeric",
    "optional",
    "random",
    "ranges",
    "set",
    "sstream",
    "thread",
    "variant",
    "vector",
    "absl/container/flat_hash_map.h",
    "absl/container/flat_hash_set.h",
    "absl/container/inlined_vector.h",
    "absl/functional/any_invocable.h",
    "absl/status/statusor.h",
    "absl/strings/str_cat.h",
    "absl/strings/str_join.h",
    "absl/strings/str_split.h",
]

[
    precompiled_header(
        name = name,
        copts = COPTS + copts,
        includes = COMMON + (["gtest/gtest.h"] if name == "tests" else []),
        visibility = ["//:internal"],
    )
    for name, copts in PRECOMPILED.items()
]
