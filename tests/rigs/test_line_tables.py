"""The line-table decoders against Python's own answers, for the whole standard library of each version."""

import pytest

from harness import ROOT, each_version, program, run, tool


@pytest.fixture(scope="module")
def checker(tmp_path_factory):
    path = tmp_path_factory.mktemp("line_tables") / "check"
    sources = (program("check_line_tables.c"), ROOT / "user/python/linetable.c", ROOT / "user/base/cursor.c")
    run(tool("cc"), "-O2", "-flto", f"-I{ROOT}", f"-I{ROOT}/user", *sources, "-o", path)
    return path


@each_version()
def test_every_line_of_the_standard_library(python, checker, tmp_path):
    run(python, program("line_tables.py"), tmp_path / "tables")
    table_format = sum(map(python.at_least, ("3.6", "3.10", "3.11")))  # an enum linetable_format
    result = run(checker, table_format, input=(tmp_path / "tables").read_bytes(), status=None)
    assert result.returncode == 0, result.stdout
    assert int(result.stdout) > 10000
