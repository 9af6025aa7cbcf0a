"""Stand in for EmuHawk 2.10 with a game on Gambatte, faults included. standin/bizhawk.lua is its API.

Usage: bizhawk_standin.py --config=FILE --lua=SCRIPT|SESSION [--movie=FILE] ROM

The Lua console goes to stdout. Each line on stdin is one thing that a user does in the window, answered by
"ok LINE" or "error LINE": pause, resume, reset (the Power button), reload (Reboot Core), unload, load (one
more copy of the script), rom PATH, close, fast, normal, quit.
LUA_CPATH=none hides LuaSocket.
"""

import json
import os
import sys
import time
import zipfile
from pathlib import Path

from standin import FRAME_SECONDS, Window, gameboy, new_state, say, socket_library

PAUSED_SECONDS = 0.02


class EmuHawk(Window):
    def __init__(self, base, saves, script_file, movie):
        super().__init__()
        self.base, self.saves = base, saves
        session = script_file.read_text("utf-8").splitlines() if script_file.suffix == ".luases" else []
        self.scripts = [Path(line.removeprefix("1 ")) for line in session] or [script_file]
        #: All start in the bridge's folder.
        self.script_file = next((script for script in self.scripts if script.name == "bizhawk.lua"), script_file)
        #: Of a movie, only its length is known.
        self.movie = movie and zipfile.ZipFile(movie).read("Input Log.txt").count(b"\n|")
        own_path = {"LUA_CPATH", "LUA_CPATH_5_4"} & set(os.environ)
        self.cpath = None if own_path else socket_library().replace(b"socket/core", b"?")
        self.game = self.lua = None
        self.copies, self.user_data, self.exit_wanted = 0, {}, False
        gameboy.on_access(self.on_access)

    # What the API asks for

    nothing = os.fsencode(os.devnull)
    say, watch, sleep = staticmethod(say), staticmethod(gameboy.watch), staticmethod(time.sleep)

    def enter(self, scripts_folder):
        """The base folder plays the part of the emulator's own."""
        os.chdir(self.script_file.parent if scripts_folder else self.base)

    def as_text(self, data):
        return data.decode(errors="replace").encode()

    def remembered(self, key):
        return self.user_data.get(key)

    # Unlike Lua's `io` on Windows, .NET takes paths in UTF-8.

    def read_file(self, path):
        return Path(os.fsdecode(path)).read_bytes() if os.path.isfile(path) else None

    def write_file(self, path, data):
        Path(os.fsdecode(path)).write_bytes(data)

    def screenshot(self, path):
        file = Path(os.fsdecode(path))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(gameboy.png(self.game.picture()))

    def open(self, path):
        """Load a game, or none, and leave the scripts alone."""
        game, rom = None, path and Path(os.fsdecode(path)).absolute()
        if self.game:
            self.game.flush()
        if rom:
            game = gameboy.GameBoy(rom, self.saves / f"{rom.stem}.SaveRAM")
        if self.game:
            self.game.power_off()
        self.game = game

    # The emulation

    def on_access(self, kind, address, value):
        self.lua.access(kind, address)
        return value

    def turn(self):
        self.lua.latch()
        self.lua.resume(False)
        paused = self.paused
        if not paused:
            self.lua.start_frame()
            if self.game:
                self.game.run_frame()
                self.game.frames += 1
            self.lua.fire(b"onframeend")
            self.lua.resume(True)
        if self.exit_wanted:
            self.do_quit()
        return PAUSED_SECONDS if paused else 0 if self.fast else FRAME_SECONDS

    # The user

    def do_load(self):
        for script in self.scripts:
            self.lua.load(script.read_bytes())
        self.copies += 1

    def do_unload(self):
        self.lua.stop()
        self.copies = 0

    def do_rom(self, path):
        """From the menu, any change of game starts the scripts again, in a new Lua state."""
        self.open(path)
        copies = self.copies
        if self.lua:
            self.do_unload()
        self.lua = None
        self.lua = new_state("bizhawk.lua", b"main", self.cpath, self)
        for _ in range(copies):
            self.do_load()

    def do_reload(self):
        self.do_rom(self.game and self.game.rom)
        if not self.copies:
            self.do_load()

    def do_close(self):
        self.do_rom(None)

    def do_reset(self):
        if self.game:
            frames = self.game.frames
            self.open(self.game.rom)
            self.game.frames = frames

    def do_quit(self):
        self.lua.fire(b"onconsoleclose")
        self.open(None)
        self.quitting = True


def main():
    flags = dict(arg[2:].partition("=")[::2] for arg in sys.argv[1:] if arg.startswith("--"))
    roms = [arg for arg in sys.argv[1:] if not arg.startswith("--")]
    if len(roms) != 1 or not {"config", "lua"} <= set(flags):
        sys.exit(__doc__)
    config = Path(flags["config"]).absolute()
    paths = json.loads(config.read_text("utf-8")).get("PathEntries", {}).get("Paths", [])
    base = next(
        (config.parent / path["Path"] for path in paths if path["Type"] == "Base" and "Global" in path["System"]),
        config.parent,
    )
    named = (path["Path"] for path in paths if path["Type"] == "Save RAM" and "GB" in path["System"].split("_"))
    saves = base / "Gameboy" / next(named, "SaveRAM")
    emuhawk = EmuHawk(base, saves, Path(flags["lua"]).absolute(), flags.get("movie"))
    emuhawk.do_rom(roms[0])
    emuhawk.do_load()
    emuhawk.run()


if __name__ == "__main__":
    main()
