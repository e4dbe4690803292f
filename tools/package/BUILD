load("//tools/build:defs.bzl", "sg_binary", "sg_library")
load(":defs.bzl", "WITH_PRIVATE_PROTOBUF", "objects")

ENGINE = [
    "//:c",
    "//:onnx",
    "//:stillgraph",
]

sg_library(
    name = "older_runtime",
    srcs = ["older_runtime.cc"],
    visibility = ["//tools/python:__pkg__"],
    alwayslink = True,
)

objects(
    name = "engine_objects",
    of = ENGINE,
)

objects(
    name = "tensor_file_objects",
    of = ["//:tensor_file"],
    without = ENGINE,
)

[
    sg_binary(
        name = name + ".so",
        srcs = srcs,
        additional_linker_inputs = ["exports.map"],
        linkopts = WITH_PRIVATE_PROTOBUF + [
            "-Wl,-Bsymbolic-functions,-z,defs,-soname,%s.so" % name,
            "-Wl,--version-script=$(location exports.map)",
        ],
        linkshared = True,
        deps = deps + [":older_runtime"],
    )
    for name, srcs, deps in [
        (
            "libstillgraph",
            [":engine_objects"],
            ENGINE,
        ),
        (
            "libstillgraph_tensor_file",
            [
                ":libstillgraph.so",
                ":tensor_file_objects",
            ],
            [
                "@abseil-cpp//absl/container:flat_hash_set",
                "@abseil-cpp//absl/status:statusor",
                "@libjpeg_turbo",
                "@libpng",
                "@libzip",
            ],
        ),
    ]
]

sg_binary(
    name = "stillgraph",
    linkopts = WITH_PRIVATE_PROTOBUF,
    deps = [
        ":older_runtime",
        "//tools/cli",
    ],
)
