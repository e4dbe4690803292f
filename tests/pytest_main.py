"""Runs one test file under Bazel, which is told the result of each test."""

import os
import sys

import pytest


class Fixtures:
    @pytest.fixture
    def in_a_new_folder(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)


if __name__ == "__main__":
    report = os.environ.get("XML_OUTPUT_FILE")
    options = [f"--junitxml={report}"] if report else []
    sys.exit(pytest.main([*sys.argv[1:], "-q", "-p", "no:cacheprovider", *options], [Fixtures()]))
