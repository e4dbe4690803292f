"""Other Bazel workspaces, which have none of our flags, and the system's compiler."""

import shutil
from contextlib import contextmanager

from outside import ROOT, TOOLCHAIN, URL, check_programs, project_in, run
from registry import write_registry

COMMIT = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()


@contextmanager
def bazel_in(project):
    """Bazel itself, and not tools/bazel. conda's build works only under this output root."""
    start = [TOOLCHAIN / "bin/bazel-real", f"--output_user_root={TOOLCHAIN}/share/bazel"]
    start += [f"--server_javabase={TOOLCHAIN}/lib/jvm", "--nohome_rc"]

    def bazel(*arguments):
        return run(*start, *arguments, cwd=project)

    (project / "BUILD.in").rename(project / "BUILD")
    try:
        yield bazel
    finally:
        bazel("clean", "--expunge")


def test_a_workspace_takes_us_from_git(tmp_path):
    project = project_in(tmp_path)
    text = (project / "WORKSPACE.in").read_text().replace("COMMIT", COMMIT).replace("URL", URL)
    (project / "WORKSPACE").write_text(text)
    cache = f"--disk_cache={TOOLCHAIN.parent}/bazel-disk-cache"
    with bazel_in(project) as bazel:
        bazel("test", "--noenable_bzlmod", cache, "-c", "opt", "--copt=-ffast-math", "//...")
        check_programs(project / "bazel-bin", project)
        assert "clang" not in run("readelf", "-p", ".comment", project / "bazel-bin/service")


def test_a_module_is_analysed_against_a_stand_in_registry(tmp_path):
    project = project_in(tmp_path / "project")
    (built_in,) = TOOLCHAIN.glob("share/bazel/install/*/")
    modules = [ROOT / "MODULE.bazel", built_in / "embedded_tools/MODULE.bazel"]
    registry = write_registry(tmp_path / "registry", modules)
    platforms = shutil.copytree(built_in / "platforms", tmp_path / "platforms")
    (platforms / "MODULE.bazel").write_text("""
module(name = "platforms")
use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")
""")
    (project / "MODULE.bazel").write_text(f"""
bazel_dep(name = "rules_cc", version = "0.0.11")
bazel_dep(name = "stillgraph")
local_path_override(module_name = "platforms", path = "{platforms}")
git_override(module_name = "stillgraph", commit = "{COMMIT}", remote = "{URL}")
""")
    with bazel_in(project) as bazel:
        options = [
            "--noenable_workspace",
            f"--registry={registry}",
            "--check_direct_dependencies=off",
        ]
        found = bazel("cquery", *options, "deps(//...)")
    for label in ("//c:c", "//tools:stillgraph", "//:math", "//absl/hash:hash"):
        assert f"{label} (" in found
