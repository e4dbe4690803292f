"""Runs one test file under Bazel, which is told the result of each test."""

import os
import sys

import pytest

if __name__ == "__main__":
    report = os.environ.get("XML_OUTPUT_FILE")
    options = [f"--junitxml={report}"] if report else []
    sys.exit(pytest.main([*sys.argv[1:], "-q", "-p", "no:cacheprovider", *options]))
