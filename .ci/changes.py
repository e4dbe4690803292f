"""Finds the files and the Bazel targets that a change touches, for `.ci/run --quick`."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# A change to one of these may alter how any target is built.
BUILD_WIDE = [
    "*.bzl",
    ".bazelrc",
    ".clang-tidy",
    "WORKSPACE",
    "environment.yml",
    "requirements.txt",
    "tools/bazel",
    "tools/build/aarch64/*",
    "tools/build/environment.sh",
    "tools/build/install_with_rattler.py",
]
# A change to one of these may alter what a linter says of any file.
LINT_WIDE = [".clang-format", "environment.yml", "pyproject.toml", "requirements.txt"]


@dataclass
class Change:
    files: list[str]  # Those to lint.
    libraries: list[str]  # The C++ targets that the files belong to.
    tests: list[str]  # All that depend on the files, but for the slow ones.


def output_of(*command: str) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        print("0 passed, 1 failed")
        sys.exit(1)
    return done.stdout


def query(expression: str) -> list[str]:
    return output_of("tools/bazel", "query", "--noshow_progress", expression).splitlines()


def configured_query(expression: str) -> list[str]:
    """To follow dependencies, a plain query would download Bazel's coverage tools."""
    # It warns, at great length, of each target that this machine cannot run.
    options = "--noshow_progress", "--ui_event_filters=-WARNING,-INFO", "--output=starlark"
    labels = output_of("tools/bazel", "cquery", *options, expression)
    return sorted(set(labels.split()))


def git(*arguments: str) -> list[str]:
    return output_of("git", *arguments).split("\0")[:-1]


def any_matches(paths: list[str], patterns: list[str]) -> bool:
    return any(Path(path).match(pattern) for path in paths for pattern in patterns)


def package_of(path: str) -> str:
    folder = next(folder for folder in Path(path).parents if (folder / "BUILD").exists())
    return "//" + "/".join(folder.parts)


def since(base: str) -> Change:
    paths = git("diff", "-z", "--name-only", "--no-renames", base, "--")
    paths += git("ls-files", "-z", "--others", "--exclude-standard")
    linted = {*paths, *git("ls-files", "-z")} if any_matches(paths, LINT_WIDE) else paths
    files = sorted(path for path in linted if Path(path).exists())
    if any_matches(paths, BUILD_WIDE):
        return Change(files, ["//..."], ["//..."])
    if not paths:
        return Change([], [], [])

    sources = set(query("kind('source file', //...:*)"))
    touched = []
    for path in paths:
        package = package_of(path)
        label = f"{package}:{Path(path).relative_to(package[2:])}"
        # A deleted file is in no target any more, so its whole package counts.
        if path not in files or Path(path).name == "BUILD":
            touched.append(f'"{package}:*"')
        elif label in sources:
            touched.append(f'"{label}"')
    if not touched:
        return Change(files, [], [])
    users = f"rdeps(//..., {' + '.join(touched)}"
    not_manual = r"except attr(tags, '\bmanual\b', //...)"
    return Change(
        files,
        configured_query(f"kind('cc_.* rule', {users}, 1)) {not_manual}"),
        configured_query(f"kind('_test rule', {users})) {not_manual}"),
    )
