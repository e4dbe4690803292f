load("//tools/build:defs.bzl", "sg_binary")
load(":defs.bzl", "WITH_PRIVATE_PROTOBUF", "objects")

ENGINE = [
    "//:c",
    "//:onnx",
    "//:op_library",
    "//:stillgraph",
    "//:tree_models",
]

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
        deps = deps,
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
                "@libjpeg_turbo//:turbojpeg",
                "@libpng",
                "@libtiff",
                "@libzip",
            ],
        ),
    ]
]

sg_binary(
    name = "stillgraph",
    linkopts = WITH_PRIVATE_PROTOBUF,
    deps = [
        "//tools/cli",
    ],
)
