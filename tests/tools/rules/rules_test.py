"""What the Bazel rules make."""

import subprocess


def test_a_wrong_result_fails_its_test():
    done = subprocess.run("tests/tools/rules/wrong.sh", capture_output=True, text=True)
    assert done.returncode == 1
    assert "1 of 2 elements differs; at [1], it is 2.0 where 2.5 is expected" in done.stdout


def test_so_does_a_device_that_is_not_there():
    done = subprocess.run("tests/tools/rules/no_such_device.sh", capture_output=True, text=True)
    assert done.returncode == 2
    assert 'unknown device "gpu"' in done.stderr


def test_the_example_needs_no_file():
    assert subprocess.check_output("examples/embedded", text=True) == "i64[1,3] [[0, 1, 3]]\n"
