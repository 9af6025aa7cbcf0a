"""Stand in for Mesen 2.2 with a Game Boy game, faults included. standin/mesen.lua is its API.

Usage: mesen_standin.py [switches] ROM script.lua

The arguments, the output and the commands on stdin are those of mesen_core.py.
"""

import hashlib
import os
import time
from pathlib import Path

import mesen_command
from standin import FRAME_SECONDS, Window, gameboy, new_state, say, socket_library

EXEC = 2
BETWEEN_INSTRUCTIONS = (b"pause", b"resume", b"unload", b"quit")


class Mesen(Window):
    def __init__(self, home, command):
        super().__init__()
        self.home, self.script_file, self.command = home, command.scripts[0], command
        self.fast, self.deadline = command.test_runner, time.monotonic() + command.timeout
        self.io_allowed = command.on("debug.scriptWindow.allowIoOsAccess")
        network = self.io_allowed and command.on("debug.scriptWindow.allowNetworkAccess")
        self.socket_library = socket_library() if network else None
        self.game, self.scripts, self.windows = None, [], 0
        self.waiting = None
        self.reset_wanted = self.broken = self.hooks_removed = False
        gameboy.on_access(self.on_access)

    # What the API asks for

    now = staticmethod(time.monotonic)

    def log(self, text):
        for row in text.split(b"\n"):
            say(b"log: " + row)

    def watch(self, kind, first, last):
        gameboy.watch(kind, first, last, True)

    def press(self, bits):
        self.pad = bits
        self.game.keys(bits)

    def screenshot(self):
        return gameboy.png(*self.decoded) if self.decoded else b""

    def power_off_soon(self):
        self.commands.put(b"close")

    # The emulation

    def on_access(self, kind, address, value):
        if kind == EXEC:
            self.reach_debugger()
        for script in self.scripts:
            value = script.access(kind, address, value)
        return value

    def reach_debugger(self):
        """Before an instruction, the window gets to pause and to stop a script; all else waits for the frame."""
        while self.waiting in BETWEEN_INSTRUCTIONS or self.paused:
            if self.paused and not self.broken:
                self.fire(b"codeBreak")
            self.broken = self.paused
            if self.waiting in BETWEEN_INSTRUCTIONS:
                self.obey(self.commands.get())
            elif self.waiting:
                return
            else:
                time.sleep(0.005)
        self.broken = False

    def obey(self, line):
        super().obey(line)
        self.waiting = None
        if self.quitting:
            os._exit(0)

    def fire(self, event):
        for script in self.scripts:
            script.fire(event)

    def rewatch(self):
        """Stop watching what no hook needs. Only between frames: a coroutine cannot re-enter lupa."""
        self.hooks_removed = False
        for kind in range(3):
            gameboy.watch(kind, 0, 0xFFFF, False)
        for script in self.scripts:
            script.watch_all()

    def turn(self):
        if self.command.test_runner and (not self.game or time.monotonic() > self.deadline):
            os._exit(mesen_command.FAILED if self.game else 0)
        if self.hooks_removed:
            self.rewatch()
        if self.reset_wanted and self.game:  # On the Game Boy, that is a power cycle.
            self.do_rom(self.game.rom)
            self.fire(b"reset")
        self.reset_wanted = False
        if self.paused and not self.broken:
            self.fire(b"codeBreak")
        self.broken = self.paused
        if self.paused or not self.game:
            return FRAME_SECONDS
        self.fire(b"startFrame")
        self.game.run_frame()
        self.fire(b"endFrame")
        # Only now is the picture handed over, to be blended with the last.
        self.decoded = [*self.decoded[-1:], self.game.picture()]
        self.game.frames += 1
        self.press(0)
        self.fire(b"inputPolled")
        return 0 if self.fast else FRAME_SECONDS

    # The user

    def start_scripts(self):
        """Each script window has a Lua state of its own, and only while there is a game."""
        while self.game and len(self.scripts) < self.windows:
            text = self.script_file.read_bytes().removeprefix(b"\xef\xbb\xbf")
            name = b"@" + os.fsencode(self.script_file.name)
            self.scripts.append(new_state("mesen.lua", name, self.socket_library, self, self.game))
            self.scripts[-1].start(text, name, os.fsencode(f"{self.script_file.parent}{os.sep}"))

    def drop_scripts(self):
        """With no event: only finalizers run."""
        self.scripts, self.hooks_removed = [], True

    def hear(self, line):
        if line == b"reset":
            self.reset_wanted = True  # Like a hotkey, it does not wait for the emulation.
            return say(b"ok reset")
        self.waiting = line
        super().hear(line)
        while self.waiting:  # The window's thread spins. A hash does so without keeping Python's lock.
            hashlib.sha1(bytes(1 << 20))

    def do_load(self):
        self.windows += 1
        self.start_scripts()

    def do_unload(self):
        self.fire(b"scriptEnded")
        self.drop_scripts()
        self.windows = 0

    def do_reload(self):
        windows = self.windows or 1
        self.do_unload()
        self.windows = windows
        self.start_scripts()

    def do_close(self):
        self.drop_scripts()
        if self.game:
            self.game.power_off()
        self.game = None

    def do_rom(self, path):
        rom = Path(path).absolute()
        if self.game:
            self.game.flush()
        game = gameboy.GameBoy(rom, self.home / "Saves" / f"{rom.stem}.sav")
        self.do_close()
        self.game, self.decoded, self.pad, self.broken = game, [], 0, False
        self.windows *= self.command.restarts_scripts
        self.start_scripts()

    def do_quit(self):
        self.do_unload()
        self.do_close()
        self.quitting = True


def main():
    command, home = mesen_command.start()
    mesen = Mesen(home, command)
    mesen.do_rom(command.roms[0])
    if command.starts_scripts:
        mesen.do_load()
    mesen.run()


if __name__ == "__main__":
    main()
