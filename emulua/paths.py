"""Where emulua keeps things."""

import os
import sys
from pathlib import Path

from emulua.errors import EmuluaError

_PACKAGE = Path(__file__).parent
# A wheel carries the bridges and the demo game inside the package; a checkout has them beside it.
_DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent
BRIDGES = _DATA / "bridges"
#: The same game for each console, best first.
DEMO_GAMES = [_DATA / "games" / f"quest.{suffix}" for suffix in ("gb", "nes", "sfc", "gba")]

KINDS = ("mesen", "mgba", "bizhawk", "libretro", "retroarch", "pcsx2")


class Home:
    """The folder in which bridges and clients meet.

    It hangs off the user's home because nothing else is the same for both sides: MCP clients strip
    XDG variables, Flatpak changes them and TMPDIR, and MSIX packages redirect AppData.
    """

    def __init__(self) -> None:
        named = os.environ.get("EMULUA_HOME")
        self.moved = bool(named)
        self.root = Path(os.path.abspath(os.path.expanduser(named or "~/.emulua")))
        self.run = self.root / "run"
        self.replies = self.root / "replies"
        self.work = self.root / "work"
        self.logs = self.root / "logs"
        self.bridges = self.root / "bridges"
        self.saves = self.root / "saves"
        self.launched_saves = self.saves / "launched"
        self.identities = self.root / "identities"
        self.labels = self.root / "labels"
        #: Has a folder for each launch, and for each client that replays.
        self.scratch = self.root / "scratch"

    def prepare(self) -> None:
        """Make the folders, which Lua cannot do, and refuse any that another user could plant code in."""
        meeting = (self.root, self.run, self.replies, self.work, self.logs, self.root / "states")
        for folder in (*meeting, self.saves, self.launched_saves, self.scratch):
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise EmuluaError(f"cannot make {folder}: {error.strerror}") from error
            _require_private(folder)

    def journal(self) -> Path:
        """The journal's folder. The first client decides it, as their XDG variables may differ."""
        if self.moved:
            return self.root / "journal"
        pointer = self.root / "journal-path.txt"
        if pointer.exists() and (recorded := pointer.read_text("utf-8")):
            return Path(recorded)
        import platformdirs

        folder = platformdirs.user_state_path("emulua", appauthor=False) / "journal"
        self.prepare()
        pointer.write_text(str(folder), "utf-8")
        return folder


def _require_private(folder: Path) -> None:
    if sys.platform == "win32":
        return  # A profile's access list already shuts other users out, and mode bits say nothing.
    status = folder.stat()
    if status.st_uid != os.geteuid():
        raise EmuluaError(f"{folder} belongs to another user; set EMULUA_HOME to a folder of your own")
    if status.st_mode & 0o022:
        raise EmuluaError(f"other users can write to {folder}; make it private with: chmod 700 '{folder}'")
