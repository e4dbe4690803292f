load("//tools/build:defs.bzl", "sg_library")

package(default_visibility = ["//:above_engine"])

sg_library(
    name = "file",
    srcs = [
        "file.cc",
        "new_file.cc",
        "side_path.cc",
    ],
    hdrs = [
        "file.h",
        "new_file.h",
        "side_path.h",
    ],
    visibility = [
        "//:above_engine",
        "//engine/backends/cuda:__pkg__",
        "//engine/io:__subpackages__",
    ],
    deps = [
        "//engine/core",
        "@abseil-cpp//absl/cleanup",
    ],
)

sg_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    deps = [":file"],
)

sg_library(
    name = "npz",
    srcs = [
        "npz.cc",
        "npz_writer.cc",
    ],
    hdrs = ["npz.h"],
    deps = [
        ":claims",
        ":npy",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@libzip",
    ],
)

sg_library(
    name = "png",
    srcs = [
        "png.cc",
        "png_writer.cc",
    ],
    hdrs = ["png.h"],
    deps = [
        ":claims",
        ":file",
        "@libpng",
    ],
)

sg_library(
    name = "jpeg",
    srcs = ["jpeg.cc"],
    hdrs = ["jpeg.h"],
    deps = [
        ":claims",
        ":orientation",
        "@libjpeg_turbo",
    ],
)

sg_library(
    name = "tiff",
    srcs = ["tiff.cc"],
    hdrs = ["tiff.h"],
    deps = [
        ":claims",
        ":orientation",
        "@libtiff",
    ],
)

sg_library(
    name = "bitmap",
    srcs = ["bitmap.cc"],
    hdrs = ["bitmap.h"],
    deps = [
        ":claims",
        "@abseil-cpp//absl/cleanup",
        "@libjpeg_turbo//:turbojpeg",
    ],
)

sg_library(
    name = "tensor_file",
    srcs = [
        "formats.cc",
        "tensor_file.cc",
    ],
    hdrs = [
        "formats.h",
        "tensor_file.h",
    ],
    deps = [
        ":bitmap",
        ":jpeg",
        ":npz",
        ":png",
        ":tiff",
        "//engine/io/csv",
        "//engine/io/safetensors",
    ],
)

sg_library(
    name = "claims",
    hdrs = ["claims.h"],
    deps = ["//engine/core"],
)

sg_library(
    name = "orientation",
    hdrs = ["orientation.h"],
    deps = ["//engine/core"],
)
