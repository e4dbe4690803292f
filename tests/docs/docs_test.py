"""What the manual shows is what happens."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import skimage
from cli import ENVIRONMENT, PROGRAM, ROOT, stillgraph

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, label):
    return re.findall(rf"^```{label}\n(.*?)^```", page.read_text(), re.M | re.S)


def pages_with(label):
    return pytest.mark.parametrize(
        "page", [p for p in PAGES if blocks(p, label)], ids=lambda p: p.name
    )


@pages_with("console")
def test_commands(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "astronaut.png").symlink_to(Path(skimage.__file__).parent / "data/astronaut.png")
    for name, text in blocks(page, r"textproto file=(\S+)"):
        (tmp_path / name).write_text(text)
    for example in "".join(blocks(page, "console")).split("$ stillgraph ")[1:]:
        arguments, shown = example.split("\n", 1)
        command = [PROGRAM, *shlex.split(arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True
        )
        assert done.stdout + done.stderr == shown


@pages_with("cpp")
def test_cpp(page, tmp_path):
    shown = re.findall(r"std::cout[^;]*;\s*// (.*)", "".join(blocks(page, "cpp")))
    command = [ROOT / "tests/docs/cpp_examples", page.name]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert [re.sub(r"^\S+\.cc:\d+", "...", line) for line in printed] == shown


def test_the_readmes_first_command():
    arguments = blocks(PAGES[0], "sh")[0].splitlines()[0].split(" -- ")[1]
    assert stillgraph(*shlex.split(arguments)) == blocks(PAGES[0], "text")[0]


def test_every_op_is_in_the_reference_and_counted():
    ops = subprocess.check_output([ROOT / "tests/docs/list_ops"], text=True).split()
    reference = (ROOT / "docs/ops.md").read_text()
    assert [op for op in ops if f"`{op}`" not in reference] == []
    assert f"There are {len(ops)} ops" in PAGES[0].read_text()
