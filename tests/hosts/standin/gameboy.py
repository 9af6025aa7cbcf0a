"""A Game Boy on the system's libmgba, with hooks on the CPU and a code/data log."""

import hashlib
import importlib
import io
import os
import sys
import tempfile

import platformdirs

WIDTH, HEIGHT = 160, 144

DECLARATIONS = """
struct SM83Core { uint8_t a, b, c, d, e, h, l; uint16_t af, sp, pc; ...; };
struct GBMemory { uint8_t *rom, *wram, *sram; uint8_t hram[...]; size_t romSize; ...; };
union GBOAM { uint8_t raw[...]; ...; };
struct GBVideo { uint8_t *vram; union GBOAM oam; ...; };
struct GB { struct SM83Core *cpu; struct GBMemory memory; struct GBVideo video; uint32_t sramSize; ...; };
struct mCore {
    void *board;
    void (*deinit)(struct mCore *);
    void (*setKeys)(struct mCore *, uint32_t);
    size_t (*stateSize)(struct mCore *);
    bool (*loadState)(struct mCore *, const void *);
    bool (*saveState)(struct mCore *, void *);
    ...;
};
uint8_t GBView8(struct SM83Core *, uint16_t address, int segment);
void GBStore8(struct SM83Core *, uint16_t address, int8_t value);

extern uint8_t watched[4][0x10000];
extern "Python" int on_access(int kind, int address, int value);
struct mCore *power_on(void *rom, size_t size, void *pixels);
int rom_offset(struct GB *, int address);
void run_frame(struct GB *, uint8_t *log);
"""
SOURCE = """
#include <mgba/flags.h> /* First, or the members of struct mCore shift. */
#include <mgba-util/vfs.h>
#include <mgba/core/core.h>
#include <mgba/core/log.h>
#include <mgba/gb/core.h>
#include <mgba/internal/gb/gb.h>
#include <mgba/internal/sm83/decoder.h>
#include <mgba/internal/sm83/sm83.h>

enum { READ, WRITE, EXEC, WRITTEN };
enum { CODE = 1, DATA = 2 };
static uint8_t watched[4][0x10000], *code_log;
static int on_access(int kind, int address, int value);

static int rom_offset(struct GB *gb, int address) {
    if (address >= 0x8000) return -1;
    return (address < 0x4000 ? gb->memory.romBase : gb->memory.romBank) - gb->memory.rom + address % 0x4000;
}

static void mark(struct SM83Core *cpu, int address, int use) {
    if (address < 0x8000) code_log[rom_offset((struct GB *) cpu->master, address)] |= use;
}

static uint8_t load(struct SM83Core *cpu, uint16_t address) {
    uint8_t value = GBLoad8(cpu, address);
    mark(cpu, address, DATA);
    return watched[READ][address] ? on_access(READ, address, value) : value;
}

static void store(struct SM83Core *cpu, uint16_t address, int8_t value) {
    GBStore8(cpu, address, watched[WRITE][address] ? on_access(WRITE, address, (uint8_t) value) : value);
    if (watched[WRITTEN][address]) on_access(WRITTEN, address, (uint8_t) value);
}

static void run_frame(struct GB *gb, uint8_t *log) {
    struct SM83Core *cpu = gb->cpu;
    uint32_t frame = gb->video.frameCounter;
    code_log = log, cpu->memory.load8 = load, cpu->memory.store8 = store;
    while (gb->video.frameCounter == frame || cpu->executionState != SM83_CORE_FETCH) {
        if (cpu->cycles >= cpu->nextEvent) {
            cpu->irqh.processEvents(cpu);
            continue;
        }
        if (cpu->executionState == SM83_CORE_FETCH && !cpu->irqPending) {
            if (watched[EXEC][cpu->pc]) on_access(EXEC, cpu->pc, GBView8(cpu, cpu->pc, -1));
            frame = gb->video.frameCounter; /* The hook may have loaded a state. */
            struct SM83InstructionInfo info = { 0 };
            for (uint16_t at = cpu->pc, left = 1; left--; mark(cpu, at++, CODE))
                left += SM83Decode(GBView8(cpu, at, -1), &info);
        }
        SM83Tick(cpu);
    }
    cpu->memory.load8 = GBLoad8, cpu->memory.store8 = GBStore8;
}

static void ignore(struct mLogger *log, int category, enum mLogLevel level, const char *text, va_list rest) {}

static struct mCore *power_on(void *rom, size_t size, void *pixels) {
    static struct mLogger silent = { .log = ignore };
    mLogSetDefaultLogger(&silent);
    struct mCore *core = GBCoreCreate();
    core->init(core);
    mCoreInitConfig(core, NULL);
    mCoreConfigSetDefaultIntValue(&core->config, "sgb.borders", 0);
    core->loadConfig(core, &core->config);
    core->setVideoBuffer(core, pixels, GB_VIDEO_HORIZONTAL_PIXELS);
    core->loadROM(core, VFileFromMemory(rom, size));
    core->reset(core);
    return core;
}
"""


def compiled():
    name = "standin_" + hashlib.sha256(f"{DECLARATIONS}{SOURCE}{sys.version}".encode()).hexdigest()[:12]
    cache = platformdirs.user_cache_path("emulua", appauthor=False, ensure_exists=True)
    module = cache / f"{name}.so"
    if not module.exists():
        from cffi import FFI
        from filelock import FileLock

        with FileLock(cache / "standin.lock"), tempfile.TemporaryDirectory(dir=cache) as scratch:
            if not module.exists():
                builder = FFI()
                builder.cdef(DECLARATIONS)
                builder.set_source(name, SOURCE, libraries=["mgba"])
                os.replace(builder.compile(scratch), module)
    sys.path.append(str(cache))
    return importlib.import_module(name)


native = compiled()
ffi, lib = native.ffi, native.lib


def on_access(hook):
    """`hook(kind, address, value)` gives the value to use. Kinds: read, write, exec, after a write."""
    ffi.def_extern("on_access")(hook)


def watch(kind, first, last, wanted):
    ffi.memmove(lib.watched[kind] + first, bytes([wanted]) * (last + 1 - first), last + 1 - first)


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
        self.board = board = ffi.cast("struct GB *", self.core.board)
        self.log = ffi.new("uint8_t[]", board.memory.romSize)
        self.regions = {
            b"rom": (board.memory.rom, board.memory.romSize),
            b"wram": (board.memory.wram, 0x2000),
            b"sram": (board.memory.sram, board.sramSize),
            b"hram": (board.memory.hram, 0x7F),
            b"vram": (board.video.vram, 0x2000),
            b"oam": (board.video.oam.raw, 0xA0),
            b"bus": (None, 0x10000),
        }
        if battery_file.exists():
            self.restore_battery(battery_file.read_bytes())

    def battery(self):
        return ffi.buffer(*self.regions[b"sram"])[:]

    def restore_battery(self, data):
        ffi.memmove(self.board.memory.sram, data, min(len(data), self.size(b"sram")))

    def flush(self):
        if self.size(b"sram"):
            self.battery_file.parent.mkdir(parents=True, exist_ok=True)
            self.battery_file.write_bytes(self.battery())

    def power_off(self):
        self.flush()
        self.core.deinit(self.core)

    def run_frame(self):
        lib.run_frame(self.board, self.log)

    def keys(self, bits):
        """From bit 0: A, B, Select, Start, Right, Left, Up, Down."""
        self.core.setKeys(self.core, bits)

    def size(self, region):
        return self.regions.get(region, (None, 0))[1]

    def peek(self, region, at):
        """Zero where there is no such byte."""
        if not 0 <= at < self.size(region):
            return 0
        return lib.GBView8(self.board.cpu, at, -1) if region == b"bus" else self.regions[region][0][at]

    def poke(self, region, at, value):
        if region == b"bus" and 0 <= at < 0x10000:
            lib.GBStore8(self.board.cpu, at, (value + 128) % 256 - 128)
        elif 0 <= at < self.size(region):
            self.regions[region][0][at] = value % 256

    def locate(self, address):
        """The region and offset behind a bus address, mirrors included; cartridge RAM is not banked."""
        if address < 0x8000:
            return b"rom", lib.rom_offset(self.board, address)
        for region, start in ((b"hram", 0xFF80), (b"oam", 0xFE00)):
            if 0 <= address - start < self.size(region):
                return region, address - start
        if address < 0xFE00:
            return (b"vram", b"sram", b"wram", b"wram")[address // 0x2000 - 4], address % 0x2000
        return None, None

    def register(self, name):
        return self.board.cpu.af & 0xFF if name == b"f" else getattr(self.board.cpu, name.decode())

    def set_register(self, name, value):
        setattr(self.board.cpu, name.decode(), value & (0xFFFF if len(name) == 2 else 0xFF))

    def code_log(self):
        return ffi.buffer(self.log)[:]

    def picture(self):
        """Red, green, blue and a spare byte for each pixel."""
        return ffi.buffer(self.pixels)[:]

    def save(self):
        """The frame count and the battery RAM are part of a state."""
        state = ffi.new("char[]", self.core.stateSize(self.core))
        self.core.saveState(self.core, state)
        return self.frames.to_bytes(4) + ffi.buffer(state)[:] + self.battery()

    def load(self, data):
        end = 4 + self.core.stateSize(self.core)
        if len(data) != end + self.size(b"sram") or not self.core.loadState(self.core, data[4:end]):
            return False
        self.frames = int.from_bytes(data[:4])
        self.restore_battery(data[end:])
        return True
