"""What the launcher must know of an emulator, and what it tells of one launch."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from emulua import install
from emulua.errors import EmuluaError
from emulua.launcher import saves
from emulua.paths import Home

SIDE_PROCESS = [sys.executable, "-P", "-m", "emulua.hosts"]


@dataclass
class Launch:
    """`folder` is this launch's own, and is named by its token."""

    home: Home
    folder: Path
    detached: bool
    private: bool = False
    #: The person wants one. BizHawk has one anyway.
    window: bool = False
    #: The person's file; the ROM's name, which for a zip is another; and the copy that the emulator runs on.
    source: Path = Path()
    name: str = ""
    rom: Path = Path()
    save: saves.Start | None = None
    #: How many emulators this launch has had before this one.
    reloads: int = 0
    #: For the bridge, each without `EMULUA_`.
    variables: dict[str, object] = field(default_factory=dict)

    def file(self, suffix: str) -> Path:
        return self.home.run / f"{self.folder.name}.{suffix}"

    def bridge(self, kind: str) -> Path:
        install.bridges(self.home)
        return self.home.bridges / f"{kind}.lua"

    def start_from_save(self, kind: str, persons: Path | None, file: Path) -> list[str]:
        """Put the save to start from in that file, and give its name if there is one."""
        if self.private:
            return []
        self.save = saves.choose(self.home, kind, self.source, persons)
        self.variables["SAVE"] = self.save.name
        if self.save.content:
            file.write_bytes(self.save.content)
        return [str(file)] * bool(self.save.content)


@dataclass(frozen=True)
class Descriptor:
    kind: str
    #: Raises, with the reason, unless it can run a ROM of that name here; with a window, if that is asked for.
    check: Callable[[Home, Path, bool], object]
    command: Callable[[Launch], list[str]]
    #: How many seconds its bridge gets to keep the game's save, and to close the emulator if it can.
    grace: float
    #: With none, the process is killed, which would leave the real program behind a launcher script running.
    throwaway_grace: float
    copy_name: Callable[[Launch], str] = lambda launch: launch.name
    #: After a start that ended with this status: whether another is worth trying.
    mend: Callable[[int], bool] = lambda status: False
    #: How the person makes a cartridge's clock count frames, if only they can.
    clock_advice: str = ""


def require_no_window(name: str, window: bool) -> None:
    if window:
        raise EmuluaError(f"{name} has no window")


def require_display(name: str) -> None:
    if sys.platform not in ("win32", "darwin") and not os.environ.get("DISPLAY"):
        raise EmuluaError(f"{name} needs a display for its window, and DISPLAY is not set")
