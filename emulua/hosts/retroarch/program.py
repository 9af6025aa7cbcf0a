"""What RetroArch's commands do not tell, and its process and files do: the game, the core and some folders."""

import json
import logging
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from emulua import processes
from emulua.hosts import retroarch_files, systems
from emulua.logs import tolerate

_log = logging.getLogger(__name__)

_HISTORY = "content_history.lpl"
# Options that take the next argument, which is then not the game.
_WITH_VALUE = "-L --libretro -c --config --appendconfig -s --save -S --savestate -e --entryslot --log-file"
_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.003, 0.2


@dataclass(frozen=True)
class Content:
    #: For a member of an archive, "archive.zip#member".
    path: Path
    core: Path | None

    @property
    def names(self) -> set[str]:
        """What RetroArch may call it in the names of its files."""
        return {Path(part).stem for part in (self.path.name, *self.path.name.split("#"))}

    @property
    def core_name(self) -> str | None:
        return systems.core_name(self.core) if self.core else None


class Program:
    """The RetroArch that has a port."""

    def __init__(self, process: psutil.Process) -> None:
        self._process, self._folder = process, Path(process.cwd())
        self._options: dict[str, str] = {}
        arguments = iter(process.cmdline()[1:])
        for argument in arguments:
            name, sign, value = argument.partition("=") if argument.startswith("-") else ("", "=", argument)
            self._options[name] = value if sign or name not in _WITH_VALUE.split() else next(arguments, "")
        self._variables, self._program_folder = process.environ(), Path(process.exe()).parent
        usual = retroarch_files.homes(self._variables, self._program_folder)
        self._file = self._option("-c", "--config") or next(
            filter(Path.exists, map(retroarch_files.config_in, usual)), None
        )
        self._homes = [self._file.parent, *usual] if self._file else usual
        #: As they were last saved, which RetroArch does when it quits.
        self.settings = retroarch_files.read_settings(self._file)
        for more in filter(None, self._options.get("--appendconfig", "").split("|")):
            self.settings |= retroarch_files.read_settings(self._folder / more)
        self.names_state_file = self._option("-S", "--savestate") is not None
        playlists = self.folders("playlist_directory", "playlists")
        self._histories = [
            *self.folders("content_history_path", _HISTORY),
            *(folder / "builtin" / _HISTORY for folder in playlists),
        ]

    def _option(self, *names: str) -> Path | None:
        return next((self._folder / self._options[name] for name in names if self._options.get(name)), None)

    def folders(self, setting: str, usual: str) -> list[Path]:
        """Where that may be: as it is set, or else under its usual name."""
        named = retroarch_files.expand(self.settings.get(setting, ""), self._variables, self._program_folder)
        return [*([self._folder / named] if named else []), *(home / usual for home in self._homes)]

    def saves_states_of(self, core: Path) -> bool:
        """It goes by the core's info file, which lies beside the core unless a folder is set."""
        named = self.settings.get("libretro_info_path")
        folders = self.folders("libretro_info_path", "info")[:1] if named else [core.parent, *self.folders("", "info")]
        infos = (retroarch_files.read_settings(folder / f"{core.stem}.info") for folder in folders)
        return next(filter(None, infos), {"savestate": "false"}).get("savestate") != "false"

    @property
    def keeps_history(self) -> bool:
        return self.settings.get("history_list_enable") != "false"

    def stamp(self) -> tuple[float, Path] | None:
        """The history's time and file. RetroArch writes it as it opens another game."""
        found = [(path.stat().st_mtime, path) for path in self._histories if path.is_file()]
        return max(found) if found and self.keeps_history else None

    def content(self) -> Content | None:
        stamp, named = self.stamp(), self._option("")
        if stamp and not (named and stamp[0] < self._process.create_time()):
            with tolerate(_log, "read RetroArch's history", OSError, ValueError, LookupError, TypeError):
                last = json.loads(stamp[1].read_bytes())["items"][0]
                # Another RetroArch may share the history. Whichever was started on a game has that first.
                if not (named and len(processes.named("retroarch")) > 1 and self._is_anothers(Path(last["path"]))):
                    return Content(self._folder / last["path"], Path(last["core_path"]))
        return Content(named, self._option("-L", "--libretro")) if named else None

    def _is_anothers(self, game: Path) -> bool:
        others = (other for other in processes.named("retroarch") if other.pid != self._process.pid)
        return any(
            Path(argument).name == game.name for other in others for argument in processes.command_of(other.pid) or ()
        )

    def lives(self) -> bool:
        return processes.process_lives(self._process.pid)

    def ports(self) -> set[int]:
        return processes.udp_ports(self._process)

    def await_end_of_poll(self) -> None:
        """A request that follows a reply at once often joins the same poll. Linux shows when that is over."""
        time.sleep(_POLL_SECONDS / 3 if sys.platform == "linux" else _POLL_SECONDS)
        deadline = time.monotonic() + _LONGEST_POLL_SECONDS * (sys.platform == "linux")
        with tolerate(_log, "see whether RetroArch sleeps", psutil.Error):
            while time.monotonic() < deadline and self._process.status() != psutil.STATUS_SLEEPING:
                time.sleep(_POLL_SECONDS / 10)


def find(port: int) -> Program | None:
    for process in processes.named("retroarch"):
        with tolerate(_log, "look into a RetroArch's process", psutil.Error):
            if port in processes.udp_ports(process):
                return Program(process)
    return None
