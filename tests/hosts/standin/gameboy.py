"""A Game Boy on the system's libmgba, with hooks on the CPU and a code/data log."""

import hashlib
import io
import os
import subprocess
import sys
from pathlib import Path

import platformdirs
from cffi import FFI

WIDTH, HEIGHT = 160, 144
SOURCE, HEADER = Path(__file__).with_suffix(".c"), Path(__file__).with_suffix(".h")
REGIONS, REGISTERS = b"rom wram sram hram vram oam".split(), b"a f b c d e h l sp pc".split()


def compiled():
    if sys.platform == "win32":
        return Path(sys.base_prefix, "gameboy.dll")  # scripts/test-windows has made it.
    cache = platformdirs.user_cache_path("emulua", appauthor=False, ensure_exists=True)
    library = cache / f"standin-{hashlib.sha256(SOURCE.read_bytes() + HEADER.read_bytes()).hexdigest()[:12]}.so"
    if not library.exists():
        partial = library.with_suffix(f".{os.getpid()}")
        options = ["-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-DCALL="]
        subprocess.run(["cc", *options, SOURCE, "-o", partial, "-lmgba"], check=True)
        partial.replace(library)
    return library


ffi = FFI()
ffi.cdef(HEADER.read_text().replace("CALL ", ""))
lib, hooks = ffi.dlopen(str(compiled())), []


def on_access(hook):
    """`hook(kind, address, value)` gives the value to use. Kinds: read, write, exec, after a write."""
    hooks.append(ffi.callback("int(int, int, int)", hook))
    lib.on_access(hooks[-1])


def watch(kind, first, last, wanted):
    ffi.memmove(lib.watched_by(kind) + first, bytes([wanted]) * (last + 1 - first), last + 1 - first)


def png(*pictures):
    """One picture, or an even mix of two."""
    from PIL import Image

    images = [Image.frombytes("RGB", (WIDTH, HEIGHT), pixels, "raw", "RGBX") for pixels in pictures]
    file = io.BytesIO()
    Image.blend(images[0], images[-1], 0.5).save(file, "PNG")
    return file.getvalue()


class GameBoy:
    """One power cycle of one game. Lua calls these methods too, so names and text are bytes."""

    def __init__(self, rom, battery_file):
        data = rom.read_bytes()
        if len(data) < 0x8000 or data[0x104:0x108] != b"\xce\xed\x66\x66":
            raise OSError(f"{rom} is not a Game Boy ROM")
        self.rom, self.battery_file, self.frames = rom, battery_file, 0
        self.path, self.hash = os.fsencode(rom), hashlib.sha1(data).hexdigest().upper().encode()
        self.cartridge, self.pixels = ffi.new("char[]", data), ffi.new("uint32_t[]", WIDTH * HEIGHT)
        self.core = lib.power_on(self.cartridge, len(data), self.pixels)
        self.regions = {
            name: (lib.region(self.core, index), lib.region_size(self.core, index))
            for index, name in enumerate(REGIONS)
        } | {b"bus": (None, 0x10000)}
        self.log = ffi.new("uint8_t[]", self.size(b"rom"))
        if battery_file.exists():
            self.restore_battery(battery_file.read_bytes())

    def battery(self):
        return ffi.buffer(*self.regions[b"sram"])[:]

    def restore_battery(self, data):
        ffi.memmove(self.regions[b"sram"][0], data, min(len(data), self.size(b"sram")))

    def flush(self):
        if self.size(b"sram"):
            self.battery_file.parent.mkdir(parents=True, exist_ok=True)
            self.battery_file.write_bytes(self.battery())

    def power_off(self):
        self.flush()
        lib.power_off(self.core)

    def run_frame(self):
        lib.run_frame(self.core, self.log)

    def keys(self, bits):
        """From bit 0: A, B, Select, Start, Right, Left, Up, Down."""
        lib.set_keys(self.core, bits)

    def wake(self):
        lib.wake(self.core)

    def cycles(self):
        return lib.cycles(self.core)

    def size(self, region):
        return self.regions.get(region, (None, 0))[1]

    def peek(self, region, at):
        """Zero where there is no such byte."""
        if not 0 <= at < self.size(region):
            return 0
        return lib.view(self.core, at) if region == b"bus" else self.regions[region][0][at]

    def poke(self, region, at, value):
        if region == b"bus" and 0 <= at < 0x10000:
            lib.store(self.core, at, value % 256)
        elif 0 <= at < self.size(region):
            self.regions[region][0][at] = value % 256

    def locate(self, address):
        """The region and offset behind a bus address, mirrors included; cartridge RAM is not banked."""
        if address < 0x8000:
            return b"rom", lib.rom_offset(self.core, address)
        for region, start in ((b"hram", 0xFF80), (b"oam", 0xFE00)):
            if 0 <= address - start < self.size(region):
                return region, address - start
        if address < 0xFE00:
            return (b"vram", b"sram", b"wram", b"wram")[address // 0x2000 - 4], address % 0x2000
        return None, None

    def register_bytes(self, name):
        return ffi.buffer(lib.cpu_register(self.core, REGISTERS.index(name)), len(name))

    def register(self, name):
        return int.from_bytes(self.register_bytes(name), "little")

    def set_register(self, name, value):
        self.register_bytes(name)[:] = (value % 256 ** len(name)).to_bytes(len(name), "little")

    def code_log(self):
        return ffi.buffer(self.log)[:]

    def picture(self):
        """Red, green, blue and a spare byte for each pixel."""
        return ffi.buffer(self.pixels)[:]

    def save(self):
        """The frame count and the battery RAM are part of a state."""
        state = ffi.new("char[]", lib.state_size(self.core))
        lib.save_state(self.core, state)
        return self.frames.to_bytes(4) + ffi.buffer(state)[:] + self.battery()

    def load(self, data):
        end = 4 + lib.state_size(self.core)
        if len(data) != end + self.size(b"sram") or not lib.load_state(self.core, data[4:end]):
            return False
        self.frames = int.from_bytes(data[:4])
        self.restore_battery(data[end:])
        return True
