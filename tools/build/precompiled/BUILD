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

CORE = COMMON + [
    "stillgraph/engine/core/internal/element.h",
    "stillgraph/engine/core/internal/shape_math.h",
    "stillgraph/engine/core/internal/status.h",
    "stillgraph/engine/core/internal/tensor_elements.h",
    "stillgraph/engine/core/internal/text.h",
    "stillgraph/engine/core/named_tensors.h",
]

GRAPH = CORE + [
    "stillgraph/engine/graph/internal/apply.h",
    "stillgraph/engine/graph/internal/assembler.h",
    "stillgraph/engine/graph/internal/lowering.h",
    "stillgraph/engine/ir/program.h",
]

RUNTIME = GRAPH + [
    "stillgraph/engine/compiler/plan/plan.h",
    "stillgraph/engine/runtime/executor.h",
    "stillgraph/engine/runtime/internal/runner.h",
]

# For each set, its headers and the targets that have them. Only what lies above those can use it.
SETS = {
    "accelerator": (
        RUNTIME,
        ["//engine/runtime"],
    ),
    "ascend_double": (COMMON, []),
    "builder": (
        CORE,
        ["//engine/core"],
    ),
    "core": (
        CORE,
        ["//engine/core"],
    ),
    "cuda_double": (COMMON, []),
    "graph": (
        GRAPH,
        ["//engine/graph"],
    ),
    "json": (
        RUNTIME + ["nlohmann/json.hpp"],
        [
            "//engine/runtime",
            "@nlohmann_json//:json",
        ],
    ),
    "onnx": (
        GRAPH + ["stillgraph/ops/onnx/model.pb.h"],
        [
            "//engine/graph",
            "//ops/onnx:model",
        ],
    ),
    "ops": (
        GRAPH,
        ["//engine/graph"],
    ),
    "plain": (
        COMMON,
        ["@abseil-cpp//absl/strings"],
    ),
    "python": (
        ["nanobind/nanobind.h"] + RUNTIME,
        [
            "//engine/runtime",
            "@python_extension//:nanobind",
        ],
    ),
    "runtime": (
        RUNTIME,
        ["//engine/runtime"],
    ),
    "tests": (
        RUNTIME + [
            "gtest/gtest.h",
            "stillgraph/stillgraph.h",
        ],
        ["//:host"],
    ),
}

[
    precompiled_header(
        name = name,
        copts = COPTS + PRECOMPILED[name],
        includes = includes,
        visibility = ["//:internal"],
        deps = deps,
    )
    for name, (includes, deps) in SETS.items()
]
