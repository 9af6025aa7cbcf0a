"""Mesen's command line and settings, as Program.cs, CommandLineHelper.cs and TestRunner.cs take them.

MESEN_HOME names its home folder. Without that, it has a fresh one, past the set-up wizard.
"""

import json
import os
import sys
import tempfile
import threading
from pathlib import Path

FLAGS = {"testrunner", "donotsavesettings", "novideo", "noaudio", "noinput", "fullscreen", "enablestdout"}
#: The settings that are known here, by their class, and what a fresh install has.
SETTINGS = {
    "Debug.ScriptWindow": {
        "AllowIoOsAccess": False,
        "AllowNetworkAccess": False,
        "AutoStartScriptOnLoad": True,
        "AutoRestartScriptAfterPowerCycle": True,
    },
    "Preferences": {
        "PauseWhenInBackground": False,
        "PauseWhenInMenusAndConfig": False,
        "ConfirmExitResetPower": False,
        "AutomaticallyCheckForUpdates": True,
        "EnableAutoSaveState": True,
        "EnableRewind": True,
    },
    **{system: {"DisableFrameSkipping": False} for system in ("Snes", "Gba", "PcEngine")},
}
FAILED = 255


def flattened(settings, prefix=""):
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key.lower()}.")
        else:
            yield prefix + key.lower(), value


class Command:
    def __init__(self, arguments, saved=None):
        self.roms, self.scripts, self.invalid, self.flags, self.timeout = [], [], [], set(), 100
        self.settings = dict(flattened(SETTINGS)) | dict(flattened(saved or {}))
        for argument in arguments:
            name, _, value = argument.strip().removeprefix("-").removeprefix("-").lower().partition("=")
            if os.path.isfile(argument):
                (self.scripts if argument.lower().endswith(".lua") else self.roms).append(Path(argument).absolute())
            elif not argument.startswith(("-", "/")):
                self.invalid.append(argument)
            elif name.removeprefix("/") in FLAGS and not value:
                self.flags.add(name.removeprefix("/"))
            elif name == "timeout":
                # It is compared in milliseconds, in 32 bits.
                self.timeout = ((int(value) * 1000 + 2**31) % 2**32 - 2**31) / 1000 if value.isdigit() else self.timeout
            elif name in self.settings and value in ("true", "false"):
                self.settings[name] = value == "true"
            else:
                self.invalid.append(argument)
        self.test_runner = "testrunner" in self.flags
        self.starts_scripts = self.test_runner or self.on("debug.scriptWindow.autoStartScriptOnLoad")
        self.restarts_scripts = not self.test_runner and self.on("debug.scriptWindow.autoRestartScriptAfterPowerCycle")

    def on(self, name):
        return self.settings[name.lower()]


def start():
    """Gives the command and the home folder, unless Mesen would get no further."""
    home = Path(os.environ.get("MESEN_HOME") or tempfile.mkdtemp(prefix="mesen-"))
    file = home / "settings.json"
    if "MESEN_HOME" in os.environ and not file.exists():
        print("the set-up wizard waits for the person", flush=True)
        threading.Event().wait()
    command = Command(sys.argv[1:], json.loads(file.read_text("utf-8-sig")) if file.exists() else None)
    for argument in [] if command.test_runner else command.invalid:
        print(f"invalid argument: {argument}", flush=True)
    if len(command.roms) != 1 or len(command.scripts) != 1:
        sys.exit(FAILED)
    return command, home
