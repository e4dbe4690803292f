load("//tests:defs.bzl", "device_test")
load("//tools/build:defs.bzl", "sg_library")

package(default_testonly = True)

sg_library(
    name = "harness",
    srcs = ["harness.cc"],
    hdrs = [
        "cases.h",
        "harness.h",
    ],
    precompiled = "tests",
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/support:devices"],
)

sg_library(
    name = "random_graphs",
    srcs = ["random_graphs.cc"],
    hdrs = ["random_graphs.h"],
    precompiled = "tests",
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/support"],
)

device_test(
    name = "conformance_test",
    srcs = glob(["*_cases.cc"]),
    asan_on = ["ascend"],
    # CUDA's double compiles each kernel for the host, which takes nine minutes in all. Ascend's
    # runs every case in four ways.
    quick_on_double = {"GTEST_FILTER": "*.Cast/Cuda*:*.Component/Cuda*:*.Cumulative/Cuda*:*.Search/Cuda*:*.View/Cuda*:*/AscendDouble"},
    slow_on = [
        "asan",
        "ascend",
        "cuda",
    ],
    deps = [":harness"],
)

device_test(
    name = "kernel_paths_test",
    asan_on = ["cuda"],
    slow_on = ["cuda"],
    deps = [":harness"],
)

device_test(
    name = "sweep_test",
    srcs = ["every_dtype.cc"],
    asan_on = ["ascend"],
    slow_on = [
        "asan",
        "ascend",
        "cuda",
    ],
    deps = [":harness"],
)

device_test(
    name = "random_graph_test",
    quick_on_double = {"STILLGRAPH_RANDOM_GRAPHS": "8"},
    slow_on = [
        "asan",
        "ascend",
        "cuda",
    ],
    deps = [
        ":harness",
        ":random_graphs",
    ],
)

device_test(
    name = "same_bits_test",
    doubles = [],
    deps = [
        ":harness",
        ":random_graphs",
        "//engine/backends/cpu:kernels",
    ],
)

device_test(
    name = "ulp_test",
    data = ["//:docs/numerics.md"],
    deps = [":harness"],
)

device_test(
    name = "network_paths_test",
    srcs = ["product_paths.cc"],
    hdrs = ["network_paths.h"],
    # To Ascend, these are the plain primitives that the other tests cover.
    doubles = ["cuda"],
    quick_on_double = {"GTEST_FILTER": "*.SoftmaxAndLayerNorm*:*.AttentionOverMany*:*.AttentionKeeps*:*.WrittenAttention*:*.BatchesOf*:*.ConvolutionsOfSixteen*"},
    slow_on = ["cuda"],
    deps = [":harness"],
)

device_test(
    name = "image_paths_test",
    hdrs = ["network_paths.h"],
    # To Ascend, these are the plain primitives that the other tests cover.
    doubles = ["cuda"],
    quick_on_double = {"GTEST_FILTER": "*.ComponentsOfNoise*"},
    slow_on = [
        "asan",
        "cuda",
    ],
    deps = [":harness"],
)

device_test(
    name = "quantized_paths_test",
    hdrs = ["network_paths.h"],
    # To Ascend, these are the plain primitives that the other tests cover.
    doubles = ["cuda"],
    slow_on = [
        "asan",
        "cuda",
    ],
    deps = [
        ":harness",
        "//engine/backends/cpu:kernels",
    ],
)

device_test(
    name = "forest_test",
    hdrs = ["network_paths.h"],
    deps = [":harness"],
)
