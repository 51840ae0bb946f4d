"""CPython inside other programs: embedders, servers and bundles, and builds of other kinds."""

import os
import socket
import zlib
from pathlib import Path

import pytest

from harness import Process, cached, conda_env, each_version, program, run, skip, start, tool, wait_until
from harness import disguises as disguise
from harness.debian import DOWNLOAD_TIMEOUT, Archive
from harness.disguises import WITNESS, Witness

SYSTEM_LIBRARIES = ("-lm", "-ldl", "-lpthread", "-lutil")


def embed_shared(python, path, *flags):
    library = disguise.shared_library(python)
    return disguise.compile_c("embedder.c", path, *flags, library, f"-Wl,-rpath,{library.parent}")


def embed_static(python, path, *flags):
    built_in = disguise.settings(python)["MODLIBS"].split()
    library = disguise.static_library(python)
    # `site` may import an extension module, which cannot link against this program.
    return disguise.compile_c("embedder.c", path, "-DNO_SITE", *flags, library, *built_in, *SYSTEM_LIBRARIES)


def check_embedder(python, embedder, method, image=None):
    """With `image`, the runtime must be where the symbols of that file say."""
    with start(embedder, env=disguise.environment(python)) as target:
        found = Witness(target.greeting).check(method)
        assert not found["musl"]
        if image:
            address = disguise.runtime_symbol(image) + disguise.slide(target.pid, image)
            assert int(found["runtime_address"], 16) == address
        return found


@pytest.mark.parametrize(
    "flags",
    [
        "-pie",
        "-no-pie",
        "-static",
        "-static-pie",
        "-fuse-ld=lld",
        "-fuse-ld=lld -no-pie -rdynamic",
        "-DTHREAD_VARIABLES",
        "-rdynamic -Wl,--hash-style=sysv,-z,noseparate-code",
    ],
)
@each_version("3.8", "3.12")
def test_an_embedder_that_holds_python(python, flags, tmp_path):
    embedder = embed_static(python, tmp_path / "game", "-Wl,--strip-debug", *flags.split())
    check_embedder(python, embedder, "symbol", embedder)


@each_version("2.7", "3.6", "3.7", "3.9", "3.10", "3.13")
def test_a_stripped_static_embedder(python, tmp_path):
    embedder = embed_static(python, tmp_path / "game", "-static", "-s")
    check_embedder(python, embedder, "section" if python.at_least("3.10") else "data-scan")


@pytest.mark.parametrize("stripped", [False, True], ids=["named", "nameless"])
@each_version("2.7", "3.8", "3.11", "3.13")
def test_stray_text_does_not_change_the_version(python, stripped, tmp_path):
    embedder = embed_static(python, tmp_path / "game", "-DSTRAY_TEXT", "-Wl,--strip-debug")
    method = "symbol"
    if stripped:
        embedder = disguise.make_nameless(embedder, tmp_path / "nameless", section_headers=False)
        method = "cookie" if python.at_least("3.13") else "data-scan"
    check_embedder(python, embedder, method)


@each_version("2.7", "3.8", "3.13")
def test_a_variable_that_the_loader_moved_into_the_program(python, tmp_path):
    name = "_PyRuntime" if python.at_least("3.7") else "_PyThreadState_Current"
    embedder = embed_shared(python, tmp_path / "game", "-fno-pie", "-no-pie", f"-DCOPIED={name}")
    relocations = run(tool("readelf"), "-rW", embedder).stdout.splitlines()
    assert any("_COPY" in line and name in line for line in relocations)
    found = check_embedder(python, embedder, "symbol")
    address = found["runtime_address"] if python.at_least("3.7") else found["variables"]["current_thread"]
    assert int(address, 16) == disguise.symbols(embedder)[name]


def test_a_small_embedder_linked_with_lld(python, tmp_path):
    embedder = embed_shared(python, tmp_path / "a game", "-fuse-ld=lld", "-DTHREAD_VARIABLES")
    check_embedder(python, embedder, "symbol", disguise.shared_library(python))


def check_server(*command, address):
    """The worker that serves a request stays in the witness's loop."""
    with (
        Process(*command, cwd=WITNESS.parent, env={"PYTHONDONTWRITEBYTECODE": 1}) as server,
        socket.socket(socket.AF_UNIX) as client,
    ):
        wait_until(lambda: client.connect_ex(str(address)) == 0)
        client.sendall(b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")
        witness = Witness(server.expect("ready"))
        assert witness.pid != server.pid
        witness.check("symbol")


def test_uwsgi(tmp_path):
    address = tmp_path / "socket"
    options = ("--plugin", "python3", "--master", "--http-socket", address, "--module", "witness")
    check_server(tool("uwsgi-core"), *options, address=address)


def test_gunicorn(tmp_path):
    address = tmp_path / "socket"
    check_server(tool("gunicorn"), "--bind", f"unix:{address}", "--timeout", 0, "witness", address=address)


def test_pyinstaller(tmp_path):
    pyinstaller = conda_env("pyinstaller", "python=3.12", "pyinstaller") / "bin" / "pyinstaller"

    def build(folder):
        folder.mkdir()
        run(pyinstaller, "--onefile", "--name", "bundle", WITNESS, cwd=folder, timeout=DOWNLOAD_TIMEOUT)

    bundle = cached(f"bundle-{zlib.crc32(WITNESS.read_bytes()):08x}", build) / "dist" / "bundle"
    with start(bundle, env={"TMPDIR": tmp_path}) as launcher:
        Witness(launcher.greeting).check("symbol")


def test_a_debug_build():
    with start(tool("python3-dbg"), WITNESS) as target:
        Witness(target.greeting).check("symbol")


def debian_python2(name):
    """Debian's builds of 2.7: one is stripped and not position-independent, and one traces references."""
    if os.uname().machine != "x86_64":
        skip("needs x86-64")
    packages = ("python2.7-minimal", "libpython2.7-minimal", "python2.7-dbg")
    root = cached("debian-python2", lambda folder: Archive("bullseye", "amd64").unpack(packages, folder))
    return root / "usr" / "bin" / name


@pytest.mark.parametrize("nameless", [False, True], ids=["named", "nameless"])
@pytest.mark.parametrize("name", ["python2.7", "python2.7-dbg"])
def test_debian_python2(name, nameless, tmp_path):
    path = debian_python2(name)
    binary = disguise.make_nameless(path, tmp_path / "engine") if nameless else path
    with start(binary, "-S", WITNESS, env={"PYTHONHOME": path.parents[1]}) as target:
        found = Witness(target.greeting).check("data-scan" if nameless else "symbol")
    assert found["trace_refs"] == name.endswith("-dbg")


def build_with_musl(folder):
    """Only the built-in modules, and no optimisation: it is the C library that matters."""
    compiler = tool("musl-gcc")
    Archive("bookworm", "source").unpack_source("python3.11", folder)
    # Left to guess, configure finds that the compiler and its C library name different systems.
    system = run(compiler, "-dumpmachine").stdout.strip()
    configure = ("./configure", f"--build={system}", f"CC={compiler}", "OPT=-O0 -DNDEBUG", "--disable-ipv6")
    for command in (configure, ("make", f"-j{os.cpu_count()}", "python")):
        run(*command, cwd=folder, env={"MAKEFLAGS": ""}, timeout=DOWNLOAD_TIMEOUT)


@pytest.mark.parametrize("nameless", [False, True], ids=["named", "nameless"])
def test_musl(nameless, tmp_path):
    folder = cached("python-musl", build_with_musl)
    binary = folder / "python"
    if nameless:
        binary = disguise.make_nameless(binary, tmp_path / "engine", section_headers=False)
    with start(binary, "-S", WITNESS, env={"PYTHONHOME": folder, "PYTHONPATH": folder / "Lib"}) as target:
        assert "musl" in Path(f"/proc/{target.pid}/maps").read_text()
        assert Witness(target.greeting).check("data-scan" if nameless else "symbol")["musl"]


def test_a_static_musl_embedder(tmp_path):
    folder = cached("python-musl", build_with_musl)
    source = program("discovery/embedder.c")
    run(
        tool("musl-gcc"),
        "-static",
        "-s",
        "-DNO_SITE",
        source,
        folder / "libpython3.11.a",
        "-o",
        tmp_path / "game",
    )
    environment = {"PYTHONHOME": folder, "PYTHONPATH": folder / "Lib", "CODE": disguise.RUN_WITNESS}
    with start(tmp_path / "game", env=environment) as target:
        assert Witness(target.greeting).check("section")["musl"]
