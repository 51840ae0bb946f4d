"""`dump --locals` against Python's own repr() and id()."""

import json
import re

from harness import each_version, program, pyebpf, start


def frames_and_expected(python):
    with start(python, program("values.py")) as target:
        (thread,) = json.loads(pyebpf("dump", "--json", "--locals", "-p", target.pid).stdout)
    frames = {frame["name"].rpartition(".")[2]: frame["locals"] for frame in thread["frames"]}
    return frames, json.loads(target.greeting)


@each_version()
def test_variables_are_as_python_spells_them(python):
    frames, expected = frames_and_expected(python)
    for function in ("holder", "closure", "signature"):
        found = {local["name"]: [local["repr"], local["addr"]] for local in frames[function]}
        if function == "signature":
            address = expected[function]["closure"][1]
            expected[function]["closure"][0] = f"<function object at {address:#x}>"
        assert found == expected[function]
    arguments = [local["name"] for local in frames["signature"] if local["arg"]]
    assert arguments == ["first", "captured", "rest", "options"]
    assert frames["<module>"] == []


@each_version("2.7", "3.12")
def test_large_deep_and_other_values(python):
    frames, _ = frames_and_expected(python)
    found = {local["name"]: local["repr"] for local in frames["bounded"]}
    assert max(map(len, found.values())) < 320
    assert re.fullmatch(r"'x{200,}'\.\.\.", found["long_text"])
    assert re.fullmatch(r"\[(0, ){50,}\.\.\.\]", found["long_list"])
    assert found["wide"].endswith("0, ...], ...], ...], ...]]")
    assert found["deep"] == "[[[[[[[...]]]]]]]"
    assert found["huge"] == "<int of about 9030 bits>"
    assert (found["derived"], found["point"]) == ("list_([1])", "Point((1, 2))")
    assert re.fullmatch("<Plain object at 0x[0-9a-f]+>", found["instance"])
    assert found["kind"] == "<class 'int'>"


def test_costly_values_are_given_up(python):
    with start(python, program("costly_locals.py")) as target:
        (thread,) = json.loads(pyebpf("dump", "--json", "--locals", "-p", target.pid).stdout)
    frames = [frame["locals"] for frame in thread["frames"] if frame["name"] == "descend"]
    assert len(frames) == 150
    assert [local["repr"] for local in frames[0]] == ["0", "..."]
    assert frames[-1] == []
