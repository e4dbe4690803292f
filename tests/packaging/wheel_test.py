"""pip, from a wheel and from a git URL."""

import re
import shutil
import zipfile

import pytest
from outside import BUCKETS, ROOT, TOOLCHAIN, URL, project_in, run

README = re.search(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)[1]

# Older Pythons end such a thread by unwinding it.
EXITS_WITH_A_THREAD = """
import threading, stillgraph as sg
def forever():
    while True: sg.exp([1.0] * 1000)
threading.Thread(target=forever, daemon=True).start()
for _ in range(1000): sg.exp([1.0])
"""

BESIDE_PEERS = """
import {}
x = torch.arange(6, dtype=torch.bfloat16).reshape(2, 3)
assert torch.from_dlpack(stillgraph.Tensor(x.T)).data_ptr() == x.data_ptr()
assert torch.equal(torch.from_dlpack(stillgraph.multiply(x.T, 1.5)), x.T * 1.5)
assert torch.equal(torch.from_dlpack(stillgraph.cast(x, torch.int8)), x.to(torch.int8))
assert stillgraph.add(torch.tensor([1 + 2j]).conj().imag, 0) == -2
graph = stillgraph.parse(stillgraph.serialize(stillgraph.load("buckets.txtpb")))
text = '<ir_version: 9, opset_import: ["" : 20]> g (float x) => (float y) {{ y = Neg(x) }}'
onnx.checker.check_model(onnx.parser.parse_model(text))
print(stillgraph.Executor().run(graph, {{"x": x.float() * 51}})["total"])
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """By way of a source distribution, as `python -m build` goes."""
    folder, python = tmp_path_factory.mktemp("wheel"), TOOLCHAIN / "bin/python"
    hook = f"import backend; print(backend.build_sdist({str(folder)!r}))"
    sdist = run(python, "-Bc", hook, cwd=ROOT / "tools/package").strip()
    run(python, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", f"./{sdist}", cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


def check_install(python, source, folder):
    project = project_in(folder / "project")
    run(python, "-m", "venv", folder / "venv")
    programs = folder / "venv/bin"
    run(programs / "pip", "install", "--no-cache-dir", source)
    installed = {
        line.split("==")[0] for line in run(programs / "pip", "list", "--format=freeze").split()
    }
    assert installed - {"pip", "setuptools"} == {"numpy", "stillgraph"}
    needs = "import importlib.metadata as m; print(*m.requires('stillgraph'), sep='\\n')"
    extra = re.findall(r'(.*)>=\d+; extra == "cuda"', run(programs / "python", "-c", needs))
    assert extra == ["nvidia-cublas", "nvidia-cuda-nvrtc", "nvidia-cudnn-cu13"]

    shown = re.findall(r"print\(.*\)  # (.*)", README)
    assert run(programs / "python", "-c", README, cwd=project).splitlines() == shown != []
    run(programs / "python", "-c", EXITS_WITH_A_THREAD)
    for command in ([programs / "stillgraph"], [programs / "python", "-m", "stillgraph"]):
        assert run(*command, *BUCKETS, cwd=project) == "bin: i64[1,3] [[0, 1, 3]]\n"
    (package,) = folder.glob("venv/lib/*/site-packages/stillgraph")
    for file in (package / "bin/stillgraph", *package.glob("_core*.so")):
        assert str(TOOLCHAIN) not in run("ldd", file)


def test_the_wheel(wheel, tmp_path):
    assert re.fullmatch(r"stillgraph-[\d.]+-cp312-abi3-manylinux_2_3[0-5]_\w+\.whl", wheel.name)
    names = zipfile.ZipFile(wheel).namelist()
    assert {f"stillgraph/{name}" for name in ("py.typed", "_ops.pyi", "_core.pyi")} <= set(names)
    assert not [name for name in names if "libprotobuf" in name and ".so" in name]
    check_install(TOOLCHAIN / "bin/python", wheel, tmp_path)


def test_a_git_url_with_the_systems_python(tmp_path):
    check_install("/usr/bin/python3", f"git+{URL}", tmp_path)


@pytest.mark.parametrize("order", ["stillgraph, torch, onnx", "onnx, torch, stillgraph"])
def test_beside_torch_and_onnx(wheel, tmp_path, order):
    installer = shutil.which("micromamba") or "/usr/bin/"
    path = f"/usr/bin:/bin:{installer.rpartition('/')[0]}"
    peers = run(ROOT / "tools/build/environment.sh", ROOT / "tests/packaging/peers", PATH=path)
    python = f"{peers.strip()}/bin/python"
    run(python, "-m", "pip", "install", "--no-deps", "--target", project_in(tmp_path), wheel)
    assert run(python, "-c", BESIDE_PEERS.format(order), cwd=tmp_path) == "3.0\n"
