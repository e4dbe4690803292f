"""The commands on Ascend. The test double stands in for CANN, even if that is here."""

import json
import subprocess
from pathlib import Path

import pytest
from cli import ENVIRONMENT, PROGRAM, ROOT, stillgraph

LAYOUTS = ROOT / "tests/fakes/ascend"
FINDERS = ("STILLGRAPH_CANN", "ASCEND_HOME_PATH", "LD_LIBRARY_PATH")
BARE = {name: text for name, text in ENVIRONMENT.items() if name not in FINDERS}
A_310P = {"STILLGRAPH_DOUBLE_SOC": "Ascend310P3"}

GRAPHS = {
    "square": """
placeholder { name: "x" dtype: F32 dim { size: 2 } dim { size: 2 } }
node { op: "MatMul" input: ["x", "x"] output: "y" }
fetch: "y"
""",
    "lookup": """
placeholder { name: "x" dtype: I32 dim { symbol: "n" } }
placeholder { name: "table" dtype: F32 dim { symbol: "size" } }
node { op: "Gather" input: ["table", "x"] output: "y" }
fetch: "y"
""",
    "sine": """
placeholder { name: "x" dtype: F32 }
node { op: "Sin" input: "x" output: "y" }
fetch: "y"
""",
    # The 310P refuses two nodes, of which nothing fetches the second.
    "mixed": """
placeholder { name: "x" dtype: F32 dim { size: 2 } dim { size: 2 } }
placeholder { name: "half" dtype: BF16 }
node { op: "MatMul" input: ["x", "x"] output: "y" }
node { op: "Add" input: ["y", "x"] output: "z" }
node { op: "Abs" input: "half" output: "unused" }
fetch: "z"
""",
}
RUN_SQUARE = "run square.txtpb -i x=[[1,2],[3,4]]"
SQUARED = "y: f32[2,2] [[7.0, 10.0], [15.0, 22.0]]\n"


@pytest.fixture(autouse=True)
def folder(in_a_new_folder):
    for name, text in GRAPHS.items():
        Path(f"{name}.txtpb").write_text(text)


def ascend(command, layout="split", code=0, **variables):
    named = {"STILLGRAPH_CANN": str(LAYOUTS / layout)} if layout else {}
    return stillgraph(*command.split(), code=code, env={**BARE, **named, **variables})


def npus(layout="split", **variables):
    """By name. The text must say what the JSON does."""
    listed = json.loads(ascend("devices --json", layout, **variables))
    assert ascend("devices", layout, **variables).splitlines() == [
        f"{each['name']:10} {'' if each['available'] else 'unavailable: '}{each['description']}"
        for each in listed
    ]
    return {each["name"]: each for each in listed if each["name"].startswith("ascend")}


@pytest.mark.parametrize("layout", ["split", "single"])
@pytest.mark.parametrize("device", ["ascend", "ascend:0", "ascend:1"])
def test_run(device, layout):
    assert ascend(f"{RUN_SQUARE} --device {device}", layout) == SQUARED


@pytest.mark.parametrize(
    ("layout", "runtime"), [("split", "libacl_rt.so"), ("single", "libascendcl.so")]
)
@pytest.mark.parametrize("variable", ["LD_LIBRARY_PATH", "ASCEND_HOME_PATH"])
def test_cann_is_found_as_its_set_env_leaves_it(variable, layout, runtime, tmp_path):
    (tmp_path / "lib64").symlink_to(LAYOUTS / layout)
    found = {variable: str(tmp_path if variable == "ASCEND_HOME_PATH" else tmp_path / "lib64")}
    assert ascend(f"{RUN_SQUARE} --device ascend", None, **found) == SQUARED
    assert npus(None, **found)["ascend:0"]["library"] == str(tmp_path / "lib64" / runtime)


@pytest.mark.parametrize(
    ("layout", "variables", "words"),
    [
        ("absent", {}, "cannot load CANN's runtime"),
        ("broken", {}, "has no aclrtMalloc"),
        ("split", {"STILLGRAPH_DOUBLE_DEVICES": "0"}, "CANN has "),
        ("split", {"STILLGRAPH_DOUBLE_SOC": "Ascend310"}, 'know the limits of "Ascend310"'),
        (
            "split",
            {"STILLGRAPH_DOUBLE_FAIL": "aclInit:0:500000"},
            "aclInit failed with code 500000",
        ),
    ],
)
def test_run_and_devices_say_what_is_missing(layout, variables, words):
    error = ascend(f"{RUN_SQUARE} --device ascend", layout, code=4, **variables)
    assert error.startswith("ascend:0 is unavailable: ")
    assert words in error
    entries = npus(layout, **variables).values()
    assert {(each["available"], words in each["description"]) for each in entries} == {
        (False, True)
    }


def test_a_number_beyond_the_last_npu():
    assert "CANN has 2 NPUs, numbered from 0" in ascend(f"{RUN_SQUARE} --device ascend:2", code=4)


@pytest.mark.parametrize(
    ("call", "number"),
    [
        ("aclrtSetDevice", 507033),
        ("aclrtMalloc", 207001),
        ("aclnnMatmulGetWorkspaceSize", 161002),
        ("aclnnMatmul", 561000),
    ],
)
def test_a_fault_shows_its_call_its_code_and_canns_text(call, number):
    fault = {"STILLGRAPH_DOUBLE_FAIL": f"{call}:0:{number}"}
    error = ascend(f"{RUN_SQUARE} --device ascend", code=4, **fault)
    assert "injected" in error.split(f"{call} failed with code {number} (")[1]


def test_a_refused_value_is_bad_input_in_the_cpus_words():
    command = "run lookup.txtpb -i table=[0,10,20] -i x=[2,3]"
    words = ascend(f"{command} --device ascend", code=3)
    assert "index 3" in words
    assert words == ascend(command, code=3)


def test_the_310p_multiplies_f32_only_if_allowed_and_check_foretells_it():
    run, check = f"{RUN_SQUARE} --device ascend", "check square.txtpb --device ascend --chip 310p"
    refusal = ascend(run, code=3, **A_310P)
    assert "the Ascend 310P cannot run this in f32" in refusal
    assert "--f32-matmul-in-f16" in refusal
    assert ascend(check, code=3) == refusal
    assert ascend(f"{run} --f32-matmul-in-f16", **A_310P) == SQUARED
    passed = ascend(f"{check} --f32-matmul-in-f16")
    assert passed == "square.txtpb: ok, 1 node, on the Ascend 310P\n"


def test_the_310p_does_float_arithmetic_only_if_it_may_saturate():
    run, check = "run sine.txtpb -i x=0 --device ascend:1", "check sine.txtpb --chip 310P --device"
    refusal = ascend(run, code=3, **A_310P)
    assert "Sin: the Ascend 310P cannot run this in f32" in refusal
    assert "ascend:N+saturate" in refusal
    assert ascend(f"{check} ascend:1", code=3) == refusal
    assert ascend(f"{run}+saturate", **A_310P) == ascend(run)
    assert ascend(f"{check} ascend:1+saturate") == "sine.txtpb: ok, 1 node, on the Ascend 310P\n"
    assert "unknown device" in ascend("run sine.txtpb -i x=0 --device cuda+saturate", code=2)


def test_an_operator_that_cann_lacks_is_listed_and_refused():
    lacking = npus("sparse")["ascend:0"]["description"].split(", which lacks ")[1]
    assert sorted(lacking.split(", ")) == ["aclnnCos", "aclnnSin"]
    assert "has no aclnnSin" in ascend("run sine.txtpb -i x=0 --device ascend", "sparse", code=3)
    assert ascend(f"{RUN_SQUARE} --device ascend", "sparse") == SQUARED


@pytest.mark.parametrize(
    ("soc", "family"), [("Ascend910B4", "910B"), ("Ascend910_9391", "A3"), ("Ascend310P3", "310P")]
)
def test_devices_describes_each_npu_without_starting_it(soc, family):
    no_start = "aclrtSetDevice:0:507033"
    listed = npus(STILLGRAPH_DOUBLE_SOC=soc, STILLGRAPH_DOUBLE_FAIL=no_start)
    words = f"{soc}, of the {family} family; CANN at {LAYOUTS}/split/libacl_rt.so"
    assert {name: (each["available"], each["description"]) for name, each in listed.items()} == {
        "ascend:0": (True, words),
        "ascend:1": (True, words),
    }


def test_check_lists_every_refused_node():
    command = "check mixed.txtpb --device ascend:7"
    assert ascend(command, "absent") == "mixed.txtpb: ok, 3 nodes, on the Ascend 910B\n"
    command += "+saturate"
    errors = ascend(f"{command} --chip 310P", "absent", code=3).splitlines()[::3]
    assert [error.split(": ")[:2] for error in errors] == [
        ["mixed.txtpb:4:1", "MatMul"],
        ["mixed.txtpb:6:1", "Abs"],
    ]
    with open("report.json", "w") as report:
        stillgraph(*command.split(), "--chip=310P", "--json", code=3, stdout=report)
    assert json.loads(Path("report.json").read_text()) == {"ok": False, "errors": errors}


def test_check_still_lists_the_errors_of_the_graph():
    Path("bad.txtpb").write_text(GRAPHS["mixed"].replace("Add", "Ad").replace("Abs", "Abss"))
    errors = ascend("check bad.txtpb --device ascend", "absent", code=3)
    assert errors.count("unknown op") == errors.count("bad.txtpb:") == 2
    assert errors == ascend("check bad.txtpb", code=3)


@pytest.mark.parametrize(
    ("command", "loads"),
    [
        ("devices", True),
        ("check square.txtpb --device ascend", False),
        ("ops MatMul --device ascend", False),
        (RUN_SQUARE, False),
    ],
)
def test_only_the_commands_that_need_cann_load_it(command, loads):
    ascend(command, LD_DEBUG="files", LD_DEBUG_OUTPUT="loader")
    log = "".join(file.read_text() for file in Path().glob("loader.*"))
    assert ("libacl_rt.so" in log) == loads


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (f"{RUN_SQUARE} --device ascend:", 'unknown device "ascend:"'),
        (f"{RUN_SQUARE} --device ascend0", "the devices are cpu, reference, cuda:N and ascend:N"),
        (f"{RUN_SQUARE} --f32-matmul-in-f16", "-in-f16 is for --device ascend:N, not cpu"),
        (f"{RUN_SQUARE} --device ascend --chip 310P", "--chip"),
        ("check square.txtpb --device ascend:-1", 'unknown device "ascend:-1"'),
        ("check square.txtpb --device cuda --f32-matmul-in-f16", "ascend:N, not cuda"),
        ("check square.txtpb --chip 310P", "--chip is for --device ascend:N, not cpu"),
        ("check square.txtpb --device ascend --chip 910", "the chips are 910B, A3 and 310P"),
    ],
)
def test_wrong_usage(command, words):
    assert words in ascend(command, code=2)


def test_the_program_links_no_library_of_cann():
    linked = subprocess.check_output(["ldd", PROGRAM], text=True)
    names = [line.split()[0] for line in linked.splitlines()]
    assert "libc.so.6" in names
    prefixes = "libacl", "libascend", "libnnop", "libopapi"
    assert not [name for name in names if name.startswith(prefixes)]
