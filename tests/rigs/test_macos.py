"""The macOS port, as far as Linux can take it: real Mach-O interpreters in a simulated process."""

import json
import struct

import pytest
from foreign_images import foreign_python, inspect_file, macho_symbol, objdump, section_address
from simulated_mac import PAGE, PID, Image, Mac, words

from harness import PYEBPF, pyebpf, run, tool

BUILDS = [("osx-arm64", "3.14"), ("osx-arm64", "3.12"), ("osx-64", "3.14"), ("osx-64", "3.9")]
CPUS = {"osx-arm64": "arm64", "osx-64": "x86-64"}
PROGRAM_AT, EXTENSION_AT, LIBRARY_AT, UNMAPPED = 0x1_04A3_C000, 0x1_0800_0000, 0x1_1230_0000, 0x2_0000_0000
SEARCHES = ("uuid array", "image list", "regions")


def program_of(platform="osx-arm64", version="3.14"):
    return foreign_python(platform, version) / "bin" / f"python{version}"


def library_of(platform="osx-arm64", version="3.14"):
    return foreign_python(platform, version) / "lib" / f"libpython{version}.dylib"


def extension():
    return next(foreign_python("osx-arm64", "3.14").glob("lib/python3.14/lib-dynload/_json.*.so"))


def cross_built(cpu="arm64"):
    return PYEBPF.parent / "macos" / cpu / "pyebpf"


def start_interpreter(mac, image):
    """One interpreter with one thread state, whose address is returned."""
    offsets = inspect_file(image.path)["offsets"]
    interpreter = mac.structure({})
    thread = mac.structure({offsets["thread.interpreter"]: interpreter})
    mac.write(interpreter + offsets["interpreter.threads_head"], words(thread))
    mac.write(image.symbol("__PyRuntime") + offsets["runtime.interpreters_head"], words(interpreter))
    return thread


def load_python(mac, path=None, address=PROGRAM_AT):
    python = mac.load(path or program_of(), address)
    start_interpreter(mac, python)
    return python


def assert_found(mac, python):
    found = json.loads(mac.pyebpf("inspect", "--json", "-p", PID).stdout)
    assert int(found["runtime_address"], 16) == python.symbol("__PyRuntime")
    assert (found["format"], found["started"], found["image"]) == ("macho", True, str(python.path))
    return found


def refusal(mac):
    return mac.pyebpf("inspect", "-p", PID, status=1).stderr


def searches_made(mac):
    made = (mac.reads_at(mac.uuid_array), mac.reads_at(mac.image_list), (0,) in mac.calls("region"))
    return tuple(name for name, was_made in zip(SEARCHES, made, strict=True) if was_made)


@pytest.fixture
def mac(tmp_path):
    yield Mac(tmp_path)
    (tmp_path / "memory").unlink(missing_ok=True)


@pytest.mark.parametrize("cpu", ["arm64", "x86_64"])
def test_the_binary_needs_only_the_system_library(cpu):
    assert cpu.upper() in objdump("--macho", "--private-header", cross_built(cpu))
    libraries = objdump("--macho", "--dylibs-used", cross_built(cpu)).splitlines()[1:]
    assert [line.split()[0] for line in libraries] == ["/usr/lib/libSystem.B.dylib"]


@pytest.mark.parametrize(("platform", "version"), BUILDS)
def test_inspect_agrees_with_llvm(platform, version):
    path = program_of(platform, version)
    found = inspect_file(path)
    assert (found["format"], found["cpu"]) == ("macho", CPUS[platform])
    assert found["version"].startswith(version)
    assert int(found["runtime_address"], 16) == macho_symbol(path, "__PyRuntime")


def without_symbols(data):
    """Turns LC_SYMTAB, LC_DYLD_INFO_ONLY and LC_DYLD_EXPORTS_TRIE into LC_NOTE."""
    data, offset = bytearray(data), 32
    for _ in range(*struct.unpack_from("<I", data, 16)):
        kind, size = struct.unpack_from("<II", data, offset)
        if kind in (0x2, 0x80000022, 0x80000033):
            struct.pack_into("<I", data, offset, 0x31)
        offset += size
    return data


def test_the_section_is_enough(tmp_path):
    path = program_of()
    (tmp_path / "nameless").write_bytes(without_symbols(path.read_bytes()))
    found = inspect_file(tmp_path / "nameless")
    assert (found["method"], int(found["runtime_address"], 16)) == (
        "section",
        section_address(path, "PyRuntime"),
    )


def test_inspect_reads_universal_files(tmp_path):
    slices = {CPUS[platform]: library_of(platform) for platform in CPUS}
    lipo = tool("llvm-objdump").resolve().with_name("llvm-lipo")
    run(lipo, "-create", *slices.values(), "-output", tmp_path / "Python")
    found = inspect_file(tmp_path / "Python")
    assert int(found["runtime_address"], 16) == macho_symbol(slices[found["cpu"]], "__PyRuntime")


@pytest.mark.parametrize("size", [20, 1000, 100_000])
def test_a_cut_file_is_refused(tmp_path, size):
    (tmp_path / "cut").write_bytes(program_of().read_bytes()[:size])
    assert "truncated" in pyebpf("inspect", tmp_path / "cut", status=1).stderr


@pytest.mark.parametrize(("platform", "version"), BUILDS)
def test_the_uuid_array_is_enough(mac, platform, version):
    python = load_python(mac, program_of(platform, version))
    mac.publish([python], [python])
    found = assert_found(mac, python)
    assert found["version"].startswith(version)
    assert found["cpu"] == CPUS[platform], "as under Rosetta, the image decides"
    assert searches_made(mac) == SEARCHES[:1]


def test_a_framework_has_its_runtime_in_the_library(mac):
    launcher = mac.load(cross_built(), PROGRAM_AT)
    python = load_python(mac, library_of(), LIBRARY_AT)
    mac.publish([launcher, python], [launcher, python])
    assert_found(mac, python)


def test_the_image_list_comes_second(mac):
    other, python = mac.load(extension(), EXTENSION_AT), load_python(mac)
    mac.publish([other], [other, python])
    assert_found(mac, python)
    assert searches_made(mac) == SEARCHES[:2]


def test_an_old_dyld_has_no_uuid_array(mac):
    python = load_python(mac)
    mac.publish([python], [python], version=7)
    assert_found(mac, python)
    assert searches_made(mac) == SEARCHES[1:2]


def test_regions_come_last_and_no_list_is_read_again(mac):
    other, python = mac.load(extension(), EXTENSION_AT), load_python(mac)
    mac.publish([other], None)
    assert_found(mac, python)
    assert searches_made(mac) == (SEARCHES[0], SEARCHES[2])
    assert (mac.reads_at(mac.uuid_array), mac.reads_at(mac.settings["dyld"])) == (1, 2)


@pytest.mark.parametrize("dyld", [0, UNMAPPED])
def test_regions_need_no_dyld(mac, dyld):
    python = load_python(mac)
    mac.settings["dyld"] = dyld
    assert_found(mac, python)


def test_absurd_counts_are_not_followed(mac):
    python = load_python(mac)
    mac.publish([python], [python])
    mac.write(mac.settings["dyld"] + 4, struct.pack("<I", 2**32 - 1))
    mac.write(mac.settings["dyld"] + 88, words(2**63 + 1))
    assert_found(mac, python)
    assert searches_made(mac) == SEARCHES[2:]


@pytest.mark.parametrize("search", SEARCHES[:2])
def test_stale_entries_are_passed_over(mac, search):
    python = load_python(mac)
    heap = mac.allocate(b"\xcf\xfa\xed\xfe" + b"\xff" * PAGE)
    stale = [Image("gone", address) for address in (0, UNMAPPED, heap, PROGRAM_AT + PAGE, 2**64 - 8)]
    mac.publish([*stale, python, python] if search == SEARCHES[0] else [], [*stale, python, python])
    assert_found(mac, python)
    assert searches_made(mac) == (search,)


def test_an_entry_with_another_uuid_is_stale(mac):
    python = load_python(mac)
    mac.publish([Image("replaced", python.address, uuid=b"u" * 16)], [python])
    assert_found(mac, python)
    assert searches_made(mac) == SEARCHES[:2]


def pad_load_commands(mac, image, size):
    """Puts an LC_RPATH of this size in front of the others, over code that never runs."""
    header = mac.view(image.address)
    count, total = struct.unpack_from("<II", header, 16)
    commands = struct.pack("<II", 0x8000001C, size).ljust(size, b"\0") + bytes(header[32 : 32 + total])
    header[32 : 32 + len(commands)] = commands
    struct.pack_into("<II", header, 16, count + 1, len(commands))
    return 32 + len(commands)


@pytest.mark.parametrize("padding", [16, 3 * PAGE])
def test_a_header_takes_one_read_and_long_commands_a_second(mac, padding):
    other, python = mac.load(extension(), EXTENSION_AT), load_python(mac)
    pad_load_commands(mac, python, padding)
    end = pad_load_commands(mac, other, padding)
    mac.publish([other, python], [other, python])
    assert_found(mac, python)
    reads = {(at - other.address, size) for at, size, _ in mac.calls("read") if 0 <= at - other.address < end}
    assert reads == ({(0, PAGE), (PAGE, end - PAGE)} if end > PAGE else {(0, PAGE)})


def test_load_commands_past_the_limit_cost_only_that_image(mac):
    other, python = mac.load(extension(), EXTENSION_AT), load_python(mac, library_of(), LIBRARY_AT)
    mac.write(other.address + 20, struct.pack("<I", 2**31))
    mac.publish([other, python], [other, python])
    assert_found(mac, python)
    assert mac.reads_at(other.address + PAGE) == 0


def test_a_copy_that_never_started_is_not_chosen(mac):
    idle, python = mac.load(program_of(), PROGRAM_AT), load_python(mac, library_of(), LIBRARY_AT)
    mac.publish([idle, python], [idle, python])
    assert_found(mac, python)


def test_another_program_is_refused_after_all_three_searches(mac):
    program = mac.load(cross_built(), PROGRAM_AT)
    mac.publish([program], [program])
    assert "is not Python" in refusal(mac)
    assert searches_made(mac) == SEARCHES


def test_an_exec_is_followed_to_the_new_task(mac):
    python = load_python(mac)
    mac.publish([python], [python])
    mac.settings["reads_until_exec"] = 2
    assert_found(mac, python)
    assert mac.calls("open") == [(1,), (2,)]


@pytest.mark.parametrize("event", ["exit", "reuse"])
def test_an_exit_during_the_search_is_reported_as_one(mac, event):
    python = load_python(mac)
    mac.publish([python], [python])
    assert_found(mac, python)
    last_needed = max(
        i for i, (at, _, _) in enumerate(mac.calls("read")) if at == python.symbol("__PyRuntime")
    )
    for reads in {1, 2, 3, 4, 5, last_needed // 2, last_needed - 1, last_needed}:
        mac.settings[f"reads_until_{event}"] = reads
        assert "It has exited" in refusal(mac)
        assert {task for _, _, task in mac.calls("read")} == {1}


def test_a_refused_task_is_explained(mac):
    mac.settings["is_protected"] = 1
    message = refusal(mac)
    for cause in (
        "task_for_pid",
        "root",
        "System Integrity Protection",
        "hardened runtime",
        "get-task-allow",
    ):
        assert cause in message


def test_a_32_bit_process_is_refused(mac):
    mac.settings["is_64_bit"] = 0
    assert "32-bit" in refusal(mac)


def test_ps_shows_the_arguments_and_not_the_environment(mac):
    python = load_python(mac)
    mac.publish([python], [python])
    mac.arguments = ["python", "café.py", "--fast"]
    (listed,) = json.loads(mac.pyebpf("ps", "--json").stdout)
    assert listed["pid"] == PID
    assert "python café.py --fast" in listed.values()


def add_frame(mac, offsets, thread, name):
    """Makes a 3.14 thread state run `name`, at line 7 of app.py."""

    def sized(type_flag, data, fields):
        kind = mac.structure({offsets["object.type_flags"]: type_flag}, 512)
        return mac.structure({offsets["object.type"]: kind, offsets["object.size"]: len(data)} | fields, 512)

    def string(text):
        compact_ascii = 1 << 2 | 0x20 | 0x40
        return sized(
            1 << 28, text, {offsets["string.state"]: compact_ascii, offsets["string.ascii_data"]: text}
        )

    same_line = b"\x87\x00"
    code = mac.structure(
        {
            offsets["code.name"]: string(name),
            offsets["code.filename"]: string(b"app.py"),
            offsets["code.first_line"]: struct.pack("<i", 7),
            offsets["code.linetable"]: sized(1 << 27, same_line, {offsets["object.bytes_data"]: same_line}),
        }
    )
    entry = mac.structure({offsets["frame.owner"]: b"\3"})
    frame = mac.structure(
        {
            offsets["frame.code"]: code,
            offsets["frame.previous"]: entry,
            offsets["frame.instruction"]: code + offsets["code.bytecode"] + 2,
        }
    )
    mac.write(thread + offsets["thread.frame"], words(frame))
    mac.write(thread + offsets["thread.status"], struct.pack("<I", offsets["thread.status_current"]))


@pytest.mark.parametrize("runs", [True, False])
def test_dump_takes_the_state_from_the_native_thread_id(mac, runs):
    python = mac.load(program_of(), PROGRAM_AT)
    thread, offsets, tid = start_interpreter(mac, python), inspect_file(python.path)["offsets"], 0x1_8000_0007
    add_frame(mac, offsets, thread, b"serve")
    mac.write(thread + offsets["thread.thread_id"], words(UNMAPPED))
    mac.write(thread + offsets["thread.native_thread_id"], words(tid))
    mac.threads = {5: not runs, tid: runs}
    mac.publish([python], [python])

    (dumped,) = json.loads(mac.pyebpf("dump", "--json", "--blocking", "-p", PID).stdout)
    assert (dumped["os_thread_id"], dumped["active"]) == (tid, runs)
    assert [(frame["name"], frame["filename"], frame["line"]) for frame in dumped["frames"]] == [
        ("serve", "app.py", 7)
    ]
    assert mac.calls("suspend") == mac.calls("resume") == [(1,)]
