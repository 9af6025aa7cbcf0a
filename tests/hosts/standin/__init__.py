"""What the two stand-in emulators share: a Lua state, the user's commands, and the pace."""

import os
import queue
import signal
import sys
import threading
import time
from contextlib import nullcontext
from pathlib import Path

import lupa

WINDOWS = sys.platform == "win32"

with nullcontext() if WINDOWS else lupa.allow_lua_module_loading():
    from lupa import lua54

FRAME_SECONDS = 1 / 60
MOST_LAG = 0.05  # Longer than this is a hold, and is not made up for.


def say(line):
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def socket_library():
    """The path of the distribution's `socket.core`."""
    if WINDOWS:
        return b"none"
    for folder in ("/usr/lib", "/usr/local/lib"):
        for pattern in ("*/lua/5.4/socket/core.so", "lua/5.4/socket/core.so"):
            for path in Path(folder).glob(pattern):
                return os.fsencode(path)
    sys.exit("LuaSocket for Lua 5.4 is not installed (Debian, Ubuntu: sudo apt-get install lua-socket)")


def new_state(api, chunk_name, sockets, *arguments):
    """Run a file of this folder in a new Lua state, which is closed when the result is dropped.

    The file takes the script's chunk name: a real API is native code, so a debug hook never finds itself
    in a chunk other than the caller's.
    """
    lua = lua54.LuaRuntime(encoding=None, register_eval=False, register_builtins=False, unpack_returned_tuples=True)
    lua.execute(b"python, package.loaded.python = nil")
    if WINDOWS and sockets:
        from standin import luasocket

        lua.execute(luasocket.CORE, luasocket.call, name=chunk_name)
    return lua.execute(Path(__file__).with_name(api).read_bytes(), *arguments, name=chunk_name)


class Window:
    """The main loop. A subclass has `turn()`, and a `do_NAME` method for each command on stdin."""

    def __init__(self):
        self.paused = self.fast = self.quitting = False
        self.commands = queue.SimpleQueue()

    def do_pause(self):
        self.paused = True

    def do_resume(self):
        self.paused = False

    def do_fast(self):
        self.fast = True

    def do_normal(self):
        self.fast = False

    def hear(self, line):
        """Called on a thread of its own, even while Lua blocks the main one."""
        self.commands.put(line)

    def read_commands(self):
        for line in filter(None, map(bytes.strip, sys.stdin.buffer)):
            self.hear(line)

    def obey(self, line):
        name, *arguments = os.fsdecode(line).split(" ", 1)
        action = getattr(self, f"do_{name}", None)
        if not action or len(arguments) != (name == "rom"):
            return say(b"error " + line)
        try:
            action(*arguments)
        except OSError:  # the file is gone, or is no ROM
            return say(b"error " + line)
        say(b"ok " + line)

    def run(self):
        """`turn` gives how many seconds it should have taken."""
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for Lua to return.
        threading.Thread(target=self.read_commands, daemon=True).start()
        due = time.monotonic()
        while not self.quitting:
            if not self.commands.empty():
                self.obey(self.commands.get())
                continue
            due += self.turn()
            early = due - time.monotonic()
            if early > 0:
                time.sleep(early)
            elif early < -MOST_LAG:
                due -= early
        os._exit(0)  # An ordinary exit would wait for the lock on stdin.
