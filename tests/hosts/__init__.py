"""Starts each emulator as a person would, with the bridge loaded, and does what a person can do in it."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from unittest import mock

import psutil
import pytest

import emulua
from emulua import install
from emulua.launcher import embedded
from emulua.link.cards import Cards
from emulua.link.messages import Request
from emulua.paths import Home

HERE = Path(__file__).parent
GAMES = HERE.parent.parent / "games"
WINDOWS = sys.platform == "win32"
not_on_windows = pytest.mark.skipif(WINDOWS, reason="it needs Linux")


def wait_for(condition, seconds=30, what="a condition"):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def home_at(path):
    with mock.patch.dict(os.environ, EMULUA_HOME=str(path)):
        home = Home()
    home.prepare()
    install.bridges(home)
    return home


def required_hosts():
    names = {name.strip() for name in os.environ.get("EMULUA_TEST_REQUIRE", "").split(",")} - {""}
    if unknown := sorted(names - HOSTS.keys()):
        raise pytest.UsageError(f"EMULUA_TEST_REQUIRE names {', '.join(unknown)}; the hosts are {', '.join(HOSTS)}")
    return names


def named_by(variable, what, host=None):
    """The variable's value. Without one the test is skipped, or fails if `host` is required."""
    if value := os.environ.get(variable):
        return value
    if host in required_hosts():
        pytest.fail(f"EMULUA_TEST_REQUIRE asks for {host}, but {variable} does not name {what}", pytrace=False)
    pytest.skip(f"{variable} does not name {what}")


def write_program(path, command, **variables):
    """One that runs the command with its own arguments after it. On Windows, that must be a Python script's."""
    command, variables = list(map(str, command)), {name: str(value) for name, value in variables.items()}
    if not WINDOWS:
        assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
        path.write_text(f'#!/bin/sh\n{assignments} {shlex.join(command)} "$@"\n')
        path.chmod(0o700)
        return path
    stub = files("pip._vendor.distlib") / "t64.exe"
    path = path.with_suffix(".exe")
    with zipfile.ZipFile(added := BytesIO(), "w") as archive:
        main = f"""import os, runpy, sys
os.environ.update({variables!r})
sys.path.insert(0, {os.path.dirname(command[1])!r})
runpy.run_path({command[1]!r}, run_name="__main__")"""
        archive.writestr("__main__.py", main)
    path.write_bytes(stub.read_bytes() + f'#!"{command[0]}"\n'.encode() + added.getvalue())
    return path


class Host:
    """`folder` is the host's own: its settings, its copy of the ROM, and the battery save."""

    kind = ""
    windowless = False
    systems = ("gb", "gba")
    needs_display = False
    on_windows = False
    transports = ("socket", "file")
    #: The capabilities that it is known to be without, and for which it may refuse any conformance case.
    lacks = frozenset()

    def __init__(self, home, folder, rom="quest.gb", sockets=True):
        self.home, self.folder, self.sockets = home, Path(folder), sockets
        if WINDOWS and not self.on_windows:
            pytest.skip(f"{type(self).__name__} does not run on Windows")
        self.check_available()
        if Path(rom).suffix[1:] not in self.systems:
            pytest.skip(f"{type(self).__name__} does not run {rom}")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.rom = Path(shutil.copy(GAMES / rom, self.folder))
        self.bridge = home.bridges / f"{self.kind}.lua"
        self.env = os.environ | {"EMULUA_HOME": str(home.root)}
        self.process = self.xvfb = None

    def check_available(self):
        pass

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def start_display(self):
        self.xvfb = subprocess.Popen(
            ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp", "-noreset"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.env["DISPLAY"] = ":" + self.xvfb.stdout.readline().decode().strip()

    def spawn(self):
        if self.needs_display and not self.xvfb:
            self.start_display()
        with (self.folder / "console.txt").open("ab") as console:
            self.process = subprocess.Popen(
                self.command(), env=self.env, stdin=subprocess.PIPE, stdout=console, stderr=console
            )

    def start(self):
        self.spawn()
        self.load_bridge()
        self.wait_for_bridge()
        return self

    def load_bridge(self):
        """Most hosts take the script on their command line."""

    def card(self):
        pids = {self.process.pid, *(child.pid for child in psutil.Process(self.process.pid).children(True))}
        return next((card for card in Cards(self.home).all() if card.pid in pids), None)

    def wait_for_bridge(self, other_than=None):
        def ready():
            assert self.alive(), self.console()[-2000:]
            card = self.card()
            return card if card and card.rom and card.boot != other_than and not card.asleep else None

        return wait_for(ready, what="the bridge")

    def listening_ports(self):
        connections = psutil.Process(self.process.pid).net_connections()
        return [tuple(connection.laddr) for connection in connections if connection.status == "LISTEN"]

    def console(self):
        return (self.folder / "console.txt").read_text("utf-8", "replace")

    def await_console(self, word):
        wait_for(lambda: word in self.console() and self.console().endswith("\n"), what=word)
        return self.console()

    def alive(self):
        return self.process.poll() is None

    def kill(self):
        if self.process and self.alive():
            for child in psutil.Process(self.process.pid).children(True):
                child.kill()
            self.process.kill()
        if self.process:
            self.process.wait()
            self.process.stdin.close()

    def close(self):
        self.kill()
        if self.xvfb:
            self.xvfb.terminate()
            self.xvfb.communicate()

    def xdotool(self, *arguments):
        command = ["xdotool", *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout.split()

    def focus(self, title):
        window = wait_for(lambda: self.xdotool("search", "--onlyvisible", "--name", title), what=title)[0]
        self.xdotool("windowraise", window, "windowfocus", "--sync", window)
        return window

    def require(self, *actions):
        for action in actions:
            if not hasattr(self, f"do_{action}"):
                pytest.skip(f"{type(self).__name__} has no way to {action}")

    def do(self, action):
        """One of: pause, resume, reset, reload, load (once more), swap, close (the game), quit."""
        self.require(action)
        getattr(self, f"do_{action}")()

    def quit(self, lua):
        """End properly, which writes the battery save."""
        self.do("quit")

    def precede(self, prelude):
        """Have some Lua run before the bridge, in the same script."""
        script = self.bridge.with_name(f"before-{self.bridge.name}")
        script.write_text(f"do {prelude} end {self.bridge.read_text('utf-8')}", "utf-8")
        self.bridge = script
        return self

    def install(self):
        """Give a program that starts this emulator, with its settings beside it, as `emulua setup` is told of."""
        program = write_program(self.folder / "start emulator", self.launcher, MESEN_HOME=self.folder)
        program.with_name(self.settings_file).write_text(json.dumps(self.settings()))
        return program

    def settings(self):
        return {}

    def other_rom(self):
        """The same game under another title, and so another hash."""
        data = bytearray(self.rom.read_bytes())
        data[0x134:0x138] = b"ELSE"
        other = self.folder / f"other{self.rom.suffix}"
        other.write_bytes(data)
        return other


class Embedded(Host):
    kind, windowless = "mgba", True

    def command(self):
        return [embedded.host_program(), self.bridge, self.rom]

    def do_pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def do_resume(self):
        self.process.send_signal(signal.SIGCONT)


class EmbeddedNext(Embedded):
    """The embedded host on mGBA 0.11's library."""

    def check_available(self):
        self.prefix = named_by("EMULUA_TEST_MGBA_PREFIX", "where a libmgba 0.11 is installed", "mgba-0.11")

    def command(self):
        flags = {
            "CFLAGS": f"-I{self.prefix}/include",
            "LDFLAGS": f"-L{self.prefix}/lib -Wl,-rpath,{self.prefix}/lib",
        }
        with mock.patch.dict(os.environ, flags):
            return super().command()


class MgbaWindow(Host):
    kind, needs_display = "mgba", True

    def command(self):
        config = self.folder / "mgba"
        config.mkdir(exist_ok=True)
        # Without a sound device, only this mix of settings gives a steady 60 frames a second.
        (config / "config.ini").write_text("[ports.qt]\naudioSync=1\nvideoSync=0\naudioBuffers=512\n")
        (config / "qt.ini").write_text(
            "[General]\ndisplayDriver=0\n[shortcutKey]\nscripting=Ctrl+J\nshutdown=Ctrl+K\n"
            f"[recentScripts]\n0={_qt_escaped(self.bridge)}\n[mru]\n0={_qt_escaped(self.other_rom())}\n"
        )
        self.env |= {
            "HOME": str(self.folder),
            "XDG_CONFIG_HOME": str(self.folder),
            "SDL_AUDIODRIVER": "dummy",
        }
        self.env |= {"LC_ALL": "C.UTF-8"}
        return [shutil.which("mgba-qt", path=f"{os.defpath}:/usr/games") or "mgba-qt", self.rom]

    def key(self, key):
        self.focus("^mGBA")
        self.xdotool("key", key)

    def load_bridge(self):
        self.focus("^mGBA - .*(QUEST|quest|RELAY|relay)")
        self.key("ctrl+j")
        self.do_reload()

    def do_reload(self):
        self.xdotool("mousemove", "--window", self.focus("^Scripting"), 15, 10, "click", 1, "sleep", 0.2)
        self.xdotool("key", "--delay", 40, "Down", "Down", "Right", "Return")

    do_load = do_reload

    def do_pause(self):
        self.key("ctrl+p")
        time.sleep(0.2)

    do_resume = do_pause

    def do_reset(self):
        self.key("ctrl+r")

    def do_swap(self):
        self.key("ctrl+1")

    def do_close(self):
        self.key("ctrl+k")

    def do_quit(self):
        self.key("ctrl+q")
        self.process.wait(10)

    def battery_file(self):
        return self.rom.with_suffix(".sav")


def _qt_escaped(path):
    return "".join(
        char if char.isascii() and char not in "0123456789abcdefABCDEF" else f"\\x{ord(char):x}" for char in str(path)
    )


class Commanded(Host):
    """A host that takes a person's actions as lines on its standard input."""

    def send(self, line):
        answers = self.console().count(f"ok {line}\n")
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()
        wait_for(lambda: self.console().count(f"ok {line}\n") > answers, what=f"the host to {line}")

    def require(self, *actions):
        pass

    def do(self, action):
        self.send(f"rom {self.other_rom()}" if action == "swap" else action)
        if action == "quit":
            self.process.wait(10)


class MesenCore(Commanded):
    kind, systems, script = "mesen", ("gb", "gba", "nes", "sfc"), "mesen_core.py"
    switches, settings_file = ("--debug.scriptWindow.allowIoOsAccess=true",), "settings.json"

    def settings(self):
        return {"Preferences": {"SingleInstance": False}}  # A test beside this one may have a Mesen open.

    def check_available(self):
        named_by("EMULUA_TEST_MESEN_CORE", "Mesen's core library", "mesen-core")

    @property
    def launcher(self):
        return [sys.executable, HERE / self.script]

    def command(self):
        (self.folder / "home").mkdir(exist_ok=True)
        (self.folder / "home" / self.settings_file).write_text("{}")
        self.env["MESEN_HOME"] = str(self.folder / "home")
        network = ["--debug.scriptWindow.allowNetworkAccess=true"] * self.sockets
        return [*self.launcher, *self.switches, *network, self.rom, self.bridge]

    def battery_file(self):
        return next((self.folder / "home" / "Saves").glob("quest.*"))


class MesenStandIn(MesenCore):
    systems, script, on_windows = ("gb",), "mesen_standin.py", True

    def check_available(self):
        pass


class MesenRunner(MesenCore):
    """The test runner, as the launcher starts it."""

    windowless, transports = True, ("socket",)
    switches = (*MesenCore.switches, "--testRunner", "--timeout=9999", "--gba.disableFrameSkipping=true")
    switches += ("--snes.disableFrameSkipping=true",)

    def command(self):
        self.env["EMULUA_WINDOWLESS"] = "1"
        return super().command()

    require = Host.require


class MesenRunnerStandIn(MesenRunner, MesenStandIn):
    pass


class EmuHawk(Host):
    kind, systems, needs_display = "bizhawk", ("gb", "gba", "nes", "sfc"), True
    cores = (("NES", "NesHawk"), ("SNES", "BSNES"), ("GB", "Gambatte"), ("GBA", "mGBA"))
    switches, settings_file = (), "config.ini"

    def check_available(self):
        self.launcher = [named_by("EMULUA_TEST_EMUHAWK", "EmuHawk's launcher", "bizhawk-real")]

    def settings(self):
        base = {"System": "Global_NULL", "Type": "Base", "Path": str(self.folder)}
        second_pads = {
            f"BizHawk.Emulation.Cores.Nintendo.{core}": {
                "$type": f"BizHawk.Emulation.Cores.Nintendo.{core}+{kind}, BizHawk.Emulation.Cores"
            }
            | setting
            for core, kind, setting in (
                ("NES.NES", "NESSyncSettings", {"Controls": {"NesRightPort": "ControllerNES"}}),
                ("SNES.LibsnesCore", "SnesSyncSettings", {"RightPort": 1}),
            )
        }
        return {
            "FirstBoot": False,
            "PreferredCores": dict(self.cores),
            "PathEntries": {"Paths": [base]},
            "CoreSyncSettings": second_pads,
        }

    def command(self):
        config = self.folder / "config.json"
        config.write_text(json.dumps(self.settings()))
        if not self.sockets:
            self.env["LUA_CPATH"] = self.env["LUA_CPATH_5_4"] = "none"
        return [*self.launcher, f"--config={config}", f"--lua={self.bridge}", *self.switches, self.rom]

    def beside(self, script, first):
        """Open a session of the bridge and another script."""
        scripts = [script, self.bridge] if first else [self.bridge, script]
        self.bridge = self.folder / "both.luases"
        self.bridge.write_text("".join(f"1 {path}\n" for path in scripts), "utf-8")
        return self

    def key(self, *keys):
        """EmuHawk polls the keyboard, so a key must stay down for a moment."""
        self.focus("BizHawk")
        self.xdotool("keydown", *keys, "sleep", 0.15, "keyup", *keys, "sleep", 0.15)

    def do_pause(self):
        self.key("Pause")

    do_resume = do_pause

    def do_reload(self):
        self.key("ctrl", "r")  # Rebooting the core restarts every script in a new Lua state.

    def do_close(self):
        self.key("ctrl", "w")

    def quit(self, lua):
        with emulua.connect(unsafe=True) as unsafe:
            unsafe.send(Request("client.exit()", "quit"))
        self.process.wait(20)

    def battery_file(self):
        return next(self.folder.glob("*/SaveRAM/*.SaveRAM"))


class BizHawkStandIn(Commanded, EmuHawk):
    systems, needs_display, quit = ("gb",), False, Host.quit
    on_windows = True

    def check_available(self):
        self.launcher = [sys.executable, HERE / "bizhawk_standin.py"]


HOSTS = {
    "mgba": Embedded,
    "mgba-window": MgbaWindow,
    "mgba-0.11": EmbeddedNext,
    "mesen-core": MesenCore,
    "mesen-standin": MesenStandIn,
    "bizhawk-real": EmuHawk,
    "bizhawk-standin": BizHawkStandIn,
}
#: For tests that need any host without a window.
Windowless = MesenRunnerStandIn if WINDOWS else Embedded
RUNNERS = {"mesen-runner": MesenRunner, "mesen-runner-standin": MesenRunnerStandIn}
