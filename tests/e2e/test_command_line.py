"""Help, the man page and usage errors. tests/unit/test_arguments.c has the parser's details."""

import re

import pytest

from harness import ROOT, pyebpf
from harness.formats import commands, options_of

PY_SPY_FLAGS = {
    "record": "-p --pid --full-filenames -o --output -f --format -d --duration -r --rate -s --subprocesses "
    "-F --function --nolineno -t --threads -g --gil -i --idle -n --native --nonblocking",
    "top": "-p --pid -r --rate -s --subprocesses --full-filenames -g --gil -i --idle --delay "
    "-n --native --nonblocking",
    "dump": "-p --pid -c --core --full-filenames -l --locals -j --json -s --subprocesses "
    "-n --native --nonblocking",
}


@pytest.mark.parametrize("command", PY_SPY_FLAGS)
def test_has_every_flag_of_py_spy(command):
    assert set(PY_SPY_FLAGS[command].split()) <= set(options_of(command))


def test_help_and_manual_cover_every_option_once():
    manual = pyebpf("--man").stdout.replace("\\-", "-")
    assert {"record", "report", "completions"} <= set(commands())
    for command in commands():
        options = options_of(command)
        assert len(options) == len(set(options))
        section = manual.partition(f".SH {command.upper()}\n")[2].partition("\n.SH ")[0]
        assert re.findall(r"\\fB(-[\w-]+)", section) == options


def test_the_usage_page_names_only_real_options():
    known = {option for command in commands() for option in options_of(command)} | {"--version", "--man"}
    assert set(re.findall(r"(?<![\w-])--[a-z][\w-]*", (ROOT / "docs" / "usage.md").read_text())) <= known


def test_version():
    assert re.fullmatch(r"pyebpf \d+\.\d+\.\d+\n", pyebpf("--version").stdout)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("", "Usage: pyebpf COMMAND"),
        ("recrod", "Did you mean 'pyebpf record'?"),
        ("-p 1", "a command must come before"),
        ("record --subproceses", "Did you mean '--subprocesses'?"),
        ("record -f flamgraph", "Did you mean 'flamegraph'?"),
        ("record -o", "--output needs a value"),
        ("report", "needs a file"),
        ("completions csh", "bash, zsh or fish"),
        ("doctor 4121", "doctor takes no '4121'"),
        ("ps 4121", "ps takes no '4121'"),
    ],
)
def test_wrong_usage_gets_advice_and_status_2(words, advice):
    result = pyebpf(*words.split(), status=2)
    assert advice in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("words", ["completions bash", "--help", "record --help", "doctor"])
def test_a_full_disk_is_an_error(words):
    with open("/dev/full", "w") as full:
        assert "No space" in pyebpf(*words.split(), stdout=full, status=1).stderr
