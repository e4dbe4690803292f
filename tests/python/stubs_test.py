"""What an editor and a type checker see."""

import doctest
import inspect
import re
import tomllib
from pathlib import Path

import mypy.api
import stillgraph as sg
from cli import stillgraph
from stillgraph import _core, _ops

PACKAGE = Path(sg.__file__).parent
PROGRAM = """
import numpy as np
import stillgraph as sg

b = sg.Builder()
x = b.placeholder("x", "f32", ["rows", 3])
reveal_type(sg.searchsorted([0.5], 1 - x[:, 0] / 255, right=True))
reveal_type(sg.sum(np.ones(3), axis=0))
reveal_type(sg.split(x > 1, 3, axis=1))
sg.divide(x, 2, mode="ceil")
sg.Executor().run(b)
"""


def test_a_type_checker_follows_a_program(tmp_path, monkeypatch):
    (tmp_path / "program.py").write_text(PROGRAM)
    monkeypatch.setenv("MYPYPATH", str(PACKAGE.parent))
    monkeypatch.chdir(tmp_path)
    report = mypy.api.run(["--strict", "program.py"])[0]
    types = re.findall(r'Revealed type is "(.*)"', report)
    assert [re.sub(r"\w+\.", "", each)[:11] for each in types] == [
        "Value",
        "ndarray[tup",
        "list[Value]",
    ]
    assert re.findall(r"^(\S+): error", report, re.M) == ["program.py:10", "program.py:11"], report


def test_the_stub_of_the_core_is_complete():
    stub = (PACKAGE / "_core.pyi").read_text()
    classes = [each for each in vars(_core).values() if inspect.isclass(each)]
    names = {name for each in [_core, *classes] for name in vars(each) if name[0] != "_"}
    assert names == set(re.findall(r"(?:def |class |^(?=V))([a-zA-Z]\w*)", stub, re.M))


def test_every_op_has_its_summary():
    functions = [getattr(sg, name) for name in _ops.__all__ if name.islower()]
    ops = [line.split()[0] for line in stillgraph("ops").splitlines()[1 : len(functions) + 1]]
    assert [function.__doc__.split(":")[0] for function in functions] == ops
    assert "how many elements of the table are below it" in " ".join(
        sg.searchsorted.__doc__.split()
    )
    assert set(_ops.__all__) < set(sg.__all__)


def test_the_modules_own_example():
    assert doctest.testmod(sg) == (0, 5)


def test_there_is_one_version():
    version = tomllib.loads(Path("pyproject.toml").read_text())["project"]["version"]
    assert sg.__version__ == version
    assert stillgraph("--version") == f"stillgraph {version}\n"
    assert f'name = "stillgraph",\n    version = "{version}"' in Path("MODULE.bazel").read_text()
