"""The archive, moved, and used with the system's compilers."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from outside import BUCKETS, ROOT, TOOLCHAIN, check_programs, project_in, run
from PIL import Image

SYSTEM = {"libc", "libm", "libdl", "libpthread", "libgcc_s", "libstdc++"}
SYSTEM |= {"ld-linux-x86-64", "ld-linux-aarch64"}
SERVING = runpy.run_path(str(ROOT / "tests/examples/serving_models.py"))


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    run(ROOT / "tools/package/archive", "out.tar.gz", cwd=folder)
    run("tar", "xf", "out.tar.gz", cwd=folder)
    (unpacked,) = folder.glob("stillgraph-*")
    return unpacked.rename(tmp_path_factory.mktemp("elsewhere") / "moved here")


@pytest.fixture
def project(tmp_path):
    return project_in(tmp_path)


def binaries(archive):
    files = [archive / "bin/stillgraph", *archive.glob("lib/*.so*")]
    return [file for file in files if file.read_bytes()[:4] == b"\x7fELF"]


def test_the_program(archive, project):
    (project / "link").symlink_to(archive / "bin/stillgraph")
    assert run(project / "link", *BUCKETS, cwd=project) == "bin: i64[1,3] [[0, 1, 3]]\n"


def test_it_needs_only_the_c_and_cpp_libraries_of_gcc_12(archive):
    newest = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 30), "CXXABI": (1, 3, 13)}
    for file in binaries(archive):
        assert str(TOOLCHAIN) not in run("readelf", "--dynamic", file)
        for name, path in re.findall(r"(\S+) => (.*?)(?: \(0x|$)", run("ldd", file), re.M):
            ours = Path(path).resolve().parent == archive / "lib"
            assert ours or re.match(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.", name), (file, path)
        for name, version in re.findall(r"Name: (\w+)_([\d.]+) ", run("readelf", "-V", file)):
            assert tuple(map(int, version.split("."))) <= newest.get(name, (99,)), (file, name)


def test_the_library_exports_only_its_own_names(archive):
    symbols = run(
        "nm", "--dynamic", "--defined-only", "-j", archive / "lib/libstillgraph.so"
    ).split()
    assert "stillgraph_executor_run" in symbols
    assert [name for name in symbols if not re.match(r"stillgraph_|_ZNK?10stillgraph", name)] == []


def test_private_libraries_share_no_symbol_with_a_programs_own(archive, project):
    private = [
        file for file in binaries(archive) if re.match(r"libstillgraph_\w\w+\.so\.", file.name)
    ]
    listing = run("nm", "--dynamic", "--defined-only", *private)
    assert " stillgraph_jpeg_read_header" in listing
    assert re.findall(r"^\w+ [^A] (?!stillgraph_).*", listing, re.M) == []
    Image.new("L", (2, 1), 128).save(project / "grey.jpg")
    run(archive / "bin/stillgraph", "convert", "grey.jpg", "grey.npy", cwd=project)
    assert np.load(project / "grey.npy").ravel().tolist() == [128, 128]


def needed_by(file):
    return set(re.findall(r"Shared library: \[(.*?)\.so", run("readelf", "--dynamic", file)))


def test_the_c_libraries_stand_alone_and_have_only_the_apis_names(archive):
    shared, static = archive / "lib/libstillgraph_c.so", archive / "lib/libstillgraph_c.a"
    assert "soname: [libstillgraph_c.so.0]" in run("readelf", "--dynamic", shared)
    assert needed_by(shared) <= SYSTEM
    declared = set(re.findall(r"\b(stillgraph_\w+)\(", (ROOT / "c/api.h").read_text()))
    assert set(run("nm", "--dynamic", "--defined-only", "-j", shared).split()) == declared
    assert set(run("nm", "--extern-only", "--defined-only", "-j", static).split()) == declared


def test_it_carries_no_openssl_and_still_reads_and_writes_npz(archive, project):
    assert sum(file.stat().st_size for file in archive.glob("lib/*crypto*")) < 50_000
    np.savez_compressed(project / "in.npz", x=np.arange(1000))
    run(archive / "bin/stillgraph", "convert", "in.npz", "out.npz", cwd=project)
    assert np.load(project / "out.npz")["x"].tolist() == list(range(1000))


def test_the_manuals_cpp_is_clean_under_gccs_warnings(archive, project):
    pages = [page for page in ROOT.glob("docs/*.md") if page.name != "architecture.md"]
    source = run(sys.executable, ROOT / "tests/docs/extract_cpp.py", *pages)
    (project / "manual.cc").write_text(re.sub(r".*(/internal/|internal::Distance).*", "", source))
    options = ["-std=c++20", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    run("g++", *options, "manual.cc", *flags(archive, "stillgraph"), cwd=project)


def test_the_manuals_links_lead_somewhere(archive):
    docs = archive / "share/stillgraph/docs"
    text = "".join(page.read_text() for page in docs.glob("*.md"))
    links = set(re.findall(r"\]\(([\w./-]+)[#)]", text))
    assert "../proto/graph.proto" in links
    assert [link for link in links if not (docs / link).exists()] == []


def test_it_names_its_abseil_and_carries_the_licences(archive):
    header = (archive / "include/stillgraph/abseil/absl/base/config.h").read_text()
    release = re.search(r"define ABSL_LTS_RELEASE_VERSION (\d+)", header)[1]
    assert release in (archive / "README.txt").read_text()
    licences = {path.name.split("-")[0] for path in archive.glob("share/stillgraph/licences/*")}
    assert {"LICENSE", "libabseil", "libprotobuf"} <= licences


@pytest.mark.parametrize("kind", ["Debug", "Release"])
def test_cmake(archive, project, kind):
    run(
        "cmake",
        "-B",
        "build",
        f"-DCMAKE_PREFIX_PATH={archive}",
        f"-DCMAKE_BUILD_TYPE={kind}",
        cwd=project,
    )
    run("cmake", "--build", "build", cwd=project)
    check_programs(project / "build", project)
    SERVING["check_output"](run(project / "build/serve_from_c", *SERVING["write_models"](project)))
    command = ["run", "own_ops.txtpb", "--ops", "build/libown_ops.so", "-i", "ids=[1,1,3]"]
    assert run(archive / "bin/stillgraph", *command, cwd=project).endswith("[0.5, 0.75]\n")


def flags(archive, *modules):
    found = run(
        "pkg-config", "--cflags", "--libs", *modules, PKG_CONFIG_PATH=f"{archive}/lib/pkgconfig"
    )
    return shlex.split(found)


def test_pkg_config(archive, project):
    for command, output, module in [
        (["g++", "-std=c++20", "main.cc"], "service", "stillgraph"),
        (["g++", "-std=c++20", "files.cc"], "files", "stillgraph-tensor-file"),
        (["gcc", "-std=c99", "-pedantic", "run_from_c.c"], "run_from_c", "stillgraph-c"),
    ]:
        run(*command, "-Wall", "-Werror", "-o", output, *flags(archive, module), cwd=project)
    check_programs(project, project)


@pytest.mark.parametrize("order", [1, -1], ids=["ours first", "theirs first"])
@pytest.mark.parametrize("ours", ["stillgraph-c", "stillgraph-c-static"])
def test_the_c_api_beside_the_systems_older_libraries(archive, project, order, ours):
    modules = [ours, "absl_status", "protobuf", "libhwy"][::order]
    run("g++", "-std=c++17", "older_libraries.cc", *flags(archive, *modules), cwd=project)
    versions, *lines = run(project / "a.out", "buckets.txtpb", cwd=project).splitlines()
    abseil, protobuf = map(int, versions.split())
    assert abseil < 20260107 and protobuf < 6033000
    assert lines[0] == lines[3] == "NOT_FOUND: value: 7"
    assert lines[1] == "2" and '"nod"' in lines[2]
    assert lines[4] == "3"  # InvalidArgument.


def test_a_static_c_service_beside_the_systems_abseil_and_protobuf(archive, project):
    run(
        "g++",
        "-std=c++17",
        "-c",
        "-Dmain=unused_main",
        "older_libraries.cc",
        *flags(archive, "stillgraph-c", "protobuf"),
        cwd=project,
    )
    theirs = flags(archive, "--static", "absl_status", "protobuf", "libhwy")
    sources = ["serve_from_c.c", "own_ops.c", "older_libraries.o"]
    static = [
        f"-l:lib{flag[2:]}.a" if re.match("-l(absl|protobuf)", flag) else flag for flag in theirs
    ]
    run("gcc", "-std=c99", *sources, *static, *flags(archive, "stillgraph-c-static"), cwd=project)
    assert needed_by(project / "a.out") <= SYSTEM | {"libhwy", "libz"}
    assert "absl::debian" in run("nm", "-C", project / "a.out")
    SERVING["check_output"](run(project / "a.out", *SERVING["write_models"](project)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-be"])
def test_the_c_library_reads_every_encoding(archive, project, encoding):
    run("gcc", "run_from_c.c", *flags(archive, "stillgraph-c"), cwd=project)
    mark = "\ufeff" if encoding.endswith("be") else ""
    text = (project / "buckets.txtpb").read_text().replace("unit", "\u00fc\U0001f600")
    (project / "buckets.txtpb").write_bytes((mark + text).encode(encoding))
    assert run(project / "a.out", cwd=project) == "0 1 3\n"
