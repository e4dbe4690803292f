"""Tables as people bring them: the clean table's numbers, or a message that names the cause."""

import io
import json
import shlex
from decimal import Decimal, localcontext
from pathlib import Path

import numpy as np
import pytest
from cli import assert_same, capped, dtype_name, placeholder, stillgraph

NAN, INF = np.nan, np.inf
CLEAN = [[1.5, -2], [30, 0.25]]

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def run(data, flags="", dtype="F64", rank=2, code=0, **options):
    Path("g.txtpb").write_text(placeholder("x", dtype, rank) + "fetch: 'x'")
    Path("a näme.PNG").write_bytes(data.encode() if isinstance(data, str) else data)
    arguments = ["run", "g.txtpb", "-i", "x=a näme.PNG", "-o", "y.npy", *shlex.split(flags)]
    message = stillgraph(*arguments, code=code, **options)
    return message if code else np.load("y.npy")


SAME_NUMBERS = {
    "plain": "1.5,-2\n30,0.25\n",
    "no final line end": "1.5,-2\n30,0.25",
    "header": "a,b\n1.5,-2\n30,0.25\n",
    "byte-order mark": "\ufeff1.5,-2\n30,0.25\n",
    "UTF-16": "\ufeffé\tb\r\n1.5\t-2\r\n30\t0.25\r\n".encode("utf-16-le"),
    "UTF-16, big-endian": "\ufeff1.5,-2\n30,0.25".encode("utf-16-be"),
    "UTF-32": "1.5,-2\n30,0.25".encode("utf-32"),
    "Latin-1 header": "Größe,°C\n1.5,-2\n30,0.25\n".encode("latin-1"),
    "CRLF": "a,b\r\n1.5,-2\r\n30,0.25\r\n",
    "CR": "a,b\r1.5,-2\r30,0.25\r",
    "quotes": '"a, ""b""","c\nd"\n"1.5","-2"\n" 30 " , "0.25"\n',
    "padding": "a , b\n  1.5 , -2\n30,  0.25 \n",
    "empty lines": "\n\na,b\n\n1.5,-2\n  \n30,0.25\n\n",
    "title": "Results, by day\n\na;b\n1.5;-2\n30;0.25\n",
    "padded title": "Run 7,\n,\na,b\n1.5,-2\n30,0.25\n",
    "trailing separator": "1.5,-2,\n30,0.25,\n",
    "trailing separator below the header": "a,b\n1.5,-2,\n30,0.25,\n",
    "tabs": "a b\tc, d\n1.5\t-2\n30\t0.25\n",
    "bars": "1.5|-2\n30|0.25\n",
    "aligned with spaces": "   a     b\n 1.5    -2\n  30  0.25  \n",
    "decimal commas": "1,5;-2\n30;0,25\n",
    "decimal commas in every cell": "1,5;-2,0\n30,0;0,25\n",
    "quoted decimal commas": '"1,5",-2\n30,"0,25"\n',
    "a doubtful comma and a sure one": "1,500;-2\n30;0,250\n",
    "sep line": "sep=:\n1.5:-2\n30:0.25\n",
    "comments": '# a; "b\n#c\n1.5,-2\n# 1\n# day 2, dry\n30,0.25\n# end',
    "comments between spaces": "# 2 rows\n1.5 -2\n#next day\n\n30 0.25\n",
    "comments above the header": "#1,2\n# 3,4\na,b\n1.5,-2\n30,0.25\n",
    "spellings": "+15e-1,-2.\n3E1,.25\n",
    "repeated names": "a,a\n1.5,-2\n30,0.25\n",
    "names in brackets": "[m],[kg]\n1.5,-2\n30,0.25\n",
    "a JSON array": "\ufeff[\n [1.5, -2],\n [30, 0.25]\n]\n",
}


@pytest.mark.parametrize("case", SAME_NUMBERS)
def test_the_same_numbers(case):
    assert_same(run(SAME_NUMBERS[case]), np.float64(CLEAN))


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("#N/A,NaN,NA\n,inf,-Inf\nn/a,1,\n", "", [[NAN] * 3, [NAN, INF, -INF], [NAN, 1, NAN]]),
        ("1,2,\n" * 200 + "3,4,5\n", "", [[1, 2, NAN]] * 200 + [[3, 4, 5]]),
        ("a,b\n1,\n2,\n", "", [[1, NAN], [2, NAN]]),
        ("1\t\t3\n\t5\t6\n", "", [[1, NAN, 3], [NAN, 5, 6]]),
        ('x\n1\n""\n2\n\n\n', "", [[1], [NAN], [2]]),
        ("x\r\r\n1\r\r\n2\r\r\n", "", [[1], [2]]),
        ("x\n1\n\n2\n", "--blank-rows keep", [[1], [NAN], [2]]),
        ("x\n1\n\n2\n", "--blank-rows skip", [[1], [2]]),
        ("1,2\n,\n\n3,4\n", "--blank-rows keep", [[1, 2], [NAN, NAN], [3, 4]]),
        ('""\n1\n""\n', "", [[NAN], [1], [NAN]]),
        ('a,b\n"",""\n1,2\n', "--blank-rows keep", [[NAN, NAN], [1, 2]]),
        ("a,b\n1,2\n#3,4\n# 5,6\n#x,7\n8,9\n", "--comments skip", [[1, 2], [8, 9]]),
        ("id,a\n#1,2\n3,4\n", "--comments skip --columns a", [[4]]),
        ("#N/A,1\n#2,3\n", "--comments skip", [[NAN, 1]]),
        ("id,a\n# 1,2\n#3,4\n", "--comments keep --columns a", [[2], [4]]),
        ("#;a\n# 1;2\n", "--comments keep --columns a", [[2]]),
        ("#id,a\n#12,3\n#13,4\n", "--columns a", [[3], [4]]),
        ("colour,a\n#ff0000,1\n#000000,2\n", "--columns a", [[1], [2]]),
        ("Mass\n\nname,mass\nAnn,1\n", "--columns mass", [[1]]),
        ("Rate,100\n\nname,a\nAnn,1\n", "--columns a", [[1]]),
        ("Rate,100\nname,a\nAnn,1\n", "--columns a --header yes", [[1]]),
        ("Masses of 2024\n\nbody mass\n1\n2\n", "", [[1], [2]]),
        ("x1\n1\n", "", [[1]]),
        ("Na,K\n1,2\n", "", [[1, 2]]),
        ("a,b\n", "", np.zeros((0, 2))),
        ("0,1\n2,3\n", "", [[0, 1], [2, 3]]),
        ("0\n7\n", "", [[0], [7]]),
        ("0,1\n7,8\n", "--header yes", [[7, 8]]),
        ("0,1\n7,8\n", "--header no", [[0, 1], [7, 8]]),
        ("Sales\nid,2020,2021\n1,2,3\n", "--header yes", [[1, 2, 3]]),
        ("# a,b\n0,1\n7,8\n", "--header yes", [[7, 8]]),
        ("# a,b\n1,id\n7,8\n", "--header yes", [[7, 8]]),
        ("#####\n#a,b\n1,2\n#####\n#no more, 2 left\n", "", [[1, 2]]),
        ("[m],[kg]\n1,2\n", "--columns [m]", [[1]]),
        ("1.234\t5.678\n", "", [[1.234, 5.678]]),
        ("a;b\n1,234;5\n", "--decimal ,", [[1.234, 5]]),
        ("a;b\n1,234;5\n", "--decimal .", [[1234, 5]]),
        ("1.234.567,5;-1\u00a0000\n", "--decimal ,", [[1234567.5, -1000]]),
        ("x\n1,5\n2,25\n", "--decimal ,", [[1.5], [2.25]]),
        ('"1,5","2,5"\n', "--decimal ,", [[1.5, 2.5]]),
        ("1,234\n5,678\n", "--decimal . --separator tab", [[1234], [5678]]),
        ("1:2\n", "--separator :", [[1, 2]]),
        ('name,a,b\n"Lee, ""A""\n3,4",1,2\n#5,3,4\n# end\n', "--columns b,a", [[2, 1], [4, 3]]),
        ("Name,Mass\nAnn,1\n", "--columns x=mass", [[1]]),
        ("m,M\n1,2\n", "--columns M --columns m", [[2, 1]]),
        ('"a, b",c=d\n1,2\n', """--columns '"c=d","a, b"'""", [[2, 1]]),
        (",0,1\n0,5,6\n1,7,8\n", "--columns 0,1", [[5, 6], [7, 8]]),
        (",a\n7,5\n", """--columns '"",a'""", [[7, 5]]),
        ("Exported,today\nRows,1\na,b\n1,2\n", "--columns b", [[2]]),
        ("#,name,a\n1,Ann,5\n", "--columns a", [[5]]),
        ("a,b\n,x\n1,y\n", "--columns a", [[NAN], [1]]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_reads(text, flags, expected):
    assert_same(run(text, flags), np.float64(expected))


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("a,b\n1,2\n\n3,x\n", "", 'näme.PNG: row 4, column 2 ("b"): "x" is not a number'),
        ("name,a\nAnn,1\n", "", "to pick columns by name, pass --columns"),
        ('a,b\n"x\ny",1\nz,oops\n', "--columns b", 'row 4, column 2 ("b"): "oops" is not'),
        ("1,2x\n3,4\n", "", '"2x" is not a number; if this row is a header, pass --header yes'),
        ("x1,2\n3,4\n", "", 'row 1, column 1: "x1" is not a number'),
        *[
            (f"{typo}\n2\n", "", "row 1, column 1")
            for typo in ["1.5x", "O.5", "\u22125", "ca. 5", "?"]
        ],
        ("#DIV/0!,1\n2,3\n", "", 'row 1, column 1: "#DIV/0!" is not a number'),
        *[
            (text.format(cell), "", f'column 1: "{cell}" is not a number')
            for cell in ["#ERROR!", "#WERT!", "#NV", "#####", "#SIN_DATO"]
            for text in ["1,2\n{},3\n4,5\n", "{},3\n4,5\n", "1\n{}\n2\n"]
        ],
        ("a,b\n#12,3\n", "", "row 2 begins with # but has the cells of a row"),
        ("#12,3\n4,5\n", "", "if it is a comment, pass --comments skip, or else pass --comments k"),
        ("1,2\n# 3,4\n5,6\n", "", "row 2 begins with #"),
        ("1,2\n## 3,4 # too high\n5,6\n", "", "row 2 begins with #"),
        ("1 2\n# 3 4\n5 6\n", "", "row 2 begins with #"),
        ("1;2\n#3,5;NA\n", "", "row 2 begins with #"),
        ("1\n# 2\n3\n", "", "row 2 begins with #"),
        ("#1\n2\n", "", "row 1 begins with #"),
        ("a,b\n#red,\n1,2\n", "", "row 2 begins with #"),
        ("id,name,a\n#1,Ann,2\n", "", "row 2 begins with #"),
        ("a,name\n1,Ann\n#2,Bob\n", "--columns a", "row 3 begins with #"),
        ("name,a\nAnn,1\n# Bob,2\n", "--columns a", "row 3 begins with #"),
        ("# a,b\n# 1,2\n3,4\n", "--columns a", "row 2 begins with #"),
        *[
            (f"id,b\nx,2\n# of beds,{cell}\ny,6\n", "--columns b", "row 3 begins with #")
            for cell in ["NA", "", "4O", "12%", "12 kg"]
        ],
        ("1,2\n#ff0000,3\n", "", "if the row is a comment, pass --comments skip"),
        ("name,a\n#note\nAnn,1\n", "--columns a", "if the row is a comment, pass --comments skip"),
        ("#1,2\n#3,4\n", "", "the table is empty; if # begins no comment, pass --comments keep"),
        ("1,2\n#REF!,3\n", "--comments skip", '"#REF!" is not a number'),
        ("a,b,c\n,\n", "--blank-rows keep", "row 2, column 3"),
        ("name,a\nAnn,1\n\nname,a\nBob,2\n", "--columns a", 'row 4, column 2 ("a"): "a" is not'),
        ("name,a\nAnn,1\nname,a,b\nBob,2,3\n", "--columns a", "row 3, column 3"),
        ("Ann,1\nname,a\nzoe,2\n", "--columns a", "row 1 looks like data, but is above the header"),
        ("Ann,1\nBob,2\nname,a\n", "--columns a", "row 2 looks like data"),
        ("\u2014,\u2014\n1,2\n", "", "row 1, column 1"),
        ('// note\n{"x": [1, 2]}\n', "", "row 2 is neither all names nor all numbers"),
        ("about 5,6 kg\n", "", '"about 5" is not a number'),
        ("name,a\nAnn,1\n\nThe end\n", "", 'row 2, column 1 ("name"): "Ann" is not a number'),
        ("m,x\n1,2\n", "--columns m,M", 'is the only match for both "m" and "M"'),
        ("# a,b\n2020,2021\n1,2\n", "--header yes", "may be row 2 or the comment above it"),
        ("a,b\nx,y\n1,2\n", "", 'row 2, column 1 ("a"): "x"'),
        ("1\na,b\n1,2\n", "", "row 2, column 2: the row has 2 cells, but row 1 has 1"),
        ("Sales\nid,2020\n1,2\n", "", "row 2 is neither all names nor all numbers"),
        ("0,1\n7,8\n", "", "pass --header yes if it is one, or else pass --header no"),
        ("0\n0.5\n", "", "row 1 counts from 0"),
        (",a\n0,5\n", "", "row 1, column 1 has no name, so it may be an index"),
        (",0,1\n0,5,6\n", "", "row 1, column 1 has no name, so it may be an index"),
        ("a;b\n5;1,234\n", "", 'row 2, column 2 ("b"): the comma in "1,234" may be a decimal mark'),
        ("a;b\n5;1.234\n", "", "for the first, pass --decimal '.', and for the second"),
        ('1,2\n2.5,3\n"1,234",4\n', "", 'row 3, column 1: "1,234" and "2.5" in row 2, column 1'),
        ("1;2\n3,5;4\n5.5;6\n", "", "differ in their decimal marks"),
        ('"1,234.5"\n', "", "if its digits are in groups, pass --decimal '.'"),
        ("1.5;2\n", "--decimal ,", '"1.5" is not a number when the decimal mark is a comma'),
        ("12,34;2\n", "--decimal .", '"12,34" is not a number'),
        ("x\n1,5\n2,5\n", "", "if its comma is a decimal mark, pass --decimal ','"),
        ("a,b,c\n1,2,3\n4,5\n", "", 'row 3, column 3 ("c"): the row has 2 cells, but row 1 has 3'),
        ("1,2\n3,4\n5,6,7\n", "", "row 3, column 3: the row has 3 cells, but row 1 has 2"),
        ("1,2,3,\n4,5,\n", "", "row 2, column 3: the row has 2 cells"),
        ("a,b\nLee, A,1\n", "--columns b", "row 2, column 3: the row has 3 cells"),
        ("x\n1\n\n2\n", "", 'row 3, column 1 ("x"): a blank row in a single column may be'),
        ('1,2\n3,"4\n', "", "row 2, column 2: a quote is never closed"),
        ('a,b\n1,"5 in\n2,"7 in\n', "--columns a", "row 2, column 2: text follows the closing"),
        ("mass,age\n1,2\n", "--columns mas", 'row 1 has no column "mas"; did you mean "mass"?'),
        ("a,b,a\n1,2,3\n", "--columns a", 'columns 1 and 3 are both named "a"'),
        ("é,b\n1,2\n".encode("latin-1"), "--columns é", "row 1, which is not UTF-8, has no column"),
        ("1\n2\n".encode("utf-16") + b"\0\xdc", "", "line 3: malformed UTF-16"),
        ("1:2\n", "--header no", "if it is several, pass --separator"),
        ("1,1e999\n", "", '"1e999" does not fit f64'),
        ("not a table\n", "", '"not a table" is not a number'),
        ("\n# nothing\n", "", "the table is empty"),
        ("[[1, 2], [3]]", "", "not all of one length"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals(text, flags, words):
    assert words in run(text, flags, code=3)


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("header", [[], [["a", "b"]]])
@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_row_of_separators_never_vanishes(separator, header, at):
    rows = header + CLEAN[:at] + [["", ""]] + CLEAN[at:]
    text = "".join(separator.join(map(str, row)) + "\r\n" for row in rows)
    message = run(text, code=3)
    assert f"row {len(header) + at + 1} has only separators" in message
    assert "pass --blank-rows keep" in message
    assert_same(run(text, "--blank-rows keep"), np.insert(CLEAN, at, NAN, axis=0))
    assert_same(run(text, "--blank-rows skip"), np.float64(CLEAN))


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ";"])
def test_what_numpy_writes(delimiter):
    table = np.random.default_rng(0).standard_normal((150, 3)) * [1, 1e-300, 1e300]
    out = io.BytesIO()
    np.savetxt(out, table, delimiter=delimiter, header=delimiter.join("abc"), footer="the end")
    assert_same(run(out.getvalue()), table)
    assert_same(run(out.getvalue(), "--columns c,b"), table[:, [2, 1]])


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_integers_are_exact_and_in_range(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    text = f"{low},{high}\n{low}.0,{high}0e-1\n+1e2,-0\n{low},{high - 2}\n"
    expected = np.array([[low, high], [low, high], [100, 0], [low, high - 2]], dtype)
    assert_same(run(text, dtype=dtype_name(dtype)), expected)
    for bad in [low - 1, high + 1, "1.00000000000000000000001"]:
        message = run(f"1\n2\n{bad}\n", dtype=dtype_name(dtype), code=3)
        assert f'row 3, column 1: "{bad}" does not fit' in message


def test_other_cells_that_are_no_floats():
    assert_same(run("TRUE,false\n0,1\n", dtype="BOOL"), [[True, False], [False, True]])
    assert "column 2: the value is missing, and i32" in run("1,2\n3,\n", dtype="I32", code=3)
    assert '"1e-999" does not fit' in run("1e-999\n", dtype="I32", code=3)
    assert "may group digits" in run("1.000;2\n", dtype="I32", code=3)
    assert "pass --decimal '.'" in run("1,234;2\n", dtype="I32", code=3)
    assert_same(run("1.5,300\n", "--cast", dtype="U8"), np.uint8([[1, 255]]))


@pytest.mark.parametrize("dtype", ["F16", "BF16", "F32"])
def test_floats_are_rounded_once(dtype):
    """A hair to either side of a tie is on the tie as an f64."""
    end = {"F16": 0x7BFF, "BF16": 0x7F7F, "F32": 0x7F7FFFFF}[dtype]
    bits = np.append(np.random.default_rng(0).integers(0, end, 500), [0, 1, end - 1])
    low, high = (
        np.uint16(b).view("f2") if dtype == "F16" else np.uint32(b << 16 * (end < 2**16)).view("f4")
        for b in (bits, bits + 1)
    )
    with localcontext(prec=300):
        ties = [Decimal((float(a) + float(b)) / 2) for a, b in zip(low, high, strict=True)]
        text = "".join(f"{t - t / 10**30},{t},-{t + t / 10**30:f}\n" for t in ties)
    assert_same(run(text, dtype=dtype), np.stack([low, np.where(bits % 2, high, low), -high], 1))


def test_the_ends_of_a_floats_range():
    assert_same(run("1e-999,-1e-999,65519.9\n", dtype="F16"), np.float16([[0, -0.0, 65504]]))
    assert '"65520" does not fit f16' in run("65520\n", dtype="F16", code=3)


def test_ranks():
    assert_same(run("x\n1\n2\n", rank=1), [1.0, 2.0])
    assert_same(run("1,2\n", rank=1), [1.0, 2.0])
    assert_same(run("a,b\n", "--columns b", rank=1), np.zeros(0))
    assert_same(run("x\n7\n", rank=0), 7.0)
    assert "has 2 rows and 2 columns; to pick one" in run("1,2\n3,4\n", rank=1, code=3)
    assert "expected f64[x0,x1,x2], but the table has 1 row" in run("1\n", rank=3, code=3)


@pytest.mark.parametrize("path", ["-", "/dev/stdin"])
def test_pipes(path):
    Path("g.txtpb").write_text(placeholder("x", "I8", 1) + "fetch: 'x'")
    assert stillgraph("run", "g.txtpb", "-i", f"x={path}", input=b"1\n2\n") == "x: i8[2] [1, 2]\n"


def two_feeds(arguments, code=0):
    graph = placeholder("a:0/b.c", "I8", 2) + placeholder("y", "I8", 2) + "fetch: ['a:0/b.c', 'y']"
    Path("g.txtpb").write_text(graph)
    Path("t.csv").write_text("p,q\n1,2\n")
    Path("u.csv").write_text("0,1\n5,6\n")
    np.save("t.npy", [[3]])
    printed = stillgraph("run", "g.txtpb", "--json", *shlex.split(arguments), code=code)
    return printed if code else [tensor["values"] for tensor in json.loads(printed).values()]


def test_each_feed_may_have_its_own_flags():
    both = "-i a:0/b.c=t.csv -i y=t.csv"
    assert two_feeds(f"{both} --columns q") == [[[2]], [[2]]]
    assert two_feeds(f"{both} --columns a:0/b.c=p --columns q") == [[[1]], [[2]]]
    assert two_feeds("-i a:0/b.c=t.csv -i y=t.npy --columns q") == [[[2]], [[3]]]
    assert "pass --header 'y=no'" in two_feeds("-i a:0/b.c=t.csv -i y=u.csv", code=3)
    assert two_feeds("-i a:0/b.c=t.csv -i y=u.csv --header y=no") == [[[1, 2]], [[0, 1], [5, 6]]]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("-i y=[[1]] --columns p", 2, "--columns is for a CSV file, and none is given"),
        ("-i y=t.npy --header no", 2, "--header is for a CSV file, and none is given"),
        ("-i y=t.npy --columns p", 3, "t.npy: --columns is for a CSV file, which this is not"),
        ("-i y=t.csv --columns z=p", 2, 'no CSV file is given for "z"'),
        ("-i y=t.csv --columns ''", 2, "--columns"),
        ("-i y=t.csv --columns p --header no", 2, "excludes --header no"),
        ("-i y=t.csv --header maybe", 2, '--header takes "yes" or "no", not "maybe"'),
        ("-i y=t.csv --separator 1", 2, "--separator takes tab, space or a mark"),
    ],
)
def test_flags_that_cannot_apply(arguments, code, words):
    assert words in two_feeds(arguments, code)


def test_limits():
    assert run("1," * (2**22 - 1) + "1", dtype="U8", **capped()).shape == (1, 2**22)
    assert "more columns than the limit of 4194304" in run("1," * 2**23, code=3, **capped())
    # Lines times columns would be 800 GB.
    wide = "1," * 10**5 + "1" + "\n" * 10**6
    assert run(wide, "--blank-rows keep", **capped()).shape == (1, 10**5 + 1)
    assert len(run("1\n" + "9x" * 10**6, code=3, **capped())) < 300


@pytest.mark.parametrize(
    ("given", "dtype", "changed"),
    [
        (np.asfortranarray([[0.5, 0.1], [0.2, 1]]), "F32", "0.1"),
        ([[1, 2**63 - 1]], "F32", "9223372036854775807"),
        ([[1, 2**53 + 1]], "F64", "9007199254740993"),
        ([[1, 2**31]], "I32", "2147483648"),
        ([[1, NAN]], "I32", "nan"),
        (np.float32([[1, 257]]), "BF16", "257.0"),
    ],
)
def test_a_binary_file_converts_only_if_its_values_survive(given, dtype, changed):
    out = io.BytesIO()
    np.save(out, given)
    assert f"its value {changed} would change" in run(out.getvalue(), dtype=dtype, code=3)


def test_a_cast_does_not_round_ids():
    message = run(f"{2**53 + 1}\n1.5\n", "--cast", dtype="I64", code=3)
    assert "would round the whole numbers above 2^53" in message
