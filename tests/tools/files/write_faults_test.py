"""A full disk, a signal or a closed pipe leaves no partial file, and spoils no existing one."""

import os
import resource
import shutil
import signal
import subprocess

import numpy as np
import pytest
from cli import ENVIRONMENT, PROGRAM, ROOT, assert_same, placeholder, stillgraph
from makers import noise

FORMATS = ["npy", "npz", "safetensors", "csv", "tsv", "json", "png"]
PIXELS = noise(200, 200)
OLD = b"an earlier result"


@pytest.fixture
def out(tmp_path):
    """The folder to write in; the graph and its feed lie beside it."""
    (tmp_path / "g.txtpb").write_text(placeholder("x", "U8", 2) + "fetch: 'x'")
    np.save(tmp_path / "x.npy", PIXELS)
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture(params=[{}, {"FAULT_NO_TMPFILE": "1"}], ids=["nameless", "named"])
def env(request):
    """Both ways of holding an unfinished file."""
    return {**ENVIRONMENT, "LD_PRELOAD": ROOT / "tests/tools/files/libfaults.so", **request.param}


def saving(out, name):
    return ["run", out.parent / "g.txtpb", "-i", f"x={out.parent}/x.npy", "-o", out / name]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def ended(command, **options):
    options = {"env": ENVIRONMENT, "stderr": subprocess.PIPE, "timeout": 60, **options}
    done = subprocess.run(command, check=False, **options)
    return done.returncode, done.stderr.decode()


def unshared(*flags):
    """The start of a command that runs in namespaces of its own."""
    if not shutil.which("unshare") or ended(["unshare", *flags, "true"])[0]:
        pytest.skip("this machine gives no user namespaces")
    return ["unshare", *flags]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_full_disk(out, env, kind):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    (out / f"old.{kind}").write_bytes(OLD)
    for name, cause, options in [
        (f"old.{kind}", "File too large", {"env": env, "preexec_fn": limit}),
        (f"new.{kind}", "No space left", {"env": {**env, "FAULT_IN": "write"}}),
        (f"old.{kind}", "No space left", {"env": {**env, "FAULT_IN": "fsync"}}),
    ]:
        message = stillgraph(*saving(out, name), code=3, **options)
        assert message.startswith(f"{out / name}: cannot write: {cause}")
        assert contents(out) == {f"old.{kind}": OLD}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_small_file_system(out, kind):
    script = """
        mount -t tmpfs -o size=16k tmpfs "$0" || exit 77
        printf old > "$0/y.$KIND"; "$@"; echo $? $(ls -A "$0") $(cat "$0"/*) >&2"""
    command = [*unshared("-rm"), "sh", "-c", script, out, PROGRAM, *saving(out, f"y.{kind}")]
    code, message = ended(command, env={**ENVIRONMENT, "KIND": kind})
    if code == 77:
        pytest.skip("this machine allows no mounts")
    assert message.endswith(f"cannot write: No space left on device\n3 y.{kind} old\n")


def has_nameless_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_RDWR))
    except OSError:
        return False
    return True


@pytest.mark.parametrize(
    ("kind", "call", "name"),
    [(kind, "write", name) for kind in FORMATS for name in ("SIGINT", "SIGTERM", "SIGKILL")]
    + [("npy", "fsync", name) for name in ("SIGINT", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGPIPE")],
)
def test_a_signal_in_mid_write(out, env, kind, call, name):
    number = signal.Signals[name]

    def prepare():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if name != "SIGKILL":
            signal.signal(number, signal.SIG_DFL)

    (out / f"y.{kind}").write_bytes(OLD)
    env = {**env, "FAULT_IN": call, "FAULT_SIGNAL": str(number.value)}
    assert ended([PROGRAM, *saving(out, f"y.{kind}")], env=env, preexec_fn=prepare) == (-number, "")
    left = contents(out)
    assert left.pop(f"y.{kind}") == OLD
    # Nothing can clean up after SIGKILL, so there a file that had to have a name stays, hidden.
    stays = name == "SIGKILL" and ("FAULT_NO_TMPFILE" in env or not has_nameless_files(out))
    assert [file[:12] for file in left] == [".stillgraph-"] * stays


def test_a_link_is_followed_and_a_mode_is_kept(out, env):
    (out / "private.npy").write_bytes(OLD)
    (out / "private.npy").chmod(0o604)
    (out / "link.npy").symlink_to("private.npy")
    (out / "dangling.npy").symlink_to("../made.npy")
    for name, mode in [("link.npy", 0o604), ("dangling.npy", 0o640), ("new.npy", 0o640)]:
        stillgraph(*saving(out, name), env=env, umask=0o027)
        assert_same(np.load(out / name), PIXELS)
        assert (out / name).stat().st_mode & 0o777 == mode
        assert (out / name).is_symlink() == (name != "new.npy")
    assert len(contents(out)) == 4


def test_an_input_may_be_its_own_output(out, env):
    stillgraph(*saving(out, "../x.npy"), env=env)
    assert_same(np.load(out / "../x.npy"), PIXELS)


@pytest.mark.parametrize("read_only", ["y.npy", "."])
def test_what_is_read_only_is_left_alone(out, env, read_only):
    (out / "y.npy").write_bytes(OLD)
    (out / read_only).chmod(0o555)
    as_plain_user = unshared("-U") if os.geteuid() == 0 else []
    code, message = ended([*as_plain_user, PROGRAM, *saving(out, "y.npy")], env=env)
    (out / read_only).chmod(0o755)
    assert (code, message) == (3, f"{out}/y.npy: cannot write: Permission denied\n")
    assert contents(out) == {"y.npy": OLD}


def test_a_target_that_cannot_be_a_file(out, env):
    (out / "folder.npy").mkdir()
    os.mkfifo(out / "pipe.npy")
    (out / "loop.npy").symlink_to("loop.npy")
    for name, cause in {
        "missing/y.npy": "No such file or directory",
        "folder.npy": "it is not a regular file",
        "pipe.npy": "it is not a regular file",
        "loop.npy": "Too many levels of symbolic links",
        "y" * 300 + ".npy": "File name too long",
    }.items():
        assert f"{name}: cannot write: {cause}" in stillgraph(*saving(out, name), code=3, env=env)
    assert len(list(out.iterdir())) == 3


@pytest.mark.parametrize(
    "inherit",
    [
        lambda: None,
        lambda: signal.signal(signal.SIGPIPE, signal.SIG_IGN),
        lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE]),
    ],
    ids=["default", "ignored", "blocked"],
)
@pytest.mark.parametrize(
    "command",
    [
        "run g.txtpb -i x=x.npy",
        "run g.txtpb -i x=x.npy --json",
        "check g.txtpb",
        "show g.txtpb",
        "ops",
        "--help",
    ],
)
def test_a_closed_pipe_ends_a_command_quietly(out, command, inherit):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        result = ended([PROGRAM, *command.split()], stdout=pipe, cwd=out.parent, preexec_fn=inherit)
    assert result == (-signal.SIGPIPE, "")


def test_a_full_standard_output_is_an_error(out):
    with open("/dev/full", "w") as full:
        message = stillgraph("show", out.parent / "g.txtpb", stdout=full, code=3)
    assert "cannot write to standard output" in message
