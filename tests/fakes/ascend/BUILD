load("//tests:defs.bzl", "double_test")
load("//tools/build:defs.bzl", "sg_library")
load(":defs.bzl", "cann_libraries", "double_shared_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

sg_library(
    name = "control",
    hdrs = ["control.h"],
)

sg_library(
    name = "cann",
    hdrs = ["cann.h"],
)

sg_library(
    name = "loader",
    srcs = ["double.cc"],
    hdrs = ["double.h"],
    linkopts = ["-ldl"],
    deps = [":control"],
)

# The loader together with what it loads.
sg_library(
    name = "double",
    data = [":libraries"],
    deps = [":loader"],
)

RUNTIME = [
    "aclFinalize*",
    "aclGetRecentErrMsg",
    "aclInit",
    "aclmdlRI*",
    "aclrt*",
    "aclsys*",
    "stillgraph_ascend_double",
]

OPTIONAL_RUNTIME = [
    "aclFinalizeReference",
    "aclmdlRICaptureBegin",
    "aclmdlRICaptureEnd",
    "aclmdlRICaptureGetInfo",
    "aclmdlRIDestroy",
    "aclrtPointerGetAttributes",
    "aclsysGetVersionStr",
]

DESCRIPTORS = [
    "aclCreate*",
    "aclDestroy*",
    "aclSetAclOpExecutorRepeatable",
]

OPERATORS = ["aclnn*"]

NN_OPERATORS = [
    "aclnn" + operator + phase
    for operator in [
        "IndexSelect",
        "Matmul",
        "Sigmoid",
    ]
    for phase in [
        "",
        "GetWorkspaceSize",
    ]
]

LIBRARIES = {
    "split/libacl_rt.so": dict(exports = RUNTIME),
    "split/libnnopbase.so": dict(exports = DESCRIPTORS),
    "split/libopapi_math.so": dict(
        hidden = NN_OPERATORS,
        operator_library = "kSplit",
        exports = OPERATORS,
    ),
    "split/libopapi_nn.so": dict(
        operator_library = "kSplit",
        exports = NN_OPERATORS,
    ),
    "split/libopapi.so": dict(
        operator_library = "kBesideSplit",
        exports = OPERATORS,
    ),
    "single/libascendcl.so": dict(exports = RUNTIME),
    "single/libnnopbase.so": dict(exports = DESCRIPTORS),
    "single/libopapi.so": dict(exports = OPERATORS),
    "sparse/libascendcl.so": dict(
        hidden = OPTIONAL_RUNTIME,
        exports = RUNTIME,
    ),
    "sparse/libnnopbase.so": dict(exports = DESCRIPTORS),
    "sparse/libopapi.so": dict(
        hidden = [
            "aclnnCos",
            "aclnnSin",
            "aclnnSinGetWorkspaceSize",
        ],
        exports = OPERATORS,
    ),
    "broken/libascendcl.so": dict(
        hidden = ["aclrtMalloc"],
        exports = RUNTIME,
    ),
    "broken/libnnopbase.so": dict(exports = DESCRIPTORS),
    "broken/libopapi.so": dict(exports = OPERATORS),
}

cann_libraries(
    name = "libraries",
    libraries = LIBRARIES,
)

# dlsym also searches a library's dependencies, so this one has none of CANN's names.
double_shared_library(
    name = "libascend_double_state.so",
    exports = ["stillgraph_ascend_*"],
    deps = ["//tests/fakes/ascend/state:data"],
)

double_test(
    name = "double_test",
    srcs = [
        "double_arithmetic_test.cc",
        "double_arrays_test.cc",
        "double_executors_test.cc",
        "double_test.h",
    ],
    linkopts = ["-pthread"],
    tags = ["threads"],
    deps = [
        ":cann",
        ":double",
    ],
)

sg_library(
    name = "declarations",
    hdrs = [
        "declarations.h",
        "runtime_declarations.h",
    ],
    deps = [
        "//engine/backends/ascend:api",
        "//tests/fakes:prototypes",
    ],
)

double_test(
    name = "declarations_test",
    deps = [
        ":cann",
        ":declarations",
        "//tests/fakes/ascend/state",
    ],
)

# It is no test, since all that it checks is that it compiles.
sg_library(
    name = "cann_headers_check",
    srcs = ["cann_headers_check.cc"],
    deps = [
        ":declarations",
        "@cann//:headers",
    ],
)
