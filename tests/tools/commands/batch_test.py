"""`run` over folders and patterns."""

import csv
import io
import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli import PROGRAM, WITH_CUDA_DOUBLE, assert_same, on_terminal, outcome, stillgraph
from PIL import Image

GRAPH = """
placeholder { name: "x" dtype: U8 dim { symbol: "rows" } dim { size: 2 } }
placeholder { name: "y" dtype: U8 dim { symbol: "more" } dim { size: 2 } }
placeholder { name: "step" dtype: U8 default { dtype: U8 uints: 1 } }
node { op: "Add" input: ["x", "step"] output: "next" }
node { op: "Sum" input: "next" output: "sums" attr { name: "axes" ints: 0 } }
node { op: "Max" input: "x" output: "top" }
node { op: "Concat" input: ["x", "y"] output: "both" }
fetch: ["sums", "top"]
"""
A, B, C = np.uint8([[1, 2]]), np.uint8([[3, 4], [5, 6]]), np.uint8([[7, 8]])
TABLE = "file,sums[0],sums[1],top\nin/a.npy,2,3,2\nin/b.png,10,12,6\nin/c.csv,8,9,8\n"


@pytest.fixture(autouse=True)
def inputs(in_a_new_folder):
    Path("g.txtpb").write_text(GRAPH)
    Path("in/deeper").mkdir(parents=True)
    Path("in/c.csv").write_text("7,8\n")
    Image.fromarray(B).save("in/b.png")
    np.save("in/a.npy", A)
    np.save("in/deeper/a.npy", C)
    Path("in/.DS_Store").write_bytes(b"\0")
    os.mkfifo("in/pipe")


def run(*arguments, **options):
    return stillgraph("run", "g.txtpb", *arguments, **options)


def files_in(table):
    return [row["file"] for row in csv.DictReader(io.StringIO(table))]


def test_a_row_for_each_file():
    assert run("-i", "x=in") == run("-i", "x=in/", "--threads", 1) == TABLE
    assert run("-i", "x=in", "-o", "rows.tsv") == ""
    assert Path("rows.tsv").read_text() == TABLE.replace(",", "\t")
    assert "in/a.npy,11,12,2\n" in run("-i", "x=in", "-i", "step=10")


def test_a_shape_that_varies_is_a_list_in_one_cell():
    rows = list(csv.DictReader(io.StringIO(run("-i", "x=in", "-f", "next"))))
    assert [json.loads(row["next"]) for row in rows] == [(x + 1).tolist() for x in (A, B, C)]


def test_json_rows():
    lines = run("-i", "x=in", "-f", "top", "--json")
    rows = [json.loads(line) for line in lines.splitlines()]
    top = {"dtype": "u8", "shape": [], "values": 6}
    assert rows[1] == {"file": "in/b.png", "fetches": {"top": top}}
    run("-i", "x=in", "-f", "top", "-o", "rows.jsonl")
    run("-i", "x=in", "-f", "top", "-o", "rows.json")
    assert Path("rows.jsonl").read_text() == lines
    assert json.loads(Path("rows.json").read_text()) == rows


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        ("in/*.npy", "in/a.npy"),
        ("in/[bc].???", "in/b.png in/c.csv"),
        ("*/*/a.*", "in/deeper/a.npy"),
        ("**/**/*.npy", "in/a.npy in/deeper/a.npy"),
        ("in/**", "in/a.npy in/b.png in/c.csv in/deeper/a.npy"),
    ],
)
def test_patterns(pattern, files):
    Path("in/deeper/loop").symlink_to("..")
    assert files_in(run("-i", f"x={pattern}")) == files.split()


def test_names_stay_text():
    names = ["-", "3", '=cmd|"a",b\nc', "[é]*"]
    os.mkdir("odd")
    os.chdir("odd")
    for name in names:
        Path(name).write_text("1,2\n")
    command = ["run", "../g.txtpb", "-i", "x=*"]
    assert files_in(stillgraph(*command)) == ["'-", "3", "'" + names[2], names[3]]
    assert [json.loads(r)["file"] for r in stillgraph(*command, "--json").splitlines()] == names
    assert stillgraph("run", "../g.txtpb", "-i", "x=[é]*", "-f", "top") == "top: u8[] 2\n"


def test_a_file_for_each():
    run("-i", "x=in/**", "-f", "next", "-o", "out/{name}.png")
    for name, x in [("a", A), ("b", B), ("c", C), ("deeper/a", C)]:
        assert_same(np.asarray(Image.open(f"out/{name}.png")), x + 1)
    run("-i", "x=in", "-o", "new/")
    assert_same(np.load("new/b.npz")["sums"], np.uint64([10, 12]))


def test_files_are_paired_by_name():
    os.mkdir("other")
    for name, y in [("a", C), ("b", A), ("c", B)]:
        np.savez(f"other/{name}.npz", y=y)
    for second in ["-i", "y=other"], ["--inputs", "other/*.npz"]:
        run("-i", "x=in", *second, "-f", "both", "-o", "out/{name}.npy")
        assert_same(np.load("out/c.npy"), np.concat([C, B]))
    os.rename("other/b.npz", "other/d.npz")
    message = run("-i", "x=in", "-i", "y=other", code=3)
    assert message == 'in/b.png: files are paired by name, and other has none named "b"\n'


def tables(**texts):
    Path("tables").mkdir()
    for name, text in texts.items():
        Path(f"tables/{name}.csv").write_text(text)
    return "run", "g.txtpb", "-i", "x=tables", "-f", "sums"


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("p,q\n", "q,p\n", 'column 1 is "q" here and "p" in tables/a.csv; to match columns by'),
        ("p,q\n", "p,r\n", 'column 2 is "r" here and "q" in tables/a.csv'),
        ("m,M\n", "M,m\n", 'column 1 is "M" here and "m" in tables/a.csv'),
        ("p,q\n", "p,p\n", 'column 2 is "p" here and "q" in tables/a.csv'),
        ("# p,q\n", "# q,p\n", 'column 1 is "q" here and "p" in tables/a.csv'),
        ("# p,q\n# By a logger\n", "# q,p\n# By a logger\n", 'column 1 is "q" here and "p" in'),
        ("p,q\n", "", "it has no header, and tables/a.csv has one"),
        ("", "p,q\n", "it has a header, and tables/a.csv has none"),
    ],
)
def test_tables_whose_headers_differ_are_refused(first, second, words):
    command = tables(a=first + "1,2\n", b=second + "3,4\n", c=first + "5,6\n")
    for threads in 1, 4:
        code, rows, errors = outcome(*command, "--threads", threads)
        assert (code, files_in(rows)) == (3, ["tables/a.csv", "tables/c.csv"])
        assert errors.startswith(f'feed "x": tables/b.csv: {words}')
    assert "tables/b.csv,4,5\n" in stillgraph(*command, "--by-position")


def test_tables_are_matched_by_name_with_columns():
    command = tables(a="p,q\n1,2\n", b="Q,r,P\n2,9,1\n", c="p\n1\n", d="1,2\n")
    errors = stillgraph(*command, code=3)
    assert 'tables/c.csv: column 2 is missing here and "q" in tables/a.csv' in errors
    code, rows, errors = outcome(*command, "--columns", "p,q")
    assert (code, rows) == (3, "file,sums[0],sums[1]\ntables/a.csv,2,3\ntables/b.csv,2,3\n")
    assert 'tables/c.csv: row 1 has no column "q"' in errors
    assert 'tables/d.csv: row 1 has no column "p"' in errors


def test_tables_are_compared_with_the_first_that_runs():
    command = tables(a="p,q,r\n1,2,3\n", b="p,q\n1,2\n", c="Title\n\nP;Q\n1;2\n", d="# p q\n1 2\n")
    np.save("tables/e.npy", A)
    assert stillgraph(*command, code=3).endswith('1 of 5 inputs failed: "tables/a.csv"\n')


def test_it_carries_on_past_bad_files():
    Path("in/a2.npy").write_bytes(Path("in/a.npy").read_bytes()[:-1])
    np.save("in/b2.npy", np.uint8([1, 2, 3]))
    Path("in/gone.npy").symlink_to("nowhere")
    code, table, errors = outcome("run", "g.txtpb", "-i", "x=in")
    assert (code, table) == (3, TABLE)
    *each, summary = errors.splitlines()
    assert summary == '3 of 6 inputs failed: "in/a2.npy", "in/b2.npy", "in/gone.npy"'
    assert "in/a2.npy: " in each[0]
    assert each[1].startswith('in/b2.npy: feed "x": expected u8[rows,2]')
    run("-i", "x=in", "-o", "rows.json", code=3)
    rows = json.loads(Path("rows.json").read_text())
    assert ["error" in row for row in rows] == [False, True] * 3


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("-i x=in/*.gif", 3, "in/*.gif: matches no file"),
        ("-i x=absent/*", 3, "absent/: cannot list"),
        ("-i x=in -f both", 3, 'missing feed "y"'),
        ("-i x=in -i y=absent.npy", 3, "absent.npy: cannot open"),
        ("-i x=in -i step=[1]", 3, 'feed "step": expected u8[]'),
        ("-i x=in -f tops", 3, 'did you mean "top"?'),
        ("-i x=in -o all.npz", 2, "'out/{name}.npy'"),
        ("-i x=in -o {name}.npy", 2, "holds one tensor, not 2"),
        ("-i x=in -f next -o in/{name}.npy", 2, "in/a.npy is an input, and -o would replace it"),
        ("-i x=in -o in/c.csv", 2, "in/c.csv is an input"),
        ("-i x=in -o g.txtpb/", 3, "cannot make the folder"),
    ],
)
def test_what_would_fail_for_all_is_said_once(arguments, code, words):
    result = outcome("run", "g.txtpb", *arguments.split())
    assert result[:2] == (code, "")
    assert words in result[2]
    assert result[2].count("\n") == 1


def test_two_inputs_never_share_an_output():
    np.save("in/b.npy", A)
    assert "in/b.npy and in/b.png have one name" in run("-i", "x=in", "-o", "out/", code=3)
    assert len(files_in(run("-i", "x=in"))) == 4


def test_the_bar_is_drawn_and_erased_on_a_terminal():
    shown = on_terminal("run", "g.txtpb", "-i", "x=in", "-o", "rows.csv")
    assert "[........................] 0/3" in shown
    assert shown.endswith("\r\x1b[K")
    lines = on_terminal("run", "g.txtpb", "-i", "x=in").split("\r\n")
    assert "\n".join(line.split("\x1b[K")[-1] for line in lines) == TABLE


def many(count, rows):
    folder = Path(f"many{count}")
    folder.mkdir()
    np.save(folder / "0.npy", np.ones((rows, 2), "u1"))
    for index in range(1, count):
        os.link(folder / "0.npy", folder / f"{index}.npy")
    return [PROGRAM, "run", "g.txtpb", "-i", f"x={folder}", "--threads", "2"]


def peak_kibibytes(command):
    """Of the program itself: what wait4 gives would start at this process's own size."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        while child.stdout.read(4096):
            status = Path(f"/proc/{child.pid}/status").read_text()
            peak = max([peak, *(int(x.split()[1]) for x in status.split("\n") if "VmHWM" in x)])
    assert child.returncode == 0
    return peak


def test_memory_does_not_grow_with_the_files():
    few, lots = (peak_kibibytes(many(count, 50_000)) for count in (1000, 10_000))
    assert 0 < lots < few + 2048


def test_a_closed_pipe_ends_it_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(many(5000, 1), **pipes) as child:
        child.stdout.readline()
        child.stdout.close()
        assert (child.wait(), child.stderr.read()) == (-signal.SIGPIPE, b"")


def test_on_the_cuda_double():
    assert run("-i", "x=in", "--device", "cuda", env=WITH_CUDA_DOUBLE) == TABLE


def test_a_pattern_may_name_folders():
    assert files_in(run("-i", "x=in/d*/")) == ["in/deeper/a.npy"]


def test_mistakes_that_would_strike_every_input_are_refused_at_once():
    assert "the only field" in run("-i", "x=in", "-o", "{stem}.csv", code=2)
    assert "for a folder or a pattern" in run("-i", "x=in/a.npy", "-o", "{name}.npz", code=2)
    assert '"x" twice' in run("-i", "x=in", "-i", "x=in/a.npy", code=2)


def test_a_state_goes_from_each_input_to_the_next():
    def tops(*arguments):
        given = "-i", "x=in/*.*", "-f", "top", "--state", "step=top", *arguments
        return [line.split(",")[1] for line in run(*given).splitlines()[1:]]

    Path("g.txtpb").write_text(GRAPH.replace('"Max" input: "x"', '"Max" input: "next"'))
    assert tops() == ["3", "9", "17"]
    assert tops("-i", "step=100") == ["102", "108", "116"]
    assert "cannot feed" in run("-i", "x=in", "--state", "step=sums", code=3)
