"""What the manual shows is what happens."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import skimage
from cli import PROGRAM, ROOT, WITH_ASCEND_DOUBLE, WITH_CUDA_DOUBLE, stillgraph

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_DOUBLES = {**WITH_CUDA_DOUBLE, "STILLGRAPH_CANN": WITH_ASCEND_DOUBLE["STILLGRAPH_CANN"]}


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
    for name, text in blocks(page, r"\w+ file=(\S+)"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    for example in "".join(blocks(page, "console")).split("$ stillgraph ")[1:]:
        arguments, shown = example.split("\n", 1)
        command = [PROGRAM, *shlex.split(arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=WITH_DOUBLES, capture_output=True, text=True
        )
        printed = done.stdout + done.stderr
        # "…" stands for any text within a line, such as a time.
        if not re.fullmatch(re.escape(shown).replace("…", ".*"), printed):
            assert printed == shown


def test_the_program_shown_is_what_the_passes_print(tmp_path):
    page = ROOT / "docs/architecture.md"
    ((name, text),) = blocks(page, r"\w+ file=(\S+)")
    (tmp_path / name).write_text(text)
    command = [PROGRAM, "show", tmp_path / name, "--plan"]
    done = subprocess.run(
        command, env={"STILLGRAPH_PASSES": "print"}, capture_output=True, text=True
    )
    assert done.stderr.split("== after push_views\n")[1] == blocks(page, "ir")[0]


@pages_with("cpp")
def test_cpp(page, tmp_path):
    comments = re.findall(
        r"std::cout[^;]*;((?:\s*// .*)(?:\n {20,}// .*)*)", "".join(blocks(page, "cpp"))
    )
    shown = re.findall(r"// (.*)", "".join(comments).replace("  //", "\n//"))
    command = [ROOT / "tests/docs/cpp_examples", page.name]
    printed = subprocess.check_output(
        command, cwd=tmp_path, text=True, env=WITH_DOUBLES
    ).splitlines()
    assert [re.sub(r"^\S+\.cc:\d+", "...", line) for line in printed] == shown


@pages_with("python")
def test_python(page, tmp_path):
    code = "".join(blocks(page, "python"))
    environment = {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    assert printed.decode().splitlines() == re.findall(r"print\(.*\)  # (.*)", code)


def test_c():
    examples = "".join(file.read_text() for file in ROOT.glob("examples/**/*.c"))
    assert [block for page in PAGES for block in blocks(page, "c") if block not in examples] == []
    shown = blocks(ROOT / "docs/c-api.md", "c")[0]
    printed = subprocess.check_output(["examples/run_from_c", "examples/buckets.txtpb"], text=True)
    assert f"// {printed}" in shown


def test_the_build_files_shown_are_those_that_the_packages_are_tested_with():
    files = [file.read_text() for file in ROOT.glob("tests/packaging/consumer/*")]
    shown = blocks(ROOT / "docs/install.md", "(?:cmake|starlark)")
    assert [any(block in text for text in files) for block in shown] == [True] * len(shown) != []


def test_the_readmes_first_command():
    arguments = blocks(PAGES[0], "sh")[0].splitlines()[0].split(" -- ")[1]
    assert stillgraph(*shlex.split(arguments)) == blocks(PAGES[0], "text")[0]


def test_every_command_has_an_example():
    examples = "".join(blocks(ROOT / "docs/cli.md", "console"))
    commands = stillgraph("completion", "bash", "--line", "stillgraph ").split()
    assert set(re.findall(r"^\$ stillgraph (\w+)", examples, re.M)) == set(commands)


def test_the_rules_shown_are_those_of_the_examples():
    def tokens(text):
        return re.sub(r"\s|,", "", text)

    rules = blocks(ROOT / "docs/bazel.md", "starlark")
    assert len(rules) == 2
    assert all(tokens(rule) in tokens((ROOT / "examples/BUILD").read_text()) for rule in rules)


def test_the_picture_is_of_todays_drawing():
    drawn = stillgraph("show", "examples/buckets.txtpb", "--dot")
    picture = (ROOT / "docs/buckets.svg").read_text()
    assert set(re.findall(r"\w+\[.*?\]", picture)) == set(re.findall(r"[fi]\d\d\[.*?\]", drawn))
    assert picture.count('class="cluster"') == drawn.count("subgraph cluster") > 0


def test_the_op_reference_is_current_and_its_ops_are_counted():
    generated = subprocess.check_output([ROOT / "tools/op_reference"], text=True)
    hint = "run tools/bazel run //tools:op_reference > docs/ops.md"
    assert (ROOT / "docs/ops.md").read_text() == generated, hint
    rows = re.findall(r"^\| `.*", generated, re.M)
    assert [row for row in rows if row.endswith("|  |")] == []
    assert f"There are {len(rows)} ops" in PAGES[0].read_text()


def test_the_table_of_support_is_current():
    generated = subprocess.check_output([ROOT / "tools/support_table"], text=True)
    hint = "run tools/bazel run //tools:support_table > docs/support.md"
    assert (ROOT / "docs/support.md").read_text() == generated, hint


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_to_headings(page):
    for target, anchor in re.findall(r"\]\(([\w/.-]*)#([\w-]+)\)", page.read_text()):
        text = (page.parent / target if target else page).read_text()
        headings = re.findall(r"^#+ (.*)", text, re.M)
        assert anchor in map(anchor_of, headings)


def test_the_readmes_speed_ups_are_those_of_the_sections_that_it_links_to():
    rows = re.findall(
        r"^\| \[.*?\]\((.*?)#(.*?)\).*\| ([\d.]+)(?: to |, )?([\d.]*) \|$",
        PAGES[0].read_text(),
        re.M,
    )
    assert len(rows) >= 12
    for page, anchor, *figures in rows:
        sections = re.split(r"^## ", (ROOT / page).read_text(), flags=re.M)
        (section,) = (s for s in sections if anchor_of(s.splitlines()[0]) == anchor)
        assert all(f" {figure}x" in section for figure in figures if figure), (anchor, figures)
