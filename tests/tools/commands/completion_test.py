"""Shell completion."""

import shutil
import subprocess
from pathlib import Path

import pytest
from cli import ENVIRONMENT, PROGRAM, placeholder, stillgraph

WITH_PROGRAM = {**ENVIRONMENT, "PATH": f"{PROGRAM.parent}:{ENVIRONMENT['PATH']}"}


@pytest.fixture(autouse=True)
def graph(in_a_new_folder):
    names = ["image:0", "$(touch ran)"]
    feeds = "".join(placeholder(name, "U8", 1) for name in names)
    Path("a graph").write_text(feeds + "fetch: 'image:0'")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("co", ["convert", "compose", "completion"]),
        ("run g --che", ["--check-finite"]),
        ("run g --device c", ["cpu", "cuda"]),
        ("run g --device=c", ["--device=cpu", "--device=cuda"]),
        ("test 'a graph' --expect ", ["image:0="]),
        ("ops Arg", ["ArgMin", "ArgMax", "ArgSort"]),
        ("run --threads 2 'a graph' -i i", ["image:0="]),
        (r"bench a\ graph --dim i", ["image:00="]),
        ("show 'a graph' --plan -f ", ["$(touch ran)", "image:0"]),
        # With no answer, the shell offers files.
        ("run ", []),
        ("run 'a graph' -i image:0=", []),
        ("run absent -f ", []),
        ("nope -", []),
    ],
)
def test_what_is_offered(line, words):
    assert stillgraph("completion", "bash", "--line", f"stillgraph {line}").splitlines() == words


@pytest.mark.parametrize(
    ("typed", "piece", "reply"),
    [
        ("-i image:", "", "0="),
        ("-f \\$", "\\$", r"\$\(touch\ ran\)"),
        ("-f '$", "$", "$(touch ran)"),
    ],
)
def test_bash(typed, piece, reply):
    script = """eval "$(stillgraph completion bash)"
        COMP_LINE=$1 COMP_POINT=${#1}; _stillgraph stillgraph "$2"; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, "bash", f"stillgraph run 'a graph' {typed}", piece]
    assert subprocess.check_output(command, env=WITH_PROGRAM, text=True) == reply + "\n"
    assert not Path("ran").exists()


@pytest.mark.skipif(not shutil.which("fish"), reason="there is no fish")
def test_fish():
    script = "stillgraph completion fish | source; complete -C \"stillgraph run 'a graph' -i i\""
    offered = subprocess.check_output(["fish", "-c", script], env=WITH_PROGRAM, text=True)
    assert offered == "image:0=\n"


@pytest.mark.skipif(not shutil.which("zsh"), reason="there is no zsh")
def test_zsh():
    script = """compdef() { :; }; compadd() { print -rl -- $found; }
        eval "$(stillgraph completion zsh)"
        words=(stillgraph run "'a graph'" -i i) CURRENT=5 PREFIX=i; _stillgraph"""
    offered = subprocess.check_output(["zsh", "-c", script], env=WITH_PROGRAM, text=True)
    assert offered == "image:0=\n"


def test_another_shell():
    assert "bash, zsh and fish" in stillgraph("completion", "csh", code=2)
