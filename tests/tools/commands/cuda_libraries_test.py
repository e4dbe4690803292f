"""Which NVRTC, cuBLAS and cuDNN are found, among copies of the double that each test lays out."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cli import PROGRAM, ROOT

DOUBLE = ROOT / "tests/fakes/cuda/libcuda_double.so"
SITE = "lib/python3.12/site-packages"
WHEELS = {
    12: ["nvidia/cuda_nvrtc/lib/libnvrtc.so.12", "nvidia/cublas/lib/libcublas.so.12"],
    13: ["nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cu13/lib/libcublas.so.13"],
}
TOOLKIT = {major: [Path(file).name for file in files] for major, files in WHEELS.items()}
VOLTA = {"STILLGRAPH_DOUBLE_CAPABILITY": 70}


def install(folder, names, source=DOUBLE):
    """Copies, since the loader would take a link for the library that it has as the driver."""
    files = [Path(folder, name).absolute() for name in names]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, file)
        file.chmod(0o755)
    return files


def start(*arguments, program=PROGRAM, **variables):
    absent = dict.fromkeys(["STILLGRAPH_CANN", "STILLGRAPH_CUDNN"], "/nowhere")
    environment = {"STILLGRAPH_CUDA_DRIVER": DOUBLE, **absent, **variables}
    environment = {name: str(value) for name, value in environment.items()}
    return subprocess.run(
        [program, *arguments], env=environment, capture_output=True, text=True, check=True
    )


def description(**options):
    listed = json.loads(start("devices", "--json", **options).stdout)
    return next(each["description"] for each in listed if each["name"] == "cuda:0")


def found(**options):
    return [Path(file) for file in re.findall(r" at ([^;]+)", description(**options))]


def any_are_here(files):
    return any(file.absolute().is_relative_to(Path.cwd()) for file in files)


pytestmark = pytest.mark.usefixtures("in_a_new_folder")


@pytest.mark.parametrize("major", [12, 13])
@pytest.mark.parametrize(
    ("variable", "folder", "layout"),
    [
        ("VIRTUAL_ENV", SITE, WHEELS),
        ("CONDA_PREFIX", SITE, WHEELS),
        ("CONDA_PREFIX", "lib", TOOLKIT),
    ],
)
def test_an_active_environment_is_searched(variable, folder, layout, major):
    files = install(f"env/{folder}", layout[major])
    assert found(**{variable: Path("env").absolute()}) == files


@pytest.mark.parametrize(
    ("folder", "names"), [(SITE, WHEELS[12]), (SITE, WHEELS[13]), ("lib", TOOLKIT[13])]
)
def test_the_environment_of_our_python_package_is_searched(folder, names):
    files = install(f"env/{folder}", names)
    [program] = install(f"env/{SITE}", ["stillgraph/bin/stillgraph"], PROGRAM)
    assert not any_are_here(found(program=program))
    Path(f"env/{SITE}/stillgraph/__init__.py").touch()
    assert found(program=program) == files


@pytest.mark.parametrize("folder", [f"{SITE}/nvidia/cudnn/lib", "lib"])
def test_cudnn_is_found_in_its_wheel_and_from_conda(folder):
    files = install(f"env/{SITE}", WHEELS[13]) + install(f"env/{folder}", ["libcudnn_graph.so.9"])
    assert found(CONDA_PREFIX=Path("env").absolute(), STILLGRAPH_CUDNN="") == files


def test_the_current_directory_is_never_searched():
    for folder in (".", "lib", "lib64"):
        install(folder, TOOLKIT[13])
    for folder in (".", SITE):
        install(folder, WHEELS[13])
    for text in ("", "."):
        variables = dict.fromkeys(["VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"], text)
        assert not any_are_here(found(**variables))


@pytest.mark.parametrize(
    ("machine", "major"),
    [
        ({}, 13),
        ({"STILLGRAPH_DOUBLE_CAPABILITY": 75}, 13),
        (VOLTA, 12),
        ({"STILLGRAPH_DOUBLE_DRIVER_VERSION": 12010}, 12),
    ],
)
def test_the_newest_version_that_serves_the_card_and_the_driver_is_taken(machine, major):
    files = {each: install(f"env/{SITE}", WHEELS[each]) for each in WHEELS}
    assert found(VIRTUAL_ENV=Path("env").absolute(), **machine) == files[major]


def test_each_version_compiles_its_own_kernels_into_one_cache():
    for names in WHEELS.values():
        install(f"env/{SITE}", names[:1])
    Path("g.txtpb").write_text(
        "placeholder { name: 'x' dtype: F32 } node { op: 'Abs' input: 'x' output: 'y' } fetch: 'y'"
    )
    variables = {"VIRTUAL_ENV": Path("env").absolute(), "STILLGRAPH_KERNEL_CACHE": "kernels"}
    machines = [{}, VOLTA, {"STILLGRAPH_DOUBLE_DRIVER_VERSION": 12010}]
    for count, machine in enumerate(machines, 1):
        done = start("run", "g.txtpb", "-i", "x=-2", "--device=cuda", **variables, **machine)
        assert done.stdout.endswith(" 2.0\n")
        assert len(list(Path("kernels").iterdir())) == count


def test_a_named_nvrtc_that_has_dropped_the_card_is_refused():
    assert "NVRTC 13.0 no longer compiles for" in description(STILLGRAPH_NVRTC=DOUBLE, **VOLTA)


def test_a_library_that_cannot_serve_hides_no_other():
    unrelated = Path(sys.prefix, "lib/libz.so.1")
    install(f"venv/{SITE}", WHEELS[13], unrelated)
    files = install("conda/lib", TOOLKIT[13])
    prefixes = {"VIRTUAL_ENV": Path("venv").absolute(), "CONDA_PREFIX": Path("conda").absolute()}
    assert found(**prefixes) == files


def test_an_nvrtc_that_someone_else_loaded_is_used_with_its_builtins():
    install(f"env/{SITE}", WHEELS[13])
    [nvrtc] = install("elsewhere", ["libnvrtc.so.12"])
    subprocess.run([f"{sys.prefix}/bin/patchelf", "--set-soname", nvrtc.name, nvrtc], check=True)
    [builtins] = install("elsewhere", ["libnvrtc-builtins.so.12.9"])
    variables = {"VIRTUAL_ENV": Path("env").absolute(), "LD_PRELOAD": nvrtc}
    assert found(**variables)[0] == nvrtc
    # The loader itself says what it loads.
    assert (
        f"calling init: {builtins.resolve()}"
        in start("devices", LD_DEBUG="libs", **variables).stderr
    )
