"""The archive and the hardware bundle for Arm, built on x86, moved, and run under QEMU."""

import json
import platform
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from archive_test import SERVING, binaries
from outside import BUCKETS, ROOT, TOOLCHAIN, project_in, run
from PIL import Image

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it is a cross build")


@pytest.fixture(scope="module")
def cross():
    return Path(run(ROOT / "tools/build/environment.sh", ROOT / "tools/build/aarch64").strip())


@pytest.fixture(scope="module")
def on_arm(cross, tmp_path_factory):
    """Runs a program on a machine that has only the C and C++ libraries."""
    machine = tmp_path_factory.mktemp("machine")
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        (machine / name).symlink_to(cross / "target/lib" / name)
    start = [cross / "bin/qemu-execve-aarch64", "-cpu", "cortex-a53"]
    start += ["-L", cross / "target/aarch64-conda-linux-gnu/sysroot"]
    start += ["-E", f"LD_LIBRARY_PATH={machine}"]
    return lambda *command, **options: run(*start, *command, **options)


def unpacked(script, folders):
    folder = folders.mktemp("packed")
    run(ROOT / script, "--config=aarch64", "out.tar.gz", cwd=folder)
    run("tar", "xf", "out.tar.gz", cwd=folder)
    (root,) = folder.glob("stillgraph-*")
    return root.rename(folders.mktemp("elsewhere") / "moved here")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return unpacked("tools/package/archive", tmp_path_factory)


def test_the_program(archive, on_arm, tmp_path):
    project, program = project_in(tmp_path), archive / "bin/stillgraph"
    assert on_arm(program, *BUCKETS, cwd=project) == "bin: i64[1,3] [[0, 1, 3]]\n"
    Image.new("L", (2, 1), 128).save(project / "grey.jpg")
    on_arm(program, "convert", "grey.jpg", "grey.npy", cwd=project)
    np.savez_compressed(project / "in.npz", x=np.load(project / "grey.npy"))
    on_arm(program, "convert", "in.npz", "out.npz", cwd=project)
    assert np.load(project / "out.npz")["x"].ravel().tolist() == [128, 128]


def test_its_files_suit_gcc_12s_libraries_and_pages_of_64_kib(archive):
    newest = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 30), "CXXABI": (1, 3, 13), "GCC": (11, 0)}
    for file in binaries(archive):
        listing = run("readelf", "--wide", "--file-header", "--segments", "--dynamic", "-V", file)
        assert "AArch64" in listing and str(TOOLCHAIN.parent) not in listing, file
        for name, version in re.findall(r"Name: (\w+)_([\d.]+) ", listing):
            assert tuple(map(int, version.split("."))) <= newest.get(name, (99,)), (file, name)
        loads = re.findall(r"LOAD +(\w+) (\w+)", listing)
        assert {(int(at, 16) - int(offset, 16)) % 2**16 for offset, at in loads} == {0}, file


def test_it_links_and_runs_on_debian_with_its_gcc(archive, cross, tmp_path):
    project, lib = project_in(tmp_path), archive / "lib"
    debian = [cross / "bin/qemu-execve-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    debian += ["-E", "LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib"]
    printed = run(*debian, archive / "bin/stillgraph", *BUCKETS, cwd=project)
    assert printed == "bin: i64[1,3] [[0, 1, 3]]\n"
    headers = [f"-I{archive}/include", f"-I{archive}/include/stillgraph/abseil"]
    libraries = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lstillgraph", "-lstillgraph_abseil"]
    run("aarch64-linux-gnu-g++", "-std=c++20", "main.cc", *headers, *libraries, cwd=project)
    assert run(*debian, project / "a.out").splitlines()[0] == "i64[3] [0, 1, 3]"


def test_programs_in_c_and_cpp(archive, cross, on_arm, tmp_path):
    project, lib = project_in(tmp_path), archive / "lib"
    options = [f"-I{archive}/include", f"-L{lib}", f"-Wl,-rpath,{lib}", "-pthread"]

    def build(compiler, *arguments):
        run(cross / "bin" / compiler, *arguments, *options, cwd=project)
        # Or it could find the toolchain's libraries in place of the archive's.
        run(TOOLCHAIN / "bin/patchelf", "--set-rpath", lib, project / "a.out")
        return project / "a.out"

    service = build("clang++", "-std=c++20", "main.cc", "-lstillgraph", "-lstillgraph_abseil")
    assert on_arm(service).splitlines()[0] == "i64[3] [0, 1, 3]"
    assert on_arm(build("clang", "run_from_c.c", "-lstillgraph_c"), cwd=project) == "0 1 3\n"
    static = ["-l:libstillgraph_c.a", "-lstdc++", "-lm", "-ldl"]
    server = build("clang", "serve_from_c.c", "own_ops.c", *static)
    SERVING["check_output"](on_arm(server, *SERVING["write_models"](project)))


def test_gcc_and_its_assembler_take_the_dot_products(tmp_path):
    # The tests above use clang's own assembler, which accepts more.
    (tmp_path / "stillgraph").symlink_to(ROOT)
    for library in ("absl", "dlpack", "hwy"):
        (tmp_path / library).symlink_to(TOOLCHAIN / "include" / library)
    options = ["-std=c++20", "-w", f"-I{ROOT}", "-I.", "-DHWY_COMPILE_ONLY_STATIC"]
    options += ["-O1", "-o", "out.o"]
    source = ROOT / "engine/backends/cpu/kernels/quantized.cc"
    run("aarch64-linux-gnu-g++", *options, "-c", source, cwd=tmp_path)
    assert "sdot" in run("aarch64-linux-gnu-objdump", "-d", "out.o", cwd=tmp_path)


def test_the_bundle(on_arm, tmp_path_factory):
    bundle = unpacked("tools/bundle/build", tmp_path_factory)
    manifest = json.loads((bundle / "manifest.json").read_text())
    assert manifest["architecture"] == "aarch64"
    for suite in manifest["suites"]:
        assert "/Npu" in on_arm(bundle / "bin" / suite, "--gtest_list_tests", cwd=bundle), suite
    shown = on_arm(bundle / "bin/stillgraph", *BUCKETS, cwd=bundle / "examples")
    assert shown == "bin: i64[1,3] [[0, 1, 3]]\n"


def test_the_set_up_on_an_arm_machine_asks_for_arms_packages(tmp_path):
    # This installer prints the file that it is given last, and fails so that nothing follows.
    doubles = {"uname": "echo aarch64", "micromamba": 'for last; do :; done; cat "$last"; exit 1'}
    for name, script in doubles.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    variables = {"PATH": f"{tmp_path}:/usr/bin:/bin", "STILLGRAPH_CACHE": tmp_path}
    subprocess.run([ROOT / "tools/build/environment.sh", ROOT], env=variables, check=False)
    (log,) = tmp_path.glob("env-*.log")
    assert "sysroot_linux-aarch64=" in log.read_text() and "linux-64" not in log.read_text()
