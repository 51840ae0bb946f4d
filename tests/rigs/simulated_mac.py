"""Lays Mach-O files out as dyld would, for the build of pyebpf whose kernel is macos/kernel.c."""

import struct
from dataclasses import dataclass

from foreign_images import macho_headers, macho_symbol

from harness import PYEBPF, run

SIMULATED = PYEBPF.parent / "macos" / "simulated"
PID = 4121
NEVER = 2**64 - 1
HEAP = 0x6000_0000_0000
PAGE = 4096


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


@dataclass
class Region:
    start: int
    data: bytearray
    protection: str
    path: str = ""


@dataclass
class Image:
    path: object
    address: int
    slide: int = 0
    uuid: bytes = bytes(16)

    def symbol(self, name):
        return macho_symbol(self.path, name) + self.slide


class Mac:
    """One process. `settings` and `threads` (id to whether it runs) may be changed until it is run."""

    def __init__(self, folder):
        self.folder = folder
        self.regions = [Region(HEAP, bytearray(1 << 20), "rw-")]
        self.heap_used = 0
        self.threads = {}
        self.arguments = ["python"]
        self.settings = {"pid": PID, "is_64_bit": 1, "is_protected": 0, "dyld": 0}
        self.settings |= {f"reads_until_{event}": NEVER for event in ("exit", "exec", "reuse")}

    def load(self, path, address):
        uuid, segments = macho_headers(path)
        image = Image(path, address, address - segments[0].address, uuid)
        contents = path.read_bytes()
        for segment in segments:
            data = bytearray(contents[segment.file_offset :][: segment.file_size]).ljust(segment.size, b"\0")
            self.regions.append(Region(segment.address + image.slide, data, segment.protection, str(path)))
        return image

    def view(self, address):
        """Writable, up to the end of its region."""
        (region,) = (found for found in self.regions if 0 <= address - found.start < len(found.data))
        return memoryview(region.data)[address - region.start :]

    def write(self, address, data):
        self.view(address)[: len(data)] = data

    def allocate(self, data):
        address = HEAP + self.heap_used
        self.write(address, data)
        self.heap_used += len(data) + 16 - len(data) % 16
        return address

    def structure(self, fields, size=16384):
        """`fields` maps offsets to words or bytes."""
        address = self.allocate(bytes(size))
        for offset, value in fields.items():
            self.write(address + offset, words(value) if isinstance(value, int) else value)
        return address

    def publish(self, uuid_array, image_list, version=17):
        """dyld_all_image_infos, from <mach-o/dyld_images.h>. A list of None is one being changed."""
        self.uuid_array = self.allocate(b"".join(words(image.address) + image.uuid for image in uuid_array))
        entries = [
            words(image.address, self.allocate(f"{image.path}\0".encode()), 0) for image in image_list or ()
        ]
        self.image_list = 0 if image_list is None else self.allocate(b"".join(entries))
        self.settings["dyld"] = self.allocate(
            struct.pack(
                "<IIQQ??6x7QQQ",
                *(version, len(entries) or 1, self.image_list, 0, False, True),
                *[0] * 7,
                *(len(uuid_array), self.uuid_array),
            )
        )

    def _save(self):
        table, memory = b"", bytearray()
        for region in sorted(self.regions, key=lambda region: region.start):
            protection = sum(1 << bit for bit, letter in enumerate(region.protection) if letter != "-")
            table += words(region.start, len(region.data), protection, len(memory))
            table += region.path.encode().ljust(1024, b"\0")
            memory += region.data
        strings = ["/bin/program\0\0\0", *self.arguments, "SECRET=in the environment"]
        parts = {name: words(value) for name, value in self.settings.items()} | {
            "regions": table,
            "memory": memory,
            "threads": b"".join(words(tid, runs) for tid, runs in self.threads.items()),
            "arguments": struct.pack("<i", len(self.arguments)) + "\0".join([*strings, ""]).encode(),
            "calls": b"",
        }
        for name, data in parts.items():
            (self.folder / name).write_bytes(data)

    def pyebpf(self, *arguments, **options):
        self._save()
        result = run(SIMULATED, *arguments, env={"SIMULATED_MAC": self.folder}, **options)
        assert self.calls("open") == self.calls("close"), "a task port was leaked"
        return result

    def calls(self, name):
        """The arguments of each such call in the last run."""
        lines = map(str.split, (self.folder / "calls").read_text().splitlines())
        return [tuple(map(int, arguments)) for call, *arguments in lines if call == name]

    def reads_at(self, address):
        return sum(start == address for start, _, _ in self.calls("read"))
