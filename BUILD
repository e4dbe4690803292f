exports_files([".clang-tidy"])

package_group(
    name = "internal",
    packages = ["//..."],
)

package_group(
    name = "above_engine",
    packages = [
        "//",
        "//ops/...",
        "//tests/...",
        "//tools/...",
    ],
)
