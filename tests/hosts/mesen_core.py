"""Stand in for Mesen's window around the real core library of MesenCE 2.2.1.

Usage: mesen_core.py [switches] ROM script.lua

EMULUA_TEST_MESEN_CORE names the library, and mesen_command.py takes the arguments. With --testRunner it runs unpaced,
never starts a script again, and ends on emu.stop() or after --timeout=SECONDS.

New rows of the script log go to stdout after "log: ". Each line on stdin is one thing that a user does in
the window (see `Window.obey`), answered by "ok LINE" or "error LINE". The end of stdin is ignored.
The core writes lines of its own to stdout, as does Lua's print.
"""

import ctypes
import math
import os
import shutil
import signal
import struct
import sys
import threading
import time
from dataclasses import dataclass, field

import mesen_command

# Enum values, and below them struct sizes and offsets, hold for this version only.
VERSION = 0x020201
MAXIMUM_SPEED, CONSOLE_MODE = 0x04, 0x10
GAME_LOADED = 0
EXEC_RESET = 35
FROM_HERE = 2
SNES_PAD, NES_PAD, GB_PAD, GBA_PAD = 1, 9, 40, 48
PORT_1, PORT_2 = 988, 1980

#: A stand-in for the GBA's BIOS, as ARM words by address. Every exception but an IRQ stops at its vector.
GBA_BIOS = {
    0x00: [0xEAFFFFFE] * 6,  # b .
    0x18: [0xEA000042],  # b 0x128
    0x128: [
        0xE92D500F,  # push {r0-r3, r12, lr}
        0xE3A00301,  # mov r0, #0x04000000
        0xE28FE000,  # add lr, pc, #0
        0xE510F004,  # ldr pc, [r0, #-4]
        0xE8BD500F,  # pop {r0-r3, r12, lr}
        0xE25EF004,  # subs pc, lr, #4
    ],
}

Listener = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)


def blob(size):
    """Return the type of an opaque struct that can be passed by value."""
    return type("Blob", (ctypes.Structure,), {"_fields_": [("words", ctypes.c_uint64 * (size // 8))]})


def fill(config, *fields):
    """Write (offset, struct format, values...) fields into a blob, and return it."""
    for offset, layout, *values in fields:
        struct.pack_into("=" + layout, config, offset, *values)
    return config


def nes_colour(index):
    """Decode one NES colour to ARGB from the two voltages between which its video signal swings."""
    level, hue = divmod(index, 16)
    low, high = (-0.11, 0.0, 0.30, 0.72)[level], (0.40, 0.68, 1.0, 1.0)[level]
    low, high = {0: (high, high), 13: (low, low), 14: (0, 0), 15: (0, 0)}.get(hue, (low, high))
    luma, chroma, angle = (high + low) / 2, (high - low) / 2, math.radians(30 * hue - 73)
    u, v = chroma * math.cos(angle), chroma * math.sin(angle)
    rgb = (luma + 1.14 * v, luma - 0.395 * u - 0.581 * v, luma + 2.032 * u)
    return int.from_bytes(bytes([255, *(round(255 * min(1, max(0, part))) for part in rgb)]), "big")


def configure(core, on):
    """Apply the defaults of a fresh install, with pads plugged in and no need for a GBA BIOS."""
    access = on("debug.scriptWindow.allowIoOsAccess"), on("debug.scriptWindow.allowNetworkAccess")
    core.SetDebugConfig(fill(blob(56)(), (48, "??", *access), (52, "I", 1)))  # a script timeout of 1 s
    core.GetNesConfig.restype = blob(14184)
    nes = [
        (PORT_1, "I", NES_PAD),
        (PORT_2, "I", NES_PAD),
        (11908, "?", False),  # keep these pads, whatever the ROM's header asks for
        (11996, "I", 1),  # RAM starts as zeros
        (12024, "64I", *map(nes_colour, range(64))),
    ]
    core.SetNesConfig(fill(core.GetNesConfig(), *nes))
    snes = [
        (PORT_1, "I", SNES_PAD),
        (PORT_2, "I", SNES_PAD),
        (9937, "?", on("snes.disableFrameSkipping")),
        (9948, "II", 7, 8),  # overscan, top and bottom
        (10000, "i", 40),  # sound clock adjustment
        (10012, "Iq", 100, -1),  # Super FX speed, Satellaview date
    ]
    core.SetSnesConfig(fill(blob(10024)(), *snes))
    game_boy = [
        (PORT_1, "I", GB_PAD),
        (2000, "??", True, True),  # blend frames, adjust colours
        (2016, "12I", *[0xFFFFFFFF, 0xFFB0B0B0, 0xFF686868, 0xFF000000] * 3),
    ]
    core.SetGameboyConfig(fill(blob(2080)(), *game_boy))
    gba = [
        (PORT_1, "I", GBA_PAD),
        (992, "??", True, on("gba.disableFrameSkipping")),  # the first skips the boot screen
        (994, "??", True, True),  # blend frames, adjust colours
        (1008, "I", 1),  # RAM starts as zeros
    ]
    core.SetGbaConfig(fill(blob(1048)(), *gba))


def supply_gba_bios(home):
    """Without a BIOS the core has zeros there, and a game is lost at its first interrupt."""
    file = home / "Firmware" / "gba_bios.bin"
    if not file.exists() or not file.stat().st_size:
        file.parent.mkdir(exist_ok=True)
        pieces = [(address, f"{len(words)}I", *words) for address, words in GBA_BIOS.items()]
        file.write_bytes(fill(bytearray(0x4000), *pieces))


def say(line):
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


@dataclass(eq=False)
class Script:
    """One running copy of the script, and its log as last seen."""

    id: int
    rows: list = field(default_factory=list)


class Window:
    """What Mesen's main window and script windows ask of the core."""

    def __init__(self, core, command):
        self.core, self.command = core, command
        self.script_file, self.test_runner = command.scripts[0], command.test_runner
        self.scripts = []
        self.lock = threading.Lock()
        self.quitting = False
        self.log = ctypes.create_string_buffer(1 << 24)
        self.listener = Listener(self.notified)
        core.RegisterNotificationCallback(self.listener)

    def run_script(self, script_id=-1):
        file = self.script_file
        name = file if self.test_runner else file.name
        text = file.read_bytes().decode("utf-8-sig", "replace").encode()
        folder = os.fsencode(f"{file.parent}{os.sep}")
        return Script(self.core.LoadScript(os.fsencode(name), folder, text, script_id))

    def notified(self, kind, _details):
        """Restart the scripts, which die with their game. A Game Boy or GBA reset also loads the game anew.

        This may run on the emulation thread, for which a holder of the lock may be waiting.
        """
        if kind == GAME_LOADED:
            dead, self.scripts = self.scripts, []
            self.scripts = [self.run_script() for _ in dead if self.command.restarts_scripts]

    def load_rom(self, path):
        return self.core.LoadRom(os.fsencode(os.path.abspath(path)), b"")

    def copy_logs(self):
        """Print the rows added since last time. A flood loses some, and a script's last go with it."""
        for script in self.scripts:
            self.core.GetScriptLog(script.id, self.log, len(self.log) - 1)
            text = self.log.value
            ctypes.memset(self.log, 0, len(text))  # the core writes no terminator
            old, new = script.rows, text.splitlines()
            if new and script in self.scripts:  # else its id may have passed to a restarted script
                kept = next(n for n in range(len(old), -1, -1) if old[len(old) - n :] == new[:n])
                for row in new[kept:]:
                    say(b"log: " + row)
                script.rows = new

    def unload(self):
        while self.scripts:
            self.core.RemoveScript(self.scripts.pop().id)

    def obey(self, line):
        """Carry out one command, and return whether it worked. Script commands act on every copy."""
        match line.split(" ", 1):
            case ["pause"]:
                self.core.Pause()
            case ["resume"]:
                self.core.Resume()
            case ["reset"]:
                self.core.ExecuteShortcut(fill(blob(16)(), (0, "I", EXEC_RESET)))
            case ["reload"]:
                self.scripts = [self.run_script(script.id) for script in self.scripts] or [self.run_script()]
            case ["unload"]:
                self.unload()
            case ["load"]:
                self.scripts.append(self.run_script())
            case ["rom", path]:
                return self.load_rom(path)
            case ["record", path]:
                self.core.MovieRecord(fill(blob(12256)(), (0, "2000s", os.fsencode(path)), (12252, "I", FROM_HERE)))
            case ["recording"]:
                return self.core.MovieRecording()
            case ["close"]:
                self.core.Stop()
            case ["fast" | "normal"]:
                self.core.SetEmulationFlag(MAXIMUM_SPEED, line == "fast")
            case ["quit"]:
                self.unload()
                self.core.Stop()
                self.quitting = True
            case _:
                return False
        return True

    def read_commands(self):
        for line in filter(None, map(bytes.strip, sys.stdin.buffer)):
            with self.lock:
                self.copy_logs()
                try:
                    worked = self.obey(os.fsdecode(line))
                except OSError:  # the script's file is gone
                    worked = False
                self.copy_logs()
                say((b"ok " if worked else b"error ") + line)

    def run(self, rom, timeout):
        """Run until it is time to end, and return the exit status."""
        if self.test_runner:  # the script is there from the first instruction; in the window it comes late
            self.core.Pause()
            self.core.SetEmulationFlag(CONSOLE_MODE, True)
        if not self.load_rom(rom):
            print(f"Mesen could not load {rom}", file=sys.stderr)
            return 255
        if self.command.starts_scripts:
            self.obey("load")
        if self.test_runner:
            self.obey("fast")
            self.obey("resume")
        threading.Thread(target=self.read_commands, daemon=True).start()
        deadline = time.monotonic() + timeout
        while True:
            with self.lock:
                self.copy_logs()
                if self.quitting:
                    return 0
                if self.test_runner and not self.core.IsRunning():
                    return self.core.GetStopCode()
                if self.test_runner and time.monotonic() > deadline:
                    self.core.Stop()
                    return 255
            time.sleep(0.05)


def main():
    command, home = mesen_command.start()
    library = os.environ["EMULUA_TEST_MESEN_CORE"]
    core = ctypes.CDLL(library)
    if core.GetMesenVersion() != VERSION:
        sys.exit(f"{library} is not the core of MesenCE 2.2.1")
    core.LoadRom.restype = core.IsRunning.restype = core.MovieRecording.restype = ctypes.c_bool

    def end(status, _frame=None):
        if "MESEN_HOME" not in os.environ:
            shutil.rmtree(home, ignore_errors=True)
        os._exit(status)  # an ordinary exit would free the core under its own threads

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, end)
    if command.roms[0].suffix == ".gba":
        supply_gba_bios(home)
    core.InitDll()
    core.InitializeEmu(os.fsencode(home), None, None, True, True, True, True)
    configure(core, command.on)
    end(Window(core, command).run(command.roms[0], command.timeout))


if __name__ == "__main__":
    main()
